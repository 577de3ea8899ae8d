// Ridge under the Huber loss, by passes over clipped residuals.
//
// A point has one column per target: the output at the features' means, less the target's mean, and
// below it a solution of the centred problem.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <optional>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "echolift/core/products.hpp"
#include "echolift/core/threads.hpp"
#include "echolift/models/readouts/centred_rows.hpp"
#include "echolift/models/readouts/iterative.hpp"
#include "echolift/models/readouts/training_block.hpp"

namespace echolift {

/// Weighted sums over the rows, per target, with c the clipped residual.
struct ClippedSums {
  Matrix<double> pull;  ///< [1, X]'c, with the problem's centred and scaled X
  Vector<double> loss;
  Vector<double> squares;   ///< of c
  Vector<double> inside;    ///< the share of the weight on rows that were not clipped
  Vector<double> rounding;  ///< what the features' precision leaves uncertain in `squares`
};

namespace huber {

/// Sums over some rows, before centring. Matrices have a row per target.
class Totals {
 public:
  Totals(Index n_targets, Index n_features)
      : products(Matrix<double>::Zero(n_targets, n_features)),
        clipped(Vector<double>::Zero(n_targets)),
        crossed(clipped),
        squares(clipped),
        inside(clipped) {}

  Totals& operator+=(const Totals& other) {
    products += other.products;
    clipped += other.clipped;
    crossed += other.crossed;
    squares += other.squares;
    inside += other.inside;
    weight += other.weight;
    return *this;
  }

  Matrix<double> products;                           ///< c'X
  Vector<double> clipped, crossed, squares, inside;  ///< of c, c r, c^2, and 1 where c is r
  double weight = 0;
};

/// Up to this many targets, products with vectors on our own threads are faster than the BLAS.
inline constexpr Index kFewTargets = 3;

/// Sums the rows of blocks at one fit, with two products in the features' own precision.
struct Pass {
  const Blas& blas;
  Matrix<double> weights;  ///< a row per target
  Vector<double> intercepts;
  ConstVectorView<double> delta;

  template <class T>
  void add(ConstMatrixView<T> X, const TrainingBlock& block, Totals& totals) const {
    constexpr Index kMostSums = 32, kPartValues = 1 << 16;
    const Index n = X.rows(), m = weights.rows(), d = weights.cols();
    const Matrix<T> own = weights.cast<T>();
    if (m > kFewTargets) {
      return add_range(X, block, own, 0, n, std::max<Index>(256, (1 << 19) / std::max(m, d)),
                       totals);
    }
    // The parts depend on the sizes alone and merge in order, so the threads cannot change a bit.
    const Index count = std::clamp<Index>(X.size() / kPartValues, 1, kMostSums);
    const Index slice = std::clamp<Index>((1 << 15) / d, 16, 1024);
    std::vector<Totals> parts(count, Totals(m, d));
    const Index threads = std::min<Index>(count, threads_for(double(X.size()) * double(m)));
    parallel_ranges(count, threads, [&](Index begin, Index end) {
      for (Index p = begin; p < end; ++p) {
        add_range(X, block, own, n * p / count, n * (p + 1) / count, slice, parts[p]);
      }
    });
    for (const Totals& part : parts) totals += part;
  }

  /// Works in slices, so that the second product finds the features in the cache.
  template <class T>
  void add_range(ConstMatrixView<T> X, const TrainingBlock& block, const Matrix<T>& own,
                 Index begin, Index end, Index slice, Totals& totals) const {
    const Index m = own.rows(), d = own.cols();
    Matrix<T> values, products(m, d);  // `values` holds the outputs, and then the pulls
    for (Index first = begin; first < end; first += slice) {
      const ConstMatrixView<T> rows(row_of(X, first), std::min(slice, end - first), d);
      values.resize(rows.rows(), m);
      if (m > kFewTargets) {
        multiply_into(blas, 'N', rows, 'T', own, values);
        clip(block, first, values, totals);
        multiply_into(blas, 'T', values, 'N', rows, products);
      } else {
        for (Index t = 0; t < m; ++t) values.col(t).noalias() = rows * own.row(t).transpose();
        clip(block, first, values, totals);
        for (Index t = 0; t < m; ++t) products.row(t).noalias() = values.col(t).transpose() * rows;
      }
      totals.products += products.template cast<double>();
    }
  }

