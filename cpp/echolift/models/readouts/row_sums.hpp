// What is kept of the rows Z = sqrt(w) [1, x - shift, y - shift], and what follows from it cheaply.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "echolift/models/readouts/cholesky.hpp"
#include "echolift/models/readouts/iterative.hpp"

namespace echolift {

inline constexpr char kSquaresOverflow[] =
    "the features or targets are so large that their squares overflow";

/// Linear readouts, with a row of weights and an intercept per target, for each fit in turn.
struct Fits {
  Matrix<double> weights;
  Vector<double> intercepts;
};

inline Fits finite(Fits fits) {
  require(fits.weights.allFinite() && fits.intercepts.allFinite(),
          "the readout's weights overflow; scale X and y, or raise alpha");
  return fits;
}

/// With A the columns [1, x] of Z, the sums are kept as one of these. Each can take in the ones
/// before it. The last two leave out the targets' own rows, so that the cost is linear in them.
enum class SumsForm {
  rows,    ///< Z itself
  factor,  ///< the triangular R of Z = QR, which keeps the digits that A'Z loses
  gram,    ///< the upper triangle of A'Z, with zeros below it
};

/// A view of the sums. `squares` has each target's sum of squares in Z.
class RowSums {
 public:
  RowSums(ConstMatrixView<double> matrix, SumsForm form, bool centred,
          ConstVectorView<double> shift, ConstVectorView<double> squares)
      : matrix_(matrix),
        form_(form),
        gram_(form == SumsForm::gram),
        centred_(centred),
        shift_(shift),
        squares_(squares) {
    require(matrix.cols() == 1 + shift.size() && squares.size() <= shift.size() &&
                (form == SumsForm::rows || matrix.rows() == 1 + n_features()),
            "the statistics have a wrong size");
  }

  Index n_features() const { return shift_.size() - n_targets(); }
  Index n_targets() const { return squares_.size(); }
  bool centred() const { return centred_; }
  bool is_gram() const { return gram_; }
  ConstMatrixView<double> gram() const {
    require(gram_, "a Gram matrix is needed");
    return matrix_;
  }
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
    Vector<double> found = Vector<double>::Zero(1 + n_features());
    for (Index i = 0; i < matrix_.rows(); ++i) found += features().row(i).cwiseAbs2();
    return found;
  }

  /// The sum of squares of each of the features and the targets about `offsets`, which are their
  /// means or zero. Where the rows are known, no digits cancel.
  Vector<double> squares_about(const Vector<double>& offsets) const {
    const Index n = n_features(), m = n_targets();
    if (form_ == SumsForm::rows) {
      Vector<double> found = Vector<double>::Zero(n + m);
      for (Index i = 0; i < matrix_.rows(); ++i) {
        found += (matrix_.row(i).tail(n + m).transpose() - matrix_(i, 0) * offsets).cwiseAbs2();
      }
      return found;
    }
    Vector<double> found(n + m);
    found << feature_squares().tail(n), squares_;
    return (found - sums().tail(n + m).cwiseProduct(offsets)).cwiseMax(0);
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

  /// Solves from a Gram matrix, with a penalty per feature, unless rounding swamps the penalties.
  std::optional<Fits> solve(ConstVectorView<double> penalties, Progress& progress) const {
    const Index n = n_features(), m = n_targets(), size = n + centred_;
    require(gram_ && penalties.size() == n, "a Gram matrix and a penalty per feature are needed");
    require(std::isfinite(features().diagonal().sum() + squares_.sum()), kSquaresOverflow);
    // Eliminating the column of ones, which comes first, centres the others.
    Matrix<double> work(size, size + m);
    for (Index i = 0; i < size; ++i) {
      work.row(i).tail(size + m - i) = matrix_.row(i + !centred_).tail(size + m - i);
    }
    work.diagonal().tail(n) += penalties;
    const Matrix<double> found = solve_in_place(view(work), progress);
    if (!found.rows()) return std::nullopt;
    Fits fit{found.bottomRows(n).transpose(), Vector<double>(m)};
    for (Index t = 0; t < m; ++t) {
      // The terms cancel, and a free run adds up whatever bias their rounding leaves.
      long double sum = static_cast<long double>(shift_[n + t]) + (centred_ ? found(0, t) : 0);
      for (Index j = 0; j < n; ++j) sum -= static_cast<long double>(shift_[j]) * fit.weights(t, j);
      fit.intercepts[t] = double(sum);
    }
    return finite(std::move(fit));
  }

  /// Whether the targets of every row add up to the same number, as one-hot labels do.
  bool targets_add_up() const {
    const Vector<double> sum = targets().rowwise().sum();
    const Vector<double> ones = gram_ ? Vector<double>(features().row(0)) : features().col(0);
    const Vector<double> along = ones.stableNormalized();
    return (sum - along.dot(sum) * along).lpNorm<Eigen::Infinity>() <=
           1e-9 * targets().lpNorm<Eigen::Infinity>();
  }

  /// The weighted sums of the squared residuals, with a row per fit and a column per target.
  Matrix<double> squared_errors(const Fits& given) const {
    const Index n = n_features(), m = n_targets(), count = given.weights.rows();
    require(given.weights.cols() == n && given.intercepts.size() == count && count % m == 0,
            "the fits do not match the statistics");
    Matrix<double> fits(count, 1 + n), errors(count / m, m);
    fits.rightCols(n) = given.weights;
    for (Index i = 0; i < count; ++i) {
      fits(i, 0) =
          given.intercepts[i] + given.weights.row(i).dot(shift_.head(n)) - shift_[n + i % m];
    }
    const Matrix<double> products = fits * features().transpose();
    const Vector<double> diagonal = gram_ ? feature_squares() : Vector<double>();
    for (Index t = 0; t < m; ++t) {
      const Vector<double> y = targets().col(t);
      for (Index i = t; i < count; i += m) {
        const auto fit = fits.row(i).transpose();
        const auto product = products.row(i).transpose();
        // The triangle holds each product once, and the factor lacks what no fit can explain.
        errors(i / m, t) =
            gram_ ? squares_[t] + fit.dot(2 * (product - y) - diagonal.cwiseProduct(fit))
                  : std::max(squares_[t] - y.squaredNorm(), 0.0) + (product - y).squaredNorm();
      }
    }
    return errors;
  }

 private:
  using Columns = Eigen::Map<const Matrix<double>, 0, Eigen::OuterStride<>>;

  Columns columns(Index first, Index count) const {
    return {matrix_.data() + first, matrix_.rows(), count, Eigen::OuterStride<>(matrix_.cols())};
  }
  Columns features() const { return columns(0, 1 + n_features()); }
  Columns targets() const { return columns(1 + n_features(), n_targets()); }

  ConstMatrixView<double> matrix_;
  SumsForm form_;
  bool gram_, centred_;
  ConstVectorView<double> shift_, squares_;
};

/// The first and second moments of each column, from which a problem without intercept is posed.
struct ColumnMoments {
  explicit ColumnMoments(const RowSums& rows) {
    const Index n = rows.n_features(), m = rows.n_targets();
    const Vector<double> all_squares = rows.feature_squares();
    require(std::isfinite(all_squares.sum() + rows.target_squares().sum()), kSquaresOverflow);
    weight = all_squares[0];
    squares = all_squares.tail(n);
    sums = rows.sums().tail(n + m);
    offsets = rows.centred() ? Vector<double>(sums / weight) : Vector<double>::Zero(n + m);
    means = offsets + rows.shift();
    lost = offsets - (means - rows.shift());
    const Vector<double> centred = rows.squares_about(offsets);
    spreads = centred.head(n), total = centred.tail(m);
    sizes.resize(n);
    for (Index j = 0; j < n; ++j) {
      sizes[j] = std::hypot(std::sqrt(squares[j]), std::sqrt(weight) * rows.shift()[j]);
    }
  }

