// What is kept of the rows Z = sqrt(w) [1, x - shift, y - shift], and what follows from it cheaply.
#pragma once

#include <cmath>

#include "echolift/core/types.hpp"

namespace echolift {

/// A view of the statistics. With A the columns [1, x] of Z and Y the rest, `matrix` is either the
/// upper triangle of A'Z, or any rows with those inner products: Z itself, or its triangular
/// factor.
class RowSums {
 public:
  RowSums(ConstMatrixView<double> matrix, bool gram, bool centred, ConstVectorView<double> shift,
          ConstVectorView<double> squares)
      : matrix_(matrix), gram_(gram), centred_(centred), shift_(shift), squares_(squares) {
    require(matrix.cols() == 1 + shift.size() && squares.size() <= shift.size() &&
                (!gram || matrix.rows() == 1 + n_features()),
            "the statistics have a wrong size");
  }

  Index n_features() const { return shift_.size() - n_targets(); }
  Index n_targets() const { return squares_.size(); }
  bool centred() const { return centred_; }
  ConstVectorView<double> shift() const { return shift_; }
  ConstVectorView<double> target_squares() const { return squares_; }

  /// The weighted sum of each column of [1, x - shift, y - shift].
  Vector<double> sums() const {
    if (gram_) return matrix_.row(0);
    return matrix_.transpose() * matrix_.col(0);
  }

  /// The diagonal of A'A.
  Vector<double> feature_squares() const {
    if (gram_) return features().diagonal();
    return features().colwise().squaredNorm();
  }

  /// A'A v.
  Vector<double> times(const Vector<double>& v) const {
    if (gram_) return features().selfadjointView<Eigen::Upper>() * v;
    return features().transpose() * (features() * v);
  }

  /// A'y for one target.
  Vector<double> products(Index target) const {
    if (gram_) return targets().col(target);
    return features().transpose() * targets().col(target);
  }

 private:
  using Columns = Eigen::Map<const Matrix<double>, 0, Eigen::OuterStride<>>;

  Columns columns(Index first, Index count) const {
    return {matrix_.data() + first, matrix_.rows(), count, Eigen::OuterStride<>(matrix_.cols())};
  }
  Columns features() const { return columns(0, 1 + n_features()); }
  Columns targets() const { return columns(1 + n_features(), n_targets()); }

  ConstMatrixView<double> matrix_;
  bool gram_, centred_;
  ConstVectorView<double> shift_, squares_;
};

/// A cautious alpha, as a share of the centred features' sum of squares.
inline constexpr double kCautiousShare = 1e-3;

/// Writes the ridge solution for a cautious alpha, with a row of `coef` per target, and the root
/// mean square of its residuals. So large an alpha leaves few directions that matter, and conjugate
/// gradients find them in about as many steps.
inline void solve_cautiously(const RowSums& rows, MatrixView<double> coef,
                             VectorView<double> intercepts, VectorView<double> residuals) {
  constexpr Index kMostSteps = 200;
  constexpr double kTolerance = 1e-12;  // on the squared gradient, relative to the first
  const Index n = rows.n_features(), m = rows.n_targets();
  require(coef.rows() == m && coef.cols() == n && intercepts.size() == m && residuals.size() == m,
          "the outputs have a wrong size");
  const Vector<double> sums = rows.sums();
  const Vector<double> means = sums * (rows.centred() / sums[0]);
  const auto x_means = means.segment(1, n), x_sums = sums.segment(1, n);
  const double size = rows.feature_squares().tail(n).sum() - x_sums.dot(x_means);
  // Dividing the problem by its size keeps the products in range, whatever the units.
  const double scale = size > 1e-280 ? 1 / size : 0;
  Vector<double> padded(1 + n);
  for (Index t = 0; t < m; ++t) {
    const double mean = means[1 + n + t];
    const Vector<double> products = scale * (rows.products(t).tail(n) - mean * x_sums);
    const double unit = products.lpNorm<Eigen::Infinity>();
    Vector<double> w = Vector<double>::Zero(n), rest = products / (unit > 0 ? unit : 1);
    Vector<double> direction = rest;
    double gap = rest.squaredNorm();
    const double enough = kTolerance * gap;
    for (Index step = 0; step < kMostSteps && gap > enough; ++step) {
      padded << -x_means.dot(direction), direction;
      const Vector<double> change = scale * rows.times(padded).tail(n) + kCautiousShare * direction;
      const double length = gap / direction.dot(change), previous = gap;
      w += length * direction;
      rest -= length * change;
      gap = rest.squaredNorm();
      direction = rest + gap / previous * direction;
    }
    w *= unit;
    const double total = rows.target_squares()[t] - mean * sums[1 + n + t];
    const double explained = size * w.dot(products + unit * rest + kCautiousShare * w);
    coef.row(t) = w;
    intercepts[t] = rows.shift()[n + t] + mean - w.dot(rows.shift().head(n) + x_means);
    residuals[t] = std::sqrt(std::max(total - explained, 0.0) / sums[0]);
  }
}

}  // namespace echolift
