// One row of inputs for each forecast origin, made from the rows before that origin alone.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "echolift/core/progress.hpp"
#include "echolift/core/threads.hpp"
#include "echolift/models/forecasting/decomposition.hpp"
#include "echolift/models/forecasting/summary.hpp"

namespace echolift {

/// How a window's values y map to what the readout forecasts, r:
/// g(y / unit) = level + season + scale r, where g is log(. + offset) unless `offset` is NaN.
struct Frame {
  double unit, offset, level, scale;
  double gap;                       // the missing rows between the last known one and the origin
  double intermittent;              // 1 or 0
  double least;                     // of the window's values
  double misfit;                    // the logarithm of the one-step error, in units of `unit`
  double theta_slope, theta_share;  // as in Summary
  double disturbance;               // the largest outlier or shift, as a share of the range
  double zero_share;
  static constexpr Index kSize = 12;
};

/// The rows of a window, from its first known one to its last, in the units that suit it.
class Window {
 public:
  explicit Window(const std::vector<Index>& periods) : periods_(periods), parts(periods) {}

  /// Reads the n rows at `x`, and takes logarithms if `logs` and they are never negative. Returns
  /// false if none is known.
  bool read(const double* x, Index n, bool logs) {
    Index end = n;
    for (first = 0; first < n && std::isnan(x[first]);) ++first;
    if (first == n) return false;
    while (std::isnan(x[end - 1])) --end;
    double least = x[first], most = least, zeros = 0, count = 0;
    for (Index t = first; t < end; ++t) {
      if (std::isnan(x[t])) continue;
      least = std::min(least, x[t]), most = std::max(most, x[t]);
      zeros += x[t] == 0, ++count;
    }
    zero_share = zeros / count;
    const bool intermittent = least == 0 && most > 0 && zeros_are_random(x + first, end - first);
    if (least == 0 && most > 0 && !intermittent) {
      // Zeros before the first demand say that it had not started, if they outlast any season.
      Index begun = first;
      while (!(x[begun] > 0)) ++begun;
      if (begun - first > (periods_.empty() ? 1 : periods_.back()))
        return read_from(begun, x, n, logs);
    }
    const double largest = std::max(most, -least);
    frame = {largest > 0 ? std::ldexp(1.0, std::ilogb(largest)) : 1,
             kMissing,
             0,
             0,
             double(n - end),
             double(intermittent),
             least,
             0,
             0,
             0,
             0,
             zero_share};
    values_.resize(size = end - first);
    mean = 0;
    for (Index t = 0; t < size; ++t) {
      values_[t] = x[first + t] / frame.unit;
      mean += std::isnan(values_[t]) ? 0 : values_[t] / count;
    }
    if (logs && least >= 0 && most > 0 && !intermittent) {
      // A typical value, which one huge reading does not move, sets how near zero is too near.
      work_.clear();
      for (const double value : values_) {
        if (value > 0) work_.push_back(value);
      }
      const bool far = least > kNearZero * most;
      const double typical = far ? 0 : kernels::quantile(work_.data(), size_of(work_), 0.5);
      frame.offset = std::max(0.0, kNearZero * typical - least / frame.unit);
      for (double& value : values_) value = std::log(value + frame.offset);
    }
    parts.run(values_.data(), size, intermittent);
    if (!parts.outliers().empty() || !parts.shifts().empty()) measure_disturbance();
    return true;
  }

  /// Returns a value of the decomposition in the units of the series.
  double restored(double value) const {
    return frame.unit * (std::isnan(frame.offset) ? value : std::exp(value) - frame.offset);
  }

 private:
  void measure_disturbance() {
    mended.resize(size);
    parts.write_mended(mended.data());
    double largest = 0;
    for (const Index t : parts.outliers())
      largest = std::max(largest, std::abs(values_[t] - mended[t]));
    for (const auto& shift : parts.shifts()) largest = std::max(largest, std::abs(shift.size));
    const auto [low, high] = std::minmax_element(mended.begin(), mended.end());
    frame.disturbance = largest / (*high - *low + 1e-300);
  }

