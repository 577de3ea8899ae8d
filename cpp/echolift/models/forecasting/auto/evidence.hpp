// The errors that the reservoir's simple forecasts made, at one distance ahead, on its own series.
#pragma once

#include <numeric>

#include "echolift/models/forecasting/auto/linear_reservoir.hpp"

namespace echolift::forecasting {

struct Evidence {
  using Errors = Eigen::Array<float, kMixes, 1>;

  Errors errors;        ///< mean absolute errors, of which later ones count for more
  double best = 0;      ///< the least of them
  double typical = 0;   ///< their harmonic mean, which the good ones decide
  double recent = 0;    ///< the best forecast's error from the last few origins
  double bias = 0;      ///< its mean error, with the sign
  double value = 0;     ///< the mean of the values that were forecast
  double weight = 0;    ///< of all the origins, which is 1 for the latest
  double distance = 1;  ///< which a short series makes less than that asked for

  /// `floor`, which must be positive, is added to every error.
  void gather(const LinearReservoir& states, Index wanted, double floor) {
    constexpr int kMostOrigins = 80;
    constexpr float kDecay = 0.965f, kRecentDecay = 0.7f;
    const Index n = states.size(), h = std::clamp<Index>(n / 3, 1, wanted);
    const Index stride = stride_for(states, h), first_cycle = states.cycle(0).period;
    std::array<Errors, kMostOrigins> misses;
    std::array<float, kMostOrigins> weights;
    int count = 0;
    float decayed = 1;
    errors.setZero(), weight = value = 0, distance = double(h);
    for (Index t = n - 1; t >= h && count < kMostOrigins; t -= stride) {
      while (t >= h && !states.row(t).known) --t;
      if (t < h) break;
      write_misses(states, t - h, t, misses[count]);
      // Within the first cycle no season is known, which says little of later forecasts.
      const float own = weights[count] = decayed * (t - h < first_cycle ? 0.1f : 1.f);
      errors += own * misses[count++].abs();
      weight += own, value += own * states.row(t).value, decayed *= kDecay;
    }
    const double share = count ? 1 / weight : 0;
    errors = errors * float(share) + float(floor), value *= share;
    int chosen = 0;
    best = errors.minCoeff(&chosen);
    typical = best * kMixes / (float(best) / errors).sum();
    double recent_weight = 0;
    recent = bias = 0, decayed = 1;
    for (int i = 0; i < count; ++i, decayed *= kRecentDecay) {
      recent += decayed * std::abs(misses[i][chosen]), recent_weight += decayed;
      bias += share * weights[i] * misses[i][chosen];
    }
    recent = floor + (count ? recent / recent_weight : 0);
  }

 private:
  /// Origins lie further apart for far forecasts and long seasons, and visit every phase.
  static Index stride_for(const LinearReservoir& states, Index h) {
    const Index shortest = states.cycle(0).period, longest = states.cycle(1).period;
    Index stride = std::max<Index>(1, (2 * h + std::max(shortest, longest / 2)) / 12);
    while (shortest && std::gcd(stride, shortest) > 1) ++stride;
    return stride;
  }

  /// The errors at `target` of the forecasts that knew the rows up to `last`.
  static void write_misses(const LinearReservoir& states, Index last, Index target, Errors& out) {
    const LinearReservoir::Row& from = states.row(last);
    std::array<const float*, kCycles> seasons;
    for (int q = 0; q < kCycles; ++q) {
      const Cycle& cycle = states.cycle(q);
      seasons[q] = cycle ? states.row(cycle.first_like(target, last + 1)).season
                         : (q ? seasons[0] : from.season);
    }
    const float change = float(states.row(target).value - from.value);
    constexpr int kSteadyGroup = kShortGroups + kSteady;
#pragma GCC unroll 20
    for (int group = 0; group < kGroups; ++group) {
      float ahead = seasons[0][group];
      if (group >= kDriftGroups) {
        ahead += float(target - last) * from.slopes[group - kDriftGroups];
      } else if (group >= kLongGroups) {
        const float* own = seasons[group < kThirdGroups ? 1 : 2];
        ahead = own[group] - own[kSteadyGroup] + seasons[0][kSteadyGroup];
      }
      out.segment<kGroupSize>(group * kGroupSize) =
          change - ahead -
          Eigen::Map<const Eigen::Array<float, kGroupSize, 1>>(from.level + group * kGroupSize);
    }
  }
};

}  // namespace echolift::forecasting
