// Radial basis functions of u = r^2 / sigma^2, applied in place to a row of units.
#pragma once

#include "echolift/core/activation.hpp"

namespace echolift::radial {

enum class Kernel { gaussian, multiquadric, inverse_multiquadric };

inline Kernel kernel_named(std::string_view name) {
  if (name == "gaussian") return Kernel::gaussian;
  if (name == "multiquadric") return Kernel::multiquadric;
  require(name == "inverse_multiquadric", "unknown kernel");
  return Kernel::inverse_multiquadric;
}

using Values = simd::Packet<double>;

/// exp(-u / 2), or zero where that is below 1e-304.
ECHOLIFT_INLINE Values gaussian(Values u) {
  using namespace simd;
  const Values x = clamped(pmul(u, broadcast(-0.25)), 350.0);
  const ExpRatio<double> e(&x);
  const Values top = pmul(padd(*e.half, *e.half), padd(*e.even, *e.odd));
  const Values value = pdiv(top, psub(*e.even, *e.odd));
  return u < broadcast(1400.0) ? value : broadcast(0.0);
}

ECHOLIFT_INLINE Values multiquadric(Values u) {
  return Eigen::internal::psqrt(simd::padd(u, simd::broadcast(1.0)));
}

template <class Function>
ECHOLIFT_INLINE void map(double* row, Index length, Function&& f) {
  for (Index j = 0; j < length; j += simd::kWidth<double>) {
    simd::store(row + j, f(simd::load(row + j)));
  }
}

/// Turns `count` values of u into activations. The row has room for whole packets, and what follows
/// the values is left finite but meaningless.
inline void activate(Kernel kernel, bool normalize, double* row, Index count) {
  using namespace simd;
  VectorView<double> values(row, count);
  if (kernel == Kernel::multiquadric) {
    map(row, count, [](Values u) { return multiquadric(u); });
  } else if (kernel == Kernel::inverse_multiquadric) {
    map(row, count, [](Values u) { return pdiv(broadcast(1.0), multiquadric(u)); });
  } else if (normalize) {
    // As in a softmax, the nearest unit is lifted to 1, so that the sum cannot vanish.
    const Values least = broadcast(values.minCoeff());
    map(row, count, [&](Values u) { return gaussian(psub(u, least)); });
  } else {
    map(row, count, [](Values u) { return gaussian(u); });
  }
  if (normalize) values *= 1 / values.sum();
}

}  // namespace echolift::radial