  /// Replaces each output by its weighted and clipped residual.
  template <class T>
  void clip(const TrainingBlock& block, Index first, Matrix<T>& values, Totals& totals) const {
    for (Index i = 0; i < values.rows(); ++i) {
      const double weight = block.weights ? (*block.weights)[first + i] : 1;
      for (Index t = 0; t < values.cols(); ++t) {
        const double residual = block.targets(first + i, t) - intercepts[t] - values(i, t);
        const double clipped = std::min(std::max(residual, -delta[t]), delta[t]);
        const double pull = weight * clipped;
        totals.clipped[t] += pull;
        totals.crossed[t] += pull * residual;
        totals.squares[t] += pull * clipped;
        totals.inside[t] += clipped == residual ? weight : 0;
        values(i, t) = T(pull);
      }
      totals.weight += weight;
    }
  }
};

/// One value per target, from as many or from one.
inline Vector<double> per_target(ConstVectorView<double> values, Index n_targets) {
  require(values.size() == 1 || values.size() == n_targets, "one value is needed per target");
  return values.replicate(values.size() == 1 ? n_targets : 1, 1);
}

}  // namespace huber

/// Makes one pass over the rows.
inline ClippedSums clipped_sums(const Blas& blas, const Centring& centring, const ReadBlocks& read,
                                ConstMatrixView<double> point, ConstVectorView<double> delta) {
  const Index d = centring.n_features(), m = centring.n_targets();
  centring.check();
  require(point.rows() == 1 + d && point.cols() == m && delta.size() == m,
          "the point and the thresholds must match the problem");
  huber::Pass pass{blas, Matrix<double>(m, d), Vector<double>(m), delta};
  for (Index t = 0; t < m; ++t) {
    pass.weights.row(t) = point.col(t).tail(d).cwiseProduct(centring.scale);
    pass.intercepts[t] =
        centring.target_means[t] + point(0, t) - pass.weights.row(t).dot(centring.feature_means);
  }

  huber::Totals totals(m, d);
  double precision = std::numeric_limits<double>::epsilon();
  read([&](const TrainingBlock& block) {
    const auto add = [&](auto X) {
      using T = typename decltype(X)::Scalar;
      centring.check(X, block.targets, block.weights);
      precision = std::max<double>(precision, std::numeric_limits<T>::epsilon());
      pass.add(X, block, totals);
    };
    std::visit(add, block.features);
  });

  ClippedSums sums{Matrix<double>(1 + d, m), 2 * totals.crossed - totals.squares, totals.squares,
                   totals.inside / totals.weight, Vector<double>(m)};
  for (Index t = 0; t < m; ++t) {
    sums.pull(0, t) = totals.clipped[t];
    sums.pull.col(t).tail(d) =
        (totals.products.row(t).transpose() - totals.clipped[t] * centring.feature_means)
            .cwiseProduct(centring.scale);
    const double levels = std::pow(pass.intercepts[t], 2) + std::pow(centring.target_means[t], 2);
    const double terms =
        pass.weights.row(t).transpose().cwiseProduct(centring.sizes).squaredNorm() +
        totals.weight * levels;
    sums.rounding[t] = std::pow(4 * precision, 2) * terms + std::numeric_limits<double>::min();
  }
  require(sums.pull.allFinite() && totals.crossed.allFinite(),
          "the residuals overflow; scale X and y");
  return sums;
}

/// Half the objective's gradient at the point that the sums were taken at.
inline Matrix<double> half_gradient(const ClippedSums& sums, ConstMatrixView<double> point,
                                    ConstVectorView<double> alpha) {
  require(point.rows() == sums.pull.rows() && point.cols() == sums.pull.cols(),
          "the point must match the sums");
  const Vector<double> alphas = huber::per_target(alpha, point.cols());
  const Index d = point.rows() - 1;
  Matrix<double> gradient = -sums.pull;
  gradient.bottomRows(d) += point.bottomRows(d) * alphas.asDiagonal();
  return gradient;
}

/// Minimises from `start`, for every target at once. Returns the point, the passes made, and the
/// excess. `precondition` applies the inverse ridge matrix.
inline std::tuple<Matrix<double>, Index, double> descend_huber(
    const Blas& blas, const Centring& centring, const ReadBlocks& read,
    const MatrixFunction& precondition, ConstMatrixView<double> start,
    ConstVectorView<double> alpha, ConstVectorView<double> delta, Index max_passes, double tol) {
  const Vector<double> alphas = huber::per_target(alpha, start.cols());
  const auto evaluate = [&](ConstMatrixView<double> point, MatrixView<double> gradient,
                            MatrixView<double> facts) {
    const ClippedSums sums = clipped_sums(blas, centring, read, point, delta);
    gradient = half_gradient(sums, point, alpha);
    for (Index t = 0; t < point.cols(); ++t) {
      const double penalty = alphas[t] * point.col(t).tail(point.rows() - 1).squaredNorm();
      // Far outliers would swell the objective, and so hide any excess.
      const double size = sums.squares[t] + penalty + sums.rounding[t] / tol;
      facts.col(t) << sums.loss[t] + penalty, size, sums.inside[t];
    }
  };
  Matrix<double> point = start;
  const DescentEnd end = HuberDescent::run(view(point), evaluate, precondition, tol, max_passes);
  return {std::move(point), end.steps, end.excess};
}

/// Each target's median distance from its median, over the rows that are not on it, or else 1.
inline Vector<double> median_spreads(ConstMatrixView<double> Y, ConstVectorView<double> weights) {
  const Vector<double> middle = weighted_medians(Y, {weights.data(), weights.size(), 1});
  const Matrix<double> distances = (Y.rowwise() - middle.transpose()).cwiseAbs();
  const Matrix<double> counts = (distances.array() > 0).cast<double>().colwise() * weights.array();
  const Vector<double> spreads = weighted_medians(const_view(distances), const_view(counts));
  return (spreads.array() > 0).select(spreads, 1.0);
}

/// Returns each target's delta, which is `epsilon` robust deviations of its residuals, and a
/// correction to its intercept if there is one. `spreads` are those of the targets.
inline std::pair<Vector<double>, Vector<double>> huber_thresholds(ConstMatrixView<double> residuals,
                                                                  ConstVectorView<double> weights,
                                                                  ConstVectorView<double> spreads,
                                                                  double epsilon, bool intercept) {
  constexpr double kNormalMedian = 0.6744897501960817;  // of |r|, for a standard normal r
  // The least scale, as a share of a target's spread. At zero the loss would ignore every row.
  constexpr double kLeastScale = 1e-6;
  require(spreads.size() == residuals.cols(), "one spread is needed per target");
  const ConstMatrixView<double> counts(weights.data(), weights.size(), 1);
  Vector<double> middle = Vector<double>::Zero(residuals.cols());
  if (intercept) middle = weighted_medians(residuals, counts);
  const Matrix<double> distances = (residuals.rowwise() - middle.transpose()).cwiseAbs();
  const Vector<double> scale = weighted_medians(const_view(distances), counts) / kNormalMedian;
  const Vector<double> delta = epsilon * scale.cwiseMax(kLeastScale * spreads);
  // Clipped residuals would move an intercept that is far off by only delta per pass.
  return {delta, (middle.array().abs() > delta.cwiseMax(scale).array()).select(middle, 0.0)};
}

}  // namespace echolift
