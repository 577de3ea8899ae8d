// Values for the inputs that nobody gave.
#pragma once

#include "echolift/models/forecasting/panel/panel.hpp"

namespace echolift::panels {

/// An input that nobody gave, as opposed to one that was left blank.
inline constexpr double kUnstated = kInfinity;

/// Gives unstated rows the value that the other series have at that time, while the series have
/// never differed, and once two have shown that they agree. `ticks` numbers the times in order.
inline Array<double, 1> shared_inputs(const Numbers<1>& column, const Integers<1>& ticks) {
  const Index n_rows = column.size();  // which is at least the number of times
  Array<double, 1> common({n_rows}, kUnstated);
  Index first_shared = n_rows, first_difference = n_rows;
  for (Index t = 0; t < n_rows; ++t) {
    if (column(t) == kUnstated) continue;
    const Index tick = ticks(t);
    if (common(tick) != kUnstated) {
      first_shared = std::min(first_shared, tick);
      if (differ(common(tick), column(t))) first_difference = std::min(first_difference, tick);
    }
    common(tick) = column(t);
  }
  Array<double, 1> filled({n_rows});
  for (Index t = 0; t < n_rows; ++t) {
    const bool is_common = ticks(t) >= first_shared && ticks(t) < first_difference;
    filled(t) = column(t) == kUnstated && is_common ? common(ticks(t)) : column(t);
  }
  return filled;
}

/// Returns the first value that series `k` states, or NaN.
inline double first_stated(const Numbers<1>& column, const Panel& panel, Index k) {
  for (Index t = panel.first(k); t < panel.stop(k); ++t) {
    if (column(t) != kUnstated) return column(t);
  }
  return kNan;
}

/// Gives unstated rows the value of the row before. A constant that the first rows of its series
/// leave out has the first value that is given.
inline Array<double, 1> carried_inputs(const Numbers<1>& column, const Panel& panel) {
  Array<double, 1> filled({panel.n_rows()});
  for (Index k = 0; k < panel.size(); ++k) {
    double latest = first_stated(column, panel, k);
    for (Index t = panel.first(k); t < panel.stop(k); ++t) {
      if (column(t) != kUnstated) latest = column(t);
      filled(t) = latest;
    }
  }
  return filled;
}

/// If an input varies within any series, returns the first series in which too many of its `absent`
/// rows would be guesses, and their number.
inline std::optional<std::pair<Index, Index>> first_guessed(const Numbers<1>& column,
                                                            const Panel& panel,
                                                            const Flags<1>& absent) {
  constexpr double kMostGuesses = 3, kMostGuessesPerRow = 0.05;  // as for a few closed days
  std::optional<std::pair<Index, Index>> guessed;
  bool varies = false;
  for (Index k = 0; k < panel.size(); ++k) {
    const double first = first_stated(column, panel, k);
    Index count = 0;
    for (Index t = panel.first(k); t < panel.stop(k); ++t) {
      if (column(t) == kUnstated) {
        count += absent(t);
      } else if (differ(column(t), first)) {
        varies = true;
      }
    }
    const double most = std::max(kMostGuesses, kMostGuessesPerRow * double(panel.length(k)));
    if (!guessed && double(count) > most) guessed = std::pair(k, count);
  }
  return varies ? guessed : std::nullopt;
}

}  // namespace echolift::panels
