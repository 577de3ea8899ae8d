// Kept rows that repeat each other. A row's copies would give its target away, so leave-one-out
// leaves them out with it.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "echolift/core/types.hpp"

namespace echolift {

struct Copies {
  /// `rows` is sqrt(w) [1, x, y].
  explicit Copies(ConstMatrixView<double> rows) : counts(rows.rows()) {
    const auto before = [&](Index a, Index b) {
      return std::lexicographical_compare(row_of(rows, a), row_of(rows, a + 1), row_of(rows, b),
                                          row_of(rows, b + 1));
    };
    require((rows * 0.0).sum() == 0, "the rows must be finite");
    std::vector<Index> order(rows.rows());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), before);
    for (auto first = order.begin(); first != order.end();) {
      const auto last =
          std::find_if(first, order.end(), [&](Index i) { return before(*first, i); });
      if (rows(*first, 0) > 0) distinct.push_back(*first);
      for (const double count = double(last - first); first != last; ++first)
        counts[*first] = count;
    }
    std::sort(distinct.begin(), distinct.end());
  }

  /// The distinct rows, each with the weight of all its copies.
  Matrix<double> merged(ConstMatrixView<double> rows) const {
    return counts(distinct).cwiseSqrt().asDiagonal() * rows(distinct, Eigen::all);
  }

  Vector<double> counts;        ///< of the rows that equal each one, itself included
  std::vector<Index> distinct;  ///< the first of each kind that has a weight
};

}  // namespace echolift
