// The naive forecasts that a model has to beat, and the scales that they give to its errors.
#pragma once

#include "echolift/models/forecasting/panel/panel.hpp"

namespace echolift::panels {

/// Repeats the last `season` rows of a column. A missing value is the last one seen at its phase,
/// or else the last one of all.
class Naive {
 public:
  Naive(const Panel& panel, Index series, Index column, Index season)
      : panel_(panel), series_(series), column_(column), season_(season) {
    require(season > 0, "a season must be positive");
    by_phase_.assign(std::min(season, panel.length(series)), kNan);
  }

  /// Takes the rows before an origin, which is no earlier than the one before.
  void move_to(Index origin) {
    require(origin >= n_seen_ && origin <= panel_.length(series_),
            "the origins must rise, and lie within their series");
    const Index first = panel_.first(series_);
    for (const double value : panel_.values.column(column_, first + n_seen_, first + origin)) {
      if (!std::isnan(value)) last_ = by_phase_[phase_] = value;
      if (++phase_ == season_) phase_ = 0;
    }
    n_seen_ = origin;
  }

  /// The first row ahead is step 0.
  double forecast(Index step) const {
    if (season_ == 1) return last_;
    const Index phase = (phase_ + step) % season_;
    return phase < size_of(by_phase_) && !std::isnan(by_phase_[phase]) ? by_phase_[phase] : last_;
  }

 private:
  const Panel& panel_;
  Index series_, column_, season_;
  Index n_seen_ = 0, phase_ = 0;
  std::vector<double> by_phase_;
  double last_ = kNan;
};

/// Returns (origin, step, column) forecasts from origins that are sorted by series and row.
inline Array<double, 3> naive_forecasts(const Panel& panel, const Integers<1>& series,
                                        const Integers<1>& rows, Index horizon, Index season) {
  Array<double, 3> forecasts({series.size(), horizon, panel.width()});
  for (Index j = 0; j < panel.width(); ++j) {
    for (Index i = 0; i < series.size();) {
      const Index k = series(i);
      for (Naive naive(panel, k, j, season); i < series.size() && series(i) == k; ++i) {
        naive.move_to(rows(i));
        for (Index step = 0; step < horizon; ++step) forecasts(i, step, j) = naive.forecast(step);
      }
    }
  }
  return forecasts;
}

struct ErrorScales {
  double absolute = kNan, squared = kNan;
};

/// Returns the mean absolute and the mean squared change over a season, before row `stop`. A column
/// that has no such change, or only changes of zero, uses those from row to row, or else has NaN.
inline ErrorScales error_scales(const Panel& panel, Index series, Index column, Index stop,
                                Index season) {
  const auto values = panel.values.column(column, panel.first(series), panel.first(series) + stop);
  for (const Index lag : {std::max<Index>(season, 1), Index{1}}) {
    Mean absolute, squared;
    for (Index t = lag; t < stop; ++t) {
      const double change = std::min(std::abs(values[t] - values[t - lag]), kLargest);
      absolute.add(change);
      squared.add(square(change));
    }
    if (absolute.value() > 0) return {absolute.value(), squared.value()};
  }
  return {};
}

}  // namespace echolift::panels
