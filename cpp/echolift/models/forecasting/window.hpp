// One window of a series, read into units of its own and decomposed.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "echolift/models/forecasting/decomposition.hpp"

namespace echolift {

/// How a window's values y map to what the readout forecasts, r:
/// g(y / unit) = level + season + scale r, where g is log(. + offset) unless `offset` is NaN.
struct Frame {
  double unit = 1, offset = kMissing, level = kMissing, scale = 0;
  double gap = 0;           // the missing rows between the last known one and the origin
  double intermittent = 0;  // 1 or 0
  double least = 0;         // of the window's values
  double misfit = 0;        // the logarithm of the one-step error, in units of `unit`
  double theta_slope = 0, theta_share = 0;  // as in Summary
  double disturbance = 0;                   // the largest outlier or shift, as a share of the range
  double zero_share = 0;
  static constexpr Index kSize = 12;
};

/// The rows of a window, from its first known one to its last, in the units that suit it.
class Window {
 public:
  explicit Window(const std::vector<Index>& periods) : periods_(periods), parts(periods) {}

  /// Reads the n rows at `x`, and takes logarithms if `logs` and they are never negative. Returns
  /// false if none is known.
  bool read(const double* x, Index n, bool logs) {
    frame = {};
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
    frame.zero_share = zeros / count;
    const bool intermittent = least == 0 && most > 0 && zeros_are_random(x + first, end - first);
    if (least == 0 && most > 0 && !intermittent) {
      // Zeros before the first demand say that it had not started, if they outlast any season.
      Index begun = first;
      while (!(x[begun] > 0)) ++begun;
      if (begun - first > (periods_.empty() ? 1 : periods_.back()))
        return read_from(begun, x, n, logs);
    }
    const double largest = std::max(most, -least);
    frame.unit = largest > 0 ? std::ldexp(1.0, std::ilogb(largest)) : 1;
    frame.gap = double(n - end), frame.intermittent = intermittent, frame.least = least;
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
    const double zero_share = frame.zero_share;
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
  Frame frame;
  Index first = 0, size = 0;
  double mean = 0;
};

}  // namespace echolift
