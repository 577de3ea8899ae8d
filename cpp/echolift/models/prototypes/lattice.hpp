// The grid of a self-organising map, and the map's batch rule. `places` has a row for each unit,
// with its horizontal and vertical position. Units are numbered row by row of the grid.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <set>
#include <vector>

#include "echolift/core/products.hpp"
#include "echolift/models/prototypes/lloyd.hpp"
#include "echolift/models/prototypes/prototypes.hpp"

namespace echolift {

/// The pairs of units that touch, at least at a corner, and are no further apart than `reach`.
inline Matrix<std::int64_t> lattice_pairs(ConstMatrixView<double> places, Index n_columns,
                                          double reach) {
  const Index k = places.rows();
  require(places.cols() == 2 && 0 < n_columns && n_columns <= k, "the places are not a grid");
  const std::set<Index> strides{1, n_columns - 1, n_columns, n_columns + 1};
  std::vector<std::int64_t> pairs;
  for (Index first = 0; first < k; ++first) {
    for (const Index stride : strides) {
      const Index second = first + stride;
      if (stride == 0 || second >= k) continue;
      if ((places.row(first) - places.row(second)).norm() < reach + 1e-6) {
        pairs.insert(pairs.end(), {first, second});
      }
    }
  }
  return ConstMatrixView<std::int64_t>(pairs.data(), size_of(pairs) / 2, 2);
}

/// Each unit's mean of all rows, weighted by a Gaussian of their winner's place. `sums` and
/// `counts` are those of the rows that each unit has won.
inline Matrix<double> lattice_means(const Blas& blas, ConstMatrixView<double> places,
                                    ConstMatrixView<double> sums, ConstVectorView<double> counts,
                                    double radius, Progress& progress) {
  constexpr Index kBlockValues = 1 << 20;
  const Index k = places.rows(), d = sums.cols(), n_winners = (counts.array() > 0).count();
  require(places.cols() == 2 && sums.rows() == k && counts.size() == k,
          "one place, sum and count are needed per unit");
  require(n_winners > 0, "no unit has won a row");
  Matrix<double> totals(n_winners, d + 1), winners(2, n_winners);
  for (Index unit = 0, at = 0; unit < k; ++unit) {
    if (!(counts[unit] > 0)) continue;
    totals.row(at).head(d) = sums.row(unit);
    totals(at, d) = counts[unit];
    winners.col(at++) = places.row(unit).transpose();
  }

  const double sigma = std::clamp(radius, 1e-3, 1e100), decay = -0.5 / (sigma * sigma);
  const Index block = std::max<Index>(64, kBlockValues / std::max(n_winners, d));
  Matrix<double> means(k, d), weights, weighted;
  for (Index first = 0; first < k; first += block) {
    const Index count = std::min(block, k - first);
    weights.resize(count, n_winners);
    weighted.resize(count, d + 1);
    for (Index i = 0; i < count; ++i) {
      auto row = weights.row(i).array();
      row = (winners.row(0).array() - places(first + i, 0)).square() +
            (winners.row(1).array() - places(first + i, 1)).square();
      // Lifting the largest weight to 1 keeps a unit far from every winner from 0 / 0.
      const double nearest = row.minCoeff();
      row = ((row - nearest) * decay).max(-700.0).exp();
      row = (row < 1e-300).select(0.0, row);  // Subnormal numbers would slow the product.
    }
    multiply_into(blas, 'N', weights, 'N', totals, weighted);
    for (Index i = 0; i < count; ++i)
      means.row(first + i) = weighted.row(i).head(d) / weighted(i, d);
    progress.advance(0);
  }
  return means;
}

/// Returns the centres after some passes of the batch rule. `radius` goes by the pass.
inline Matrix<double> learn_map_in_batches(const Blas& blas, const RowSource& rows,
                                           ConstMatrixView<double> start,
                                           ConstMatrixView<double> places, const Schedule& radius,
                                           Index passes, Progress& progress) {
  require(start.size() > 0, "at least one centre is needed");
  Matrix<double> centers = start;
  for (Index pass = 0; pass < passes; ++pass) {
    // Sums are taken from one of the centres, so that no large offset enters them.
    const Eigen::RowVectorXd origin = centers.row(0);
    const Matrix<double> spokes = centers.rowwise() - origin;
    Matrix<double> sums = Matrix<double>::Zero(centers.rows(), centers.cols());
    Vector<double> counts = Vector<double>::Zero(centers.rows());
    rows.each_block(centers.cols(), [&](Index, auto X) {
      const RowSource block(X);
      const Assignment won(block, std::nullopt, const_view(centers), progress);
      sums += won.offsets() + won.masses().asDiagonal() * spokes;
      counts += won.masses();
    });
    centers = lattice_means(blas, places, const_view(sums), const_view(counts), radius.at(pass),
                            progress);
    centers.rowwise() += origin;
  }
  return centers;
}

}  // namespace echolift
