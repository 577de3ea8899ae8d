// Estimates of ridge's error on new rows, by which alpha is chosen. Each is a matrix with a row per
// alpha and a column per target, and holds shares of that target's sum of squares. A constant
// target scores 0.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "echolift/core/types.hpp"

namespace echolift {

inline constexpr double kRounding = std::numeric_limits<double>::epsilon();
/// A smaller share of a target than this cannot be told from an exact fit.
inline constexpr double kLeastUnexplained = 100 * kRounding;
/// The least that 1 - leverage is taken to be, where some directions are lost in rounding.
inline constexpr double kLeastSlack = 1e-9;

/// Generalised cross-validation for one alpha. That interpolates noise now and then when few rows
/// are spare, so there `blend` gives way to the marginal likelihood.
class GeneralisedValidation {
 public:
  /// `removed` sums alpha / (eigenvalue + alpha) over the `rank` eigenvalues, and `logs` its log.
  GeneralisedValidation(double n_rows, Index rank, double removed, double logs, bool blend) {
    constexpr double kEvenlyTrusted = 30;  // spare rows
    n_rows = std::max(n_rows, 1.0);
    const double spare = std::max(n_rows - double(rank), 0.0);
    on_residual_ = std::pow(n_rows / std::max(spare + removed, kRounding), 2);
    on_objective_ = std::exp(-logs / n_rows);
    trust_ = blend ? spare / (spare + kEvenlyTrusted) : 1;
  }

  /// The objective is the residual with the penalty.
  double score(double residual, double objective) const {
    return std::pow(residual * on_residual_, trust_) *
           std::pow(objective * on_objective_, 1 - trust_);
  }

 private:
  double on_residual_, on_objective_, trust_;
};

/// The factor on a leave-one-out error, for a fit that may be good by luck. With about as many rows
/// as features, all the misses of a small alpha lie along one or two directions. Their mean square
/// is then often tiny while the true error is huge. `removed` sums alpha / (eigenvalue + alpha)
/// over all the directions that the rows can take, and `squares` sums its square.
inline double doubt_of_luck(double removed, double squares, Index rank, Index n_features) {
  constexpr double kDoubtOfOneDirection = 12;  // as a logarithm; of four it is a sixteenth
  const double directions = removed * removed / squares, share = double(rank) / double(n_features);
  return rank ? std::exp(kDoubtOfOneDirection * share / (directions * directions)) : 1;
}

/// Scores from X = U S V', given S squared as `values` and U'Y as `loadings`.
inline Matrix<double> spectral_scores(ConstVectorView<double> values,
                                      ConstMatrixView<double> loadings,
                                      ConstVectorView<double> total, ConstVectorView<double> alphas,
                                      double n_rows, bool blend) {
  require(loadings.rows() == values.size() && loadings.cols() == total.size(),
          "the loadings need a row per value and a column per target");
  Matrix<double> scores = Matrix<double>::Zero(alphas.size(), total.size());
  const Matrix<double> squares = loadings.cwiseAbs2();
  const Vector<double> explained = squares.colwise().sum();
  for (Index a = 0; a < alphas.size(); ++a) {
    const Vector<double> removed =
        (alphas[a] / (values.array() + alphas[a])).max(kRounding * kRounding);
    const GeneralisedValidation validation(n_rows, values.size(), removed.sum(),
                                           removed.array().log().sum(), blend);
    const Vector<double> residual = squares.transpose() * removed.cwiseAbs2();
    const Vector<double> objective = squares.transpose() * removed;
    for (Index t = 0; t < total.size(); ++t) {
      if (!(total[t] > 0)) continue;
      const double rest = std::max(1 - explained[t] / total[t], kLeastUnexplained);
      scores(a, t) =
          validation.score(rest + residual[t] / total[t], rest + objective[t] / total[t]);
    }
  }
  return scores;
}

/// Scores for rows that are time, from three matrices shaped like the result and one vector.
///
/// - `held_out` is the error on held-out blocks, or NaN for an alpha that is lost in rounding.
/// - `single` is an estimate that takes the rows to be independent.
/// - `gains` is the error that the weights would make of independent noise on the features, of the
///   size of the average feature.
/// - `steps` is half the mean square of each target's change from row to row.
///
/// The constants were chosen on simulated tanks, servos, drifts and resonators, and on chaotic
/// series. None is sharp.
inline Matrix<double> scores_in_time(ConstMatrixView<double> held_out,
                                     ConstMatrixView<double> single, ConstMatrixView<double> gains,
                                     ConstVectorView<double> steps) {
  // Below this, an error that comes from sums of squares is mostly their rounding.
  constexpr double kLeastHeldOut = 1e-12;
  constexpr double kTrustExponent = 1.0 / 8, kBriefSteps = 30, kFeatureNoise = 0.1;
  const Index n_alphas = held_out.rows(), m = held_out.cols();
  require(n_alphas > 0 && single.rows() == n_alphas && gains.rows() == n_alphas &&
              single.cols() == m && gains.cols() == m && steps.size() == m,
          "the errors need a row per alpha and a column per target");
  Matrix<double> scores(n_alphas, m);
  for (Index t = 0; t < m; ++t) {
    // A fit to half the rows wants a larger alpha than one to all. So the held-out error counts in
    // full only where it is large; where it is tiny, no alpha is dangerous.
    for (Index a = 0; a < n_alphas; ++a) {
      const double error = std::max(held_out(a, t), kLeastHeldOut);
      const double trust = std::pow(std::min(error, 1.0), kTrustExponent);
      scores(a, t) = std::isfinite(error) && std::isfinite(gains(a, t))
                         ? std::pow(error, trust) * std::pow(single(a, t), 1 - trust)
                         : std::numeric_limits<double>::infinity();
    }
    // An error far above the target's steps lasts for many rows, and so stems from a slow state
    // that the features lack. Large weights then learn the course of this record by heart, which
    // held-out blocks cannot show if the record repeats itself.
    const double lasting = std::min(scores.col(t).minCoeff(), 1.0) - kBriefSteps * steps[t];
    for (Index a = 0; a < n_alphas && lasting > 0; ++a) {
      if (std::isfinite(scores(a, t)))
        scores(a, t) += kFeatureNoise * lasting * lasting * gains(a, t);
    }
  }
  return scores;
}

}  // namespace echolift
