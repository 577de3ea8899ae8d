// The features of the ridge readout that corrects the gate on a user's own rows.
#pragma once

#include "echolift/models/forecasting/auto/gate.hpp"

namespace echolift::forecasting {

/// Most features are distances from the gate's forecast, in units of its spread, and have the same
/// weights at every step. Those that describe the origin alone have a weight for each knot.
class CorrectionFeatures {
 public:
  static constexpr int kNearLags = 12;
  static constexpr int kCyclesBack[kCycles] = {7, 4, 2};
  static constexpr int kShared = 2 + kLevels + kCycles * kVersions + 13 + kDrifts + kNearLags;
  static constexpr int kBlocks = 16;
  static constexpr int kPerKnot = 1 + kBlocks + 2 * kCycles;

  /// `extras` further values describe each origin: `kNearLags` for each past input, and any others.
  CorrectionFeatures(Index hidden, Index horizon, Index extras, Index past_inputs)
      : hidden_(hidden),
        knots_(Between(double(horizon)).next() + 1),
        lagged_(past_inputs * kNearLags),
        per_knot_(kPerKnot + extras - lagged_) {
    require(past_inputs >= 0 && lagged_ <= extras, "each past input needs its latest rows");
    of_origin_.resize(per_knot_);
  }

  Index size() const { return hidden_ + kShared + lagged_ + knots_ * per_knot_; }

  void read(const Origin& origin, const double* extras) {
    const Candidates& c = origin.candidates;
    const LinearReservoir& states = origin.states(kPlain);
    float* out = of_origin_.data();
    *out++ = 0;
    // Means of ever longer stretches, going back, without the shortest season.
    const double level = states.adjusted_level(kQuarter);
    Index end = states.size();
    for (int i = 0; i < kBlocks; ++i) {
      const Index begin = std::max<Index>(end - std::max<Index>((states.size() - end) / 2, 1), 0);
      double sum = 0;
      for (Index t = begin; t < end; ++t) sum += states.adjusted(t) - level;
      *out++ = end > begin ? float(sum / double(end - begin) / origin.unit(kPlain)) : 0;
      end = begin;
    }
    for (const auto& seasons : c.profile_levels[kPlain]) {
      for (const int j : {kLatest, kEighth}) *out++ = seasons[kLast][j] - seasons[kSlow][j];
    }
    std::copy_n((past_ = extras) + lagged_, per_knot_ - kPerKnot, out);
  }

  void write(const Origin& origin, const StepCandidates& step, const Mixture& mixture,
             const float* hidden, float* features) const {
    const Candidates& c = origin.candidates;
    const LinearReservoir& states = origin.states(kPlain);
    const float median = mixture.quantiles[kMiddle], per = 1 / step.spreads[kPlain];
    const Index n = states.size(), target = n - 1 + Index(step.step);
    const auto value = [&](double z) {
      return origin.relative(origin.history().restored(kPlain, z));
    };
    const float season = step.profiles[kPlain][0][kSlow];
    float* out = std::copy_n(hidden, hidden_, features);
    *out++ = (mixture.views[kCompressed] - mixture.views[kPlain]) * per;
    *out++ = (mixture.mean - median) * per;
    for (int j = 0; j < kLevels; ++j) {
      *out++ =
          (c.levels[kPlain][j] - c.profile_levels[kPlain][0][kSlow][j] + season - median) * per;
    }
    for (int q = 0; q < kCycles; ++q) {
      for (const float profile : step.profiles[kPlain][q]) {
        *out++ = (profile - mixture.seasons[q]) * per;
      }
      const Cycle& cycle = states.cycle(q);
      Index row = cycle ? cycle.last_like(target, n) : -1;
      for (int i = 0; i < kCyclesBack[q]; ++i) {
        *out++ = row < 0 ? 0 : (value(states.row(row).value) - median) * per;
        if (row >= 0) row -= cycle.lag(row);
      }
    }
    for (int d = 0; d < kDrifts; ++d) {
      *out++ = c.slopes[kPlain][d] * std::min(step.step, 3 * c.spans[kPlain][d]) * per / 2;
    }
    for (Index row = target - 1; row >= target - kNearLags; --row) {
      *out++ = row < 0 || row >= n ? 0 : (value(states.adjusted(row)) + season - median) * per;
    }
    // An input that leads by some rows has the same place here at every step.
    for (Index i = 0, back = Index(step.step) - 1; i < lagged_; ++i) {
      *out++ = i % kNearLags < back ? 0 : float(past_[i - back]);
    }
    std::fill_n(out, knots_ * per_knot_, 0.f);
    const Between place(std::min<double>(step.step, kKnotSteps[knots_ - 1]));
    for (const int later : {0, 1}) {
      const float share = float(later ? place.share : 1 - place.share);
      if (share == 0) continue;
      float* own = out + (place.knot + later) * per_knot_;
      own[0] = share;
      for (Index i = 1; i < per_knot_; ++i)
        own[i] = share * of_origin_[i] * (i < kPerKnot ? per : 1);
    }
    // So a correction is bounded, even at an origin unlike any that it has learnt from.
    Eigen::Map<Eigen::ArrayXf> all(features, size());
    all = all.min(kLargest).max(-kLargest);
  }

 private:
  static constexpr float kLargest = 8;

  Index hidden_, knots_, lagged_, per_knot_;
  const double* past_ = nullptr;
  std::vector<float> of_origin_;
};

}  // namespace echolift::forecasting
