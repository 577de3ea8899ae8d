// The seasonal pattern of one period in one window of a series.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "echolift/kernels/smoothing.hpp"

namespace echolift {

/// The pattern of one period. Phase 0 is that of the row after the window.
class Season {
 public:
  explicit Season(Index period) : period_(period), pattern_(period) {}

  Index period() const { return period_; }
  bool fits(Index n) const { return n >= period_ + std::max<Index>(3, period_ / 4); }
  /// The pattern `step` rows after the window's last, from 1.
  double ahead(Index step) const { return pattern_[(step - 1) % period_]; }
  void clear() { std::fill(pattern_.begin(), pattern_.end(), 0); }

  /// Adds `sign` times the pattern to the window's rows.
  void add_to(double* x, Index n, double sign) const {
    for (Index end = n; end > 0; end -= period_) {
      const Index count = std::min(end, period_);
      for (Index i = 1; i <= count; ++i) x[end - i] += sign * pattern_[period_ - i];
    }
  }

  /// Estimates the pattern from rows without gaps, of which `known` tells the real ones. A
  /// `steady` pattern weighs all cycles about alike. Its noise is taken `caution` times.
  void estimate(const double* x, const double* known, Index n, bool steady, double caution) {
    const Index p = period_;
    for (auto* buffer : {&distances_, &first_, &second_}) buffer->resize(n + 1);
    double* d = distances_.data();
    for (Index t = p; t < n; ++t) first_[t - p] = x[t] - x[t - p];
    const double slope = kernels::quantile(first_.data(), n - p, 0.5) / double(p);
    kernels::centred_means(x, n, p, slope, first_.data(), d);
    for (Index t = 0; t < n; ++t) d[t] = x[t] - d[t];
    clip_to_other_cycles(n);
    const double variance_share = average_cycles(known, n, steady ? 1 : kRates);
    shrink(known, n, caution * variance_share);
  }

 private:
  // How much less each cycle counts than the next, and how likely each rate is beforehand.
  static constexpr int kRates = 4;
  static constexpr std::array<double, kRates> kDiscounts{0.97, 0.85, 0.65, 0.35};
  static constexpr std::array<double, kRates> kBeliefs{1, 1, 0.5, 0.15};
  static constexpr double kCycleLimit = 4;  // in usual distances from the other cycles

  /// Limits how far a row may lie from the same phase of the cycles around it, so that an unusual
  /// stretch does not become part of the season.
  void clip_to_other_cycles(Index n) {
    const Index p = period_;
    if (n < 3 * p) return;
    double *d = distances_.data(), *usual = first_.data();
    const Index reach = n >= 5 * p ? 2 : 1;
    for (Index t = reach * p; t < n - reach * p; ++t) {
      usual[t] = reach == 1
                     ? kernels::median3(d[t - p], d[t], d[t + p])
                     : kernels::median5(d[t - 2 * p], d[t - p], d[t], d[t + p], d[t + 2 * p]);
    }
    for (Index t = reach * p - 1; t >= 0; --t) usual[t] = usual[t + p];
    for (Index t = n - reach * p; t < n; ++t) usual[t] = usual[t - p];
    for (Index t = 0; t < n; ++t) second_[t] = std::abs(d[t] - usual[t]);
    const double limit = kCycleLimit * kernels::quantile(second_.data(), n, 0.7);
    for (Index t = 0; t < n; ++t) d[t] = std::clamp(d[t], usual[t] - limit, usual[t] + limit);
  }

  /// Sets the pattern to a discounted mean by phase, mixing the discounts by how well each foretold
  /// the next cycle. Returns the share of a row's noise variance that is left in the pattern.
  double average_cycles(const double* known, Index n, int rates) {
    const Index p = period_;
    const double* d = distances_.data();
    sums_.assign(2 * kRates * p, 0);
    std::array<double, kRates> errors{}, mix{};
    double count = 0;
    for (int r = 0; r < rates; ++r) {
      double *means = sums_.data() + 2 * r * p, *weights = means + p;
      count = 0;
      for (Index start = n - ceil_div(n, p) * p; start < n; start += p) {
        errors[r] *= 0.9, count *= 0.9;
        for (Index i = std::max<Index>(0, -start); i < p; ++i) {
          const double miss = d[start + i] - means[i], seen = known[start + i];
          const double scored = weights[i] > 1.01 ? seen : 0;
          errors[r] += scored * std::abs(miss), count += scored;
          weights[i] += seen * (1 - (1 - kDiscounts[r]) * weights[i]);
          means[i] += seen * miss / std::max(weights[i], 1.0);
        }
      }
    }
    const double least = *std::min_element(errors.begin(), errors.begin() + rates);
    double total = 0, share = 0;
    for (int r = 0; r < rates; ++r) {
      const double evidence = least > 0 ? std::min(0.3 * count, 40.0) * (errors[r] / least - 1) : 0;
      total += mix[r] = kBeliefs[r] * std::exp(-evidence);
    }
    clear();
    const double cycles = double(n) / double(p);
    for (int r = 0; r < rates; ++r) {
      for (Index i = 0; i < p; ++i) pattern_[i] += mix[r] / total * sums_[2 * r * p + i];
      const double rate = kDiscounts[r], faded = std::pow(rate, cycles);
      share += mix[r] / total * (1 - rate) * (1 + faded) / ((1 + rate) * (1 - faded));
    }
    double mean = 0;
    for (const double value : pattern_) mean += value / double(p);
    for (double& value : pattern_) value -= mean;
    return share;
  }

  /// Splits the pattern into bands, from rough to smooth, and shrinks each by its own noise, which
  /// the differences between one cycle and the next show.
  void shrink(const double* known, Index n, double variance_share) {
    const Index p = period_, m = n - p;
    const double* d = distances_.data();
    double *noise = first_.data(), *smooth_noise = second_.data(), pairs = 0;
    for (Index t = 0; t < m; ++t) {
      pairs += known[t] * known[t + p];
      noise[t] = known[t] * known[t + p] * (d[t + p] - d[t]);
    }
    double *rest = sums_.data(), *smooth = rest + p;
    std::copy_n(pattern_.data(), p, rest);
    clear();
    for (Index width = 3;; width *= 3) {
      const bool last = 3 * width > p || width > m;
      std::fill_n(smooth, p, 0), std::fill_n(smooth_noise, m, 0);
      if (!last) {
        kernels::circular_means(rest, p, width, smooth);
        kernels::circular_means(noise, m, width, smooth_noise);
      }
      double signal = 0, chance = 0;
      for (Index i = 0; i < p; ++i) signal += (rest[i] - smooth[i]) * (rest[i] - smooth[i]);
      for (Index t = 0; t < m; ++t) {
        chance += (noise[t] - smooth_noise[t]) * (noise[t] - smooth_noise[t]);
      }
      chance *= variance_share * double(p) / (2 * std::max(pairs, 1.0));
      const double kept = signal > chance ? 1 - chance / signal : 0;
      for (Index i = 0; i < p; ++i) pattern_[i] += kept * (rest[i] - smooth[i]);
      if (last) return;
      std::swap(rest, smooth), std::swap(noise, smooth_noise);
    }
  }

  Index period_;
  std::vector<double> pattern_, distances_, first_, second_, sums_;
};

}  // namespace echolift
