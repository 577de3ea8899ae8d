// Series that are laid end to end, and what their values are like.
#pragma once

#include <optional>
#include <tuple>

#include "echolift/models/forecasting/statistics.hpp"

namespace echolift::panels {

/// Series `k` has the rows from `offsets(k)` to `offsets(k + 1)`. NaN is missing.
struct Panel {
  Numbers<2> values, exog, past;
  Numbers<2> constants;  ///< by series
  Integers<1> offsets;

  Index size() const { return offsets.size() - 1; }
  Index n_rows() const { return values.size(0); }
  Index width() const { return values.size(1); }
  Index first(Index k) const { return offsets(k); }
  Index stop(Index k) const { return offsets(k + 1); }
  Index length(Index k) const { return stop(k) - first(k); }

  bool has_value(Index row) const {
    for (Index j = 0; j < width(); ++j) {
      if (!std::isnan(values(row, j))) return true;
    }
    return false;
  }

  void check() const {
    bool divided = size() >= 0 && first(0) == 0 && first(size()) == n_rows();
    for (Index k = 0; divided && k < size(); ++k) divided = first(k) <= stop(k);
    require(divided, "the offsets must divide the rows among the series");
  }
};

/// Compares values, of which those that are missing are alike.
inline bool differ(double a, double b) { return a != b && !(std::isnan(a) && std::isnan(b)); }

/// Returns the integers of all the ranges, one after another.
inline Array<Index, 1> ranges(const Integers<1>& starts, const Integers<1>& stops) {
  require(starts.size() == stops.size(), kMismatch);
  Index total = 0;
  for (Index k = 0; k < starts.size(); ++k) total += std::max<Index>(stops(k) - starts(k), 0);
  Array<Index, 1> all({total});
  for (Index k = 0, place = 0; k < starts.size(); ++k) {
    for (Index i = starts(k), stop = stops(k); i < stop; ++i) all(place++) = i;
  }
  return all;
}

/// Counts the rows of each series that have a value.
inline Array<Index, 1> count_known_rows(const Panel& panel) {
  Array<Index, 1> counts({panel.size()});
  for (Index k = 0; k < panel.size(); ++k) {
    Index count = 0;
    for (Index t = panel.first(k), stop = panel.stop(k); t < stop; ++t) count += panel.has_value(t);
    counts(k) = count;
  }
  return counts;
}

/// Returns the stop and the start of the last `most` rows that have values, in each series. One
/// with no values keeps its first row.
inline auto latest_known_rows(const Panel& panel, Index most) {
  Array<Index, 1> stops({panel.size()}, 1), starts({panel.size()});
  for (Index k = 0; k < panel.size(); ++k) {
    for (Index row = panel.length(k) - 1, count = 0; row >= 0 && count < most; --row) {
      if (!panel.has_value(panel.first(k) + row)) continue;
      if (count++ == 0) stops(k) = row + 1;
      starts(k) = row;
    }
  }
  return std::tuple(std::move(stops), std::move(starts));
}

/// Gives `add(summary, values)` the rows of a column before each origin, and then calls
/// `write(origin, column, summary)`. Origins that rise within a series cost one pass together.
template <class Summary, class Add, class Write>
void summarise_before(const Panel& panel, const Integers<1>& series, const Integers<1>& rows,
                      Add add, Write write) {
  std::vector<Summary> summaries(panel.width());
  for (Index i = 0; i < series.size(); ++i) {
    require(rows(i) >= 0 && rows(i) <= panel.length(series(i)), "an origin is not in its series");
    const bool goes_on = i > 0 && series(i) == series(i - 1) && rows(i) >= rows(i - 1);
    const Index first = panel.first(series(i)), done = goes_on ? rows(i - 1) : 0;
    for (Index j = 0; j < panel.width(); ++j) {
      if (!goes_on) summaries[j] = Summary();
      add(summaries[j], panel.values.column(j, first + done, first + rows(i)));
      write(i, j, summaries[j]);
    }
  }
}

/// Returns, by (origin, column), the count of the values before each origin, the last of them, and
/// whether any is negative.
inline auto value_stats(const Panel& panel, const Integers<1>& series, const Integers<1>& rows) {
  struct Stats {
    Index count = 0, n_negative = 0;
    double last = kNan;
  };
  const Shape<2> shape{series.size(), panel.width()};
  Array<Index, 2> counts(shape);
  Array<double, 2> last(shape);
  Array<bool, 2> negative(shape);
  const auto add = [](Stats& stats, const auto& values) {
    Index count = 0, n_negative = 0;
    for (Index t = 0; t < values.size(); ++t) {
      count += !std::isnan(values[t]);
      n_negative += values[t] < 0;
    }
    stats.count += count;
    stats.n_negative += n_negative;
    if (count == 0) return;
    Index t = values.size() - 1;
    while (t > 0 && std::isnan(values[t])) --t;
    stats.last = values[t];
  };
  summarise_before<Stats>(panel, series, rows, add, [&](Index i, Index j, const Stats& stats) {
    counts(i, j) = stats.count;
    last(i, j) = stats.last;
    negative(i, j) = stats.n_negative > 0;
  });
  return std::tuple(std::move(counts), std::move(last), std::move(negative));
}

/// Returns the least and the greatest value before each origin, by (origin, column).
inline auto extremes_before(const Panel& panel, const Integers<1>& series,
                            const Integers<1>& rows) {
  Array<double, 2> low({series.size(), panel.width()}), high(low.shape());
  const auto add = [](Extremes& extremes, const auto& values) {
    for (Index t = 0; t < values.size(); ++t) extremes.add(values[t]);
  };
  summarise_before<Extremes>(panel, series, rows, add, [&](Index i, Index j, const Extremes& own) {
    low(i, j) = own.low;
    high(i, j) = own.high;
  });
  return std::tuple(std::move(low), std::move(high));
}

/// Returns half the range of each (series, column), or NaN if it has none.
inline Array<double, 2> half_ranges(const Panel& panel) {
  Array<double, 2> halves({panel.size(), panel.width()}, kNan);
  for (Index k = 0; k < panel.size(); ++k) {
    for (Index j = 0; j < panel.width(); ++j) {
      Extremes own;
      for (const double x : panel.values.column(j, panel.first(k), panel.stop(k))) own.add(x);
      if (own.high > own.low) halves(k, j) = own.high / 2 - own.low / 2;
    }
  }
  return halves;
}

/// Returns the mean of each series' `known` rows, by (series, column), or NaN if it has none.
inline Array<double, 2> series_means(const Numbers<2>& values, const Panel& panel,
                                     const Flags<1>& known) {
  Array<double, 2> means({panel.size(), values.size(1)});
  for (Index k = 0; k < panel.size(); ++k) {
    const Index first = panel.first(k);
    for (Index j = 0; j < values.size(1); ++j) {
      const auto column = values.column(j, first, panel.stop(k));
      const auto is_used = [&](Index t) { return known(first + t) && !std::isnan(column[t]); };
      Index count = 0;
      for (Index t = 0; t < column.size(); ++t) count += is_used(t);
      double mean = 0;  // Dividing each value keeps the sum of huge ones finite.
      for (Index t = 0; t < column.size(); ++t) mean += is_used(t) ? column[t] / double(count) : 0;
      means(k, j) = count > 0 ? mean : kNan;
    }
  }
  return means;
}

/// Tells for which inputs the effect could only be guessed. `ranges` has the least and the greatest
/// value of each input in training, as two rows.
inline Array<bool, 2> far_inputs(const Numbers<2>& exog, const Numbers<2>& ranges) {
  Array<bool, 2> found({exog.size(0), exog.size(1)});
  constexpr double kFar = 3;  // times the range
  for (Index t = 0; t < exog.size(0); ++t) {
    for (Index j = 0; j < exog.size(1); ++j) {
      const double x = exog(t, j), low = ranges(0, j), high = ranges(1, j);
      const bool far = std::max(low - x, x - high) > kFar * (high - low);
      const bool tiny = low > 0 && x < low / 10;  // such as a blank price that was filled with 0
      found(t, j) = high > low && (far || tiny);  // One that never varied has no effect at all.
    }
  }
  return found;
}

}  // namespace echolift::panels
