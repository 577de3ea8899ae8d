// Ridge by conjugate gradients, starting from the solution of a sample of the rows.
//
// Z is [1, X, Y], less a shift. Weights have a row per target, and a column for each free column of
// Z: the features, after the 1 if there is an intercept.
#pragma once

#include <limits>
#include <tuple>
#include <utility>

#include "echolift/core/products.hpp"
#include "echolift/models/readouts/iterative.hpp"

namespace echolift {

class SampledRidge {
 public:
  /// `sums` is the upper triangle of [1, X]'Z and `squares` the diagonal of Y'Y, both as the sample
  /// estimates them for all the rows. `penalties` are shaped like the weights, and `precondition`
  /// applies about the inverse of the ridge matrix. The caller keeps `sums` alive.
  SampledRidge(ConstMatrixView<double> sums, ConstVectorView<double> squares,
               ConstVectorView<double> shift, ConstMatrixView<double> penalties,
               MatrixFunction precondition, double tol)
      : n_(sums.rows() - 1),
        m_(squares.size()),
        free_(penalties.cols()),
        sums_(sums),
        squares_(squares),
        shift_(shift),
        penalties_(penalties),
        precondition_(std::move(precondition)),
        tol_(tol),
        weights_(m_, free_),
        gradient_(Matrix<double>::Zero(m_, free_)),
        objective_(Vector<double>::Zero(m_)) {
    require(n_ > 0 && m_ > 0 && sums.cols() == 1 + n_ + m_ && shift.size() == n_ + m_,
            "the sums, the squares and the shift differ in size");
    require(penalties.rows() == m_ && (free_ == n_ || free_ == n_ + 1),
            "one penalty is needed per weight");
    const Matrix<double> products = sums.bottomRightCorner(free_, m_).transpose();
    precondition_(const_view(products), view(weights_));
  }

  /// Whether passes in float32 can bring the weights near the solution.
  bool suits_single_precision() const {
    // Below this share of a feature's sum of squares, an alpha lets the rounding of float32 show.
    constexpr double kLeastAlpha = 1e-10;
    const Eigen::ArrayXd sizes = (squares_ / sums_(0, 0)).cwiseSqrt();
    return (sizes > 1e-15).all() && (shift_.tail(m_).array().abs() < 100 * sizes).all() &&
           penalties_.rightCols(n_).minCoeff() > kLeastAlpha * sums_.diagonal().tail(n_).mean();
  }

  /// Moves the weights to within about `slack` times the tolerance, and returns the passes made.
  /// `pass` multiplies rows by Z'Z, roughly. If it throws, the weights stay as they were.
  Index approach(const MatrixFunction& pass, double slack) {
    constexpr Index kMostSteps = 6;
    Matrix<double> near = weights_, step(m_, free_);
    const DescentEnd end = descend(pass, near, slack * tol_, kMostSteps);
    precondition_(const_view(gradient_), view(step));
    weights_ = near - step;  // The first exact pass checks this last step.
    return 1 + end.steps;
  }

  /// Returns the coefficients, the intercepts, the passes made and the excess. `pass` is exact.
  std::tuple<Matrix<double>, Vector<double>, Index, double> solve(const MatrixFunction& pass,
                                                                  Index max_steps) {
    const DescentEnd end = descend(pass, weights_, tol_, max_steps);
    Vector<double> intercepts(m_);
    for (Index t = 0; t < m_; ++t) {
      intercepts[t] = shift_[n_ + t] - weights_.row(t).tail(n_).dot(shift_.head(n_));
      if (free_ > n_) intercepts[t] += weights_(t, 0);
    }
    return {weights_.rightCols(n_), intercepts, 1 + end.steps, end.excess};
  }

  /// Returns [1, X]'Y and the squares of targets whose residuals on the sample have the same sums
  /// as those of all the rows. With these the sample has the solution, and can stand in for the
  /// rows.
  std::pair<Matrix<double>, Vector<double>> equivalent_targets(const Blas& blas) const {
    const auto gram = sums_.leftCols(1 + n_);
    const Matrix<double> shrinkage = penalties_.cwiseProduct(weights_);
    Matrix<double> weights = Matrix<double>::Zero(m_, 1 + n_), residual = weights;
    weights.rightCols(free_) = weights_;
    residual.rightCols(free_) = shrinkage - gradient_;
    Matrix<double> fitted(m_, 1 + n_), mirrored(m_, 1 + n_);
    multiply_into(blas, 'N', weights, 'N', gram, fitted);
    multiply_into(blas, 'N', weights, 'T', gram, mirrored);
    fitted += mirrored;
    fitted -= weights * gram.diagonal().asDiagonal();
    Vector<double> squares(m_);
    for (Index t = 0; t < m_; ++t) {
      squares[t] = objective_[t] - shrinkage.row(t).dot(weights_.row(t)) +
                   weights.row(t).dot(fitted.row(t) + 2 * residual.row(t));
    }
    return {(fitted + residual).transpose(), squares};
  }

 private:
  /// Writes half the gradient at `weights` for `targets` times Y, and returns the objective.
  Vector<double> multiply(const MatrixFunction& pass, ConstMatrixView<double> weights,
                          double targets, MatrixView<double> out) const {
    const Index first = 1 + n_ - free_;
    Matrix<double> vectors = Matrix<double>::Zero(m_, 1 + n_ + m_), product = vectors;
    vectors.middleCols(first, free_) = weights;
    vectors.rightCols(m_).diagonal().setConstant(-targets);
    pass(const_view(vectors), view(product));
    require(product.allFinite(),
            "the features or targets are so large that their squares overflow");
    const Matrix<double> shrinkage = penalties_.cwiseProduct(weights);
    out = product.middleCols(first, free_) + shrinkage;
    Vector<double> objective(m_);
    for (Index t = 0; t < m_; ++t) {
      objective[t] = product.row(t).dot(vectors.row(t)) + shrinkage.row(t).dot(weights.row(t));
    }
    return objective;
  }

  DescentEnd descend(const MatrixFunction& pass, Matrix<double>& weights, double tol,
                     Index max_steps) {
    using Limits = std::numeric_limits<double>;
    const double rounding = 1e4 * Limits::epsilon() * Limits::epsilon();
    const Vector<double> floor = (rounding * squares_.array() + Limits::min()) / tol_;
    objective_ = multiply(pass, const_view(weights), 1, view(gradient_));
    const auto curvature = [&](ConstMatrixView<double> rows, MatrixView<double> out) {
      multiply(pass, rows, 0, out);
    };
    return conjugate_gradients(view(weights), view(gradient_), {objective_.data(), m_},
                               const_view(floor), curvature, precondition_, tol, max_steps);
  }

  Index n_, m_, free_;  // features, targets, and weights per target
  ConstMatrixView<double> sums_;
  Vector<double> squares_, shift_;
  Matrix<double> penalties_;
  MatrixFunction precondition_;
  double tol_;
  Matrix<double> weights_, gradient_;  // the gradient is halved
  Vector<double> objective_;
};

}  // namespace echolift
