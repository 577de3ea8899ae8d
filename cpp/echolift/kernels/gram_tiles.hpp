// Z'Z from rows that are packed in panels: a panel is a few columns, row after row.
#pragma once

#include <algorithm>

#include "echolift/core/simd.hpp"

namespace echolift::kernels {

/// A tile is one panel's columns times those of `kAcross` others, and its sums fill the registers:
/// 8 x 24 of them with AVX-512, 4 x 12 with AVX2 or NEON, and 2 x 10 with SSE2.
struct GramPanels {
#if defined(__aarch64__)
  static constexpr int kPackets = 2, kAcross = 3;
#else
  static constexpr int kPackets = 1, kAcross = simd::kWidth<double> > 2 ? 3 : 5;
#endif
  static constexpr int kWidth = kPackets * simd::kWidth<double>;

  const double* data;  // with zeros up to a whole number of panels
  Index stride;        // between panels
  Index rows, columns;
};

/// The first `height` rows of an upper triangle, which are `stride` values apart.
struct UpperRows {
  double* data;
  Index stride, height;
};

/// Adds `sign` times the products of panel `i` with `Across` panels from `j` on.
template <int Across>
void add_gram_tile(const GramPanels& z, Index i, Index j, double sign, const UpperRows& gram) {
  using namespace simd;
  constexpr int kW = GramPanels::kWidth, kPerPanel = GramPanels::kPackets, kP = Across * kPerPanel;
  constexpr int kStep = kWidth<double>;
  const Index top = i * kW, left = j * kW, height = std::min<Index>(kW, gram.height - top);
  double* corner = gram.data + top * gram.stride + left;
  for (Index r = 0; r < height; ++r) {
    for (int c = 0; c < Across * kW + kLine<double>; c += kLine<double>) {
      __builtin_prefetch(corner + r * gram.stride + c, 1, 2);
    }
  }
  Packet<double> sum[kW][kP];
  ECHOLIFT_UNROLL
  for (int r = 0; r < kW; ++r) {
    ECHOLIFT_UNROLL
    for (int p = 0; p < kP; ++p) sum[r][p] = broadcast(0.0);
  }
  const double *a = z.data + i * z.stride, *b = z.data + j * z.stride;
#pragma GCC unroll 2
  for (Index k = 0; k < z.rows; ++k, a += kW, b += kW) {
    Packet<double> across[kP];
    ECHOLIFT_UNROLL
    for (int p = 0; p < kP; ++p) {
      across[p] = load(b + p / kPerPanel * z.stride + p % kPerPanel * kStep);
    }
    ECHOLIFT_UNROLL
    for (int r = 0; r < kW; ++r) {
      ECHOLIFT_UNROLL
      for (int p = 0; p < kP; ++p) sum[r][p] = pmadd(broadcast(a[r]), across[p], sum[r][p]);
    }
  }
  double tile[kW][Across * kW];
  ECHOLIFT_UNROLL
  for (int r = 0; r < kW; ++r) {
    ECHOLIFT_UNROLL
    for (int p = 0; p < kP; ++p) store(tile[r] + p * kStep, sum[r][p]);
  }
  const Index width = std::min<Index>(Across * kW, z.columns - left);
  for (Index r = 0; r < height; ++r) {
    double* row = corner + r * gram.stride;
    if (j > i && width == Across * kW) {
      for (int c = 0; c < Across * kW; c += kStep) {
        store(row + c, pmadd(broadcast(sign), load(tile[r] + c), load(row + c)));
      }
    } else {
      for (Index c = std::max<Index>(0, top + r - left); c < width; ++c)
        row[c] += sign * tile[r][c];
    }
  }
}

template <int Most = GramPanels::kAcross>
void add_gram_tile(const GramPanels& z, Index i, Index j, Index count, double sign,
                   const UpperRows& gram) {
  if constexpr (Most > 1) {
    if (count < Most) return add_gram_tile<Most - 1>(z, i, j, count, sign, gram);
  }
  add_gram_tile<Most>(z, i, j, sign, gram);
}

/// Adds `sign` times Z'Z to `gram`. Each entry is one sum over the rows in their order, so it does
/// not depend on where the triangle was cut.
inline void add_gram_tiles(const GramPanels& z, double sign, const UpperRows& gram) {
  constexpr Index kAcross = GramPanels::kAcross, kWidth = GramPanels::kWidth;
  constexpr Index kCached = 144 / kWidth / kAcross * kAcross;  // panels that stay in L2
  const Index panels = ceil_div(z.columns, kWidth), bands = ceil_div(gram.height, kWidth);
  for (Index first = 0; first < panels; first += kCached) {
    const Index last = std::min(panels, first + kCached);
    for (Index i = 0; i < std::min(last, bands); ++i) {
      for (Index j = std::max(first, i); j < last; j += kAcross) {
        add_gram_tile(z, i, j, last - j, sign, gram);
      }
    }
  }
}

}  // namespace echolift::kernels
