// The gate's quantiles, widened or narrowed as far as its errors on held-out rows call for.
//
// Intermittent demand keeps the gate's own quantiles: most of its values lie at a bound.
#pragma once

#include "echolift/models/forecasting/auto/trial.hpp"
#include "echolift/models/forecasting/intervals.hpp"

namespace echolift::panels {

/// The gate's forecasts from some origins.
struct Outlook {
  /// The normal scores of the levels 0.005, 0.025, 0.1, 0.3, 0.5 and their mirror images.
  static constexpr std::array kScores{
      -2.575829303548901, -1.9599639845400545, -1.2815515655446004, -0.5244005127080409, 0.0,
      0.5244005127080407, 1.2815515655446004,  1.959963984540054,   2.5758293035489004};
  static constexpr int kLast = kScores.size() - 1, kMiddle = kLast / 2;

  Numbers<4> quantiles;   ///< (origin, step, column, score)
  Numbers<3> low, high;   ///< (origin, 1, column)
  Flags<3> intermittent;  ///< likewise

  /// Returns the normal score of a value, among quantiles whose distances have this factor.
  double score_of(Index i, Index step, Index j, double value, double factor) const {
    const double median = quantiles(i, step, j, kMiddle), error = (value - median) / factor;
    const auto offset = [&](int q) { return quantiles(i, step, j, q) - median; };
    int lower = 0;
    for (int q = 1; q < kLast; ++q) lower += error > offset(q);
    const double share = (error - offset(lower)) / (offset(lower + 1) - offset(lower));
    return kScores[lower] + share * (kScores[lower + 1] - kScores[lower]);
  }

  /// The inverse of that, within the bounds.
  double value_at(Index i, Index step, Index j, double score, double factor) const {
    int lower = 0;
    for (int q = 1; q < kLast; ++q) lower += score > kScores[q];
    const double share = (score - kScores[lower]) / (kScores[lower + 1] - kScores[lower]);
    const double median = quantiles(i, step, j, kMiddle);
    const double below = quantiles(i, step, j, lower), above = quantiles(i, step, j, lower + 1);
    const double value = median + factor * (below - median + share * (above - below));
    const double finite = clip(std::isnan(value) ? median : value, -kLargest, kLargest);
    return clip(finite, low(i, 0, j), high(i, 0, j));
  }

  /// A value at a bound only shows that its score lies beyond the bound's.
  bool is_clear_of_bounds(Index i, Index step, Index j) const {
    return !intermittent(i, 0, j) && quantiles(i, step, j, 2) > low(i, 0, j) &&
           quantiles(i, step, j, kLast - 2) < high(i, 0, j);
  }
};

/// A normal score goes through `shape` to the gate's quantiles, whose distances are scaled.
struct QuantileScaling {
  Numbers<1> log_factors;  ///< at the knots
  ErrorShape shape;
};

/// Returns the logarithms of the factors and the shape's quantiles, given the trial's `truth`.
inline auto fit_quantile_scaling(const Trial& trial, const Outlook& outlook,
                                 const Numbers<3>& truth) {
  // How far the logarithm of the errors' size is usually off: at all steps, and more at some.
  constexpr double kUsualMiss = 0.15, kUsualStepMiss = 0.1;
  // The mean root of the size of a standard normal number, and its deviation as a share of that.
  constexpr double kMeanRoot = 0.8222, kRootDeviation = 0.425;
  constexpr double kShapeWeight = 30;  // the unrelated errors that the gate's own shape counts as
  constexpr double kMostScore = 30;

  const Stretches stretches(trial.cuts, trial.horizon);
  std::vector<Shape<3>> tested;
  ClusteredRatio all_steps;
  std::vector<ClusteredRatio> by_knot(1);
  for (Index i = 0; i < trial.size(); ++i) {
    if (!trial.is_held_out(i)) continue;
    const Group group = stretches.group_of(trial.series(i), trial.rows(i));
    for (Index s = 0; s < trial.n_steps(); ++s) {
      const Index knot = nearest_knot(trial.steps(i, s));
      for (Index j = 0; j < truth.size(2); ++j) {
        const double score = outlook.score_of(i, s, j, truth(i, s, j), 1);
        if (!std::isfinite(score) || !outlook.is_clear_of_bounds(i, s, j)) continue;
        // Roots are compared, so that neither huge errors nor tiny ones decide.
        const double root = std::sqrt(clip(std::abs(score), 1e-8, kMostScore)) / kMeanRoot;
        if (knot >= size_of(by_knot)) by_knot.resize(knot + 1);
        by_knot[knot].add(group, root, 1);
        all_steps.add(group, root, 1);
        tested.push_back({i, s, j});
      }
    }
  }

  const auto log_size = [](Estimate root, double usual, double expected) {
    const double size = root.value != 0 ? root.value : 1;
    return expected + Estimate{2 * std::log(size) - expected, 2 * root.error / size}.shrunk(usual);
  };
  const Estimate mean_root = all_steps.estimate();
  const double overall = log_size(mean_root, kUsualMiss, 0);
  Array<double, 1> logs({size_of(by_knot)});
  for (Index knot = 0; knot < logs.size(); ++knot) {
    logs(knot) = log_size(by_knot[knot].estimate(), kUsualStepMiss, overall);
  }

  std::vector<double> scores;
  for (const auto& [i, s, j] : tested) {
    const double factor = std::exp(at_step(logs, trial.steps(i, s)));
    const double score = outlook.score_of(i, s, j, truth(i, s, j), factor);
    scores.push_back(clip(score, -kMostScore, kMostScore));
  }
  // What moved all the series one way in these stretches may move them back in the next.
  const double median = median_of(scores);
  for (Index e = 0; e < size_of(scores); e += 2) scores[e] -= 2 * median;
  const double n_unrelated =
      square(kRootDeviation * mean_root.value / std::max(mean_root.error, 1e-3));
  ErrorShape shape = ErrorShape::normal(1, 0);
  shape.learn({scores.data(), {size_of(scores), 1}, {1, 1}}, n_unrelated, kShapeWeight);
  const double centre = shape.at(0);
  for (double& quantile : shape.quantiles) quantile -= centre;
  return std::tuple(std::move(logs), to_array(shape.quantiles));
}

/// Returns the values at (path, origin, step, column) normal scores. Beyond the `horizon` that was
/// learnt, a narrowing fades as the correction does.
inline Array<double, 4> scaled_quantiles(const QuantileScaling& scaling, const Outlook& outlook,
                                         Index horizon, const Numbers<4>& scores) {
  std::vector<double> factors;
  for (Index step = 1; step <= scores.size(2); ++step) {
    const double log = at_step(scaling.log_factors, step);
    const double fading = std::min(double(horizon) / double(step), 1.0);
    factors.push_back(std::exp(std::max(log, log * fading)));
  }
  Array<double, 4> values(scores.shape());
  for (Index path = 0; path < scores.size(0); ++path) {
    for (Index i = 0; i < scores.size(1); ++i) {
      for (Index j = 0; j < scores.size(3); ++j) {
        const bool scaled = !outlook.intermittent(i, 0, j);
        for (Index step = 0; step < scores.size(2); ++step) {
          const double given = scores(path, i, step, j);
          const double score = scaled ? scaling.shape.at(given) : given;
          values(path, i, step, j) =
              outlook.value_at(i, step, j, score, scaled ? factors[step] : 1);
        }
      }
    }
  }
  return values;
}

}  // namespace echolift::panels
