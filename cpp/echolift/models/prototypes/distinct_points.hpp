// Merges equal rows, in an order that depends on the values alone.
#pragma once

#include <algorithm>
#include <iterator>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "echolift/core/types.hpp"

namespace echolift {

/// Returns the distinct rows and the sum of the weights of each. `order` sorts the `keys`, which
/// are equal for equal rows. If it cannot tell all other rows apart, they are sorted by columns.
inline std::pair<Matrix<double>, Vector<double>> merge_equal_rows(
    ConstMatrixView<double> rows, std::optional<ConstVectorView<double>> weights,
    ConstVectorView<double> keys, ConstVectorView<Index> order) {
  const Index n = rows.rows(), d = rows.cols();
  require(keys.size() == n && order.size() == n && (!weights || weights->size() == n),
          "one key, rank and weight are needed per row");
  require((order.array() >= 0 && order.array() < n).all(), "there is no such row");
  std::vector<Index> sorted(order.data(), order.data() + n);
  const auto differ = [&](Index a, Index b) {
    return !std::equal(row_of(rows, a), row_of(rows, a + 1), row_of(rows, b));
  };

  // One huge column can hide the others from the key.
  const auto confused = [&](Index a, Index b) { return keys[a] == keys[b] && differ(a, b); };
  if (std::adjacent_find(sorted.begin(), sorted.end(), confused) != sorted.end()) {
    const auto end_of = [&](Index i) { return std::make_reverse_iterator(row_of(rows, i + 1)); };
    std::iota(sorted.begin(), sorted.end(), 0);
    std::stable_sort(sorted.begin(), sorted.end(), [&](Index a, Index b) {
      return std::lexicographical_compare(end_of(a), end_of(a) + d, end_of(b), end_of(b) + d);
    });
  }

  Matrix<double> points(n, d);
  Vector<double> sums = Vector<double>::Zero(n);
  Index count = 0;
  for (Index i = 0; i < n; ++i) {
    if (i == 0 || differ(sorted[i - 1], sorted[i])) points.row(count++) = rows.row(sorted[i]);
    sums[count - 1] += weights ? (*weights)[sorted[i]] : 1;
  }
  points.conservativeResize(count, d);
  sums.conservativeResize(count);
  return {std::move(points), std::move(sums)};
}

}  // namespace echolift
