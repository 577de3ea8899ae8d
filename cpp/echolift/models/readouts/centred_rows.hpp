// The rows of a ridge problem about its means.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "echolift/core/median.hpp"

namespace echolift {

/// How rows become those of a centred problem, whose solution v stands for the weights scale * v.
struct Centring {
  Vector<double> feature_means, target_means;
  Vector<double> scale;
  Vector<double> sizes;  ///< each feature's norm before centring
  double mean_share;     ///< of a row of weight 1 in the means; 0 without an intercept

  Index n_features() const { return feature_means.size(); }
  Index n_targets() const { return target_means.size(); }

  void check() const {
    require(n_features() > 0 && n_targets() > 0, "a feature and a target are needed");
    require(scale.size() == n_features() && sizes.size() == n_features(),
            "one scale and one size are needed per feature");
  }

  template <class Features>
  void check(const Features& X, ConstMatrixView<double> Y,
             const std::optional<ConstVectorView<double>>& weights) const {
    require(X.cols() == n_features() && Y.cols() == n_targets(), "the rows differ in length");
    require(Y.rows() == X.rows() && (!weights || weights->size() == X.rows()),
            "features, targets and weights differ in number");
  }
};

/// The problem's X and Y for the rows that count, and each row's share in the means.
inline std::tuple<Matrix<double>, Matrix<double>, Vector<double>> centred_rows(
    const Centring& centring, ConstMatrixView<double> features, ConstMatrixView<double> targets,
    std::optional<ConstVectorView<double>> weights) {
  centring.check();
  centring.check(features, targets, weights);
  const Index count = weights ? (weights->array() != 0).count() : features.rows();
  Matrix<double> X(count, features.cols()), Y(count, targets.cols());
  Vector<double> shares(count);
  for (Index i = 0, at = 0; i < features.rows(); ++i) {
    const double weight = weights ? (*weights)[i] : 1, root = std::sqrt(weight);
    if (weight == 0) continue;
    X.row(at) = ((features.row(i) - centring.feature_means.transpose()) * root)
                    .cwiseProduct(centring.scale.transpose());
    Y.row(at) = (targets.row(i) - centring.target_means.transpose()) * root;
    shares[at++] = centring.mean_share * weight;
  }
  return {std::move(X), std::move(Y), std::move(shares)};
}

/// The reflection that takes `ones` to the first axis, which is its own inverse, adds
/// `normal * along` to the rows. That centres all but the first. Subtracting means would leave a
/// singular value of mere rounding.
struct Reflection {
  Reflection(Vector<double> ones, ConstMatrixView<double> rows) : normal(std::move(ones)) {
    require(normal.size() > 0 && normal.size() == rows.rows(), "one value is needed per row");
    normal[0] += normal.norm();
    along = normal.transpose() * rows;
    along *= -2 / normal.squaredNorm();
  }

  Vector<double> normal;
  Eigen::RowVectorXd along;
};

inline Matrix<double> reflect_rows(ConstVectorView<double> ones, ConstMatrixView<double> rows) {
  const auto [normal, along] = Reflection(ones, rows);
  Matrix<double> out(rows.rows(), rows.cols());
  for (Index i = 0; i < rows.rows(); ++i) out.row(i) = rows.row(i) + normal[i] * along;
  return out;
}

/// Whether columns with these sums of squares differ so much in size that eigenvalues would lose
/// the small ones.
inline bool is_graded(ConstVectorView<double> squares) {
  std::vector<double> varying;
  for (const double value : squares) {
    if (value > 0) varying.push_back(value);
  }
  if (varying.empty()) return false;
  const double least = *std::min_element(varying.begin(), varying.end());
  const double largest = *std::max_element(varying.begin(), varying.end());
  return largest > 1e6 * least && largest > std::min(1e6 * median_value(varying), 1e10 * least);
}

}  // namespace echolift
