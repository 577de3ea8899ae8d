// The trained network that says how to mix the candidates, and the mixing itself.
#pragma once

#include "echolift/kernels/layer_product.hpp"
#include "echolift/models/forecasting/auto/origin.hpp"

namespace echolift::forecasting {

/// A linear map in float32. Each result is summed in one order, whatever rows are beside it.
class Dense {
 public:
  /// The last row of `weights` is the bias.
  explicit Dense(ConstMatrixView<float> weights)
      : inputs_(weights.rows() - 1), outputs_(weights.cols()) {
    require(inputs_ > 0 && outputs_ % 32 == 0, "a layer's width must be a multiple of 32");
    bias_.assign(row_of(weights, inputs_), row_of(weights, inputs_ + 1));
    for (Index j = 0; j < outputs_; j += kColumns) {
      for (Index i = 0; i < inputs_; ++i) {
        panels_.insert(panels_.end(), row_of(weights, i) + j, row_of(weights, i) + j + kColumns);
      }
    }
  }

  Index inputs() const { return inputs_; }
  Index outputs() const { return outputs_; }

  void apply(const float* in, Index rows, float* out) const {
    for (Index i = 0; i < rows; ++i) std::copy(bias_.begin(), bias_.end(), out + i * outputs_);
    for (Index j = 0; j < outputs_; j += kColumns) {
      Index i = 0;
      const auto tiles = [&](auto count) {
        for (; i + count <= rows; i += count) {
          neural::product_tile<decltype(count)::value, 2>(
              inputs_, neural::StridedOf<float>{in + i * inputs_, inputs_, 1},
              panels_.data() + j * inputs_, kColumns, out + i * outputs_ + j, outputs_, kColumns,
              true);
        }
      };
      tiles(std::integral_constant<int, 6>{}), tiles(std::integral_constant<int, 4>{});
      tiles(std::integral_constant<int, 3>{}), tiles(std::integral_constant<int, 1>{});
    }
  }

 private:
  static constexpr Index kColumns = 2 * simd::kWidth<float>;

  Index inputs_, outputs_;
  Buffer<float> panels_, bias_;
};

/// The places of the gate's outputs. Each view has the first four.
enum Output {
  kByLevel = 0,
  kByProfile = kByLevel + kLevels,
  kByDrift = kByProfile + kCycles * (kVersions + 1),
  kNudge = kByDrift + kDrifts + 1,
  kPerView = kNudge + 1,
  kByView = kViews * kPerView,
  kByExcess = kByView + 1,
  kByScale = kByExcess + 2,
  kWidths = kByScale + 1,
  kMeanByLevel = kWidths + 8,
  kMeanShare = kMeanByLevel + kLevels,
  kMeanSkew = kMeanShare + 1,
  kOutputs = 128
};

/// The quantiles that the gate gives are at 0.5%, 2.5%, 10%, 30%, 50% and their mirror images.
inline constexpr int kQuantiles = 9, kMiddle = kQuantiles / 2;

/// The outputs that weigh all levels and seasons alike, and take errors to be Gaussian. They trust
/// neither a drift nor a row that is set aside.
inline std::array<float, kOutputs> neutral_outputs() {
  constexpr float kWidthsInMeanErrors[kMiddle] = {0.657f, 0.949f, 0.850f, 0.772f};
  std::array<float, kOutputs> out{};
  for (int view = 0; view < kViews; ++view) out[view * kPerView + kByDrift + kDrifts] = 15;
  out[kByExcess] = out[kByExcess + 1] = -15;
  for (int i = 0; i < 2 * kMiddle; ++i)
    out[kWidths + i] = std::log(kWidthsInMeanErrors[i % kMiddle]);
  return out;
}

/// A forecast, as a candidate is written.
struct Mixture {
  float quantiles[kQuantiles];
  float mean;
  float width;             ///< from the quantile of 10% to that of 90%, within the series' bounds
  float seasons[kCycles];  ///< what each adds to the plain view
  float views[kViews];     ///< the median of each
  float level, season;     ///< the parts of the median, but for rows that were set aside

  /// Moves the median and the mean between these limits. The other quantiles go with the median.
  void keep_within(float least, float most) {
    const float move = std::clamp(quantiles[kMiddle], least, most) - quantiles[kMiddle];
    for (float& quantile : quantiles) quantile += move;
    level += move, mean = std::clamp(mean, least, most);
  }
};

/// A trunk turns a knot's facts into a code. A head takes a step's facts and its knots' codes.
class Gate {
 public:
  explicit Gate(const std::vector<ConstMatrixView<float>>& weights)
      : layers_(weights.begin(), weights.end()) {
    require(layers_.size() == 6, "the gate has six layers");
    const auto takes = [&](int layer, Index inputs) { return layers_[layer].inputs() == inputs; };
    require(takes(0, kKnotFacts) && takes(1, width()) && layers_[1].outputs() == width() &&
                takes(2, width()) && takes(3, kStepFacts) && layers_[3].outputs() == code_size() &&
                takes(4, code_size()) && takes(5, hidden_size()) &&
                layers_[5].outputs() == kOutputs,
            "the gate's layers do not fit each other");
  }

  Index code_size() const { return layers_[2].outputs(); }
  Index hidden_size() const { return layers_[4].outputs(); }

  struct Workspace {
    Matrix<float> first, second, codes, joined, hidden, outputs;
  };

  /// Leaves a row of `work.codes` for each of the first `count` knots.
  void encode(const float* facts, Index count, Workspace& work) const {
    run(0, facts, count, work.first), rectify(work.first);
    run(1, work.first.data(), count, work.second);
    work.first += work.second.cwiseMax(0.f);
    run(2, work.first.data(), count, work.codes);
  }

