// The law of forecast errors, as a rising table from normal scores to errors.
#pragma once

#include <utility>

#include "echolift/models/forecasting/statistics.hpp"

namespace echolift::panels {

/// Compares how alike the errors of neighbouring steps are with how alike a random walk's would be.
/// `errors` is (origin, step). Too few of them give `usual`.
inline double persistence_of(const Numbers<2>& errors, double usual) {
  const auto squashed = [](double error) { return 1 - 2 / (std::exp(error) + 1); };  // tanh(x / 2)
  Mean squares, products, of_walk;
  for (Index i = 0; i < errors.size(0) && errors.size(1) > 1; ++i) {
    double after = squashed(errors(i, 0));
    for (Index step = 1; step < errors.size(1); ++step) {
      const double before = std::exchange(after, squashed(errors(i, step)));
      if (std::isnan(before + after)) continue;
      squares.add((square(before) + square(after)) / 2);
      products.add(before * after);
      of_walk.add(std::sqrt(double(step) / double(step + 1)));
    }
  }
  if (squares.count() < 2 || squares.value() == 0) return usual;
  return clip(products.value() / squares.value() / of_walk.value(), 0, 1);
}

/// The distribution of errors that have been divided by their expected size.
struct ErrorShape {
  /// Past the last of the scores, errors are too few to count, and their tails are extrapolated.
  static constexpr int kSize = 23;
  static constexpr double kFirstScore = -2.75, kSpacing = 0.25;
  static constexpr double score(int i) { return kFirstScore + kSpacing * i; }

  std::array<double, kSize> quantiles;  ///< at those scores
  double persistence;  ///< the share of their variance that carries over from step to step

  static ErrorShape normal(double deviation, double persistence) {
    ErrorShape shape{{}, persistence};
    for (int i = 0; i < kSize; ++i) shape.quantiles[i] = deviation * score(i);
    return shape;
  }

  /// Returns the error at a normal score.
  double at(double z) const {
    constexpr int kLast = kSize - 1, kTail = 4;  // the intervals that give a tail its slope
    const double place = (z - kFirstScore) / kSpacing;
    if (!(place > 0)) return quantiles[0] + place * (quantiles[kTail] - quantiles[0]) / kTail;
    if (place >= kLast) {
      const double slope = (quantiles[kLast] - quantiles[kLast - kTail]) / kTail;
      return quantiles[kLast] + (place - kLast) * slope;
    }
    const int i = int(place);
    return quantiles[i] + (place - i) * (quantiles[i + 1] - quantiles[i]);
  }

  /// Moves towards (origin, step) errors, in which NaN is unknown. They count as `n_independent`
  /// unrelated errors, and this shape as `weight` of them. A tail has fewer errors than the middle,
  /// so it moves less.
  void learn(const Numbers<2>& errors, double n_independent, double weight) {
    std::vector<double> known, levels;
    known.reserve(errors.size(0) * errors.size(1));
    for (Index i = 0; i < errors.size(0); ++i) {
      for (Index step = 0; step < errors.size(1); ++step) {
        if (!std::isnan(errors(i, step))) known.push_back(errors(i, step));
      }
    }
    if (known.empty()) return;
    for (int i = 0; i < kSize; ++i) levels.push_back(normal_cdf(score(i)));
    const std::vector<double> seen = quantiles_of(std::move(known), levels);
    const auto trust = [&](double level) {
      return 1 - weight / (n_independent * 2 * std::min(level, 1 - level) + weight);
    };
    for (int i = 0; i < kSize; ++i) quantiles[i] += trust(levels[i]) * (seen[i] - quantiles[i]);
    std::stable_sort(quantiles.begin(), quantiles.end());
    persistence += trust(0.5) * (persistence_of(errors, persistence) - persistence);
  }
};

}  // namespace echolift::panels
