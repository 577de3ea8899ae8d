// The states of one series in one causal pass: levels, seasonal profiles and drifts.
#pragma once

#include "echolift/models/forecasting/auto/profile.hpp"

namespace echolift::forecasting {

/// Leaky means. The first half is tried with every season when evidence is gathered.
inline constexpr int kLevels = 8;
using Levels = Eigen::Array<double, kLevels, 1>;
inline constexpr double kRates[kLevels] = {1,      1. / 4, 1. / 16, 1. / 256,
                                           1. / 2, 1. / 8, 1. / 64, 0};
enum Rate { kLatest, kQuarter, kSixteenth, kLongRun, kHalf, kEighth };

/// A slope per row, and the rows that it was measured over.
struct Drift {
  double slope = 0, span = 1;
};
inline constexpr int kDrifts = 10;

/// The simple forecasts whose past errors are the gate's evidence: four levels in each group.
/// Group 0 and 1 have no season; then come the versions of the shortest season, those of the
/// longest and two of the third, each beside the shortest; and last two with a drift.
inline constexpr int kGroupSize = kLevels / 2;
enum Group {
  kShortGroups = 2,
  kLongGroups = kShortGroups + kVersions,
  kThirdGroups = kLongGroups + kVersions,
  kDriftGroups = kThirdGroups + 2,
  kGroups = kDriftGroups + 2
};
inline constexpr int kMixes = kGroups * kGroupSize;

class LinearReservoir {
 public:
  struct Row {
    Row() {}  // `push` writes all of it, and zeroing it first would be a tenth of a pass.

    double value;  ///< or what was expected, if it is not known
    double sum;    ///< of the values up to here
    bool known;
    float slopes[2];
    float season[kGroups];  ///< that was expected at this row
    float level[kMixes];    ///< after this row and without the season, less `value`
  };

  /// Leaky means that describe the latest 64 rows or so.
  struct Habits {
    double miss = 0, square_miss = 0;  ///< of the one-step errors
    double deviation = 0;              ///< from the level
    std::array<double, 3> products{};  ///< of the adjusted changes, 0 to 2 rows apart
    std::array<double, kCycles> season{};
  };

  void start(const Cycles& cycles, const std::array<double, kCycles>& first_slopes) {
    for (int q = 0; q < kCycles; ++q) profiles_[q].start(cycles[q], first_slopes[q]);
    for (auto& of_cycle : profile_levels_) of_cycle.fill(Levels::Zero());
    rows_.clear(), levels_.setZero(), ages_.setZero();
    habits_ = {}, changes_ = {}, count_ = change_count_ = usual_change_ = change_size_ = 0;
    block_ = std::max<Index>(cycles[0].period, 1);
  }

  /// Takes the next row, which may be NaN.
  void push(double x) {
    const Index t = size();
    const auto season = [&](int q) {
      return profiles_[q].after(cycle(q) ? t - cycle(q).lag(t) : -1);
    };
    const std::array<Versions, kCycles> seasons{season(0), season(1), season(2)};
    const bool known = !std::isnan(x);
    const double expected = adjusted_level(kHalf) + seasons[0][kSlow];
    const double miss = count_ > 0 || !known ? std::abs(x - expected) : 0;
    ages_ += 1;
    if (known) learn(x, miss, seasons);
    if (!known) x = expected;
    // A longer season sees what the shorter ones leave, so that no peak is counted twice.
    const Index earlier = cycle(2) && t >= cycle(2).period ? t - cycle(2).lag(t) : -1;
    const double left = x - seasons[0][kSteady];
    const double rows[kCycles] = {
        x, left - (earlier < 0 ? 0 : profiles_[2].phase(earlier).agreed()), left};
    for (int q = 0; q < kCycles; ++q) {
      if (cycle(q)) profiles_[q].push(rows[q], miss);
    }
    const double sum = x + (t ? rows_.back().sum : 0);
    Row& row = rows_.emplace_back();
    row.value = x, row.sum = sum, row.known = known;
    record(row, seasons);
  }

  Index size() const { return size_of(rows_); }
  const Row& row(Index t) const { return rows_[t]; }
  const Cycle& cycle(int q) const { return profiles_[q].cycle(); }
  Profile& profile(int q) { return profiles_[q]; }
  const Habits& habits() const { return habits_; }
  const Levels& levels() const { return levels_; }
  /// The same leaky means of the rows' ages, and of each version of each season.
  const Levels& ages() const { return ages_; }
  const Levels& profile_levels(int q, int v) const { return profile_levels_[q][v]; }

  /// "Adjusted" means without the shortest season.
  double adjusted_level(int j) const { return levels_[j] - profile_levels_[0][kSlow][j]; }
  double adjusted(Index t) const { return rows_[t].value - rows_[t].season[kShortGroups + kSlow]; }

  /// The mean of the rows from `begin` to `end`.
  double mean(Index begin, Index end) const {
    return (rows_[end - 1].sum - (begin ? rows_[begin - 1].sum : 0)) / double(end - begin);
  }

