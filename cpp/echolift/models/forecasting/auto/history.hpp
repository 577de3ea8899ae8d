// One series up to an origin: screened, and run through the reservoir as it is and compressed.
#pragma once

#include "echolift/models/forecasting/auto/linear_reservoir.hpp"
#include "echolift/models/forecasting/auto/screen.hpp"

namespace echolift::forecasting {

/// Positive values are also read as logarithms, and values that reach zero as square roots.
enum class Compression { log, root, none };
enum View { kPlain, kCompressed, kViews };

/// What the kept values have been, apart from their order.
struct Tally {
  /// An extreme that the series has come back to this often without passing it is a bound.
  static constexpr double kVisitsOfABound = 8;
  static constexpr double kMemory = 128;  ///< rows

  double low = HUGE_VAL, high = -HUGE_VAL, low_visits = 0, high_visits = 0;
  double count = 0, last = kNoValue;
  double run = 0;                            ///< of rows equal to the last
  double zeros = 0, repeats = 0, rises = 0;  ///< as leaky shares of the rows
  double switches = 0;                       ///< between zero and anything else, likewise
  double seasonal_switches = 0;              ///< from one cycle to the next

  /// `before` is the value one cycle earlier, or NaN.
  void push(double x, double before) {
    if (std::isnan(x)) return;
    if (x < low) low = x, low_visits = 0;
    if (x > high) high = x, high_visits = 0;
    low_visits += x == low && x != last, high_visits += x == high && x != last;
    const double rate = 1 / std::min(count += 1, kMemory);
    zeros += rate * ((x == 0) - zeros), repeats += rate * ((x == last) - repeats);
    rises += rate * ((x > last) - rises);
    const auto differs = [&](double other) { return count > 1 && (x == 0) != (other == 0); };
    switches += rate * (differs(last) - switches);
    seasonal_switches += rate * (differs(std::isnan(before) ? last : before) - seasonal_switches);
    run = x == last ? run + 1 : 0, last = x;
  }

  double lower_bound(bool floors_at_zero) const {
    return low_visits >= kVisitsOfABound ? low : floors_at_zero && low >= 0 ? 0 : -HUGE_VAL;
  }
  double upper_bound() const { return high_visits >= kVisitsOfABound ? high : HUGE_VAL; }

  /// Demand comes over 1.32 rows apart (Syntetos, Boylan and Croston 2005), and by chance. Zeros
  /// that come in long runs or by the season switch clearly less than half as often.
  bool intermittent() const {
    const double rows = std::min(count, kMemory), by_chance = 2 * zeros * (1 - zeros) * rows;
    const double seen = std::min(switches, seasonal_switches) * rows;
    return low >= 0 && 1.32 * (1 - zeros) < 1 && seen > by_chance / 2 - std::sqrt(by_chance);
  }
};

/// The states at an origin depend only on the rows before it, and not on the origins before it.
/// Moving to a later origin continues from them, unless a new row revises an earlier one.
class History {
 public:
  void open(const Column& column) {
    column_ = column, first_ = scanned_ = end_ = 0, begin_ = -1;
    const Index longest = std::max(column.cycles[0].period, column.cycles[1].period);
    memory_ = std::max<Index>(2048, 6 * longest);
  }

  /// Moves to an origin, which must not lie before the last. False means that no value precedes it.
  bool move_to(Index origin) {
    if (!screen_to(origin)) return false;
    const Index n = screen_.size();
    const Cycle cycle = column_.cycles[0].from(begin_);
    for (Index t = tallied_; t < n; ++t) {
      const bool has_earlier = cycle && t >= cycle.lag(t);
      tally_.push(screen_.kept(t), has_earlier ? screen_.kept(t - cycle.lag(t)) : kNoValue);
    }
    tallied_ = n;
    Settings wanted{tally_.low > 0    ? Compression::log
                    : tally_.low == 0 ? Compression::root
                                      : Compression::none,
                    unit_for(std::max(-tally_.low, tally_.high)),
                    {}};
    for (int q = 0; q < kCycles; ++q) {
      const Index p = column_.cycles[q].period, quarter = std::max<Index>(p / 4, 1);
      wanted.overlaps[q] = !p || n <= p ? -1 : std::min(n - p, p) / quarter * quarter;
    }
    if (stale_ || wanted != settings_) {
      settings_ = wanted, stale_ = false;
      start_reservoirs();
    }
    for (int view = 0; view < views(); ++view) {
      for (Index t = states_[view].size(); t < n; ++t) {
        states_[view].push(viewed(view, kept(t)));
      }
    }
    return true;
  }

