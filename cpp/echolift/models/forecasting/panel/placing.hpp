// The places of rows on their grids of times, and rows that are given again.
#pragma once

#include <numeric>

#include "echolift/models/forecasting/panel/panel.hpp"

namespace echolift::panels {

/// Returns, for some series, the least step between rows (infinite for a single row), the steps
/// from the first row to the last, and whether it is like a weekly series among daily ones.
inline auto spacing(const Panel& panel, const Integers<1>& places, const Integers<1>& series) {
  Array<double, 1> least(series.shape(), kInfinity);
  Array<Index, 1> spans(series.shape());
  Array<bool, 1> has_longer_steps(series.shape());
  for (Index i = 0; i < series.size(); ++i) {
    const Index first = panel.first(series(i)), last = panel.stop(series(i)) - 1;
    double step = kInfinity;
    for (Index t = first; t < last; ++t) step = std::min(step, double(places(t + 1) - places(t)));
    const Index n_steps = last - first, span = places(last) - places(first);
    least(i) = step;
    spans(i) = span;
    has_longer_steps(i) = n_steps >= 3 && step > 1 && double(span) < 1.5 * step * double(n_steps);
  }
  return std::tuple(std::move(least), std::move(spans), std::move(has_longer_steps));
}

/// Compares the values and the inputs of `count` rows of two panels.
inline bool rows_differ(const Panel& a, Index first_a, const Panel& b, Index first_b, Index count) {
  for (const auto part : {&Panel::values, &Panel::exog, &Panel::past}) {
    for (Index j = 0; j < (a.*part).size(1); ++j) {
      const auto x = (a.*part).column(j, first_a, first_a + count);
      const auto y = (b.*part).column(j, first_b, first_b + count);
      for (Index t = 0; t < count; ++t) {
        if (differ(x[t], y[t])) return true;
      }
    }
  }
  return false;
}

/// Returns the series and the place at which there first are two rows that differ.
inline std::optional<std::pair<Index, Index>> first_conflict(const Panel& panel,
                                                             const Integers<1>& places) {
  const auto is_earlier = [&](Index a, Index b) { return places(a) < places(b); };
  std::vector<Index> rows;
  for (Index k = 0; k < panel.size(); ++k) {
    rows.resize(panel.length(k));
    std::iota(rows.begin(), rows.end(), panel.first(k));
    std::sort(rows.begin(), rows.end(), is_earlier);
    for (Index i = 1; i < size_of(rows); ++i) {
      const Index a = rows[i - 1], b = rows[i];
      if (places(a) == places(b) && rows_differ(panel, a, panel, b, 1)) {
        return std::pair(k, places(a));
      }
    }
  }
  return std::nullopt;
}

/// Tells for each `old` series `k` whether series `series(k)` of `now` has the same constants, and
/// begins with the same rows.
inline Array<bool, 1> begin_alike(const Panel& old, const Panel& now, const Integers<1>& series) {
  Array<bool, 1> alike({old.size()});
  for (Index k = 0; k < old.size(); ++k) {
    alike(k) = !rows_differ(old, old.first(k), now, now.first(series(k)), old.length(k));
    for (Index j = 0; j < old.constants.size(1); ++j) {
      if (old.constants(k, j) != now.constants(series(k), j)) alike(k) = false;
    }
  }
  return alike;
}

}  // namespace echolift::panels
