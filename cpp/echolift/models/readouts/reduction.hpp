// The normal equations for every alpha, at a fraction of the cost of their eigenvectors.
#pragma once

#include <cmath>
#include <utility>

#include "echolift/models/readouts/tridiagonal.hpp"
#include "echolift/models/readouts/validation.hpp"

namespace echolift {

/// Two alphas per decade from `lowest` to `highest`, both rounded up. One of them would be `unit`.
inline Vector<double> alpha_grid(double lowest, double highest, double unit) {
  require(lowest > 0 && unit > 0 && lowest <= highest && std::isfinite(highest),
          "the range of alphas is empty");
  const auto place = [&](double alpha) {
    return std::ceil(2 * (std::log10(alpha) - std::log10(unit)));
  };
  Vector<double> alphas(Index(place(highest) - place(lowest)) + 1);
  for (Index i = 0; i < alphas.size(); ++i) {
    alphas[i] = unit * std::pow(10.0, (place(lowest) + double(i)) / 2);
  }
  return alphas;
}

/// The alphas that have an effect, given the least and largest eigenvalues that are not rounding.
/// `precision` is the smallest alpha that means anything, as a share of the largest.
inline Vector<double> candidate_alphas(double least, double largest, double precision,
                                       double unit) {
  return alpha_grid(std::max(largest * precision, 1e-10 * least), 100 * largest, unit);
}

/// X'X = Q T Q' with T tridiagonal, and the targets' products X'Y rotated to match.
class Reduction {
 public:
  using Rows = Eigen::Ref<const Matrix<double>>;

  /// `xx` is an upper triangle, and `total` each target's sum of squares. Candidates lie on the
  /// grid through `unit`.
  Reduction(const Rows& xx, const Rows& xy, ConstVectorView<double> total, double unit,
            Progress& progress)
      : scale_(scale_of(xx)),
        unit_(unit),
        form_(xx, scale_, progress),
        targets_(scale_ * xy.transpose()),
        total_(total) {
    require(total.size() == xy.cols(), "one total is needed per target");
    form_.rotate(view(targets_), false, progress);
    // Counting the eigenvalues below each of some steps places them as finely as alphas lie.
    const double n = double(size());
    const Vector<double> steps = alpha_grid(1e-16 / scale_, std::sqrt(10.0) * n / scale_, unit);
    const Vector<double> below = survey(-steps).col(0);
    const auto first = [&](auto holds) {
      Index i = 0;
      while (i + 1 < steps.size() && !holds(i)) ++i;
      return i;
    };
    top_ = steps[first([&](Index i) { return below[i] == n; })];
    const double lost = below[first([&](Index i) { return steps[i] >= 4 * kRounding * top_; })];
    rank_ = Index(n - lost);
    bottom_ = steps[first([&](Index i) { return below[i] > lost; })];
  }

  virtual ~Reduction() = default;

  Index size() const { return targets_.cols(); }
  Index n_targets() const { return targets_.rows(); }

  /// Whether each alpha stands above the rounding of the eigenvalues.
  Vector<bool> resolves(ConstVectorView<double> alphas) const {
    const Vector<double> below = survey(alphas.cwiseMax(kRounding * top_) / 2).col(0);
    return alphas.array() > 8 * kRounding * top_ && below.array() == 0;
  }

  Vector<double> candidates() const {
    const double middle = std::pow(10.0, -0.25);  // of the step in which an eigenvalue lies
    const Vector<double> all = candidate_alphas(middle * bottom_, middle * top_, 1e-14, unit_);
    return all.tail(resolves(const_view(all)).count());
  }

  /// The solutions, with a row per target for each alpha in turn. Those of an alpha that is lost in
  /// rounding are NaN.
  Matrix<double> solve_each(ConstVectorView<double> alphas, Progress& progress) const {
    const Vector<bool> resolved = resolves(alphas);
    const Vector<double> usable = resolved.select(alphas, top_);
    Matrix<double> solutions = rotated_solutions(const_view(usable), const_view(targets_));
    form_.rotate(view(solutions), true, progress);
    solutions = weights(std::move(solutions));
    for (Index i = 0; i < solutions.rows(); ++i) {
      if (!resolved[i / n_targets()])
        solutions.row(i).fill(std::numeric_limits<double>::quiet_NaN());
    }
    return solutions;
  }

