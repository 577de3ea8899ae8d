// Measures what is usual for each series, and runs a `ColumnFilter` over each of its columns.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "echolift/kernels/filter.hpp"
#include "echolift/models/forecasting/esn/columns.hpp"

namespace echolift::esn_forecasting {

using kernels::ColumnFilter;
using Flags = Eigen::Array<bool, Eigen::Dynamic, 1>;

/// The rows from a jump in an input in which no value is an outlier.
inline constexpr Index kExplainedRows = 8;

/// A larger change in an input than its limit may explain anything.
struct InputFilter {
  double limit, last = NAN, since_jump = kExplainedRows;
};

/// The filters of a series are one row of numbers: an `InputFilter` for each input, and then for
/// each column its limit, whether that is relative, and the state of its `ColumnFilter`.
struct FilterLayout {
  Index n_exog, n_columns, season;

  static FilterLayout of_size(Index n_exog, Index n_columns, Index size) {
    const Index without_season = FilterLayout{n_exog, n_columns, 0}.size();
    const FilterLayout layout{n_exog, n_columns,
                              n_columns ? (size - without_season) / n_columns : 0};
    require(layout.season >= 0 && layout.size() == size, "the guards have a wrong shape");
    return layout;
  }

  Index start_of(Index column) const {
    return n_exog * kSizeOf<InputFilter> + column * (2 + ColumnFilter::kStateSize + season);
  }
  Index size() const { return start_of(n_columns); }

  /// Keeps the limits, and forgets the rows.
  void restart(double* filters) const {
    for (double* at = filters; at < filters + start_of(0); at += kSizeOf<InputFilter>) {
      write(InputFilter{*at}, at);
    }
    const std::vector<double> fresh = ColumnFilter::fresh_state(season);
    for (Index j = 0; j < n_columns; ++j) {
      std::copy(fresh.begin(), fresh.end(), filters + start_of(j) + 2);
    }
  }
};

namespace detail {

inline double quantile(const Values& x, double level) {
  std::vector<double> known;
  std::copy_if(x.begin(), x.end(), std::back_inserter(known), [](double v) { return v == v; });
  if (known.empty()) return NAN;
  const auto place = known.begin() + Index(level * double(known.size() - 1));
  std::nth_element(known.begin(), place, known.end());
  return *place;
}

inline Values differences(const Values& x, Index lag) {
  const Index n = std::max<Index>(x.size() - lag, 0);
  return x.tail(n) - x.head(n);
}

/// A quantile of the changes from row to row, net of the season if that is lower.
inline double usual_change(const Values& x, Index season, double level) {
  const Values changes = differences(x, 1);
  const double plain = quantile(changes.abs(), level);
  return season ? std::fmin(plain, quantile(differences(changes, season).abs(), level)) : plain;
}

/// The `count` largest values, falling. NaN counts as zero, and so do values that are lacking.
inline Values largest(const Values& x, Index count) {
  Values sorted = Values::Zero(std::max(x.size(), count));
  sorted.head(x.size()) = x.isNaN().select(0, x);
  std::partial_sort(sorted.begin(), sorted.begin() + count, sorted.end(), std::greater<>());
  return sorted.head(count);
}

/// Tells which rows come soon after a jump in an input, and moves the `InputFilter`s on.
inline Flags explained_rows(ConstMatrixView<double> exog, Index begin, Index count,
                            double* filters) {
  Flags explained = Flags::Zero(count);
  for (Index j = 0; j < exog.cols(); ++j, filters += kSizeOf<InputFilter>) {
    auto input = read<InputFilter>(filters);
    for (Index t = 0; t < count; ++t) {
      const bool jumps = std::abs(exog(begin + t, j) - input.last) > input.limit;
      input = {input.limit, exog(begin + t, j), jumps ? 0 : input.since_jump + 1};
      explained[t] = explained[t] || input.since_jump < kExplainedRows;
    }
    write(input, filters);
  }
  return explained;
}

/// What a fresh filter makes of a column.
struct Verdicts {
  Values cleaned;  ///< with the expected value for each outlier, and with its steps left in
  Values misses;