  /// Leaves a row of `work.hidden` and of `work.outputs` for each step.
  void decide(const float* facts, const StepCandidates* steps, Index count, Workspace& work) const {
    run(3, facts, count, work.joined);
    for (Index i = 0; i < count; ++i) {
      const Between place(steps[i].step);
      work.joined.row(i) += (1 - steps[i].share) * work.codes.row(place.knot) +
                            steps[i].share * work.codes.row(place.next());
    }
    rectify(work.joined);
    run(4, work.joined.data(), count, work.hidden), rectify(work.hidden);
    run(5, work.hidden.data(), count, work.outputs);
    // Every output is used through its exponential.
    work.outputs = work.outputs.array().min(15.f).max(-15.f).exp();
  }

 private:
  Index width() const { return layers_[0].outputs(); }
  void run(int layer, const float* in, Index rows, Matrix<float>& out) const {
    out.resize(rows, layers_[layer].outputs());
    layers_[layer].apply(in, rows, out.data());
  }
  static void rectify(Matrix<float>& values) { values = values.cwiseMax(0.f); }

  std::vector<Dense> layers_;
};

/// Mixes the candidates of one step. `odds` are the exponentials of the gate's outputs.
///
///   view = levels + seasons - the seasons' own levels + drifts + a nudge of under one spread
///
/// The weights of each kind add up to one at most, so a forecast stays near what the series has
/// done. A drift levels off beyond three times the span that it was measured over.
inline Mixture mix(const Candidates& c, const StepCandidates& step, const float* odds) {
  using Eight = Eigen::Array<float, kLevels, 1>;
  using Drifts = Eigen::Array<float, kDrifts, 1>;
  constexpr float kMostDrift = 1.25f;  // so that a whole drift needs no infinite weight
  const auto eight = [](const float* values) { return Eigen::Map<const Eight>(values); };
  const auto share = [&](int output) { return odds[output] / (1 + odds[output]); };
  Mixture out;
  Eight plain_levels = Eight::Zero();
  float plain_rest = 0, seasonal[kViews] = {};
  for (int view = 0; view < kViews; ++view) {
    const float* own = odds + view * kPerView;
    const Eight by_level = eight(own + kByLevel) / eight(own + kByLevel).sum();
    Eight levels = eight(c.levels[view]);
    float rest = 0;
    for (int q = 0; q < kCycles; ++q) {
      const float* weights = own + kByProfile + q * (kVersions + 1);
      const float per = 1 / eight(weights).sum();
      float season = 0;
      for (int v = 0; v < kVersions; ++v) {
        levels -= per * weights[v] * eight(c.profile_levels[view][q][v]);
        season += per * weights[v] * step.profiles[view][q][v];
      }
      rest += season, seasonal[view] += season;
      if (view == kPlain) out.seasons[q] = season;
    }
    const Eigen::Map<const Drifts> weights(own + kByDrift), slopes(c.slopes[view]),
        spans(c.spans[view]);
    const float ahead = step.step + (by_level * eight(c.ages)).sum();
    rest += kMostDrift * ahead *
            (weights * slopes / (1 + (ahead / 3 / spans).square()).sqrt()).sum() /
            (weights.sum() + own[kByDrift + kDrifts]);
    if (view == kPlain) plain_levels = levels, plain_rest = rest;
    const float nudge = (2 * share(view * kPerView + kNudge) - 1) * step.spreads[view];
    out.views[view] = (by_level * levels).sum() + rest + nudge;
  }
  const float by_view = c.is_compressed * share(kByView);
  const float by_scale = c.is_compressed * share(kByScale);
  const auto blended = [&](float plain, float other) { return plain + by_view * (other - plain); };
  out.level = blended(out.views[kPlain] - seasonal[kPlain],
                      c.expanded(out.views[kCompressed] - seasonal[kCompressed]).value);
  const auto [other, stretch] = c.expanded(out.views[kCompressed]);
  out.views[kCompressed] = c.is_compressed ? other : out.views[kPlain];
  out.season = blended(out.views[kPlain], other) - out.level;
  const float median = blended(out.views[kPlain], other) + share(kByExcess) * c.excess +
                       share(kByExcess + 1) * step.excess;
  const float scale = (1 - by_scale) * step.spreads[kPlain] +
                      by_scale * step.spreads[kCompressed] * c.gain * stretch;
  out.quantiles[kMiddle] = median;
  for (int i = 0; i < kMiddle; ++i) {
    const float below = odds[kWidths + i], above = odds[kWidths + kMiddle + i];
    out.quantiles[kMiddle - 1 - i] = out.quantiles[kMiddle - i] - scale * std::min(below, 100.f);
    out.quantiles[kMiddle + 1 + i] = out.quantiles[kMiddle + i] + scale * std::min(above, 100.f);
  }
  // The mean leans on plain levels, which are means themselves.
  const Eight by_level = eight(odds + kMeanByLevel) / eight(odds + kMeanByLevel).sum();
  const float averaged = (by_level * plain_levels).sum() + plain_rest;
  const auto held = [&](int k) { return std::min(std::max(out.quantiles[k], c.low), c.high); };
  out.width = held(kMiddle + 2) - held(kMiddle - 2);
  out.mean = held(kMiddle) + share(kMeanShare) * (averaged - held(kMiddle)) +
             (share(kMeanSkew) - 0.5f) * out.width;
  return out;
}

}  // namespace echolift::forecasting
