// Tells a glitch in one column from its usual values, from the past alone.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

namespace echolift::kernels {

/// Distances from a column's range, in widths of that range.
struct RangeLimits {
  double unrecorded;  // So near the training range, values leave a fresh `ValueRange` as it is.
  double suspect, gross;
  bool accepts_spikes;
};

/// It starts as zeros. `known` is the low and the high of training, or null.
///
/// An outlier is no part of the range until it proves real: by lasting, or by coming back as a
/// spike of about the same size. The further out it is, the more proof it needs.
struct ValueRange {
  enum Verdict { kUsual, kSuspect, kGross, kUsualAtLast };  // the last: earlier ones were not

  double count;                         // of changes, so that a flat stretch is no experience
  double low, high, old_low, old_high;  // of this epoch and the one before
  double last, outlier;
  double run, calm;                 // the outliers of this episode, and the usual values since
  double episodes, peak, old_peak;  // the greatest distances of this episode and the one before

  std::pair<double, double> bounds(const double* known) const {
    const double least = std::min(low, old_low), most = std::max(high, old_high);
    if (!known) return {least, most};
    if (count == 0) return {known[0], known[1]};
    return {std::min(least, known[0]), std::max(most, known[1])};
  }

  static bool is_near(double x, const double* known, double widths) {
    const double margin = widths * (known[1] - known[0]);
    return x >= known[0] - margin && x <= known[1] + margin;
  }

  /// A range of few values counts as wider than it is, and a constant has none to be far from.
  double distance(double x, const double* known) const {
    const auto [least, most] = bounds(known);
    const double beyond = std::max(least - x, x - most), width = most - least;
    if (beyond <= 0 || width <= kRounding * std::abs(most)) return 0;
    const bool trained = known && known[1] > known[0];
    return beyond / width / (trained ? 1 : 1 + kInexperience / (count * count * count));
  }

  Verdict take(double x, const double* known, const RangeLimits& limits) {
    if (count == 0 && episodes == 0 && known && is_near(x, known, limits.unrecorded)) return kUsual;
    const double found = distance(x, known);
    if (found <= limits.suspect) {
      ++calm;
    } else if (!proves_real(x, found, limits)) {
      return found > limits.gross ? kGross : kSuspect;
    }
    return include(x) ? kUsualAtLast : kUsual;
  }

  void forget_outliers() { outlier = run = calm = episodes = peak = old_peak = 0; }

 private:
  static constexpr double kRounding = 1e-12, kInexperience = 2000;
  static constexpr double kEpoch = 5000, kFirstEpoch = 16, kEarlyGlitch = 20;
  static constexpr double kCalm = 8;  // usual values that end an episode
  static constexpr double kLongestWait = 300, kCodeShare = 0.01, kLeastCode = 99;
  static constexpr double kEpisodes = 2.5, kSpike = 100, kTallestSpike = 300, kSimilar = 3;

  bool proves_real(double x, double found, const RangeLimits& limits) {
    // A broken sensor repeats a code such as -9999 or 0 exactly. That proves next to nothing.
    const bool code = episodes > 0 && x == outlier && (x == 0 || std::abs(x) >= kLeastCode);
    if (episodes == 0 || calm > kCalm) {
      episodes += !code;
      old_peak = peak;
      run = peak = 0;
    }
    outlier = x, calm = 0, peak = std::max(peak, found);
    run += code ? kCodeShare : 1;
    const bool lasts = run >= std::min(2 + 2 * std::sqrt(peak), kLongestWait);
    const bool recurs = limits.accepts_spikes && !code && found <= kTallestSpike &&
                        episodes >= kEpisodes + (found / kSpike) * (found / kSpike) &&
                        found <= kSimilar * old_peak && old_peak <= kSimilar * found;
    if (lasts || recurs) forget_outliers();
    return lasts || recurs;
  }

  /// Nothing could judge the first values, so the next ones do. True if those held a glitch.
  bool include(double x) {
    if (count > 0 && x == last) return false;
    if (count++ == 0) low = high = old_low = old_high = x;
    last = x, low = std::min(low, x), high = std::max(high, x);
    if (count == kFirstEpoch || (long long)(count) % (long long)(kEpoch) == 0) {
      old_low = std::exchange(low, x), old_high = std::exchange(high, x);
    }
    const bool spoiled = count == 2 * kFirstEpoch &&
                         std::max(low - old_low, old_high - high) > kEarlyGlitch * (high - low);
    if (spoiled) old_low = low, old_high = high;
    return spoiled;
  }
};

}  // namespace echolift::kernels
