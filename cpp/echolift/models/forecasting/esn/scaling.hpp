// From the user's units to a network's and back, with each column measured from its line.
#pragma once

#include <sstream>

#include "echolift/kernels/filter.hpp"
#include "echolift/kernels/history.hpp"
#include "echolift/models/forecasting/esn/columns.hpp"

namespace echolift::esn_forecasting {

/// z = (g(y / unit) - line(t)) / scale, where g is a logarithm if `knee` is not 0.
struct ColumnScaling {
  double unit = 1;  ///< a power of two, so that nothing overflows and nothing is rounded
  double knee = 0;  ///< below it g goes on as a line, to allow zero
  double center = 0, slope = 0, scale = 1;
  double extent = 0;                        ///< the range of z in training; 0 for a constant column
  double lost_slope = 0, breakpoint = 0;    ///< the line was so much steeper before that row
  double low = -INFINITY, high = INFINITY;  ///< of z, if the column is bounded

  double line(double t) const {
    return center + slope * t + lost_slope * std::min(t - breakpoint, 0.0);
  }

  double compress(double y) const {
    y /= unit;
    return knee > 0 ? std::log(std::max(y, knee)) + std::min(y / knee - 1, 0.0) : y;
  }

  double expand(double x) const {
    if (!(knee > 0)) return unit * x;
    const double y = std::exp(x);
    return unit * (y < knee ? knee * (1 + x - std::log(knee)) : y);
  }

  double apply(double y, double t) const { return (compress(y) - line(t)) / scale; }
  double invert(double z, double t) const { return expand(z * scale + line(t)); }
};

/// What a network keeps of one column of a series.
struct Column {
  static constexpr double kLevelMemory = 12;

  ColumnScaling scaling;
  kernels::LineFollower line{0, INFINITY, kLevelMemory, 0, 0, 0};  ///< which at first never moves
  double n_fitted = 0;                                             ///< the rows that were measured
  double first_known = 0;                                          ///< the row of its first value
  double gap = 0, volatility = 0;                                  ///< see `Tracks::Gap`
};

/// Which part of a column's line gives way to what later rows show.
enum class Yielding { nothing, slope, level };

/// The parts of a network's design that its scaling depends on.
struct ScalingSettings {
  bool log;
  Index level_rows, season;
  Yielding yielding;
};

namespace detail {

/// The least-squares line through some values.
struct LineSums {
  double n = 0, t = 0, tt = 0, x = 0, xx = 0, tx = 0;

  void add(double time, double value) {
    if (std::isnan(value)) return;
    n += 1, t += time, tt += time * time, x += value, xx += value * value, tx += time * value;
  }
  LineSums operator-(const LineSums& o) const {
    return {n - o.n, t - o.t, tt - o.tt, x - o.x, xx - o.xx, tx - o.tx};
  }

