// From the sums of some rows to a plain ridge problem, and from its solutions back to a readout.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <optional>
#include <utility>

#include "echolift/models/readouts/centred_rows.hpp"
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

  const ColumnMoments& moments() const { return moments_; }

  /// The share of each target's sum of squares that 1 is, or 0 for a constant target.
  Vector<double> shares() const {
    return (moments_.total.array() > 1e-300).select(moments_.total.cwiseInverse(), 0);
  }

  /// The sum of the squares of the problem's X.
  double size() const { return squares().sum(); }

  /// The average weight of `count` rows, with which the candidates for alpha grow. It is rounded,
  /// so as not to depend on the order of the sum.
  double unit(Index count) const {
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

  /// A cheaper stand-in for the eigenvectors, or null if it would lose digits or be slower.
  std::unique_ptr<Reduction> reduction(Progress& progress) const {
    const Index n = rows_.n_features();
    if (!rows_.is_gram() || n <= 2 || rows_.n_targets() > std::max<Index>(4, n / 8)) return nullptr;
    const Vector<double> diagonal = squares();
    const double largest = diagonal.maxCoeff();
    if (!(largest > 1e-200 && largest < 1e200) || is_graded(const_view(diagonal))) return nullptr;
    const auto [xx, xy] = normal_equations();
    return std::make_unique<Reduction>(const_view(xx), const_view(xy), const_view(moments_.total),
                                       unit(statistics_.n_rows), progress);
  }

  /// The solution from kept rows for an alpha above 0, unless squaring them would lose digits.
  std::optional<Matrix<double>> solve_dual(double alpha, Progress& progress) const {
    const Vector<double> diagonal = moments_.squares.cwiseProduct(scale_.cwiseAbs2());
    if (statistics_.height < 2 || is_graded(const_view(diagonal))) return std::nullopt;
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

  Statistics statistics_;
  RowSums rows_;
  ColumnMoments moments_;
  Vector<double> scale_;
};

}  // namespace echolift
