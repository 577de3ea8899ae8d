// One row of inputs for each forecast origin, made from the rows before that origin alone.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "echolift/core/progress.hpp"
#include "echolift/core/threads.hpp"
#include "echolift/models/forecasting/summary.hpp"
#include "echolift/models/forecasting/window.hpp"

namespace echolift {

struct WindowTask {
  static constexpr Index kInputs = Summary::kSignals + Summary::kFacts + 6;

  ConstVectorView<double> values;       // all series, end to end, with NaN for what is missing
  ConstVectorView<Index> begins, ends;  // of the rows before each origin
  Index reach;                          // the most of them that a window takes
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
    require(reach > 0 && (steps.array() > 0).all(), "the reach and the steps count from 1");
    require(inputs.rows() == n && inputs.cols() == kInputs && frames.rows() == n &&
                frames.cols() == Frame::kSize && seasons.rows() == n &&
                seasons.cols() == steps.size() && lags.rows() == n,
            "an output has a wrong shape");
  }
};

namespace detail {

inline void describe_window(Window& window, WindowTask& task, Index row) {
  task.inputs.row(row).setZero(), task.seasons.row(row).setZero(), task.lags.row(row).setZero();
  Frame frame;
  const double* values = task.values.data();
  Index begin = task.ends[row];  // The rows of a last gap do not count towards the reach.
  while (begin > task.begins[row] && std::isnan(values[begin - 1])) --begin;
  begin = std::max(begin - task.reach, task.begins[row]);
  if (window.read(values + begin, task.ends[row] - begin, task.logs[row])) {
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
      *out++ = 3 * frame.zero_share;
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
  const double rows = (task.ends - task.begins).cwiseMin(task.reach).cast<double>().mean();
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
