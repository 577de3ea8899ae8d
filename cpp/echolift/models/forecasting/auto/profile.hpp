// The delay lines of one season: what each phase has been, as a distance from its cycle's mean.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "echolift/models/forecasting/auto/cycles.hpp"

namespace echolift::forecasting {

/// The last cycle; leaky means across cycles; the median of five; and two smoothed across phases.
enum Version { kLast, kFast, kSlow, kSteady, kMedian, kSmooth, kSmoother, kVersions };
using Versions = std::array<double, kVersions>;

class Profile {
 public:
  /// What is known of a phase, once one more of its rows has been taken in.
  struct Phase {
    std::array<double, 5> latest;  ///< newest first
    double fast, slow, steady;
    double miss;  ///< the leaky mean size of the one-step errors
    double count;
    double slow_sum, steady_sum;  ///< over this row and all before it

    /// The value nearest zero in the range of the last three cycles. One cycle agrees with none.
    double agreed() const {
      if (count < 2) return 0;
      const auto [low, high] = std::minmax({latest[0], latest[1], latest[count > 2 ? 2 : 1]});
      return std::clamp(0.0, low, high);
    }
  };

  static inline const Phase kUnseen{};

  /// `slope` is the trend per row over the first cycle.
  void start(Cycle cycle, double slope) {
    cycle_ = cycle, first_slope_ = slope, settled_ = ready_ = 0;
    rows_.clear(), phases_.clear(), sums_.assign(1, 0);
  }

  const Cycle& cycle() const { return cycle_; }

  /// Takes the next row. `miss` is its one-step error, or NaN if `x` only stands in for it.
  void push(double x, double miss) {
    rows_.push_back({x, miss}), sums_.push_back(sums_.back() + x), phases_.push_back(kUnseen);
    // A row is settled when the cycle that is centred on it is complete.
    const Index n = size_of(rows_);
    while (n >= cycle_.period && settled_ < n - cycle_.period / 2) take_in(settled_++);
    ready_ = settled_;
  }

  /// The phase of a row that has been pushed. Rows that are not settled are taken in on trial.
  const Phase& phase(Index row) {
    while (ready_ <= row) take_in(ready_++);
    return phases_[row];
  }

  /// The season that is expected one cycle after `row`, or zeros within the first cycle.
  Versions after(Index row) {
    if (row < 0 || size_of(rows_) < cycle_.period) return {};
    const Phase& own = phase(row);
    const Index p = cycle_.period;
    return {own.latest[0],
            own.fast,
            own.slow,
            own.steady,
            median(own),
            around(row, std::max<Index>(p / 80, p > 3), &Phase::slow_sum),
            around(row, std::max<Index>(p / 20, (p > 3) + (p > 11)), &Phase::steady_sum)};
  }

 private:
  struct Row {
    double x, miss;
  };

  /// The mean of the cycle that is centred on `row`. At both ends it goes on as a line.
  double centre(Index row) const {
    const Index n = size_of(rows_), p = cycle_.period, half = p / 2;
    const double middle = double(p - 1) / 2, share = 1 / double(p);
    if (row < half) return sums_[p] * share + first_slope_ * (double(row) - middle);
    if (row + half < n) {
      const double ends = p % 2 ? 0 : (rows_[row - half].x + rows_[row + half].x) / 2;
      return (sums_[row + half + 1] - sums_[row - half] - ends) * share;
    }
    const Index back = std::min(p, n - p);
    const double last = sums_[n] - sums_[n - p], earlier = sums_[n - back] - sums_[n - back - p];
    const double slope = (last - earlier) * share / std::max(double(back), double(p) / 4);
    return last * share + slope * (double(row - n + 1) + middle);
  }

  void take_in(Index row) {
    const Index before = row - cycle_.lag(row);
    Phase own = before < 0 ? kUnseen : phases_[before];
    if (!std::isnan(rows_[row].miss)) {
      const double x = rows_[row].x - centre(row), even = 1 / (own.count += 1);
      own.latest = {x, own.latest[0], own.latest[1], own.latest[2], own.latest[3]};
      own.fast += std::max(0.35, even) * (x - own.fast);
      own.slow += std::max(0.1, even) * (x - own.slow);
      own.steady += std::max(0.02, even) * (x - own.steady);
      // The first cycle's errors are those of having no season, so the second replaces them.
      own.miss += (own.count < 3 ? 1 : std::max(0.1, even)) * (rows_[row].miss - own.miss);
    }
    own.slow_sum = own.slow + (row ? phases_[row - 1].slow_sum : 0);
    own.steady_sum = own.steady + (row ? phases_[row - 1].steady_sum : 0);
    phases_[row] = own;
  }

  static double median(const Phase& own) {
    using std::max, std::min;
    const auto middle = [](double x, double y, double z) {
      return max(min(x, y), min(max(x, y), z));
    };
    const auto [a, b, c, d, e] = own.latest;
    if (own.count < 3) return own.steady;
    if (own.count < 4) return middle(a, b, c);
    const double low = max(min(a, b), min(c, d)), high = min(max(a, b), max(c, d));
    return own.count < 5 ? (low + high) / 2 : middle(low, high, e);
  }

  /// The mean of the phases within `reach` of a row's. Those still to come are a cycle older.
  double around(Index row, Index reach, double Phase::* sum) {
    const Index n = size_of(rows_), first = std::max<Index>(row - reach, 0), last = row + reach;
    const auto up_to = [&](Index t) { return t < 0 ? 0 : phase(t).*sum; };
    double total = up_to(std::min(last, n - 1)) - up_to(first - 1);
    if (last >= n) total += up_to(last - cycle_.period) - up_to(n - 1 - cycle_.period);
    return total / double(last - first + 1);
  }

  Cycle cycle_;
  double first_slope_ = 0;
  std::vector<Row> rows_;
  std::vector<double> sums_;
  std::vector<Phase> phases_;
  Index settled_ = 0, ready_ = 0;
};

}  // namespace echolift::forecasting