  std::array<Drift, kDrifts> drifts() const {
    const Index n = size(), cycles = n / block_;
    const auto thirds = [&](Index count) {
      const Index third = std::max<Index>(count / 3, 1);
      return between(third * block_, (count - third) * block_);
    };
    const auto recent = [&](Rate faster, Rate slower) -> Drift {
      const double apart = ages_[slower] - ages_[faster];
      const double rise = adjusted_level(faster) - adjusted_level(slower);
      return {apart > 1e-9 ? rise / apart : 0, 1 / kRates[slower]};
    };
    return {between(1, block_),
            between(block_, block_),
            between(block_, 3 * block_),
            between(block_, 10 * block_),
            between(block_, n),
            thirds(std::min<Index>(cycles, 30)),
            thirds(cycles),
            {usual_change_ / double(block_), double(std::min(n, kChangeMemory * block_))},
            recent(kHalf, kEighth),
            recent(kLatest, kHalf)};
  }

 private:
  static constexpr Index kChangeMemory = 40;  // cycles

  /// The slope to the mean of the last `width` rows from that of rows up to `distance` earlier.
  /// Unless they are whole cycles, the two lie whole cycles apart, so that the season cancels.
  Drift between(Index width, Index distance) const {
    const Index n = size();
    distance = std::min(distance, n - width);
    if (distance < 1 || (width < block_ && distance < block_)) return {};
    const double rise = mean(n - width, n) - mean(n - width - distance, n - distance);
    return {rise / double(distance), double(distance + width)};
  }

  void learn(double x, double miss, const std::array<Versions, kCycles>& seasons) {
    const double change = count_ > 0 ? x - seasons[0][kSlow] - adjusted_level(kLatest) : 0;
    const double even = 1 / (count_ += 1), rate = std::max(even, 1. / 64);
    const Levels rates = Eigen::Map<const Levels>(kRates).max(even);
    levels_ += rates * (x - levels_), ages_ -= rates * ages_;
    const auto follow = [rate](double& mean, double value) { mean += rate * (value - mean); };
    for (int q = 0; q < kCycles; ++q) {
      if (!cycle(q)) continue;
      for (int v = 0; v < kVersions; ++v) {
        profile_levels_[q][v] += rates * (seasons[q][v] - profile_levels_[q][v]);
      }
      follow(habits_.season[q], std::abs(seasons[q][kSlow]));
    }
    follow(habits_.miss, miss), follow(habits_.square_miss, miss * miss);
    follow(habits_.deviation, std::abs(x - levels_[kSixteenth]));
    changes_ = {change, changes_[0], changes_[1]};
    for (int lag = 0; lag < 3; ++lag) follow(habits_.products[lag], change * changes_[lag]);

    // The usual change over a cycle leaves out jumps, so that a step is no drift.
    if (size() < block_) return;
    const double surprise = x - rows_[size() - block_].value - usual_change_;
    const double limit = change_count_ < 4 || change_size_ == 0 ? HUGE_VAL : 5 * change_size_;
    change_count_ = std::min(change_count_ + 1, double(kChangeMemory * block_));
    if (std::abs(surprise) < limit) usual_change_ += surprise / change_count_;
    change_size_ += (std::min(std::abs(surprise), limit) - change_size_) / change_count_;
  }

  void record(Row& row, const std::array<Versions, kCycles>& seasons) const {
    using Four = Eigen::Array<double, kGroupSize, 1>;
    const auto write = [&](int group, const Four& level, double season) {
      Eigen::Map<Eigen::Array<float, kGroupSize, 1>>(row.level + group * kGroupSize) =
          level.cast<float>();
      row.season[group] = float(season);
    };
    const auto own = [&](int q, int v) { return profile_levels_[q][v].head<kGroupSize>(); };
    const Four plain = levels_.head<kGroupSize>() - row.value, steady = plain - own(0, kSteady);
    write(0, plain, 0), write(1, levels_.tail<kGroupSize>() - row.value, 0);
    for (int v = 0; v < kVersions; ++v) {
      write(kShortGroups + v, plain - own(0, v), seasons[0][v]);
      write(kLongGroups + v, steady - own(1, v), seasons[0][kSteady] + seasons[1][v]);
    }
    for (int i = 0; i < 2; ++i) {
      const int v = i ? kMedian : kSlow;
      write(kThirdGroups + i, steady - own(2, v), seasons[0][kSteady] + seasons[2][v]);
      const double slope = between(block_, i ? size() : 3 * block_).slope;
      write(kDriftGroups + i, plain - own(0, kFast) + slope * ages_.head<kGroupSize>(),
            seasons[0][kFast]);
      row.slopes[i] = float(slope);
    }
  }

  std::array<Profile, kCycles> profiles_;
  std::array<std::array<Levels, kVersions>, kCycles> profile_levels_;
  Levels levels_, ages_;
  std::vector<Row> rows_;
  Habits habits_;
  std::array<double, 3> changes_{};
  double count_ = 0, change_count_ = 0, usual_change_ = 0, change_size_ = 0;
  Index block_ = 1;
};

}  // namespace echolift::forecasting
