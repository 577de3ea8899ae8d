// From the sums of some rows to a plain ridge problem, and from its solutions back to a readout.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <optional>
#include <utility>

#include "echolift/models/readouts/centred_rows.hpp"
#include "echolift/models/readouts/copies.hpp"
#include "echolift/models/readouts/dual.hpp"
#include "echolift/models/readouts/reduction.hpp"
#include "echolift/models/readouts/statistics.hpp"

namespace echolift {

/// The problem about the weighted means, whose solution v stands for the weights scale * v.
class CentredSums {
 public:
  /// `factors` multiply the penalty of each feature.
  CentredSums(Statistics statistics, std::optional<ConstVectorView<double>> factors)
      : statistics_(with_rows(std::move(statistics))),
        rows_(statistics_.sums()),
        moments_(rows_),
        scale_(Vector<double>::Ones(rows_.n_features())) {
    require(!factors || factors->size() == scale_.size(), "one factor is needed per feature");
    if (factors) scale_ = factors->cwiseSqrt().cwiseInverse();
  }
  CentredSums(const CentredSums&) = delete;

  const Statistics& statistics() const { return statistics_; }
  const ColumnMoments& moments() const { return moments_; }
  const Vector<double>& scale() const { return scale_; }

  /// Weights do not make the rows more or fewer, so their size does not change the alpha.
  double free_rows() const { return double(statistics_.n_rows - statistics_.centred); }

  /// Whether the rows are known, and leaving out each is the right test. Among many copies it is
  /// not, as new rows will be copies too.
  bool leaves_out() const {
    constexpr Index kMostCopies = 4;  // of the average row
    return statistics_.form == SumsForm::rows && statistics_.n_rows >= 3 &&
           statistics_.n_rows <= kMostCopies * (size_of(copies().distinct) + !statistics_.centred);
  }

  /// The kinds of row among the first `count` that are kept.
  Index distinct_among(Index count) const {
    const std::vector<Index>& distinct = copies().distinct;
    return std::lower_bound(distinct.begin(), distinct.end(), count) - distinct.begin();
  }

  /// Whether the products of kept rows with each other keep the digits of every feature.
  bool suits_dual() const {
    const Vector<double> diagonal = moments_.squares.cwiseProduct(scale_.cwiseAbs2());
    return statistics_.height >= 2 && !is_graded(const_view(diagonal));
  }

  /// The share of each target's sum of squares that 1 is, or 0 for a constant target.
  Vector<double> shares() const {
    return (moments_.total.array() > 1e-300).select(moments_.total.cwiseInverse(), 0);
  }

  /// The sum of the squares of the problem's X.
  double size() const { return squares().sum(); }

  /// The average weight of a row, with which the candidates for alpha grow. It is rounded,
  /// so as not to depend on the order of the sum.
  double unit() const {
    const Index count = leaves_out() ? size_of(copies().distinct) : statistics_.n_rows;
    char digits[32];
    std::snprintf(digits, sizeof digits, "%.9g", moments_.weight / double(count));
    return std::strtod(digits, nullptr);
  }

  /// The whole symmetric X'X and X'Y. The sums must be a Gram matrix.
  std::pair<Matrix<double>, Matrix<double>> normal_equations() const {
    constexpr Index kTile = 16;
    const Index n = rows_.n_features(), m = rows_.n_targets();
    const ConstMatrixView<double> gram = rows_.gram();
    const auto product = [&](Index i, Index j) {
      return gram(i + 1, j + 1) - moments_.sums[i] * moments_.offsets[j];
    };
    Matrix<double> xx(n, n), xy(n, m);
    for (Index left = 0; left < n; left += kTile) {
      const Index right = std::min(n, left + kTile);
      for (Index i = 0; i < right; ++i) {
        for (Index j = std::max(i, left); j < right; ++j) {
          xx(i, j) = xx(j, i) = product(i, j) * (scale_[i] * scale_[j]);
        }
      }
    }
    for (Index i = 0; i < n; ++i) {
      for (Index t = 0; t < m; ++t) xy(i, t) = product(i, n + t) * scale_[i];
    }
    return {std::move(xx), std::move(xy)};
  }

