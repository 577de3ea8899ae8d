// Random recurrent weights: which units are linked, and the scale that gives a spectral radius.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <tuple>
#include <vector>

#include "echolift/models/analysis/radius.hpp"

namespace echolift {

/// Draws from a source of 32 random bits at a time. The methods are those of NumPy's `integers` and
/// `permuted`, since a seed must keep its matrix.
template <class Bits>
class IndexDraws {
 public:
  explicit IndexDraws(Bits bits) : bits_(bits) {}

  /// By Lemire's method.
  Index below(Index count) {
    if (count == 1) return 0;
    const auto size = std::uint32_t(count);
    for (;;) {
      const std::uint64_t product = std::uint64_t(bits_()) * size;
      const auto low = std::uint32_t(product);
      if (low >= size || low >= -size % size) return Index(product >> 32);
    }
  }

  void shuffle(Index* values, Index count) {
    for (Index last = count - 1; last > 0; --last) {
      const std::uint32_t mask = ~0u >> __builtin_clz(std::uint32_t(last));
      Index other = bits_() & mask;
      while (other > last) other = bits_() & mask;
      std::swap(values[last], values[other]);
    }
  }

 private:
  Bits bits_;
};

/// Returns `rows` rows of `count` distinct units among `n`, each in a random order.
template <class Bits>
Matrix<Index> draw_sources(Bits bits, Index n, Index rows, Index count, Progress& progress) {
  require(0 <= count && count <= n && n < (Index(1) << 31) && rows >= 0, "too many links or units");
  IndexDraws draws(bits);
  Matrix<Index> table(rows, count);
  if (count > n / 8) {
    std::vector<Index> all(n);
    for (Index i = 0; i < rows; ++i, progress.advance(1)) {
      std::iota(all.begin(), all.end(), 0);
      draws.shuffle(all.data(), n);
      std::copy_n(all.data(), count, row_of(table, i));
    }
    return table;
  }
  // Adding 0, 1, 2... to sorted draws makes them distinct; a rotation evens out the ends.
  for (Index k = 0; k < table.size(); ++k) table.data()[k] = draws.below(n - count + 1);
  for (Index i = 0; i < rows; ++i, progress.advance(1)) {
    Index* row = row_of(table, i);
    std::sort(row, row + count);
    const Index turn = draws.below(n);
    for (Index k = 0; k < count; ++k) {
      row[k] += k + turn;
      if (row[k] >= n) row[k] -= n;
    }
  }
  for (Index i = 0; i < rows; ++i) draws.shuffle(row_of(table, i), count);
  return table;
}

/// Returns the values, columns and starts of compressed rows that have the first `counts` columns
/// in each row of `table`. The `given` values lie end to end, and are sorted with their columns.
inline std::tuple<Vector<double>, Vector<Index>, Vector<Index>> compress_rows(
    ConstMatrixView<Index> table, ConstVectorView<Index> counts, ConstVectorView<double> given) {
  require(counts.size() == table.rows() && given.size() == counts.sum() &&
              (counts.array() >= 0 && counts.array() <= table.cols()).all(),
          "the counts do not match the links");
  Vector<Index> starts(counts.size() + 1), columns(given.size());
  Vector<double> values(given.size());
  std::vector<std::pair<Index, double>> row;
  for (Index i = starts[0] = 0; i < counts.size(); ++i) {
    row.clear();
    for (Index k = 0; k < counts[i]; ++k) row.emplace_back(table(i, k), given[starts[i] + k]);
    std::sort(row.begin(), row.end());
    Index& end = starts[i + 1] = starts[i];
    for (const auto& [column, value] : row) columns[end] = column, values[end++] = value;
  }
  return {std::move(values), std::move(columns), std::move(starts)};
}

/// The radius by which weights are scaled: that of W, the same rounded to single precision, so that
/// it is equal on every CPU, or that of |W|.
enum class RadiusMeasure { exact, rounded, absolute };

/// Writes the values that give the `drawn` weights the radius `target`, and returns the radius that
/// they had. If that is 0, the values are not finite.
template <class T>
Radius scale_to_radius(const SparseRows<double>& drawn, double target, RadiusMeasure measure,
                       VectorView<T> scaled, const Lapack& lapack, Progress& progress) {
  require(scaled.size() == drawn.values.size(), "each link needs a place for its weight");
  const bool absolute = measure == RadiusMeasure::absolute;
  const Vector<double> sizes = drawn.values.head(absolute ? scaled.size() : 0).cwiseAbs();
  Radius found = spectral_radius(
      {drawn.starts, drawn.columns, absolute ? const_view(sizes) : drawn.values}, lapack, progress);
  if (measure == RadiusMeasure::rounded) found.value = float(found.value);
  scaled = (drawn.values * (target / found.value)).cast<T>();
  return found;
}

}  // namespace echolift
