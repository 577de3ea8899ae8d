// The spacing of increasing numbers that may have gaps and jitter.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

#include "echolift/core/days.hpp"

namespace echolift {

using Tick = std::int64_t;
using Ticks = Eigen::Ref<const Vector<Tick>>;

/// The share of a step by which an interval may be off.
inline constexpr double kJitter = 0.25;

template <class T>
T lower_median(std::vector<T> values) {
  const auto middle = values.begin() + (values.size() - 1) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

/// Returns a common interval that divides all the gaps, if there is one.
inline std::optional<Tick> exact_spacing(const Ticks& gaps) {
  const Tick least = gaps.size() ? gaps.minCoeff() : 0;
  // One stray stamp must not halve the step of a whole series.
  if (least <= 0 || 10 * (gaps.array() == least).count() < gaps.size()) return std::nullopt;
  for (const Tick gap : gaps) {
    if (gap != least && gap % least) return std::nullopt;
  }
  return least;
}

/// Returns the usual interval, in the first of `units` that explains the gaps as well.
inline double rough_spacing(std::vector<double> gaps, const std::vector<double>& units) {
  require(!gaps.empty(), "one row is too few to tell the time step");
  double size = lower_median(gaps);
  std::vector<double> shorter;
  for (const double gap : gaps) {
    if (gap < 0.7 * size) shorter.push_back(gap);
  }
  // Absent stamps may outnumber the others.
  if (shorter.size() > 2 && 10 * shorter.size() > gaps.size()) size = lower_median(shorter);

  // The size is refined on the gaps of one step, and then on all that span whole steps.
  long double length = 0, steps = 0;
  for (const double gap : gaps) {
    if (std::rint(gap / size) == 1) length += gap, steps += 1;
  }
  const double first = steps ? double(length / steps) : size;
  const auto unfit = [&](double gap) {
    const double count = std::rint(gap / first);
    return !(count > 0 && std::abs(gap / first - count) <= kJitter);
  };
  gaps.erase(std::remove_if(gaps.begin(), gaps.end(), unfit), gaps.end());
  if (gaps.empty()) return first;
  length = steps = 0;
  for (const double gap : gaps) length += gap, steps += std::rint(gap / first);
  size = double(length / steps);

  double worst = 0;
  for (const double gap : gaps)
    worst = std::max(worst, std::abs(gap - std::rint(gap / first) * size));
  const double slack = 2 * worst / double(steps) + 1e-12 * size;
  for (const double unit : units) {
    const double rounded = std::rint(size / unit) * unit;
    if (rounded != 0 && std::abs(rounded - size) <= slack) return rounded;
  }
  return size;
}

/// Returns the last tick, less its jitter: on a round time if one is near.
inline Tick steady_tick(const Ticks& ticks, Tick size, Tick day) {
  require(ticks.size() > 0 && size > 0 && day >= 24, "the step must be positive");
  const Tick last = ticks[ticks.size() - 1];
  std::vector<Tick> errors;
  Index changes = 0;
  bool whole_hours = true;
  for (const Tick tick : ticks) {
    const Tick error = floor_mod(tick - last + size / 2, size) - size / 2;
    changes += !errors.empty() && error != errors.back();
    whole_hours = whole_hours && error % (day / 24) == 0;
    errors.push_back(error);
  }
  // One change by whole hours is that of the clocks, in a zone that is not known.
  if (changes == 0 || (changes == 1 && whole_hours && size >= day)) return last;
  const auto [low, high] = std::minmax_element(errors.begin(), errors.end());
  const Tick unit = std::min(size, day);
  Tick middle = last + lower_median(errors);
  const Tick nearest = floor_div(middle + unit / 2, unit) * unit;
  if (double(std::abs(nearest - middle)) <= std::min(double(*high - *low), kJitter* unit)) {
    middle = nearest;
  }
  return double(std::abs(middle - last)) <= kJitter * size ? middle : last;
}

}  // namespace echolift
