// A robust split of one window of a series into its seasons, level shifts, outliers and the rest.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "echolift/kernels/smoothing.hpp"
#include "echolift/models/forecasting/season.hpp"

namespace echolift {

inline constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();

/// A workspace for one window at a time: series = seasons + shifts + adjusted, with gaps filled and
/// outliers replaced.
class Decomposition {
 public:
  explicit Decomposition(const std::vector<Index>& periods) {
    for (Index i = 0; i < size_of(periods); ++i) {
      require(periods[i] > (i ? periods[i - 1] : 1), "the periods must rise from 2");
      seasons_.emplace_back(periods[i]);
    }
  }

  /// The first and last of the n values must be known. In `lumpy` ones, as intermittent demand is,
  /// no value is an outlier and a season needs more evidence.
  void run(const double* x, Index n, bool lumpy) {
    n_ = n, caution_ = lumpy ? 4 : 1;
    adjusted_.assign(x, x + n);
    known_.resize(n), work_.resize(n), usual_.resize(n);
    outliers_.clear(), shifts_.clear();
    bool gaps = false;
    for (Index t = 0; t < n; ++t) gaps |= (known_[t] = !std::isnan(x[t])) == 0;
    for (Season& season : seasons_) season.clear();
    if (gaps) kernels::bridge_gaps(adjusted_.data(), n);
    const bool seasonal = take_seasons();
    if (!lumpy) find_disturbances();
    if (!gaps && outliers_.empty() && shifts_.empty()) return;
    // These have spoilt the first estimate, but it is good enough to mend them.
    add_shifts(adjusted_.data(), 1);
    mend();
    if (!seasonal) return;
    for (Season& season : seasons_) season.add_to(adjusted_.data(), n, 1), season.clear();
    take_seasons();
    mend();
  }

  /// A lasting change of level. The adjusted rows before it are moved by its size.
  struct Shift {
    Index row;
    double size;
  };

  const std::vector<Shift>& shifts() const { return shifts_; }
  const double* adjusted() const { return adjusted_.data(); }
  const std::vector<Index>& outliers() const { return outliers_; }

  /// The sum of the seasons `step` rows after the last, from 1.
  double ahead(Index step) const {
    double sum = 0;
    for (const Season& season : seasons_) sum += season.ahead(step);
    return sum;
  }

  /// Writes the series with its gaps and outliers replaced by what was expected there.
  void write_mended(double* out) const {
    std::copy_n(adjusted_.data(), n_, out);
    for (const Season& season : seasons_) season.add_to(out, n_, 1);
    add_shifts(out, -1);
  }

  /// The longest period that the window is long enough to show, or 1.
  Index longest_period() const {
    Index longest = 1;
    for (const Season& season : seasons_) longest = season.fits(n_) ? season.period() : longest;
    return longest;
  }

 private:
  /// Of several seasons, the shorter ones are first taken as steady. Otherwise a daily pattern
  /// would follow the last weekend, which is the weekly one's to explain.
  bool take_seasons() {
    const auto take = [&](Season& season, bool steady) {
      season.estimate(adjusted_.data(), known_.data(), n_, steady, caution_);
      season.add_to(adjusted_.data(), n_, -1);
    };
    Index count = 0;
    while (count < size_of(seasons_) && seasons_[count].fits(n_)) ++count;
    for (Index i = 0; i < count; ++i) take(seasons_[i], i + 1 < count);
    for (Index i = count - 2; i >= 0; --i) {
      seasons_[i].add_to(adjusted_.data(), n_, 1);
      take(seasons_[i], false);
    }
    return count > 0;
  }

  /// Finds rows far from the running median of five, which are outliers, and jumps of that median,
  /// which are shifts. Both must be large beside the window's usual steps and those nearby.
  void find_disturbances() {
    constexpr Index kFewest = 8, kNearby = 8;
    constexpr double kOutlierSteps = 4.5;
    const Index n = n_;
    if (n < kFewest) return;
    const double* a = adjusted_.data();
    double mean_step = 0;
    Index count = 0;
    for (Index t = 1; t < n; ++t) {
      if (known_[t] * known_[t - 1] > 0) mean_step += work_[count++] = std::abs(a[t] - a[t - 1]);
    }
    if (count < kFewest - 1) return;
    const double usual_step =
        std::max(kernels::quantile(work_.data(), count, 0.7), 0.1 * mean_step / double(count));
    for (Index t = 2; t < n - 2; ++t) {
      usual_[t] = kernels::median5(a[t - 2], a[t - 1], a[t], a[t + 1], a[t + 2]);
    }
    usual_[1] = kernels::median3(a[0], a[1], a[2]);
    usual_[n - 2] = kernels::median3(a[n - 3], a[n - 2], a[n - 1]);
    // Tukey's rule for the ends: a value is usual if it lies between a level and a line.
    usual_[0] = kernels::median3(a[0], usual_[1], 3 * usual_[1] - 2 * usual_[2]);
    const double before = kernels::median3(a[n - 4], a[n - 3], a[n - 2]);
    usual_[n - 1] = kernels::median3(a[n - 1], before, a[n - 2]);
    const double shift_steps = 5 + 150 / double(n);  // Few rows say little of what is usual.
    const auto stands_out = [&](Index t, double distance, double steps) {
      if (!(distance > steps * usual_step + 1e-12 * std::abs(a[t]))) return false;
      const Index end = std::min(n, std::max(t + kNearby, 2 * kNearby));
      Index near = 0;
      for (Index i = std::max<Index>(1, end - 2 * kNearby); i < end; ++i) {
        work_[near++] = std::abs(a[i] - a[i - 1]);
      }
      return distance > steps * kernels::quantile(work_.data(), near, 0.6);
    };
    for (Index t = 0; t < n; ++t) {
      if (known_[t] > 0 && stands_out(t, std::abs(a[t] - usual_[t]), kOutlierSteps)) {
        outliers_.push_back(t);
      }
      if (t < 2 || t > n - 2) continue;
      const double jump = usual_[t] - usual_[t - 1];
      if (stands_out(t, std::abs(jump), shift_steps)) shifts_.push_back({t, jump});
    }
    // Frequent jumps are how the series behaves, and the readout should see them.
    if (size_of(shifts_) > 2 + n / 100) shifts_.clear();
    if (2 * size_of(outliers_) > count) outliers_.clear();
    for (const Index t : outliers_) known_[t] = 0;
  }

  void add_shifts(double* x, double sign) const {
    for (const Shift& shift : shifts_) {
      for (Index t = 0; t < shift.row; ++t) x[t] += sign * shift.size;
    }
  }

  /// Puts the level of the rows around them in place of gaps and outliers.
  void mend() {
    Index first = 0, last = n_ - 1;
    while (known_[first] < 1) ++first;
    while (known_[last] < 1) --last;
    for (Index t = 0; t < n_; ++t) {
      if (known_[t] < 1) adjusted_[t] = kMissing;
    }
    std::fill_n(adjusted_.begin(), first, adjusted_[first]);
    std::fill(adjusted_.begin() + last, adjusted_.end(), adjusted_[last]);
    kernels::bridge_gaps(adjusted_.data(), n_);
  }

  std::vector<Season> seasons_;
  std::vector<double> adjusted_, known_, work_, usual_;
  std::vector<Index> outliers_;
  std::vector<Shift> shifts_;
  Index n_ = 0;
  double caution_ = 1;
};

}  // namespace echolift
