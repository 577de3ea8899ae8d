// The matrix product of network layers. Their matrices are often so small that a BLAS call costs
// more than the arithmetic, and here each sum has one order however the result is divided up.
#pragma once

#include <algorithm>

#include "echolift/core/simd.hpp"

namespace echolift::neural {

/// A matrix whose element (i, j) is at data[i * down + j * across].
template <class T>
struct StridedOf {
  const T* data;
  Index down, across;

  StridedOf from(Index i, Index j) const { return {data + i * down + j * across, down, across}; }
  StridedOf transposed() const { return {data, across, down}; }
};
using Strided = StridedOf<double>;

inline constexpr int kLanes = simd::kWidth<double>;
// Six rows of accumulators fill 24 of AVX-512's 32 registers, or 12 of 16 elsewhere.
inline constexpr int kPanelPackets = kLanes == 8 ? 4 : 2;
inline constexpr int kPanel = kPanelPackets * kLanes;
inline constexpr int kPanelDepth = 128;

template <int Rows, int Packets, class T>
ECHOLIFT_INLINE void product_tile(Index depth, StridedOf<T> a, const T* b, Index b_down, T* c,
                                  Index c_down, Index columns, bool add) {
  using namespace simd;
  constexpr int kLanes = kWidth<T>;
  Packet<T> sums[Rows][Packets];
  ECHOLIFT_UNROLL
  for (int i = 0; i < Rows; ++i) {
    ECHOLIFT_UNROLL
    for (int j = 0; j < Packets; ++j) sums[i][j] = broadcast(T(0));
  }
  for (Index k = 0; k < depth; ++k, a.data += a.across, b += b_down) {
    ECHOLIFT_UNROLL
    for (int i = 0; i < Rows; ++i) {
      const auto factor = broadcast(a.data[i * a.down]);
      ECHOLIFT_UNROLL
      for (int j = 0; j < Packets; ++j)
        sums[i][j] = pmadd(factor, load(b + j * kLanes), sums[i][j]);
    }
  }
  ECHOLIFT_UNROLL
  for (int i = 0; i < Rows; ++i, c += c_down) {
    if (columns == Packets * kLanes) {
      ECHOLIFT_UNROLL
      for (int j = 0; j < Packets; ++j) {
        store(c + j * kLanes, add ? padd(load(c + j * kLanes), sums[i][j]) : sums[i][j]);
      }
    } else {
      T row[Packets * kLanes];
      ECHOLIFT_UNROLL
      for (int j = 0; j < Packets; ++j) store(row + j * kLanes, sums[i][j]);
      for (Index j = 0; j < columns; ++j) c[j] = add ? c[j] + row[j] : row[j];
    }
  }
}

template <int Packets>
void product_panel(Index m, Index columns, Index depth, Strided a, Strided b, double* c,
                   Index c_down, bool add) {
  constexpr int kColumns = Packets * kLanes;
  alignas(kCacheLine) double packed[kPanelDepth * kColumns];
  // A copy pays when it is read many times, since far-apart rows of b evict each other.
  if (b.across != 1 || columns < kColumns || (m > 12 && b.down > 2 * kPanel)) {
    for (Index k = 0; k < depth; ++k) {
      const double* from = b.from(k, 0).data;
      double* to = packed + k * kColumns;
      if (b.across == 1 && columns == kColumns) {
        std::copy_n(from, kColumns, to);
      } else {
        std::fill_n(to, kColumns, 0.0);
        for (Index j = 0; j < columns; ++j) to[j] = from[j * b.across];
      }
    }
    b = {packed, kColumns, 1};
  }
  Index i = 0;
  const auto tiles = [&](auto rows) {
    for (; i + rows <= m; i += rows) {
      product_tile<decltype(rows)::value, Packets>(depth, a.from(i, 0), b.data, b.down,
                                                   c + i * c_down, c_down, columns, add);
    }
  };
  tiles(std::integral_constant<int, 6>{});
  tiles(std::integral_constant<int, 2>{});
  tiles(std::integral_constant<int, 1>{});
}

/// c (m x n) = a (m x depth) b, or c += a b if `add`.
inline void product(Index m, Index n, Index depth, Strided a, Strided b, double* c, Index c_down,
                    bool add) {
  for (Index k = 0; k < depth; k += kPanelDepth) {
    for (Index j = 0; j < n; j += kPanel) {
      const Index columns = std::min<Index>(kPanel, n - j);
      const auto panel = columns <= kLanes       ? product_panel<1>
                         : columns <= 2 * kLanes ? product_panel<2>
                                                 : product_panel<kPanelPackets>;
      panel(m, columns, std::min<Index>(kPanelDepth, depth - k), a.from(0, k), b.from(k, j), c + j,
            c_down, add || k > 0);
    }
  }
}

}  // namespace echolift::neural
