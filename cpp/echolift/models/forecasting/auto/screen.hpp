// Sets aside the rows that fall far outside their one-step interval, until later rows confirm them.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "echolift/models/forecasting/auto/cycles.hpp"

namespace echolift::forecasting {

/// Each row is forecast by the last value, a level, a line and each season. The interval is that of
/// the rule which has lately done best.
class Screen {
 public:
  /// The first rows have too few before them, so this many are judged together.
  static constexpr Index kWarmUp = 32;

  /// Looks at the first of the column's `count` rows. The very first must be known.
  void start(const Column& column, Index count) {
    column_ = column;
    filled_.clear(), pending_.clear();
    known_ = zeros_ = set_aside_ = confirmed_ = 0;
    std::array<double, kWarmUp> values{}, changes{};
    Index n_values = 0, n_changes = 0;
    for (Index t = 0; t < std::min(count, kWarmUp); ++t) {
      const double x = raw(t);
      if (std::isnan(x)) continue;
      if (n_values && x != values[n_values - 1]) {
        changes[n_changes++] = std::abs(x - values[n_values - 1]);
      }
      values[n_values++] = x;
    }
    warm_values_ = double(n_values);
    // One outlier makes two large changes, which this rank leaves out.
    std::sort(changes.begin(), changes.begin() + n_changes);
    const double usual = changes[n_changes > 2 ? std::min(3 * n_changes / 4, n_changes - 3) : 0];
    std::sort(values.begin(), values.begin() + std::min<Index>(n_values, 3));
    last_ = values[n_values >= 3];
    rules_.fill({0, usual, usual, kStartWeight});
    rules_[kLevel].level = last_;
  }

  Index size() const { return size_of(filled_); }

  /// Takes the next row, and returns the first row whose verdict has changed or been made.
  Index advance() {
    const Index t = size();
    const double x = raw(t);
    std::array<double, kRules> expected;
    expected.fill(kNoValue);
    expected[kLastValue] = last_, expected[kLevel] = rules_[kLevel].level;
    expected[kLine] = last_ + rules_[kLine].level;
    for (int q = 0; q < kCycles; ++q) {
      if (!column_.cycles[q] || t < column_.cycles[q].lag(t)) continue;
      expected[kSeasons + q] = filled_[t - column_.cycles[q].lag(t)] + rules_[kSeasons + q].level;
    }
    int best = 0;
    for (int i = 1; i < kRules; ++i) {
      if (!std::isnan(expected[i]) && rules_[i].absolute < rules_[best].absolute) best = i;
    }
    filled_.push_back(expected[best]);
    if (std::isnan(x)) return t;

    // Among many zeros any demand is a surprise, so the interval widens with their share.
    const double nonzero = 1 - zeros_ / (known_ + 1), miss = x - expected[best];
    const double limit = kFar * rules_[best].size / (nonzero * nonzero) +
                         1e-9 * std::abs(expected[best]);  // which rounding cannot exceed
    bool far =
        std::max(warm_values_, known_) >= kFewestValues && limit > 0 && std::abs(miss) > limit;
    for (const double other : expected) far &= !(std::abs(x - other) < limit / 2);
    known_ += 1, zeros_ += x == 0;

    Index changed = t;
    const auto confirm = [&](Index row) {
      set_aside_ -= 1, confirmed_ += 1;
      filled_[row] = raw(row), changed = std::min(changed, row);
    };
    for (const Cycle& cycle : column_.cycles) {
      const Index before = far && cycle ? t - cycle.lag(t) : -1;
      if (before >= 0 && std::abs(miss - beyond(before)) < std::abs(miss) / 2) {
        confirm(before), far = false;
      }
    }
    const bool lasts =
        !pending_.empty() && (far ? size_of(pending_) + 1 == kLasting
                                  : std::abs(x - raw(pending_.back())) < std::abs(miss));
    if (lasts) {
      for (const Index row : pending_) {
        if (beyond(row) != 0) confirm(row);
      }
      far = false;
    }
    for (int i = 0; i < kRules; ++i) {
      if (std::isnan(expected[i])) continue;
      const double error = x - expected[i];
      rules_[i].learn(std::abs(error), limit);
      if (!far) rules_[i].level += error * (lasts && i != kLine ? 1 : i == kLevel ? 0.25 : 0.5);
    }
    if (far) {
      pending_.push_back(t), set_aside_ += 1;
    } else {
      pending_.clear(), filled_[t] = last_ = x;
    }
    return changed;
  }

  /// The row's value, or NaN if it is missing or set aside.
  double kept(Index row) const { return raw(row) == filled_[row] ? column_[row] : kNoValue; }
  /// How far a row that is set aside lies above what was expected; 0 for any other.
  double excess(Index row) const { return kRoom * beyond(row); }
  double expected(Index row) const { return kRoom * filled_[row]; }

  /// Whether the last row is 0, even if it is set aside. That tells a stock-out from a fall.
  bool last_is_zero() const { return column_[size() - 1] == 0; }
  Index pending() const { return size_of(pending_); }
  double known() const { return known_; }
  double set_aside() const { return set_aside_; }
  double confirmed() const { return confirmed_; }

 private:
  enum { kLastValue, kLevel, kLine, kSeasons, kRules = kSeasons + kCycles };
  static constexpr double kFewestValues = 8;
  static constexpr Index kLasting = 3;  // far rows in a row are a change of level
  static constexpr double kFar = 4.5;   // sizes, or 5.6 deviations of Gaussian errors
  static constexpr double kStartWeight = 8, kMemory = 128;  // in rows

  static constexpr double kRoom = 16;  // Values are divided by it, so that no difference overflows.

  double raw(Index row) const { return column_[row] / kRoom; }
  double beyond(Index row) const { return std::isnan(raw(row)) ? 0 : raw(row) - filled_[row]; }

  struct Rule {
    double level, absolute;
    double size;  ///< the mean error, each weighted by itself so that heavy tails count
    double count;

    void learn(double error, double limit) {
      if (limit > 0) error = std::min(error, std::max(limit, kFar * size));
      const double rate = 1 / (count = std::min(count + 1, kMemory));
      absolute += rate * (error - absolute);
      if (absolute > 0) size += rate * error / absolute * (error - size);
    }
  };

  Column column_;
  std::array<Rule, kRules> rules_{};
  std::vector<double> filled_;
  std::vector<Index> pending_;
  double last_ = 0, known_ = 0, zeros_ = 0, set_aside_ = 0, confirmed_ = 0, warm_values_ = 0;
};

}  // namespace echolift::forecasting