  /// A cheaper stand-in for the eigenvectors, or null if it would lose digits or be slower. It
  /// must not outlive the sums.
  std::unique_ptr<Reduction> reduction(bool precise, Progress& progress) {
    const bool dual = statistics_.form == SumsForm::rows && !precise && suits_dual();
    if (!dual && !rows_.is_gram()) return nullptr;
    const Index n = dual ? size_of(copies().distinct) - statistics_.centred : rows_.n_features();
    const Vector<double> diagonal = squares();
    const double largest = diagonal.maxCoeff();
    if (n <= 2 || rows_.n_targets() > std::max<Index>(4, n / 8) ||
        !(largest > 1e-200 && largest < 1e200))
      return nullptr;
    if (dual) return dual_reduction(progress);
    if (is_graded(const_view(diagonal))) return nullptr;
    const auto [xx, xy] = normal_equations();
    return std::make_unique<Reduction>(xx, xy, const_view(moments_.total), unit(), progress);
  }

  /// The solution from kept rows for an alpha above 0, unless squaring them would lose digits.
  std::optional<Matrix<double>> solve_dual(double alpha, Progress& progress) const {
    if (!suits_dual()) return std::nullopt;
    return DualProblem(statistics_.matrix(), rows_.centred(), const_view(scale_))
        .solve(alpha, progress);
  }

  /// The readouts that solutions stand for, which have a row per target for each fit in turn.
  Fits fits(Matrix<double> solutions) const {
    const Index n = rows_.n_features(), m = rows_.n_targets();
    require(solutions.cols() == n && solutions.rows() % m == 0, "the solutions have a wrong shape");
    Vector<double> intercepts(solutions.rows());
    for (Index i = 0; i < solutions.rows(); ++i) {
      solutions.row(i).array() *= scale_.transpose().array();
      intercepts[i] = moments_.means[n + i % m] - solutions.row(i).dot(moments_.means.head(n));
    }
    return {std::move(solutions), std::move(intercepts)};
  }

  /// The same for fits that will be kept. The terms of an intercept cancel, and a free run adds up
  /// whatever bias their rounding leaves.
  Fits exact_fits(Matrix<double> solutions) const {
    Fits found = finite(fits(std::move(solutions)));
    const Index n = rows_.n_features(), m = rows_.n_targets();
    std::vector<long double> means(moments_.means.begin(), moments_.means.end());
    for (Index j = 0; j < n + m; ++j) means[j] += moments_.lost[j];
    for (Index i = 0; i < found.intercepts.size(); ++i) {
      long double sum = means[n + i % m];
      for (Index j = 0; j < n; ++j) sum -= means[j] * found.weights(i, j);
      found.intercepts[i] = double(sum);
    }
    return found;
  }

 private:
  static Statistics with_rows(Statistics statistics) {
    require(statistics.n_rows > 0, "no row has both a target and a positive weight");
    return statistics;
  }

  Vector<double> squares() const { return moments_.spreads.cwiseProduct(scale_.cwiseAbs2()); }

  const Copies& copies() const {
    if (!copies_) copies_.emplace(statistics_.matrix());
    return *copies_;
  }

  std::unique_ptr<Reduction> dual_reduction(Progress& progress) {
    const bool as_kept = size_of(copies().distinct) == statistics_.height;
    if (!as_kept) distinct_ = copies().merged(statistics_.matrix());
    const ConstMatrixView<double> z = as_kept ? statistics_.matrix() : const_view(distinct_);
    const DualProblem problem(z, statistics_.centred, const_view(scale_));
    return std::make_unique<DualReduction>(problem, problem.equations(progress), z.rows(),
                                           const_view(moments_.total), unit(), progress);
  }

  Statistics statistics_;
  RowSums rows_;
  ColumnMoments moments_;
  Vector<double> scale_;
  mutable std::optional<Copies> copies_;
  Matrix<double> distinct_;  // the rows of a dual reduction, if some were merged
};

}  // namespace echolift
