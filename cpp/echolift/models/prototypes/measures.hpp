// What is read off trained units: the lengths of their edges, their topology, and their classes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "echolift/models/prototypes/nearest_centers.hpp"
#include "echolift/models/prototypes/prototypes.hpp"

namespace echolift {

/// The mean length of each unit's edges, or 0 for a unit with none. A row of `edges` begins with
/// its two units.
inline Vector<double> mean_edge_lengths(ConstMatrixView<double> centers,
                                        ConstMatrixView<std::int64_t> edges) {
  const Index k = centers.rows();
  require(edges.cols() >= 2, "an edge needs two ends");
  Vector<double> sums = Vector<double>::Zero(k), degrees = sums;
  for (Index e = 0; e < edges.rows(); ++e) {
    const Index a = edges(e, 0), b = edges(e, 1);
    require(0 <= a && a < k && 0 <= b && b < k, "an edge joins units that do not exist");
    const double length = (centers.row(a) - centers.row(b)).norm();
    for (const Index end : {a, b}) {
      sums[end] += length;
      degrees[end] += 1;
    }
  }
  return sums.array() / degrees.array().max(1.0);
}

/// 1 for each row whose two nearest units are not among the pairs of `neighbours`, and otherwise 0.
inline Vector<double> topographic_errors(Units& units, ConstMatrixView<std::int64_t> neighbours,
                                         ConstMatrixView<double> X, Progress& progress) {
  using Pair = std::pair<Index, Index>;
  require(neighbours.cols() == 2, "a pair needs two units");
  const auto ordered = [](Index a, Index b) { return Pair(std::min(a, b), std::max(a, b)); };
  std::vector<Pair> known(neighbours.rows());
  for (Index e = 0; e < size_of(known); ++e) known[e] = ordered(neighbours(e, 0), neighbours(e, 1));
  std::sort(known.begin(), known.end());

  Matrix<Index> nearest(X.rows(), 2);
  two_nearest(units, X, view(nearest), progress);
  Vector<double> errors(X.rows());
  for (Index i = 0; i < X.rows(); ++i) {
    const Pair pair = ordered(nearest(i, 0), nearest(i, 1));
    errors[i] = pair.first != pair.second && !std::binary_search(known.begin(), known.end(), pair);
  }
  return errors;
}

/// (d - d_c) / (d + d_c) for each row and class, where d is the least squared distance to any
/// prototype and d_c the least to one of the class. `codes` holds each prototype's class.
inline Matrix<double> relative_distances(ConstMatrixView<double> X, ConstMatrixView<double> centers,
                                         ConstVectorView<double> codes, Index n_classes,
                                         Progress& progress) {
  const Index n = X.rows();
  require(codes.size() == centers.rows() && n_classes > 0, "one class is needed per prototype");
  Matrix<double> scores =
      Matrix<double>::Constant(n, n_classes, std::numeric_limits<double>::infinity());
  Vector<Label> labels(n);
  Vector<double> squared(n);
  for (Index code = 0; code < n_classes; ++code) {
    Matrix<double> own((codes.array() == double(code)).count(), centers.cols());
    if (own.rows() == 0) continue;
    for (Index unit = 0, at = 0; unit < codes.size(); ++unit) {
      if (codes[unit] == double(code)) own.row(at++) = centers.row(unit);
    }
    nearest_centers(X, const_view(own), {labels.data(), n}, {squared.data(), n}, progress);
    require(squared.allFinite(),
            "X is too large: its squared distances overflow float64; scale it down");
    scores.col(code) = squared;
  }
  for (Index i = 0; i < n; ++i) {
    const double least = scores.row(i).minCoeff();
    for (double& score : scores.row(i)) {
      const double ratio = score > 0 ? least / score : 1;
      score = (ratio - 1) / (ratio + 1);
    }
  }
  return scores;
}

}  // namespace echolift
