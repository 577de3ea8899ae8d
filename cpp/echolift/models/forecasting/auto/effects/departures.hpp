// How far each series departs from the common weights. The targets are the errors of those weights.
#pragma once

#include "echolift/models/forecasting/auto/effects/regression.hpp"

namespace echolift::panels {

/// Weighs and clips the errors of one series by their usual size, whatever the other series have.
class SeriesNoise {
 public:
  SeriesNoise(const Regression& rows, const SeriesSpan& span, const Numbers<1>& errors)
      : size_(1.25 * rows.mean(span, [&](Index t) { return std::abs(errors(t)); }) + 1e-9) {}

  double precision() const { return 1 / square(size_); }
  double clipped(double error) const { return clip(error, -6 * size_, 6 * size_); }

 private:
  double size_;
};

/// Returns each series' own change to each weight, by a few sweeps over the terms.
inline Array<double, 2> departures(const Regression& rows, const Numbers<1>& variances) {
  constexpr int kSweeps = 3;
  Array<double, 2> own({rows.series(rows.n_rows() - 1) + 1, variances.size()});
  Array<double, 1> errors({rows.n_rows()});
  for (const SeriesSpan& span : rows.spans()) {
    for (Index t = span.first; t < span.stop; ++t) errors(t) = rows.targets(t);
    for (int sweep = 0; sweep < kSweeps; ++sweep) {
      for (Index j = 0; j < variances.size(); ++j) {
        if (variances(j) == 0) continue;
        const SeriesNoise noise(rows, span, errors);
        double pull = 0, squares = 0;
        for (Index t = span.first; t < span.stop; ++t) {
          const double weighted = noise.precision() * rows.weights(t) * rows.features(t, j);
          pull += weighted * noise.clipped(errors(t));
          squares += weighted * rows.features(t, j);
        }
        const double change =
            (pull - own(span.series, j) / variances(j)) / (squares + 1 / variances(j));
        own(span.series, j) += change;
        for (Index t = span.first; t < span.stop; ++t) errors(t) -= change * rows.features(t, j);
      }
    }
  }
  return own;
}

/// Returns the variance of one weight between series, over the noise that it meets; or 0 unless
/// their errors go with its term more than the `moved` ones do.
inline double excess_variance(const Regression& rows, const std::vector<SeriesSpan>& spans,
                              const Numbers<2>& moved, Index term) {
  struct Sums {
    double squares = 0, pull = 0, chance = 0;
  };
  std::vector<Sums> by_series;
  Mean usual_squares;
  for (const SeriesSpan& span : spans) {
    Sums sums;
    std::array<double, kShifts> pulls_by_chance{};
    for (Index t = span.first; t < span.stop; ++t) {
      const double weighted = rows.weights(t) * rows.features(t, term);
      sums.squares += weighted * rows.features(t, term);
      sums.pull += weighted * rows.targets(t);
      for (int i = 0; i < kShifts; ++i) pulls_by_chance[i] += weighted * moved(t, i);
    }
    for (const double pull : pulls_by_chance) sums.chance += square(pull) / kShifts;
    usual_squares.add(sums.squares);
    by_series.push_back(sums);
  }
  constexpr double kTiny = 1e-300;
  double excess = kTiny, chance = kTiny, chance_variance = kTiny, squares = kTiny, fourths = kTiny;
  for (const Sums& own : by_series) {
    // No series counts for more than a typical one, however small its errors.
    const double influence = 1 / square(std::max(own.squares, usual_squares.value() + 1e-9));
    excess += influence * (square(own.pull) - own.chance);
    chance += influence * own.chance;
    chance_variance += square(influence * own.chance);
    squares += influence * own.squares;
    fourths += influence * square(own.squares);
  }
  if (!(excess > kProof * std::sqrt(2 * chance_variance))) return 0;
  return excess / fourths / std::max(chance / squares, 1.0);
}

/// Returns how much each weight varies between series, over the noise that it meets. Series differ
/// as far as their errors go with a term more than chance would have it, if that also holds on
/// held-out rows.
inline Array<double, 1> variances_between_series(const Regression& rows) {
  const Index n_rows = rows.n_rows(), n_terms = rows.n_terms();
  const std::vector<SeriesSpan> spans = rows.spans();
  Array<double, 1> weights({n_rows}), errors({n_rows});
  for (const SeriesSpan& span : spans) {
    const SeriesNoise noise(rows, span, rows.targets);
    for (Index t = span.first; t < span.stop; ++t) {
      weights(t) = noise.precision() * rows.weights(t);
      errors(t) = noise.clipped(rows.targets(t));
    }
  }
  const Regression robust{rows.features, errors, weights, rows.series, rows.stretches};
  const Array<double, 2> moved = moved_in_time(rows, errors);
  Array<double, 1> variances({n_terms});
  for (Index j = 0; j < n_terms; ++j) variances(j) = excess_variance(robust, spans, moved, j);

  std::vector<Array<double, 2>> by_fold;
  Array<double, 1> unheld({n_rows}), effects({n_rows});
  for (Index fold = 0; fold < kRegressionFolds; ++fold) {
    for (Index t = 0; t < n_rows; ++t) unheld(t) = rows.fold(t) == fold ? 0 : rows.weights(t);
    const Regression others{rows.features, rows.targets, unheld, rows.series, rows.stretches};
    by_fold.push_back(departures(others, variances));
  }
  for (Index j = 0; j < n_terms; ++j) {
    if (variances(j) == 0) continue;
    for (Index t = 0; t < n_rows; ++t) {
      require(rows.fold(t) >= 0, kMismatch);
      effects(t) = by_fold[rows.fold(t)](rows.series(t), j) * rows.features(t, j);
    }
    if (!(proven_share(robust, effects, errors) > 0)) variances(j) = 0;
  }
  return variances;
}

}  // namespace echolift::panels
