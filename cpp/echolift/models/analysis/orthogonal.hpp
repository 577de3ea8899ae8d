// The two orthogonalisation rules of Farkaš, Bosák and Gergeľ.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "echolift/core/products.hpp"
#include "echolift/core/progress.hpp"

namespace echolift {

struct Orthogonalized {
  Matrix<double> weights;
  Index steps;     ///< those that left the weights finite
  double stretch;  ///< the length of the longest column, relative to that at the start
};

namespace orthogonal {

using PerColumn = Eigen::Array<double, 1, Eigen::Dynamic>;

/// The length of each column, whose squares may overflow or vanish.
inline PerColumn column_lengths(const Matrix<double>& W) {
  PerColumn largest = PerColumn::Zero(W.cols()), squares = largest;
  for (Index i = 0; i < W.rows(); ++i) largest = largest.max(W.row(i).array().abs());
  for (Index i = 0; i < W.rows(); ++i) squares += (W.row(i).array() / largest).square();
  return squares.sqrt() * largest;
}

/// M M'M. Working in panels spares half of the symmetric product, and lets Ctrl-C be heard.
inline Matrix<double> cubed(const Blas& blas, const Matrix<double>& M, Progress& progress) {
  const Index n = M.rows(), most = std::max<Index>(128, Index(5e9) / (n * n));
  const Index narrow = std::clamp<Index>(n / 8, 128, most);
  Matrix<double> gram(n, n), out(n, n);
  for (Index first = 0; first < n; first += narrow) {
    const Index count = std::min(narrow, n - first), rest = n - first - count;
    multiply_into(blas, 'T', M.middleCols(first, count), 'N', M.rightCols(n - first),
                  gram.block(first, first, count, n - first));
    gram.block(n - rest, first, rest, count) = gram.block(first, n - rest, count, rest).transpose();
    progress.advance(0);
  }
  for (Index first = 0; first < n; first += most) {
    const Index count = std::min(most, n - first);
    multiply_into(blas, 'N', M.middleRows(first, count), 'N', gram, out.middleRows(first, count));
    progress.advance(0);
  }
  return out;
}

/// Descends |M'M|^2, where M has the columns of W at unit length.
inline void og_step(const Blas& blas, Matrix<double>& W, std::optional<double> rate,
                    Progress& progress) {
  constexpr double kRate = 0.04;
  const PerColumn lengths = column_lengths(W);
  const Matrix<double> M = W.array().rowwise() / lengths;
  const Matrix<double> pull = cubed(blas, M, progress);
  PerColumn along = PerColumn::Zero(W.cols());
  for (Index i = 0; i < W.rows(); ++i) along += M.row(i).array() * pull.row(i).array();
  // `along` is about 2 for random columns. It is far more if they point one way, as when all are
  // positive, and a full step would then overshoot and stretch them.
  PerColumn rates = 4 * kRate * lengths * (3 / along).min(1.0).square();
  if (rate) rates = 4 * *rate / lengths;
  for (Index i = 0; i < W.rows(); ++i) {
    W.row(i).array() -= (pull.row(i).array() - M.row(i).array() * along) * rates;
  }
}

/// Descends |W'W - I|^2, at a rate that shrinks with each step.
inline void on_step(const Blas& blas, Matrix<double>& W, std::optional<double> rate, Index step,
                    Progress& progress) {
  constexpr double kRate = 0.07, kDecay = 0.9;
  W -= 4 * rate.value_or(kRate) * std::pow(kDecay, double(step)) * (cubed(blas, W, progress) - W);
}

}  // namespace orthogonal

/// Takes steps of the ON rule if `normalize`, or else of the OG rule, until one diverges.
inline Orthogonalized orthogonalize(const Blas& blas, ConstMatrixView<double> weights,
                                    bool normalize, Index n_steps, std::optional<double> rate,
                                    Progress& progress) {
  require(weights.rows() > 0 && weights.rows() == weights.cols(), "the weights must be square");
  Matrix<double> W = weights;
  const double longest = orthogonal::column_lengths(W).maxCoeff();
  Index step = 0;
  for (; step < n_steps; ++step) {
    if (normalize) {
      orthogonal::on_step(blas, W, rate, step, progress);
    } else {
      orthogonal::og_step(blas, W, rate, progress);
    }
    if (!W.allFinite()) break;
    progress.advance(1);
  }
  const double stretch = orthogonal::column_lengths(W).maxCoeff() / longest;
  return {std::move(W), step, stretch};
}

}  // namespace echolift
