// Z'Z from rows that are packed in panels: a panel is one packet's worth of columns, row after row.
#pragma once

#include <algorithm>

#include "echolift/core/simd.hpp"

namespace echolift::kernels {

struct GramPanels {
  static constexpr int kWidth = simd::kWidth<double>;
  static constexpr int kAcross =
      3;  // panels side by side in a tile, which then fills the registers

  const double* data;  // with zeros up to a whole number of tiles
  Index stride;        // between panels
  Index rows, columns;
  Index height;  // the rows of Z'Z that are wanted
};

/// Adds the products of panel `i` with the panels from `j` on to the upper triangle of `gram`.
inline void add_gram_tile(const GramPanels& z, Index i, Index j, double* gram) {
  using namespace simd;
  constexpr int kW = GramPanels::kWidth, kAcross = GramPanels::kAcross;
  const Index top = i * kW, left = j * kW, height = std::min<Index>(kW, z.height - top);
  double* corner = gram + top * z.columns + left;
  for (Index r = 0; r < height; ++r) {
    for (int p = 0; p <= kAcross; ++p) __builtin_prefetch(corner + r * z.columns + p * kW, 1, 2);
  }
  Packet<double> sum[kW][kAcross];
  ECHOLIFT_UNROLL
  for (int r = 0; r < kW; ++r) {
    ECHOLIFT_UNROLL
    for (int p = 0; p < kAcross; ++p) sum[r][p] = broadcast(0.0);
  }
  const double *a = z.data + i * z.stride, *b = z.data + j * z.stride;
  for (Index k = 0; k < z.rows; ++k, a += kW, b += kW) {
    Packet<double> across[kAcross];
    ECHOLIFT_UNROLL
    for (int p = 0; p < kAcross; ++p) across[p] = load(b + p * z.stride);
    ECHOLIFT_UNROLL
    for (int r = 0; r < kW; ++r) {
      ECHOLIFT_UNROLL
      for (int p = 0; p < kAcross; ++p) sum[r][p] = pmadd(broadcast(a[r]), across[p], sum[r][p]);
    }
  }
  double tile[kW][kAcross * kW];
  ECHOLIFT_UNROLL
  for (int r = 0; r < kW; ++r) {
    ECHOLIFT_UNROLL
    for (int p = 0; p < kAcross; ++p) store(tile[r] + p * kW, sum[r][p]);
  }
  const Index width = std::min<Index>(kAcross * kW, z.columns - left);
  for (Index r = 0; r < height; ++r) {
    double* row = corner + r * z.columns;
    if (j > i && width == kAcross * kW) {
      for (int c = 0; c < width; c += kW) store(row + c, padd(load(row + c), load(tile[r] + c)));
    } else {
      for (Index c = std::max<Index>(0, top + r - left); c < width; ++c) row[c] += tile[r][c];
    }
  }
}

/// Adds every `parts`-th band of rows of Z'Z to the upper triangle of `gram`.
inline void add_gram_tiles(const GramPanels& z, Index part, Index parts, double* gram) {
  constexpr Index kAcross = GramPanels::kAcross, kCached = 6 * kAcross;  // panels that stay in L2
  const Index panels = ceil_div(z.columns, GramPanels::kWidth);
  for (Index first = 0; first < panels; first += kCached) {
    const Index last = std::min(panels, first + kCached);
    for (Index i = part; i < std::min(last, ceil_div(z.height, GramPanels::kWidth)); i += parts) {
      for (Index j = std::max(first, i / kAcross * kAcross); j < last; j += kAcross) {
        add_gram_tile(z, i, j, gram);
      }
    }
  }
}

}  // namespace echolift::kernels