  bool read_from(Index begun, const double* x, Index n, bool logs) {
    read(x + begun, n - begun, logs);
    first += begun;
    return true;
  }

  /// Whether zeros are common, and come neither in long runs nor at the same phases of a season.
  bool zeros_are_random(const double* x, Index n) const {
    if (zero_share < 0.2) return false;
    const auto foretold = [&](Index lag) {
      double switches = 0, pairs = 0;
      for (Index t = lag; t < n; ++t) {
        if (std::isnan(x[t] + x[t - lag])) continue;
        switches += (x[t] == 0) != (x[t - lag] == 0), ++pairs;
      }
      const double by_chance = 2 * zero_share * (1 - zero_share) * pairs;
      return by_chance > 4 && (1 - zero_share) * pairs > 12 && switches < 0.25 * by_chance;
    };
    return !foretold(1) && std::none_of(periods_.begin(), periods_.end(), foretold);
  }

  static constexpr double kNearZero = 0.1;  // as a share of a typical value

  std::vector<Index> periods_;
  std::vector<double> values_, work_;

 public:
  Decomposition parts;
  std::vector<double> mended;  // the values with their outliers replaced, if there are any
  Frame frame{};
  Index first = 0, size = 0;
  double mean = 0, zero_share = 0;
};

struct WindowTask {
  static constexpr Index kInputs = Summary::kSignals + Summary::kFacts + 6;

  ConstVectorView<double> values;       // all series, end to end, with NaN for what is missing
  ConstVectorView<Index> begins, ends;  // of each window; its origin is its end
  std::vector<Index> periods;
  ConstVectorView<bool> logs;    // whether each window may take logarithms
  ConstVectorView<Index> steps;  // after the origin, from 1, at which the season is wanted
  MatrixView<double> inputs;     // kInputs per window: its signals, and then its facts
  MatrixView<double> frames;
  MatrixView<double> seasons;  // one per step
  MatrixView<double> lags;     // the latest adjusted values, newest first, as the readout sees them

