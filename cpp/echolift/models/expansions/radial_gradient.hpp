// The gradient of a function of a radial layer's activations, by its centres and widths.
#pragma once

#include <string_view>
#include <utility>

#include "echolift/core/products.hpp"
#include "echolift/models/prototypes/nearest_centers.hpp"

namespace echolift {

/// Returns the gradients by the centres and by the logarithms of the widths. `hidden` holds the
/// activations of the rows `X`, and `slopes` the gradient by those.
inline std::pair<Matrix<double>, Vector<double>> radial_gradient(
    const Blas& blas, ConstMatrixView<double> centers, ConstVectorView<double> widths,
    std::string_view kernel, bool normalize, ConstMatrixView<double> X,
    ConstMatrixView<double> hidden, ConstMatrixView<double> slopes, Progress& progress) {
  using PerUnit = Eigen::Array<double, 1, Eigen::Dynamic>;
  const Index n = X.rows(), k = centers.rows();
  const bool gaussian = kernel == "gaussian", rising = kernel == "multiquadric";
  require(gaussian || rising || kernel == "inverse_multiquadric", "unknown kernel");
  require(n > 0 && k > 0 && widths.size() == k && hidden.rows() == n && hidden.cols() == k &&
              slopes.rows() == n && slopes.cols() == k,
          "one activation and one slope are needed per row and unit");
  Matrix<double> pulls(n, k);
  squared_distances(X, centers, view(pulls), progress);

  // The chain runs through the logarithm of each raw activation, then u = r^2 / sigma^2.
  const PerUnit variances = widths.transpose().array().square();
  PerUnit totals = PerUnit::Zero(k), by_widths = totals, u = totals;
  for (Index i = 0; i < n; ++i) {
    auto pull = pulls.row(i).array();
    u = pull / variances;
    pull = slopes.row(i).array() * hidden.row(i).array();
    if (normalize) pull -= hidden.row(i).array() * pull.sum();
    pull *= rising ? 0.5 : -0.5;
    if (!gaussian) pull /= 1 + u;
    totals += pull;
    by_widths -= 2 * pull * u;
  }

  const Eigen::RowVectorXd origin = X.colwise().mean();
  const Matrix<double> centred = X.rowwise() - origin;
  Matrix<double> by_centers(k, X.cols());
  multiply_into(blas, 'T', pulls, 'N', centred, by_centers);
  for (Index c = 0; c < k; ++c) {
    by_centers.row(c) =
        2 * (totals[c] * (centers.row(c) - origin) - by_centers.row(c)) / variances[c];
  }
  return {std::move(by_centers), by_widths.transpose()};
}

}  // namespace echolift
