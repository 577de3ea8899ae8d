// Bounds that a column has always kept: a capacity, a floor, or a closure at one phase.
#pragma once

#include <tuple>
#include <utility>

#include "echolift/models/forecasting/esn/columns.hpp"

namespace echolift::esn_forecasting {

/// Follows the extremes of a column, and of each phase of its season. Its saved state is all zeros
/// before the first row.
class ColumnBounds {
 public:
  static Index size(Index season) { return kSizeOf<State> + season * kSizeOf<Phase>; }

  ColumnBounds(double* saved, Index season)
      : saved_(saved), season_(season), state_(read<State>(saved)) {}

  void save() const { write(state_, saved_); }

  void take(double value, Index time) {
    State& s = state_;
    const double last = s.count > 0 ? s.last : NAN;
    s.last = value;
    if (std::isnan(value)) return;
    if (s.count == 0 || value < s.low.value) s.low = {value, 0, 0};
    if (s.count == 0 || value > s.high.value) s.high = {value, 0, 0};
    for (Extreme* extreme : {&s.low, &s.high}) {
      if (value != extreme->value) continue;
      extreme->count += 1;
      extreme->returns += !std::isnan(last) && last != value;
    }
    s.count += 1;
    Phase phase = read<Phase>(phase_of(time));
    if (phase.count == 0) phase = {value, value, 0};
    write(Phase{std::min(phase.low, value), std::max(phase.high, value), phase.count + 1},
          phase_of(time));
  }

  /// The least and the greatest value that the row at `time` may have.
  std::pair<double, double> at(Index time, bool lower) const {
    const bool has_low = lower && is_bound(state_.low), has_high = is_bound(state_.high);
    const Phase phase = read<Phase>(phase_of(time));
    if ((has_low && rests(phase, state_.low)) || (has_high && rests(phase, state_.high))) {
      return {phase.low, phase.high};
    }
    return {has_low ? state_.low.value : -HUGE_VAL, has_high ? state_.high.value : HUGE_VAL};
  }

 private:
  struct Extreme {
    double value, count, returns;
  };
  struct State {
    Extreme low, high;
    double count, last;
  };
  struct Phase {
    double low, high, count;
  };

  // An extreme is a bound if the column has come back to just that value this often, and spent this
  // share of its rows there.
  static constexpr double kLeastReturns = 10, kLeastShare = 0.02;
  static constexpr double kChance = 1e-6;  // that a phase has always been at a bound by accident

  double* phase_of(Index time) const { return saved_ + size(time % season_); }

  bool is_bound(const Extreme& extreme) const {
    return extreme.returns >= kLeastReturns && extreme.count >= kLeastShare * state_.count;
  }

  bool rests(const Phase& phase, const Extreme& bound) const {
    return phase.low == bound.value && phase.high == bound.value &&
           std::pow(bound.count / state_.count, phase.count) < kChance;
  }

  double* saved_;
  Index season_;
  State state_;
};

/// Origins that are sorted by series and time, and the [step][column] bounds on their forecasts.
struct BoundsWanted {
  ConstVectorView<Index> series, times;
  bool lower;
  MatrixView<double> low, high;
};

/// Takes the rows that follow the `n_seen` of each series. `states` has a row per column of each
/// series, and no columns if bounds are not kept. A forecast's bounds come from the rows before it.
inline void follow_bounds(const SeriesRows& rows, ConstVectorView<Index> n_seen,
                          MatrixView<double> states, BoundsWanted out) {
  const Index width = rows.values.cols(), horizon = width ? out.low.cols() / width : 0;
  const Index season = (states.cols() - ColumnBounds::size(0)) / 3;
  out.low.setConstant(-HUGE_VAL), out.high.setConstant(HUGE_VAL);
  if (states.cols() == 0) return;
  require(season > 0 && has_shape(states, rows.size() * width, ColumnBounds::size(season)) &&
              n_seen.size() == rows.size() && (n_seen.array() >= 0).all() &&
              out.times.size() == out.series.size() &&
              has_shape(out.low, out.series.size(), horizon * width) &&
              has_shape(out.high, out.series.size(), horizon * width),
          "an array of the bounds has a wrong shape");
  rows.for_each(10, [&](Index k) {
    const auto [begin, end] = std::equal_range(out.series.begin(), out.series.end(), k);
    for (Index j = 0; j < width; ++j) {
      ColumnBounds bounds(row_of(states, k * width + j), season);
      Index origin = begin - out.series.begin();
      for (Index t = 0, time = n_seen[k]; t < rows.length(k); ++t, ++time) {
        for (; origin < end - out.series.begin() && out.times[origin] == time; ++origin) {
          for (Index step = 0, at = j; step < horizon; ++step, at += width) {
            std::tie(out.low(origin, at), out.high(origin, at)) = bounds.at(time + step, out.lower);
          }
        }
        bounds.take(rows.values(rows.offsets[k] + t, j), time);
      }
      bounds.save();
    }
  });
}

}  // namespace echolift::esn_forecasting
