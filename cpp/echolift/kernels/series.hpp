// The time loops of the benchmark series. Each continues from the rows that are already filled.
#pragma once

#include <algorithm>
#include <cmath>

#include "echolift/core/hash.hpp"
#include "echolift/core/types.hpp"

namespace echolift::kernels {

/// Integrates dx/dt = 0.2 x(t - tau) / (1 + x(t - tau)^10) - 0.1 x, writing every `substeps`-th
/// value. `past` is a ring of the last `delay` + 1 values, in which x at step i is at i mod size.
/// Decay is integrated exactly and the delayed term by the trapezoidal rule, or both by Euler's.
inline void mackey_glass(double* past, Index delay, Index substeps, bool euler, Index first,
                         Index last, double* out) {
  const double h = 1.0 / double(substeps), decay = std::exp(-0.1 * h);
  const auto at = [&](Index step) -> double& { return past[step % (delay + 1)]; };
  const auto growth = [](double x) {
    const double x2 = x * x, x8 = x2 * x2 * x2 * x2;
    return 0.2 * x / (1 + x8 * x2);
  };
  for (Index t = first; t < last; ++t) {
    out[t] = at(t * substeps);
    for (Index i = t * substeps; i < (t + 1) * substeps; ++i) {
      const double x = at(i), now = growth(at(i + 1));
      at(i + 1) =
          euler ? x + h * (now - 0.1 * x) : decay * (x + h / 2 * now) + h / 2 * growth(at(i + 2));
    }
  }
}

enum class Flow { lorenz, roessler, chen, chua, lorenz96 };

/// Writes the derivative at the point `p` of `n` values. `c` holds the system's four constants.
inline void slope(Flow flow, const double* c, const double* p, Index n, double* out) {
  const double x = p[0], y = p[1], z = p[2];
  const auto set = [&](double dx, double dy, double dz) { out[0] = dx, out[1] = dy, out[2] = dz; };
  switch (flow) {
    case Flow::lorenz:
      return set(c[0] * (y - x), x * (c[1] - z) - y, x * y - c[2] * z);
    case Flow::roessler:
      return set(-y - z, x + c[0] * y, c[1] + z * (x - c[2]));
    case Flow::chen:
      return set(c[0] * (y - x), (c[2] - c[0]) * x - x * z + c[2] * y, x * y - c[1] * z);
    case Flow::chua:
      return set(c[0] * (y - x - c[3] * x - (c[2] - c[3]) * std::clamp(x, -1.0, 1.0)), x - y + z,
                 -c[1] * y);
    case Flow::lorenz96:
      for (Index i = 0; i < n; ++i) {
        out[i] = (p[(i + 1) % n] - p[(i + n - 2) % n]) * p[(i + n - 1) % n] - p[i] + c[0];
      }
  }
}

/// The classical Runge-Kutta method, with `substeps` steps between rows of `n` values.
inline void integrate(Flow flow, const double* constants, double dt, Index substeps, Index n,
                      Index first, Index last, double* out) {
  const double h = dt / double(substeps);
  std::vector<double> work(5 * n);
  double *a = work.data(), *b = a + n, *c = b + n, *d = c + n, *probe = d + n;
  for (Index t = first; t < last; ++t) {
    double* p = std::copy_n(out + n * (t - 1), n, out + n * t) - n;
    const auto ahead = [&](double step, const double* along, double* found) {
      for (Index j = 0; j < n; ++j) probe[j] = p[j] + step * along[j];
      slope(flow, constants, probe, n, found);
    };
    for (Index i = 0; i < substeps; ++i) {
      slope(flow, constants, p, n, a);
      ahead(h / 2, a, b), ahead(h / 2, b, c), ahead(h, c, d);
      for (Index j = 0; j < n; ++j) p[j] += h / 6 * (a[j] + 2 * b[j] + 2 * c[j] + d[j]);
    }
  }
}

inline void henon(double a, double b, Index first, Index last, double* out) {
  for (Index t = first; t < last; ++t) {
    const double x = out[2 * t - 2], y = out[2 * t - 1];
    out[2 * t] = 1 - a * x * x + y;
    out[2 * t + 1] = b * x;
  }
}

/// Draws u and fills y, where y[t] is the response to u[t]. Any long draw diverges somewhere, so
/// the inputs that lead past a bound are drawn again. Orders above 10 are squashed by tanh instead.
inline void narma(Index order, std::uint64_t seed, std::uint64_t& draws, Index first, Index last,
                  double* u, double* y) {
  constexpr double kBound = 1.2;
  constexpr Index kRedrawn = 100;
  for (Index t = first; t < last; ++t) {
    u[t] = 0.25 + 0.25 * signed_uniform(seed, draws++);
    double sum = 0;
    for (Index i = std::max<Index>(0, t - order); i < t; ++i) sum += y[i];
    const double before = t > 0 ? y[t - 1] : 0, old = t + 1 >= order ? u[t + 1 - order] : 0;
    y[t] = 0.3 * before + 0.05 * before * sum + 1.5 * old * u[t] + 0.1;
    if (order > 10) y[t] = std::tanh(y[t]);
    if (y[t] > kBound) t = std::max<Index>(0, t - kRedrawn) - 1;
  }
}

}  // namespace echolift::kernels
