// The inner loops of the reduction of a symmetric matrix to tridiagonal form.
#pragma once

#include "echolift/core/simd.hpp"

namespace echolift::kernels {

/// A symmetric matrix is kept as its lower triangle, with whole square blocks on the diagonal.
inline constexpr int kSymmetricBlock = simd::kLine<double>;

/// For the block of rows from `top`: A -= u w' + w u', and then p += A v. Doing both at once
/// halves the passes over A, which bound the speed.
inline void update_and_multiply(double* a, Index stride, Index top, const double* u,
                                const double* w, const double* v, double* p) {
  using namespace simd;
  using P = Packet<double>;
  constexpr int kW = kWidth<double>, kRows = kW == 4 ? 2 : 4;
  for (Index first = top; first < top + kSymmetricBlock; first += kRows) {
    double* row = a + first * stride;
    P minus_u[kRows], minus_w[kRows], own_v[kRows], dots[kRows];
    ECHOLIFT_UNROLL
    for (int r = 0; r < kRows; ++r) {
      minus_u[r] = broadcast(-u[first + r]);
      minus_w[r] = broadcast(-w[first + r]);
      own_v[r] = broadcast(v[first + r]);
      dots[r] = broadcast(0.0);
    }
    for (Index j = 0; j < top + kSymmetricBlock; j += kW) {
      const P uj = load(u + j), wj = load(w + j), vj = load(v + j);
      P mirrored = load(p + j);
      ECHOLIFT_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const P entry = pmadd(minus_u[r], wj, pmadd(minus_w[r], uj, load(row + r * stride + j)));
        store(row + r * stride + j, entry);
        dots[r] = pmadd(entry, vj, dots[r]);
        mirrored = pmadd(entry, own_v[r], mirrored);
      }
      if (j < top) store(p + j, mirrored);
    }
    ECHOLIFT_UNROLL
    for (int r = 0; r < kRows; ++r) p[first + r] += predux(dots[r]);
  }
}

/// x -= d v, and then d = next . x, for `Count` vectors x that lie `stride` apart, each with its d
/// in `dots`. That ends one reflection and begins the next in one pass. `n` is whole packets.
template <int Count>
void reflect_vectors(const double* v, const double* next, Index n, double* x, Index stride,
                     double* dots) {
  using namespace simd;
  Packet<double> shares[Count], sums[Count];
  ECHOLIFT_UNROLL
  for (int c = 0; c < Count; ++c) shares[c] = broadcast(-dots[c]), sums[c] = broadcast(0.0);
  for (Index j = 0; j < n; j += kWidth<double>) {
    const Packet<double> own = load(v + j), following = load(next + j);
    ECHOLIFT_UNROLL
    for (int c = 0; c < Count; ++c) {
      const Packet<double> moved = pmadd(shares[c], own, load(x + c * stride + j));
      store(x + c * stride + j, moved);
      sums[c] = pmadd(following, moved, sums[c]);
    }
  }
  ECHOLIFT_UNROLL
  for (int c = 0; c < Count; ++c) dots[c] = predux(sums[c]);
}

}  // namespace echolift::kernels
