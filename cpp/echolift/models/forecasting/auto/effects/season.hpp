// The season that each series shows, which the effect of an event may follow.
//
// `periods` has the shortest season, and a week of it if there is one.
#pragma once

#include "echolift/models/forecasting/panel/panel.hpp"

namespace echolift::panels {

/// Returns the longest period that the `known` rows of each series can show, or 1.
inline Array<Index, 1> series_periods(const std::vector<Index>& periods, const Panel& panel,
                                      const Flags<1>& known) {
  constexpr std::array kFewestCycles{1.9, 4.0};
  Array<Index, 1> found({panel.size()}, 1);
  for (Index k = 0; k < panel.size(); ++k) {
    Index count = 0;
    for (Index t = panel.first(k), stop = panel.stop(k); t < stop; ++t) count += known(t);
    for (Index i = 0; i < std::min(size_of(periods), size_of(kFewestCycles)); ++i) {
      require(periods[i] > 0, "a period must be positive");
      if (double(count) >= kFewestCycles[i] * double(periods[i])) found(k) = periods[i];
    }
  }
  return found;
}

/// Returns, for each row, its series' usual `target` at the row's phase, less its mean; and what
/// the quietest day of the week has at that time of day, less that.
inline auto row_seasons(const std::vector<Index>& periods, const Panel& panel,
                        const Numbers<1>& target, const Flags<1>& known) {
  const Array<Index, 1> own_periods = series_periods(periods, panel, known);
  const Index longest = periods.empty() ? 1 : *std::max_element(periods.begin(), periods.end());
  Array<double, 1> season({panel.n_rows()}), quiet(season.shape());
  std::vector<Mean> by_phase;
  std::vector<double> quietest;
  for (Index k = 0; k < panel.size(); ++k) {
    const Index first = panel.first(k), stop = panel.stop(k), period = own_periods(k);
    Mean mean;
    for (Index t = first; t < stop; ++t) mean.add(known(t) ? target(t) : kNan);
    by_phase.assign(period, Mean());
    for (Index t = first; t < stop; ++t) {
      if (known(t)) by_phase[(t - first) % period].add(target(t) - mean.value());
    }
    const auto usual_at = [&](Index phase) { return zero_if_nan(by_phase[phase].value()); };
    for (Index t = first; t < stop; ++t) season(t) = usual_at((t - first) % period);
    if (period != longest) continue;

    const Index day = period % 7 == 0 ? period / 7 : period;
    quietest.assign(day, kInfinity);
    for (Index phase = 0; phase < period; ++phase) {
      quietest[phase % day] = std::min(quietest[phase % day], usual_at(phase));
    }
    for (Index t = first; t < stop; ++t) quiet(t) = quietest[(t - first) % day] - season(t);
  }
  return std::tuple(std::move(season), std::move(quiet));
}

}  // namespace echolift::panels
