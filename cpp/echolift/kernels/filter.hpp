// Keeps a series within what a forecaster has learnt. No row's result depends on a later row.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "echolift/core/types.hpp"

namespace echolift::kernels {

/// Replaces the outliers of one column, and takes its steps out: value = gain * repaired + shift.
///
/// The last two values, each moved on by the season, and the last one as it was, span a range. A
/// value is an outlier if it misses that range by more than the limit, and the third outlier in a
/// row on one side is a step. Distances are between logarithms if the column is `relative`.
class ColumnFilter {
 public:
  /// A saved state is these numbers, then the last season. NaN is what has not been seen yet.
  struct State {
    double gain, shift;
    double last, last_change, earlier_change;  // the changes are from a season before
    double raised_limit, gap, run, phase;
  };
  static constexpr Index kStateSize = sizeof(State) / sizeof(double);
  static constexpr int kStepRun = 3;

  /// The saved state before the first row.
  static std::vector<double> fresh_state(Index season) {
    require(season >= 0, "a season cannot be negative");
    std::vector<double> state{1, 0, NAN, NAN, NAN, 0, 0, 0, 0};
    state.resize(kStateSize + season, NAN);
    return state;
  }

  struct Verdict {
    double repaired;
    double miss;  // NaN if the value could not be judged
    int run;      // 0 if it was accepted, 1 or 2 for an outlier, and 3 for a step
  };

  ColumnFilter(double* saved, Index season, double limit, bool relative)
      : saved_(saved), season_(season), limit_(limit), relative_(relative) {
    std::memcpy(&state_, saved, sizeof(State));
    require(state_.phase >= 0 && state_.phase < double(std::max<Index>(season, 1)) &&
                std::abs(state_.run) < kStepRun,
            "the state of a guard is damaged");
  }

  const State& state() const { return state_; }
  void save() const { std::memcpy(saved_, &state_, sizeof(State)); }

  /// A value that is `explained`, as by a change in an input, is accepted.
  Verdict take(double value, bool explained) {
    State& s = state_;
    double none = 0;
    double& before = season_ ? saved_[kStateSize + Index(s.phase)] : none;
    s.phase = s.phase + 1 < double(season_) ? s.phase + 1 : 0;

    const double repaired = (value - s.shift) / s.gain;
    const double x = !relative_ ? repaired : repaired <= 0 ? -INFINITY : std::log(repaired);
    const double expected = before + s.last_change, other = before + s.earlier_change;
    double miss = NAN;
    if (!explained && !std::isnan(x) && !std::isnan(expected + other)) {
      const auto [low, high] = std::minmax({expected, other, s.last});
      miss = std::max({low - x, x - high, 0.0}) / (1 + s.gap);
    }
    const double limit = std::max(limit_, s.raised_limit);
    // A run goes on with half the evidence that starts one.
    if (miss > ((x - expected) * s.run > 0 ? limit / 2 : limit)) {
      before = s.last = expected;
      return refuse(repaired, relative_ ? std::exp(expected) : expected, miss, limit);
    }
    if (std::isfinite(x)) {
      // Misses that keep coming are the series' new nature, so they raise the limit for a while.
      s.raised_limit = std::fmax(s.run ? kRise * limit : kFade * s.raised_limit, 2 * miss);
      s.earlier_change = s.last_change;
      s.last_change = x - before;
      before = s.last = x;
      s.gap = s.run = 0;
    } else {
      if (!std::isnan(expected)) before = expected;
      s.gap += 1;
    }
    return {repaired, miss, 0};
  }

 private:
  static constexpr double kRise = 1.5, kFade = 0.98;

  Verdict refuse(double given, double expected, double miss, double limit) {
    State& s = state_;
    const double side = given > expected ? 1 : -1;
    const bool turned = side * s.run < 0;
    s.run = turned ? side : s.run + side;
    const int run = int(std::abs(s.run));
    if (turned || run == kStepRun) s.raised_limit = kRise * limit;
    if (run == kStepRun) {
      if (relative_ && given > 0 && s.shift == 0) {
        s.gain *= given / expected;
      } else {
        s.shift += s.gain * (given - expected);
      }
      s.gap = s.run = 0;
    }
    return {expected, miss, run};
  }

  State state_;
  double* saved_;
  Index season_;
  double limit_;
  bool relative_;
};

/// Moves the line that a scaled column is measured from, once the column has clearly left it.
struct LineFollower {
  double slope;   // of the line, which is withdrawn as the column stops showing it
  double band;    // how far the column's running mean strays from a level that still holds
  double memory;  // of the running mean, in rows
  double mean, offset, rate;

  /// Rows that the line was `fitted` to are no evidence against its slope.
  void take(double value, bool fitted) {
    offset += rate;
    if (std::isnan(value)) return;
    mean += (value - mean) / (fitted && slope != 0 ? 1 : memory);
    if (slope != 0) {
      // A running mean lags by `memory` times the slope. The bounds keep one big move from lasting.
      const double shown = std::clamp(1 + (value - mean) / (memory * slope), -0.25, 3.0);
      mean = value - (shown - 1) * memory * slope;
      rate = slope * (std::clamp(shown / kEnough, 0.0, 1.0) - 1);
    } else {
      const double size = std::abs(mean);
      offset = size <= band ? 0 : mean * std::min(size / band - 1, 1.0);
    }
  }

  static constexpr double kEnough = 0.8;  // the share of the slope that confirms all of it
};

}  // namespace echolift::kernels