  void check() const {
    const Index n = ends.size();
    require(
        begins.size() == n && logs.size() == n &&
            (begins.array() >= 0 && begins.array() <= ends.array() && ends.array() <= values.size())
                .all(),
        "a window lies outside the values");
    require((steps.array() > 0).all(), "the steps count from 1");
    require(inputs.rows() == n && inputs.cols() == kInputs && frames.rows() == n &&
                frames.cols() == Frame::kSize && seasons.rows() == n &&
                seasons.cols() == steps.size() && lags.rows() == n,
            "an output has a wrong shape");
  }
};

namespace detail {

inline void describe_window(Window& window, WindowTask& task, Index row) {
  task.inputs.row(row).setZero(), task.seasons.row(row).setZero(), task.lags.row(row).setZero();
  Frame frame{1, kMissing, kMissing, 0, 0, 0, 0, 0, 0, 0, 0, 0};
  const Index begin = task.begins[row];
  if (window.read(task.values.data() + begin, task.ends[row] - begin, task.logs[row])) {
    frame = window.frame;
    const Decomposition& parts = window.parts;
    const double* a = parts.adjusted();
    const Index n = window.size, period = parts.longest_period();
    double swing = 0;
    const Index stride = ceil_div(period, 24) | 1;
    for (Index step = 1; step <= period; step += stride) swing += std::abs(parts.ahead(step));
    swing /= double(ceil_div(period, stride));
    const bool logs = !std::isnan(frame.offset), signed_values = frame.least < 0;
    // A few equal values say little of how much a series varies.
    const double guess = n > 3 ? 0 : 0.1 * (logs ? 1 : std::abs(window.mean)) / double(n);
    const bool lumpy = frame.intermittent > 0;
    const Summary summary(a, n, lumpy ? window.mean : std::max(1e-4 * swing, guess), lumpy);
    frame.level = summary.level, frame.scale = summary.scale;
    frame.misfit = std::log(summary.error + 1e-15) + (logs ? summary.recent_mean : 0);
    for (Index i = 0; i < task.steps.size(); ++i) {
      task.seasons(row, i) = parts.ahead(task.steps[i] + Index(frame.gap));
    }
    if (const double scale = frame.scale; scale > 0) {
      frame.theta_slope = summary.theta_slope;
      frame.theta_share = summary.theta_share;
      double* out =
          std::copy(summary.signals.begin(), summary.signals.end(), row_of(task.inputs, row));
      out = std::copy(summary.facts.begin(), summary.facts.end(), out);
      const double relative = logs ? scale : scale / std::max(std::abs(frame.level), scale);
      *out++ = signed_values ? 0 : std::log(std::max(relative, 1e-3) / 0.05) / 1.2;
      *out++ = logs ? 1 : -1;
      *out++ = signed_values;
      *out++ = std::log(double(std::min<Index>(period, 60))) / 1.5 - 1;
      *out++ = std::log(0.3 + std::min(swing / scale, 30.0));
      *out++ = 3 * window.zero_share;
      for (Index lag = 0; lag < task.lags.cols(); ++lag) {
        task.lags(row, lag) = (a[std::max<Index>(n - 1 - lag, 0)] - frame.level) / scale;
      }
    }
  }
  task.frames.row(row) << frame.unit, frame.offset, frame.level, frame.scale, frame.gap,
      frame.intermittent, frame.least, frame.misfit, frame.theta_slope, frame.theta_share,
      frame.disturbance, frame.zero_share;
}

/// Runs body(window, i) for i below `count`, on the threads. A window has about `rows` rows.
template <class Body>
void for_each_window(Index count, double rows, const std::vector<Index>& periods,
                     Progress& progress, Body body) {
  const double work = 400 * rows + 5000;
  const Index parts = std::min<Index>(count, threads_for(double(count) * work / 20));
  const Index interval = Progress::interval(Index(work));
  parallel_ranges(count, parts, [&](Index begin, Index end) {
    Window window(periods);
    for (Index i = begin; i < end; ++i) {
      body(window, i);
      if ((i - begin + 1) % interval == 0) progress.advance(interval);
    }
  });
}

}  // namespace detail

inline void describe_windows(WindowTask task, Progress& progress) {
  task.check();
  if (task.ends.size() == 0) return;
  const double rows = (task.ends - task.begins).cast<double>().mean();
  detail::for_each_window(
      task.ends.size(), rows, task.periods, progress,
      [&](Window& window, Index i) { detail::describe_window(window, task, i); });
}

/// Writes to `expected` what was expected in place of each outlier, and leaves the other rows. The
/// rows from `firsts[i]` to `stops[i]` are judged in the window from `begins[i]` to `ends[i]`.
inline void find_outliers(ConstVectorView<double> values, ConstVectorView<Index> begins,
                          ConstVectorView<Index> firsts, ConstVectorView<Index> stops,
                          ConstVectorView<Index> ends, const std::vector<Index>& periods,
                          VectorView<double> expected, Progress& progress) {
  const Index n = ends.size();
  require(
      begins.size() == n && firsts.size() == n && stops.size() == n &&
          expected.size() == values.size() &&
          (begins.array() >= 0 && begins.array() <= ends.array() && ends.array() <= values.size())
              .all(),
      "a window lies outside the values");
  if (n == 0) return;
  const double rows = (ends - begins).cast<double>().mean();
  detail::for_each_window(n, 2 * rows, periods, progress, [&](Window& window, Index i) {
    const double* x = values.data() + begins[i];
    // A low value can stand out in logarithms alone, and a high one without them. Both must agree.
    if (!window.read(x, ends[i] - begins[i], false) || window.parts.outliers().empty()) return;
    const std::vector<Index> plain = window.parts.outliers();
    window.read(x, ends[i] - begins[i], true);
    for (const Index t : window.parts.outliers()) {
      const Index row = begins[i] + window.first + t;
      if (row >= firsts[i] && row < stops[i] && std::binary_search(plain.begin(), plain.end(), t)) {
        expected[row] = window.restored(window.mended[t]);
      }
    }
  });
}

}  // namespace echolift
