// The spectral radius of a large matrix, by Arnoldi's method on a high power of it.
//
// A random matrix has a crowd of eigenvalues near its rim, and Arnoldi on the matrix itself often
// settles on the wrong one. The power spreads their moduli apart.
#pragma once

#include <cmath>

#include "echolift/core/hash.hpp"
#include "echolift/core/progress.hpp"
#include "echolift/core/simd.hpp"
#include "echolift/models/temporal/dynamics.hpp"

namespace echolift {

struct Radius {
  double value = 0;
  double change = HUGE_VAL;  ///< since the estimate before, relative; 0 once it has converged
};

class RadiusSearch {
 public:
  /// The map has no inputs, and no few of its steps may overflow or vanish.
  RadiusSearch(const Dynamics<double>& map, Progress& progress)
      : cursor_(map.cursor(false)),
        work_(double(map.work)),
        vector_(map.state_size),
        progress_(progress) {
    require(map.n_inputs == 0, "powers need dynamics without inputs");
    for (Index j = 0; j < vector_.size(); ++j) vector_[j] = signed_uniform(1, j);
    vector_.normalize();
  }

  /// Tries ever higher powers, until one converges or `budget` multiply-adds are spent.
  Radius run(double budget) {
    [[maybe_unused]] const simd::FlushSubnormals flush;
    const double usual = 2 * std::sqrt(double(vector_.size())) + 24;
    Radius found;
    for (Index power = Index(std::max(8.0, std::min(usual, budget / work_ / 128)));; power *= 3) {
      const double rate = apply(vector_.data(), 3 * power) / double(3 * power);
      if (!std::isfinite(rate)) return found;
      const auto [value, converged] = arnoldi(power, rate);
      found = {value, converged ? 0 : std::abs(value / found.value - 1) + 1e-300};
      budget -= double(3 * power * (kMostSteps + 3)) * work_;
      if (converged || budget <= 0) return found;
    }
  }

 private:
  static constexpr Index kFewestSteps = 4, kMostSteps = 48;
  static constexpr int kRoughSquarings = 7, kSquarings = 38;

  /// Applies the map `steps` times to a unit vector, which stays one, and returns the logarithm of
  /// its growth. That is not finite if the vector vanished.
  double apply(double* values, Index steps) {
    constexpr Index kBetweenNorms = 8;
    VectorView<double> vector(values, vector_.size());
    const double no_inputs = 0;  // never read, but a cursor's inputs may not be null
    double growth = 0;
    for (; steps > 0; steps -= kBetweenNorms) {
      cursor_->load_lanes(values, vector);
      for (Index i = std::min(steps, kBetweenNorms); i > 0; --i) cursor_->step(&no_inputs);
      cursor_->save_lanes(values, vector);
      const double norm = vector.norm();
      vector *= 1 / norm;
      growth += std::log(norm);
      progress_.advance(1);
    }
    return growth;
  }

  /// Returns the radius that the map's `power` shows, and whether it has converged. `rate` is about
  /// the radius's logarithm.
  std::pair<double, bool> arnoldi(Index power, double rate) {
    Matrix<double> basis(kMostSteps + 1, vector_.size());
    Matrix<double> projected = Matrix<double>::Zero(kMostSteps, kMostSteps);
    basis.row(0) = vector_;
    std::pair found(std::exp(rate), false);
    double untested = 0;  // multiply-adds
    for (Index k = 1; k <= kMostSteps; ++k) {
      auto next = basis.row(k);
      next = basis.row(k - 1);
      const double growth = std::exp(apply(next.data(), power) - rate * double(power));
      if (!std::isfinite(growth)) break;
      // Rounding leaves a second round of Gram-Schmidt something to remove.
      for (Index i = 0; i < 2 * k; ++i) {
        const double overlap = basis.row(i % k).dot(next);
        next -= overlap * basis.row(i % k);
        projected(i % k, k - 1) += growth * overlap;
      }
      const double rest = next.norm();
      const bool is_last = k == kMostSteps || !(rest > 1e-11);  // or the space is invariant
      untested += double(power) * work_;
      if (is_last || (k >= kFewestSteps && untested > 20 * std::pow(double(k), 3))) {
        const auto test = [&](int squarings) {
          const auto [log_top, last] = dominant(projected, k, squarings);
          return std::pair(std::exp(rate + log_top / double(power)),
                           growth * rest * last <= 1e-10 * double(power) * std::exp(log_top));
        };
        if (is_last || test(kRoughSquarings).second) {
          if (const auto exact = test(kSquarings); exact.first > 0) found = exact;
          if (found.second || is_last) break;
        }
        untested = 0;
      }
      next *= 1 / rest;
      projected(k, k - 1) = growth * rest;
    }
    return found;
  }

  /// Returns the logarithm of the radius of the first `k` rows and columns, and the size of the
  /// last component of their dominant eigenvectors. Squaring again and again leaves nothing but
  /// those.
  static std::pair<double, double> dominant(const Matrix<double>& projected, Index k,
                                            int squarings) {
    using Line = Eigen::Matrix<double, 1, 8>;
    Matrix<double> h = Matrix<double>::Zero(k, round_up(k, 8)), square = h;
    h.leftCols(k) = projected.topLeftCorner(k, k);
    double log_radius = 0, share = 1, norm = h.norm();
    for (int round = 0; round < squarings; ++round, share /= 2) {
      log_radius += share * std::log(norm);
      h *= 1 / norm;
      for (Index i = 0; i < k; ++i) {
        for (Index j = 0; j < k; j += 8) {
          Line sum = Line::Zero();
          for (Index m = 0; m < k; ++m) sum += h(i, m) * h.row(m).segment<8>(j);
          square.row(i).segment<8>(j) = sum;
        }
      }
      h.swap(square), norm = h.norm();
    }
    return {log_radius + share * std::log(norm), h.row(k - 1).norm() / norm};
  }

  std::unique_ptr<Cursor<double>> cursor_;
  double work_;
  Vector<double> vector_;
  Progress& progress_;
};

}  // namespace echolift
