// From the sums of some rows to a plain ridge problem, and from its solutions back to a readout.
#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "echolift/models/readouts/centred_rows.hpp"
#include "echolift/models/readouts/reduction.hpp"
#include "echolift/models/readouts/row_sums.hpp"

namespace echolift {

/// The problem about the weighted means, whose solution v stands for the weights scale * v.
class CentredSums {
 public:
  CentredSums(const RowSums& rows, std::optional<ConstVectorView<double>> scale)
      : rows_(rows),
        moments_(rows),
        scale_(scale ? Vector<double>(*scale) : Vector<double>::Ones(rows.n_features())) {
    require(scale_.size() == rows.n_features(), "one scale is needed per feature");
  }

  const ColumnMoments& moments() const { return moments_; }

  /// The share of each target's sum of squares that 1 is, or 0 for a constant target.
  Vector<double> shares() const {
    return (moments_.total.array() > 1e-300).select(moments_.total.cwiseInverse(), 0);
  }

  /// The sum of the squares of the problem's X.
  double size() const { return squares().cwiseMax(0).sum(); }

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
  std::unique_ptr<Reduction> reduction(double unit, Progress& progress) const {
    const Index n = rows_.n_features();
    if (!rows_.is_gram() || n <= 2 || rows_.n_targets() > std::max<Index>(4, n / 8)) return nullptr;
    const Vector<double> diagonal = squares();
    const double largest = diagonal.maxCoeff();
    if (!(largest > 1e-200 && largest < 1e200) || is_graded(const_view(diagonal))) return nullptr;
    const auto [xx, xy] = normal_equations();
    return std::make_unique<Reduction>(const_view(xx), const_view(xy), const_view(moments_.total),
                                       unit, progress);
  }

  /// The intercept of each row of `weights`, which holds all the fits of each target in turn.
  Vector<double> intercepts(ConstMatrixView<double> weights) const {
    const Index n = rows_.n_features(), m = rows_.n_targets();
    require(weights.cols() == n && weights.rows() % m == 0, "the weights do not match the sums");
    // The terms cancel, and a free run adds up whatever bias their rounding leaves.
    const auto mean = [&](Index j) {
      return static_cast<long double>(moments_.means[j]) + moments_.lost[j];
    };
    Vector<double> found(weights.rows());
    for (Index i = 0; i < found.size(); ++i) {
      if (!weights.row(i).allFinite()) {  // which long doubles would take far longer to find
        found[i] = std::numeric_limits<double>::quiet_NaN();
        continue;
      }
      long double sum = mean(n + i / (found.size() / m));
      for (Index j = 0; j < n; ++j) sum -= mean(j) * weights(i, j);
      found[i] = double(sum);
    }
    return found;
  }

 private:
  Vector<double> squares() const {
    const Index n = rows_.n_features();
    return (moments_.squares - moments_.sums.head(n).cwiseProduct(moments_.offsets.head(n)))
        .cwiseProduct(scale_.cwiseAbs2());
  }

  RowSums rows_;
  ColumnMoments moments_;
  Vector<double> scale_;
};

}  // namespace echolift