  double weight;
  // Per feature and then per target. Without an intercept the means count as zero.
  Vector<double> sums, offsets;  // about the shift: the sums and the means
  Vector<double> means, lost;    // about zero, and what rounding took from those
  // Per feature: the sums of squares about the shift and about the mean, and the norm about 0.
  Vector<double> squares, spreads, sizes;
  Vector<double> total;  // per target: the sum of squares about the mean
};

/// A cautious alpha, as a share of the centred features' sum of squares.
inline constexpr double kCautiousShare = 1e-3;

/// Writes the ridge solution for a cautious alpha, with a row of `coef` per target, and the root
/// mean square of its residuals. So large an alpha leaves few directions that matter, and conjugate
/// gradients find them in about as many steps.
inline void solve_cautiously(const RowSums& rows, MatrixView<double> coef,
                             VectorView<double> intercepts, VectorView<double> residuals) {
  constexpr Index kMostSteps = 200;
  constexpr double kTolerance = 1e-22;  // of the objective, so the weights have half the digits
  const Index n = rows.n_features(), m = rows.n_targets();
  require(coef.rows() == m && coef.cols() == n && intercepts.size() == m && residuals.size() == m,
          "the outputs have a wrong size");
  const ColumnMoments moments(rows);
  const auto x_means = moments.offsets.head(n), x_sums = moments.sums.head(n);
  const double size = moments.spreads.sum();
  // With features and targets of unit length, the products stay in range whatever the units.
  const double scale = size > 1e-280 ? 1 / std::sqrt(size) : 0;
  const Vector<double> lengths = moments.total.cwiseMax(1e-280).cwiseSqrt();
  Matrix<double> gradient(m, n);
  for (Index t = 0; t < m; ++t) {
    gradient.row(t) =
        (moments.offsets[n + t] * x_sums - rows.products(t).tail(n)) * scale / lengths[t];
  }
  const auto multiply = [&](ConstMatrixView<double> v, MatrixView<double> out) {
    Vector<double> padded(1 + n);
    for (Index t = 0; t < m; ++t) {
      padded << -v.row(t).dot(x_means), v.row(t).transpose();
      out.row(t) =
          scale * rows.times(scale * padded).tail(n).transpose() + kCautiousShare * v.row(t);
    }
  };
  const auto precondition = [](ConstMatrixView<double> v, MatrixView<double> out) {
    out = v / kCautiousShare;
  };
  const Vector<double> ones = Vector<double>::Ones(m);
  coef.setZero();
  residuals = ones;  // the objective, until the end
  conjugate_gradients(coef, view(gradient), residuals, const_view(ones), multiply, precondition,
                      kTolerance, kMostSteps);
  for (Index t = 0; t < m; ++t) {
    const double unexplained = residuals[t] - kCautiousShare * coef.row(t).squaredNorm();
    residuals[t] = std::sqrt(std::max(unexplained * moments.total[t], 0.0) / moments.weight);
    coef.row(t) *= scale * lengths[t];
    intercepts[t] = moments.means[n + t] - coef.row(t).dot(moments.means.head(n));
  }
}

}  // namespace echolift