  /// The rows that are read, which end with the last value before the origin.
  Index begin() const { return begin_; }
  Index end() const { return end_; }
  /// The reservoirs take values divided by this, so that nothing overflows.
  double unit() const { return settings_.unit; }
  /// A row from `begin` on, in `unit`s, or NaN if it is missing or set aside.
  double kept(Index row) const { return screen_.kept(row) / unit(); }
  const Screen& screen() const { return screen_; }
  const Tally& tally() const { return tally_; }
  Compression compression() const { return settings_.compression; }
  int views() const { return compression() == Compression::none ? 1 : kViews; }
  LinearReservoir& states(int view) { return states_[view]; }

  /// A value in `unit`s as a view's reservoir takes it, and the way back.
  double viewed(int view, double x) const {
    if (view == kPlain) return x - zero_;
    if (compression() == Compression::log) return std::log(x + kTiny) - log_zero_;
    return 2 * (std::sqrt(x) - std::sqrt(zero_));
  }
  double restored(int view, double z) const {
    if (view == kPlain) return z + zero_;
    if (compression() == Compression::log) return std::exp(z + log_zero_);
    return std::pow(z / 2 + std::sqrt(zero_), 2);
  }
  /// The change of a value that a small unit change of its compressed self stands for.
  double stretch(double x) const { return compression() == Compression::log ? x : std::sqrt(x); }

 private:
  static constexpr double kTiny = 1e-300;  // A positive value may underflow in `unit`s.

  struct Settings {
    Compression compression;
    double unit;
    /// The rows of each season's second cycle that give its first one a slope; -1 if it has none.
    std::array<Index, kCycles> overlaps;

    bool operator!=(const Settings& other) const {
      return compression != other.compression || unit != other.unit || overlaps != other.overlaps;
    }
  };

  /// A power of two, so that dividing by it rounds nothing. It changes only once per 2^40.
  static double unit_for(double largest) {
    const int steps = largest > 0 ? int(std::floor((std::ilogb(largest) + 10) / 40.0)) : 0;
    return std::ldexp(1.0, std::max(40 * steps, -1000));
  }

  bool screen_to(Index origin) {
    for (; scanned_ < origin; ++scanned_) {
      if (std::isnan(column_[scanned_])) continue;
      if (!end_) first_ = scanned_;
      end_ = scanned_ + 1;
    }
    if (!end_) return false;
    // The start moves in large steps, so that many origins share a pass of bounded length.
    const Index step = memory_ / 2;
    Index begin = first_ + std::max<Index>(end_ - first_ - memory_, 0) / step * step;
    while (std::isnan(column_[begin])) ++begin;
    if (begin != begin_ || screen_.size() < std::min(end_ - begin, Screen::kWarmUp)) {
      screen_.start(column_.from(begin_ = begin), end_ - begin);
      forget();
    }
    while (screen_.size() < end_ - begin) {
      if (screen_.advance() < tallied_) forget();
    }
    return true;
  }

  void forget() { stale_ = true, tally_ = {}, tallied_ = 0; }

  void start_reservoirs() {
    Index first = 0;
    while (std::isnan(zero_ = kept(first))) ++first;
    log_zero_ = std::log(std::abs(zero_) + kTiny);
    for (int view = 0; view < views(); ++view) {
      Cycles cycles;
      std::array<double, kCycles> slopes{};
      for (int q = 0; q < kCycles; ++q) {
        if (settings_.overlaps[q] < 0) continue;
        const Index p = (cycles[q] = column_.cycles[q].from(begin_)).period;
        double rise = 0, count = 0;
        for (Index t = 0; t < settings_.overlaps[q]; ++t) {
          const double change = viewed(view, kept(t + p)) - viewed(view, kept(t));
          if (!std::isnan(change)) rise += change, count += 1;
        }
        slopes[q] = count > 0 ? rise / (count * double(p)) : 0;
      }
      states_[view].start(cycles, slopes);
    }
  }

  Column column_;
  Screen screen_;
  Tally tally_;
  std::array<LinearReservoir, kViews> states_;
  Settings settings_{};
  Index memory_ = 0, first_ = 0, scanned_ = 0, begin_ = -1, end_ = 0, tallied_ = 0;
  double zero_ = 0, log_zero_ = 0;
  bool stale_ = true;
};

}  // namespace echolift::forecasting
