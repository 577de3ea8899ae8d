// Ridge regression on about as many rows as features, or fewer, by way of the small matrix XX'.
#pragma once

#include <optional>

#include "echolift/models/readouts/centred_rows.hpp"
#include "echolift/models/readouts/cholesky.hpp"

namespace echolift {

/// The centred and scaled X and Y of kept rows Z = sqrt(w) [1, x, y], which are never written out.
/// To the Gram kernel, each feature is a row.
class DualProblem {
 public:
  /// Centring is a reflection of the rows, after which the first is left out.
  DualProblem(ConstMatrixView<double> z, bool centred, ConstVectorView<double> scale)
      : z_(z), first_(centred), scale_(scale), reflection_(z.col(0), z) {
    if (!centred) reflection_.along.setZero();
  }

  Index rows() const { return scale_.size(); }
  Index width() const { return z_.rows() - first_; }
  void pack_row(Index feature, Index left, double* out) const {
    for (Index i = left; i < width(); ++i) *out++ = scale_[feature] * value(i, 1 + feature);
  }

  /// Returns a row of weights per target, unless rounding swamps alpha.
  std::optional<Matrix<double>> solve(double alpha, Progress& progress) const {
    const Index n = width(), m = z_.cols() - 1 - rows();
    Matrix<double> work(n, n + m);
    for (Index i = 0; i < n; ++i) {
      work.row(i).segment(i, n - i).setZero();
      for (Index t = 0; t < m; ++t) work(i, n + t) = value(i, 1 + rows() + t);
    }
    detail::add_products(*this, 1, {work.data(), work.cols(), n}, progress);
    work.diagonal().array() += alpha;
    const Matrix<double> duals = solve_in_place(view(work), progress);
    if (!duals.rows()) return std::nullopt;
    Matrix<double> weights = duals.transpose() * z_.block(first_, 1, n, rows());
    weights +=
        duals.transpose() * reflection_.normal.tail(n) * reflection_.along.segment(1, rows());
    weights.array().rowwise() *= scale_.transpose().array();
    return weights;
  }

 private:
  double value(Index row, Index column) const {
    return z_(first_ + row, column) + reflection_.normal[first_ + row] * reflection_.along[column];
  }

  ConstMatrixView<double> z_;
  Index first_;
  ConstVectorView<double> scale_;
  Reflection reflection_;
};

}  // namespace echolift