  double slope() const { return n > 1 ? (tx - t * x / n) / (tt - t * t / n) : 0; }
  double variation() const { return n > 1 ? xx - x * x / n : 0; }
  double explained() const { return n > 1 ? slope() * (tx - t * x / n) : 0; }
  double squared_error() const { return variation() - explained(); }
  /// The slope, to the extent that the line explains the values.
  double drift() const { return variation() > 0 ? slope() * explained() / variation() : 0; }
};

/// Sets the slopes. A trend has ended if two lines fit far better than one, and the later is flat.
inline void measure_trend(const Values& x, Index season, ColumnScaling& scaling) {
  constexpr double kErrorLeft = 0.25, kSlopeLeft = 0.5, kLeastShare = 0.2, kLeastRows = 12;
  LineSums all, early, best;
  for (Index t = 0; t < x.size(); ++t) all.add(double(t), x[t]);
  scaling.slope = all.drift();

  const double fewest = std::max({kLeastRows, 2 * double(season), kLeastShare * all.n});
  double error = kErrorLeft * all.squared_error() - 1e-9 * all.variation(), breakpoint = 0;
  for (Index t = 0; all.n - early.n > fewest; ++t) {
    early.add(double(t), x[t]);
    if (early.n < fewest) continue;
    const double both = early.squared_error() + (all - early).squared_error();
    if (both < error) error = both, best = early, breakpoint = double(t);
  }
  const double before = best.drift(), share = (all - best).drift() / before;
  if (before * scaling.slope <= 0 || share > kSlopeLeft) return;
  scaling.slope = before * std::max(share, 0.0);
  scaling.lost_slope = before - scaling.slope;
  scaling.breakpoint = breakpoint;
}

/// The root mean square of each value's distance from the mean of the rows before it.
inline double distance_from_level(const Values& x, const ScalingSettings& settings) {
  const Index context = std::max(settings.level_rows, settings.season) + 1, n = x.size();
  const auto first = std::find_if(x.begin(), x.end(), [](double v) { return v == v; });
  Values whole(context + n), levels(context + n);
  whole.head(context) = first == x.end() ? 0 : *first;
  whole.tail(n) = x;
  kernels::fill_gaps(whole.data(), whole.size(), 1, context, settings.season);
  kernels::trailing_means(whole.data(), whole.size(), 1, settings.level_rows, levels.data());
  return std::sqrt(mean((x - levels.tail(n)).square()));
}

/// Whether each third of the rows covers most of their range.
inline bool is_bounded(const Values& x) {
  const Index third = x.size() / 3;
  const auto covers = [&](Index part) {
    const Values own = x.segment(part * third, third);
    return greatest(own) - least(own) > 0.6 * (greatest(x) - least(x));
  };
  return covers(0) && covers(1) && covers(2);
}

inline ColumnScaling measure_column(Values x, Index n_rows, const ScalingSettings& settings) {
  ColumnScaling scaling;
  const double low = least(x), high = greatest(x);
  if (std::isnan(low)) return scaling;
  int exponent = 0;
  std::frexp(std::max(-low, high), &exponent);
  scaling.unit = std::ldexp(1.0, exponent - 1);
  scaling.center = low / scaling.unit;
  if (low == high) return scaling;

  if (settings.log && low > 0) scaling.knee = std::max(low / scaling.unit / 2, 1e-300);
  for (double& value : x) value = scaling.compress(value);
  if (greatest(x.head(n_rows)) > least(x.head(n_rows))) x.conservativeResize(n_rows);
  const double center = mean(x);
  x -= center;
  const double deviation = std::sqrt(mean(x.square()));
  double scale = deviation, shift = 0;
  if (settings.level_rows) {
    // Columns that share a readout share its intercept, so each has its own drift taken out.
    measure_trend(x, settings.season, scaling);
    scaling.center = 0;
    for (Index t = 0; t < x.size(); ++t) x[t] -= scaling.line(double(t));
    x -= shift = mean(x);
    scale = std::max(distance_from_level(x, settings), 1e-6 * deviation);
  }
  scaling.center = center + shift;
  scaling.scale = scale > 0 ? scale : 1;
  scaling.extent = (greatest(x) - least(x) + deviation) / scaling.scale;
  if (is_bounded(x))
    scaling.low = least(x) / scaling.scale, scaling.high = greatest(x) / scaling.scale;
  return scaling;
}

/// The standard deviation of a column, or the size of a constant one.
inline double deviation(const Values& x) {
  const ColumnScaling scaling = measure_column(x, x.size(), {});
  return scaling.unit * (scaling.scale > 1e-14 ? scaling.scale : 1);
}

/// A level may move once the column's running mean has gone further than it did in these rows.
inline kernels::LineFollower level_follower(const Values& x, const ColumnScaling& scaling) {
  const kernels::LineFollower fixed = Column().line;
  if (scaling.extent == 0) return fixed;
  kernels::LineFollower line = fixed;
  double farthest = 0;
  for (Index t = 0; t < x.size(); ++t) {
    line.take(scaling.apply(x[t], double(t)), true);
    farthest = std::max(farthest, std::abs(line.mean));
  }
  return {0, 1.25 * farthest, fixed.memory, 0, 0, 0};
}

}  // namespace detail

/// Measures each series on its first `n_rows`, as far as those show any variation. `out` has a
/// `Column` for each column of each series, and so have the `columns` below.
inline void measure_columns(const SeriesRows& rows, ConstVectorView<Index> n_rows,
                            const ScalingSettings& settings, MatrixView<double> out) {
  const Index width = rows.values.cols();
  require(n_rows.size() == rows.size() && settings.level_rows >= 0 && settings.season >= 0 &&
              has_shape(out, rows.size() * width, kSizeOf<Column>),
          "an argument of the scaling has a wrong size");
  rows.for_each(30, [&](Index k) {
    const Index n = std::clamp<Index>(n_rows[k], 0, rows.length(k));
    for (Index j = 0; j < width; ++j) {
      const Values x = rows.column(k, j);
      Column column{detail::measure_column(x, n, settings)};
      column.n_fitted = double(n);
      if (settings.yielding == Yielding::level) {
        column.line = detail::level_follower(x.head(n), column.scaling);
      } else if (settings.yielding == Yielding::slope) {
        column.line.slope = column.scaling.slope / column.scaling.scale;
        column.line.memory = std::max(column.n_fitted / 3, Column::kLevelMemory);
      }
      write(column, row_of(out, k * width + j));
    }
  });
}

/// Readies the columns of each series for a history of `n_rows`. One that is shorter than the rows
/// that were measured is taken for the last of them.
inline void align_columns(ConstVectorView<Index> n_rows, MatrixView<double> columns) {
  require(
      n_rows.size() > 0 && columns.rows() % n_rows.size() == 0 && columns.cols() == kSizeOf<Column>,
      "an argument of the scaling has a wrong size");
  for (Index i = 0; i < columns.rows(); ++i) {
    auto column = read<Column>(row_of(columns, i));
    const Index n = n_rows[i / (columns.rows() / n_rows.size())];
    column.scaling.breakpoint -= std::max(column.n_fitted - double(n), 0.0);
    write(column, row_of(columns, i));
  }
}

/// Writes what a scaled unit is in the user's units or in logarithms, or 0 for a constant column.
inline void scaled_units(ConstMatrixView<double> columns, VectorView<double> out) {
  require(has_shape(columns, out.size(), kSizeOf<Column>), "the columns have a wrong shape");
  for (Index i = 0; i < out.size(); ++i) {
    const ColumnScaling scaling = read<Column>(row_of(columns, i)).scaling;
    out[i] = scaling.extent > 0 ? scaling.scale * (scaling.knee > 0 ? 1 : scaling.unit) : 0;
  }
}

/// Writes the `deviation` of each (series, column).
inline void deviations(const SeriesRows& rows, MatrixView<double> out) {
  require(has_shape(out, rows.size(), rows.values.cols()), "the deviations have a wrong shape");
  rows.for_each(20, [&](Index k) {
    for (Index j = 0; j < out.cols(); ++j) out(k, j) = detail::deviation(rows.column(k, j));
  });
}

/// Refuses a value whose scaled square might not be finite, in float32 too.
inline void require_moderate(const SeriesRows& given, ConstMatrixView<double> scaled,
                             const char* name) {
  constexpr double kLargest = 1e15;
  const auto far = std::find_if(scaled.data(), scaled.data() + scaled.size(),
                                [](double value) { return std::abs(value) > kLargest; });
  if (far == scaled.data() + scaled.size()) return;
  const Index row = (far - scaled.data()) / scaled.cols(),
              j = (far - scaled.data()) % scaled.cols();
  const Index start = *(std::upper_bound(given.offsets.begin(), given.offsets.end(), row) - 1);
  std::ostringstream message;
  message << name << " is " << given.values(row, j) << " at row " << row - start << ", column " << j
          << ", which is too far from the values that the model was fitted on";
  throw std::invalid_argument(message.str());
}

/// The mean distance between values that are `lag` rows apart, in each column's deviations.
inline double mean_distance(const SeriesRows& rows, Index lag) {
  require(lag >= 0, "a lag cannot be negative");
  constexpr Index kMostRows = 30'000;
  rows.check();
  const Index first = rows.values.rows() - kMostRows;
  double sum = 0, count = 0;
  for (Index k = rows.size() - 1; k >= 0 && rows.offsets[k + 1] > first; --k) {
    const Index n = rows.offsets[k + 1] - std::max(rows.offsets[k], first) - lag;
    for (Index j = 0; j < rows.values.cols() && n > 0; ++j) {
      const Values whole = rows.column(k, j), x = whole.tail(n + lag) / detail::deviation(whole);
      const Values distances = (x.tail(n) - x.head(n)).abs();
      sum += distances.isNaN().select(0, distances).sum();
      count += double((distances == distances).count());
    }
  }
  return sum / count;
}

/// Scales the rows that follow the `n_seen` of each series.
inline void apply_scaling(const SeriesRows& rows, ConstVectorView<Index> n_seen,
                          ConstMatrixView<double> columns, MatrixView<double> out) {
  const Index width = rows.values.cols();
  require(n_seen.size() == rows.size() && has_shape(out, rows.values.rows(), width) &&
              has_shape(columns, rows.size() * width, kSizeOf<Column>),
          "an argument of the scaling has a wrong size");
  rows.for_each(3, [&](Index k) {
    for (Index j = 0; j < width; ++j) {
      const ColumnScaling scaling = read<Column>(row_of(columns, k * width + j)).scaling;
      for (Index t = 0, row = rows.offsets[k]; t < rows.length(k); ++t, ++row) {
        out(row, j) = scaling.apply(rows.values(row, j), double(n_seen[k] + t));
      }
    }
  });
  require_moderate(rows, {out.data(), out.rows(), width}, "the series");
}

}  // namespace echolift::esn_forecasting