  Verdicts(const Values& x, const Flags& explained, Index season, double limit, bool relative)
      : cleaned(x), misses(x.size()) {
    std::vector<double> state = ColumnFilter::fresh_state(season);
    ColumnFilter filter(state.data(), season, limit, relative);
    for (Index t = 0; t < x.size(); ++t) {
      const auto [repaired, miss, run] = filter.take(x[t], explained[t]);
      misses[t] = miss;
      if (run > 0) cleaned[t] = filter.state().gain * repaired + filter.state().shift;
      if (run < ColumnFilter::kStepRun) continue;
      for (Index row = t, left = run; row >= 0 && left > 0; --row) {
        left -= !std::isnan(x[row]);
        cleaned[row] = x[row];
      }
    }
  }
};

/// The first season has no rows before it, so it is judged backwards, from within `n_past` rows.
inline void clean_start(Values& x, const Flags& explained, Index n_past, Index season, double limit,
                        bool relative) {
  Index first = 0;
  while (first < n_past && std::isnan(x[first])) ++first;
  const Index count = std::min(n_past - first, 4 * season + 32);
  const Verdicts backwards(x.segment(first, count).reverse(),
                           explained.segment(first, count).reverse(), season, limit, relative);
  const Index unjudged = std::min(season + 2, count);
  x.segment(first, unjudged) = backwards.cleaned.tail(unjudged).reverse();
}

/// Gaussian noise makes this seven deviations. The spread serves a series that has no noise.
inline double least_limit(const Values& x, Index season, bool relative) {
  const double spread = quantile(x, 0.75) - quantile(x, 0.25);
  const double limit = std::fmax(4.5 * usual_change(x, season, 0.75), 0.1 * spread);
  if (limit > 0) return limit;
  const double size = relative ? 1 : std::abs(quantile(x, 0.5));
  return size > 0 ? 0.1 * size : INFINITY;  // Among zeros, every demand would be an outlier.
}

/// Whether ratios describe the changes of a positive column about as well as differences do.
inline bool changes_by_ratios(const Values& x, Index season) {
  const Values logs = x.log();
  const double typical = std::exp(mean(logs));
  return typical * usual_change(logs, season, 0.9) <= 1.2 * usual_change(x, season, 0.9) &&
         usual_change(logs, 0, 0.9) < 0.5;  // Otherwise zero is a plausible next value.
}

/// The number of values that may be accidents.
inline Index count_rare(const Values& x) { return std::min(4 + x.size() / 200, x.size() / 8) + 1; }

/// A few zeros in a column that otherwise never comes near zero are dropouts, such as stock-outs.
inline Values without_dropouts(const Values& x) {
  const Index n_zeros = (x == 0).count();
  if (n_zeros == 0 || n_zeros >= count_rare(x)) return x;
  const Values others = (x == 0).select(NAN, x);
  return least(others) > 0.25 * quantile(others, 0.5) ? others : x;
}

/// Twice the largest miss, leaving out a few that are over twice all the others.
inline double limit_for(const Values& x, const Flags& explained, Index season, bool relative) {
  const Values judged = relative ? Values(x.log()) : x;
  const Index n_rare = count_rare(x);
  // A jump of a usual size is no outlier, even if it comes out of season.
  const double jump = largest(differences(judged, 1).abs(), n_rare + 1)[n_rare];
  const double floor = std::max(least_limit(judged, season, relative), 1.25 * jump);
  const Verdicts unfiltered(x, explained, season, INFINITY, relative);
  const Values misses = largest(unfiltered.misses, n_rare + 1);
  double limit = std::max(2 * misses[0], floor);
  for (Index i = 1; i <= n_rare; ++i) {
    const double lower = std::max(2 * misses[i], floor);
    if (misses[i - 1] > lower) limit = lower;
  }
  return limit;
}

}  // namespace detail

/// Measures the limits on the last rows of each series. `log` settles `relative`, if it is given.
inline void measure_filters(const SeriesRows& rows, ConstMatrixView<double> exog,
                            std::optional<bool> log, MatrixView<double> filters) {
  using namespace detail;
  constexpr Index kMostRows = 30'000;
  const auto layout = FilterLayout::of_size(exog.cols(), rows.values.cols(), filters.cols());
  const Index season = layout.season;
  require(exog.rows() == rows.values.rows() && filters.rows() == rows.size(),
          "the guards have a wrong shape");
  rows.for_each(200, [&](Index k) {
    const Index count = std::min(rows.length(k), kMostRows), begin = rows.offsets[k + 1] - count;
    double* own = row_of(filters, k);
    for (Index j = 0; j < exog.cols(); ++j) {
      const double limit = 3 * usual_change(exog.col(j).segment(begin, count), 0, 0.9);
      write(InputFilter{limit}, own + j * kSizeOf<InputFilter>);
    }
    const Flags explained = explained_rows(exog, begin, count, own);
    for (Index j = 0; j < rows.values.cols(); ++j) {
      Values x = rows.values.col(j).segment(begin, count);
      if (!exog.cols()) {  // What looks like an outlier by itself may be the effect of an input.
        const double limit = least_limit(x, season, false);
        clean_start(x, explained, count, season, limit, false);
        x = Verdicts(x, explained, season, limit, false).cleaned;
      }
      const Values nonzero = without_dropouts(x);
      const bool relative = least(nonzero) > 0 && (log ? *log : changes_by_ratios(nonzero, season));
      own[layout.start_of(j)] = limit_for(relative ? nonzero : x, explained, season, relative);
      own[layout.start_of(j) + 1] = relative;
    }
    layout.restart(own);
  });
}

/// The parts of a `ColumnFilter`'s verdict on each value. `maps` has the gain and the shift before
/// it.
struct Repairs {
  MatrixView<double> values, maps;
  MatrixView<Index> runs;
};

/// Takes the next rows of each series. Where `n_past` is not 0 they are its first instead, and that
/// many of them are known at once.
inline void run_filters(const SeriesRows& rows, ConstMatrixView<double> exog,
                        ConstVectorView<Index> n_past, MatrixView<double> filters, Repairs out) {
  const Index n = rows.values.rows(), width = rows.values.cols();
  const auto layout = FilterLayout::of_size(exog.cols(), width, filters.cols());
  require(exog.rows() == n && n_past.size() == rows.size() && filters.rows() == rows.size() &&
              has_shape(out.values, n, width) && has_shape(out.maps, n, 2 * width) &&
              has_shape(out.runs, n, width),
          "an array of the guard has a wrong shape");
  rows.for_each(30, [&](Index k) {
    const Index begin = rows.offsets[k], count = rows.length(k), season = layout.season;
    if (n_past[k] > 0) layout.restart(row_of(filters, k));
    const Flags explained = detail::explained_rows(exog, begin, count, row_of(filters, k));
    for (Index j = 0; j < width && count > 0; ++j) {
      double* own = row_of(filters, k) + layout.start_of(j);
      const double limit = own[0];
      const bool relative = own[1] != 0;
      Values x = rows.column(k, j);
      if (n_past[k] > 0) {
        detail::clean_start(x, explained, std::min(n_past[k], count), season, limit, relative);
      }
      ColumnFilter column(own + 2, season, limit, relative);
      for (Index t = 0, row = begin; t < count; ++t, ++row) {
        out.maps.row(row).segment<2>(2 * j) << column.state().gain, column.state().shift;
        const auto [repaired, miss, run] = column.take(x[t], explained[t]);
        const bool replaced = std::abs(x[t] - rows.values(row, j)) > 0;
        out.values(row, j) = repaired;
        out.runs(row, j) = std::max<Index>(run, replaced);
      }
      column.save();
    }
  });
}

}  // namespace echolift::esn_forecasting
