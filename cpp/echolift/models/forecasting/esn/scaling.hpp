// From the user's units to a network's and back, with each column measured from its line.
#pragma once

#include <cstring>

#include "echolift/kernels/guard.hpp"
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

  static constexpr Index kSize = 10;

  static ColumnScaling read(const double* numbers) {
    ColumnScaling scaling;
    std::memcpy(static_cast<void*>(&scaling), numbers, sizeof(scaling));
    return scaling;
  }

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
static_assert(sizeof(ColumnScaling) == ColumnScaling::kSize * sizeof(double));

/// The parts of a network's design that its scaling depends on.
struct ScalingSettings {
  bool log;
  Index level_rows, season;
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

}  // namespace detail

/// Measures each series on its first `n_rows`, as far as those show any variation. `out` has a row
/// per column of each series, and so have the `table` and the `lines` below.
inline void measure_scaling(const SeriesRows& rows, ConstVectorView<Index> n_rows,
                            const ScalingSettings& settings, MatrixView<double> out) {
  const Index width = rows.values.cols();
  require(n_rows.size() == rows.size() && settings.level_rows >= 0 && settings.season >= 0 &&
              has_shape(out, rows.size() * width, ColumnScaling::kSize),
          "an argument of the scaling has a wrong size");
  rows.for_each(30, [&](Index k) {
    const Index n = std::clamp<Index>(n_rows[k], 0, rows.length(k));
    for (Index j = 0; j < width; ++j) {
      const ColumnScaling scaling = detail::measure_column(rows.column(k, j), n, settings);
      std::memcpy(row_of(out, k * width + j), &scaling, sizeof(scaling));
    }
  });
}

/// Scales the rows of each series, of which the first has the number `clocks[k]`.
inline void apply_scaling(const SeriesRows& rows, ConstVectorView<Index> clocks,
                          ConstMatrixView<double> table, MatrixView<double> out) {
  const Index width = rows.values.cols();
  require(clocks.size() == rows.size() && has_shape(out, rows.values.rows(), width) &&
              has_shape(table, rows.size() * width, ColumnScaling::kSize),
          "an argument of the scaling has a wrong size");
  rows.for_each(3, [&](Index k) {
    for (Index j = 0; j < width; ++j) {
      const auto scaling = ColumnScaling::read(row_of(table, k * width + j));
      for (Index t = 0, row = rows.offsets[k]; t < rows.length(k); ++t, ++row) {
        out(row, j) = scaling.apply(rows.values(row, j), double(clocks[k] + t));
      }
    }
  });
}

/// Each row of `scaled` is a [step][column] forecast. The rows go through the origins, which are at
/// `times` and have their own rows of `table`, any number of times.
inline void invert_scaling(ConstMatrixView<double> scaled, ConstVectorView<Index> times,
                           ConstMatrixView<double> table, MatrixView<double> out) {
  if (scaled.size() == 0) return;
  const Index n = times.size(), width = n ? table.rows() / n : 0;
  require(width > 0 && has_shape(table, n * width, ColumnScaling::kSize) &&
              scaled.cols() % width == 0 && has_shape(out, scaled.rows(), scaled.cols()),
          "an argument of the scaling has a wrong size");
  for (Index i = 0; i < scaled.rows(); ++i) {
    for (Index j = 0; j < width; ++j) {
      const auto scaling = ColumnScaling::read(row_of(table, i % n * width + j));
      double time = double(times[i % n]);
      for (Index at = j; at < scaled.cols(); at += width, ++time) {
        out(i, at) = scaling.invert(scaled(i, at), time);
      }
    }
  }
}

/// `lines` has the numbers of a LineFollower, and `out` gets its offset and rate after each value.
/// The first `n_fitted[k]` rows of a series are those that its lines were fitted to.
inline void follow_lines(const SeriesRows& rows, ConstVectorView<Index> n_fitted,
                         MatrixView<double> lines, MatrixView<double> out) {
  const Index width = rows.values.cols();
  require(n_fitted.size() == rows.size() && has_shape(lines, rows.size() * width, 6) &&
              has_shape(out, rows.values.rows(), 2 * width),
          "the lines or the output have a wrong shape");
  rows.for_each(5, [&](Index k) {
    for (Index j = 0; j < width; ++j) {
      const double* given = row_of(lines, k * width + j);
      kernels::LineFollower line{given[0], given[1], given[2], given[3], given[4], given[5]};
      for (Index t = 0, row = rows.offsets[k]; t < rows.length(k); ++t, ++row) {
        line.take(rows.values(row, j), t < n_fitted[k]);
        out.row(row).segment<2>(2 * j) << line.offset, line.rate;
      }
      lines.row(k * width + j).tail<3>() << line.mean, line.offset, line.rate;
    }
  });
}

}  // namespace echolift::esn_forecasting
