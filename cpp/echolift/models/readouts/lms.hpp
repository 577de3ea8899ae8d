// The delta rule, plain or normalised.
#pragma once

#include <cmath>

#include "echolift/core/simd.hpp"
#include "echolift/models/readouts/online.hpp"

namespace echolift {

struct LmsSettings {
  double learning_rate = 0.5;
  std::optional<double> rate_offset;  // if set, update t has learning_rate / (rate_offset + t)
  bool normalized = true;
  bool fit_intercept = true;
  double floor = 0.01;  // the least x'x that a step is divided by, as a share of its mean
};

class Lms final : public OnlineLearner {
 public:
  /// The entries of `counters`, which start at zero.
  enum Counter { kSamples, kLargestTarget, kMeanEnergy, kAveraged, kQuietRows, kCounters };

  Lms(const LmsSettings& settings, MatrixView<double> coef, VectorView<double> intercept,
      VectorView<double> counters)
      : OnlineLearner(coef, intercept),
        settings_(settings),
        counters_(counters),
        errors_(coef.rows()) {
    require(counters.size() == kCounters && (counters.array() >= 0).all(),
            "the counters of LMS are damaged");
  }

  Index learn(const OnlineSample* samples, Index count) override {
    [[maybe_unused]] const simd::FlushSubnormals flush;
    for (Index i = 0; i < count; ++i) {
      const OnlineSample& sample = samples[i];
      if (sample.query) predict(sample.query, sample.prediction);
      if (sample.weight > 0 && !update(sample)) return i;
    }
    return count;
  }

 private:
  // Keeps a row of zeros from dividing by zero when there is no intercept.
  static constexpr double kLeastEnergy = 1e-12;
  // An update that overshoots to this many times the largest target is divergence, not noise.
  static constexpr double kRunaway = 1e6;
  static constexpr double kFirstRows = 16, kMostGrowth = 1.05;  // of the mean energy
  // This many small values in a row are no chance, but a quiet passage.
  static constexpr double kQuietValues = 8;

  bool update(const OnlineSample& sample) {
    const auto x = features_of(sample), y = targets_of(sample);
    if (!moderate(x) || !moderate(y)) return false;
    if (sample.query == sample.features) {
      std::copy_n(sample.prediction, n_targets(), errors_.data());
    } else {
      predict(sample.features, errors_.data());
    }
    errors_ = y - errors_;

    const double energy = x.squaredNorm() + (settings_.fit_intercept ? 1 : kLeastEnergy);
    double rate = settings_.learning_rate;
    if (settings_.rate_offset) rate /= *settings_.rate_offset + counters_[kSamples];
    const double least = counters_[kAveraged] < kFirstRows ? 0 : settings_.floor * mean_energy();
    const double quiet_rows = energy < least ? counters_[kQuietRows] + 1 : 0;
    const bool passage = quiet_rows * double(n_features()) >= kQuietValues;
    if (settings_.normalized) rate /= std::max(energy, passage ? least : settings_.floor * least);
    if (sample.weight != 1) rate *= repeats(rate * energy, sample.weight);

    const double largest = std::max(counters_[kLargestTarget], y.cwiseAbs().maxCoeff());
    const double overshoot = rate * energy - 1;
    if (overshoot > 1 && overshoot * errors_.cwiseAbs().maxCoeff() > kRunaway * largest) {
      return false;
    }
    errors_ *= rate;
    if (!moderate(errors_)) return false;

    for (Index k = 0; k < n_targets(); ++k) coef_.row(k) += errors_[k] * x.transpose();
    if (settings_.fit_intercept) intercept_ += errors_;
    counters_[kSamples] += 1;
    counters_[kLargestTarget] = largest;
    counters_[kQuietRows] = quiet_rows;
    average(energy);
    return true;
  }

  double mean_energy() const { return counters_[kMeanEnergy]; }

  /// The mean starts from the least of the first rows and grows slowly, so no glitch can raise it.
  void average(double energy) {
    const double n = ++counters_[kAveraged], mean = n > 1 ? mean_energy() : energy;
    counters_[kMeanEnergy] = n <= kFirstRows
                                 ? std::min(mean, energy)
                                 : std::min(mean + (energy - mean) / n, kMostGrowth * mean);
  }

  /// The steps that equal `weight` repeats of a row, if one step removes `share` of its error.
  /// Multiplying the rate by a large weight would overshoot instead.
  static double repeats(double share, double weight) {
    if (share >= 1 || share <= 0) return std::min(weight, 1.0);
    return -std::expm1(weight * std::log1p(-share)) / share;
  }

  LmsSettings settings_;
  VectorView<double> counters_;
  Vector<double> errors_;
};

}  // namespace echolift
