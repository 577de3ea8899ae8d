// Ridge regression on about as many rows as features, or fewer, by way of the small matrix XX'.
#pragma once

#include <optional>

#include "echolift/models/readouts/centred_rows.hpp"
#include "echolift/models/readouts/cholesky.hpp"
#include "echolift/models/readouts/reduction.hpp"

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

  /// [XX', Y], of which the first part is an upper triangle.
  Matrix<double> equations(Progress& progress) const {
    const Index n = width(), m = z_.cols() - 1 - rows();
    Matrix<double> both(n, n + m);
    for (Index i = 0; i < n; ++i) {
      both.row(i).segment(i, n - i).setZero();
      for (Index t = 0; t < m; ++t) both(i, n + t) = value(i, 1 + rows() + t);
    }
    detail::add_products(*this, 1, {both.data(), both.cols(), n}, progress);
    return both;
  }

  /// Each row of `duals` times X.
  Matrix<double> weights(const Matrix<double>& duals) const {
    Matrix<double> found = duals * z_.block(first_, 1, width(), rows());
    found += duals * reflection_.normal.tail(width()) * reflection_.along.segment(1, rows());
    found.array().rowwise() *= scale_.transpose().array();
    return found;
  }

  /// Returns a row of weights per target, unless rounding swamps alpha.
  std::optional<Matrix<double>> solve(double alpha, Progress& progress) const {
    Matrix<double> both = equations(progress);
    both.diagonal().array() += alpha;
    const Matrix<double> duals = solve_in_place(view(both), progress);
    if (!duals.rows()) return std::nullopt;
    return weights(duals.transpose());
  }

  /// Takes vectors with a value per row of X, which they have last, to those with one per row of Z.
  void undo_centring(Matrix<double>& vectors) const {
    if (!first_) return;
    const Eigen::RowVectorXd normal = reflection_.normal.normalized();
    for (auto vector : vectors.rowwise()) vector -= 2 * vector.dot(normal) * normal;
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

/// The reduction of XX'. With G the inverse of XX' + alpha I, the weights are X'G Y and the
/// residuals alpha G Y. No two rows may be alike.
class DualReduction final : public Reduction {
 public:
  /// `equations` are those of the `problem`, whose rows must outlive this.
  DualReduction(const DualProblem& problem, const Matrix<double>& equations, Index n_rows,
                ConstVectorView<double> total, double unit, Progress& progress)
      : Reduction(equations.leftCols(problem.width()), equations.rightCols(total.size()), total,
                  unit, progress),
        problem_(problem),
        n_rows_(n_rows) {}

  Matrix<double> scores(ConstVectorView<double> alphas, double n_rows, bool blend) const override {
    const Matrix<double> sums = survey(alphas);
    Matrix<double> scores = Matrix<double>::Zero(alphas.size(), n_targets());
    for (Index t = 0; t < n_targets(); ++t) {
      if (!(total_[t] > 0)) continue;
      const Matrix<double> residuals = alphas.asDiagonal() * rotated_solutions(alphas, t);
      for (Index a = 0; a < alphas.size(); ++a) {
        const double objective = residuals.row(a).dot(targets_.row(t)) / scale_;
        scores(a, t) = validation(sums.row(a), n_rows, blend)
                           .score(kLeastUnexplained + residuals.row(a).squaredNorm() / total_[t],
                                  kLeastUnexplained + objective / total_[t]);
      }
    }
    return scores;
  }

  /// A row's miss when it is left out is its value in G Y over its own in G.
  Matrix<double> left_out_scores(ConstVectorView<double> alphas, Index first,
                                 Progress& progress) const override {
    Matrix<double> basis = form_.basis(n_rows_ - size(), progress);
    problem_.undo_centring(basis);
    const Vector<double> scaled = scale_ * alphas;
    Matrix<double> diagonals = scale_ * form_.inverse_diagonals(const_view(scaled), basis);
    if (rank_ < size()) diagonals.colwise() += kLeastSlack * alphas.cwiseInverse();
    Matrix<double> scores = Matrix<double>::Zero(alphas.size(), n_targets());
    for (Index t = 0; t < n_targets(); ++t) {
      if (!(total_[t] > 0)) continue;
      const Matrix<double> duals = rotated_solutions(alphas, t) * basis;
      // The row that holds nearly all the weight has nothing to be predicted from.
      const auto misses = (diagonals.array() > 0).select(duals.cwiseQuotient(diagonals), 0);
      scores.col(t) = misses.rightCols(n_rows_ - first).rowwise().squaredNorm() / total_[t];
      progress.advance(1);
    }
    const Matrix<double> sums = survey(alphas);
    for (Index a = 0; a < alphas.size(); ++a) {
      scores.row(a) *= doubt_of_luck(sums(a, 1), sums(a, 3), rank_, problem_.rows());
    }
    return scores;
  }

 private:
  Matrix<double> weights(Matrix<double> duals) const override { return problem_.weights(duals); }

  DualProblem problem_;
  Index n_rows_;
};

}  // namespace echolift
