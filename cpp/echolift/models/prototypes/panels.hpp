// Points laid out for the pairwise kernels.
#pragma once

#include "echolift/kernels/pairwise.hpp"

namespace echolift {

/// Points in panels of pairwise::kLanes. The lanes past the last point hold zeros.
class Panels {
 public:
  static constexpr int kLanes = pairwise::kLanes<double>;

  Panels(Index points, Index dims)
      : points_(points), dims_(dims), values_(round_up(points, kLanes) * dims) {
    require(points > 0 && dims > 0, "there must be at least one point and one coordinate");
  }

  explicit Panels(ConstMatrixView<double> rows) : Panels(rows.rows(), rows.cols()) {
    for (Index i = 0; i < points_; ++i) {
      for (Index j = 0; j < dims_; ++j) at(i, j) = rows(i, j);
    }
  }

  Index points() const { return points_; }
  Index dims() const { return dims_; }
  Index count() const { return ceil_div(points_, kLanes); }
  /// The number of points, with the unused lanes.
  Index padded() const { return count() * kLanes; }

  const double* panel(Index index) const { return values_.data() + index * kLanes * dims_; }
  double& at(Index point, Index dim) {
    return values_[(point / kLanes * dims_ + dim) * kLanes + point % kLanes];
  }

  /// Writes the squared distance from `x` to every point into `out`, which holds padded() values.
  void squared_distances(const double* x, double* out) const {
    for (Index p = 0; p < count(); ++p) {
      pairwise::Tile<double, 1> tile;
      tile.add<pairwise::Term::squared_difference>(panel(p), x, 0, dims_);
      tile.store(out + p * kLanes, 0);
    }
  }

 private:
  Index points_, dims_;
  Buffer<double> values_;
};

}  // namespace echolift