  /// The solutions for one alpha per target, with a row for each.
  Matrix<double> solve(ConstVectorView<double> alphas, Progress& progress) const {
    require(alphas.size() == n_targets(), "one alpha is needed per target");
    Matrix<double> solutions(n_targets(), size());
    for (Index t = 0; t < n_targets(); ++t) {
      solutions.row(t) = rotated_solutions({alphas.data() + t, 1}, t);
    }
    form_.rotate(view(solutions), true, progress);
    return weights(std::move(solutions));
  }

  /// As `KeptRows::scores`, or empty if the rows are not known.
  virtual Matrix<double> left_out_scores(ConstVectorView<double>, Index, Progress&) const {
    return {};
  }

  /// As `spectral_scores`.
  virtual Matrix<double> scores(ConstVectorView<double> alphas, double n_rows, bool blend) const {
    require(alphas.size() > 0, "an alpha is needed");
    Index least = 0;
    const double a0 = alphas.minCoeff(&least);
    const Matrix<double> sums = survey(alphas);
    Matrix<double> scores = Matrix<double>::Zero(alphas.size(), n_targets());
    for (Index t = 0; t < n_targets(); ++t) {
      if (!(total_[t] > 0)) continue;
      const Matrix<double> x = rotated_solutions(alphas, t);
      const double explained = x.row(least).dot(targets_.row(t)) / scale_ / total_[t];
      const double penalty = a0 * x.row(least).squaredNorm() / total_[t];
      const double rest = std::max(1 - explained - penalty, kLeastUnexplained);
      for (Index a = 0; a < alphas.size(); ++a) {
        // A near-exact fit loses its residual in that subtraction, but not its growth with alpha.
        const double grown = penalty + (alphas[a] - a0) * x.row(a).dot(x.row(least)) / total_[t];
        const double residual = grown - alphas[a] * x.row(a).squaredNorm() / total_[t];
        scores(a, t) = validation(sums.row(a), n_rows, blend)
                           .score(rest + std::max(residual, 0.0), rest + grown);
      }
    }
    return scores;
  }

 protected:
  /// The weights that solutions of the reduced equations stand for.
  virtual Matrix<double> weights(Matrix<double> solutions) const { return solutions; }

  GeneralisedValidation validation(const Eigen::RowVector4d& surveyed, double n_rows,
                                   bool blend) const {
    return {n_rows, rank_, surveyed[1] - double(size() - rank_), surveyed[2], blend};
  }

  static double scale_of(const Rows& xx) {
    require(xx.size() > 0 && xx.diagonal().maxCoeff() > 0, "a feature must vary");
    return 1 / xx.diagonal().maxCoeff();
  }

  Matrix<double> survey(const Vector<double>& alphas) const {
    const Vector<double> scaled = scale_ * alphas;
    Matrix<double> sums(alphas.size(), 4);
    form_.survey(const_view(scaled), view(sums));
    return sums;
  }

  Matrix<double> rotated_solutions(ConstVectorView<double> alphas,
                                   ConstMatrixView<double> targets) const {
    const Vector<double> scaled = scale_ * alphas;
    Matrix<double> solutions(alphas.size() * targets.rows(), size());
    form_.solve(const_view(scaled), targets, view(solutions));
    return solutions;
  }

  Matrix<double> rotated_solutions(ConstVectorView<double> alphas, Index target) const {
    return rotated_solutions(alphas, {row_of(targets_, target), 1, size()});
  }

  double scale_, unit_;
  Tridiagonal form_;
  Matrix<double> targets_;  // a row per target
  Vector<double> total_;
  double top_, bottom_;  // steps just above the largest eigenvalue, and the least that is not lost
  Index rank_;
};

}  // namespace echolift
