// Recursive least squares with forgetting.
//
// The intercept is not a feature. Each row is centred on the weighted mean of those before it, as
// in Welford's variance, which leaves the intercept unpenalised and makes offsets harmless.
#pragma once

#include "echolift/models/readouts/online.hpp"
#include "echolift/models/readouts/rls_covariance.hpp"

namespace echolift {

struct RlsSettings {
  double alpha = 1;
  double forgetting = 1;
  bool fit_intercept = true;
};

/// A new model has `diagonal` 1 / alpha, a scale of 1 among its counters, and zeros elsewhere.
struct RlsState {
  MatrixView<double> coef;  // targets x features
  VectorView<double> intercept;
  MatrixView<double> means;  // 2 x (features + targets): the means, and what rounding left of them
  MatrixView<double> tiles;  // these three are described in RlsCovariance
  VectorView<double> diagonal;
  MatrixView<double> pending;
  VectorView<double> counters;  // see Rls::Counter
};

class Rls final : public OnlineLearner {
 public:
  /// The counters of RlsCovariance follow the first two.
  enum Counter {
    kSamples,
    kTotalWeight,
    kCovariance,
    kCounters = kCovariance + RlsCovariance::kCounters
  };

  /// Allocates all that it will need. `batched` adds room for the block update.
  Rls(const RlsSettings& settings, RlsState state, bool batched = true)
      : OnlineLearner(state.coef, state.intercept),
        settings_(settings),
        means_(state.means),
        counters_(checked(state)),
        covariance_(state.tiles, state.diagonal, state.pending, counters_ + kCovariance, batched),
        centred_(covariance_.padded()),
        errors_(n_targets()),
        means_ahead_(2, batched ? means_.cols() : 0) {
    require(settings.alpha > 0 && settings.forgetting > 0 && settings.forgetting <= 1,
            "alpha must be positive, and forgetting in (0, 1]");
  }

  void predict(const double* features, double* out) override {
    centre(means_.data(), features);
    for (Index k = 0; k < n_targets(); ++k) {
      const Index j = n_features() + k;
      out[k] = means_(0, j) + (means_(1, j) + coef_.row(k).dot(centred()));
    }
  }

  Index batch() const override { return covariance_.room(settings_.forgetting); }
  Index work() const override { return n_features() * (2 * n_features() + 3 * n_targets()); }

  Index learn(const OnlineSample* samples, Index count) override {
    require(count == 1 || count <= batch(), "too many samples for one batch");
    [[maybe_unused]] const simd::FlushSubnormals flush;
    const bool batched = multiply_ahead(samples, count);
    Index done = 0, lane = 0;
    for (; done < count; ++done) {
      const OnlineSample& sample = samples[done];
      if (sample.query) predict(sample.query, sample.prediction);
      if (sample.weight > 0 && !update(sample, batched ? lane++ : -1)) break;
    }
    for (Index k = 0; k < n_targets(); ++k) {
      intercept_[k] =
          means_(0, n_features() + k) - coef_.row(k).dot(means_.row(0).head(n_features()));
    }
    return done;
  }

 private:
  // Above 1, so that the first samples, which excite only a few directions, are left alone.
  static constexpr double kCeiling = 10;

  static double* checked(RlsState& state) {
    require(state.diagonal.size() == state.coef.cols() && state.means.rows() == 2 &&
                state.means.cols() == state.coef.cols() + state.coef.rows() &&
                state.counters.size() == kCounters,
            "the state of RLS does not match its weights");
    return state.counters.data();
  }

  VectorView<double> centred() { return {centred_.data(), n_features()}; }

  void centre(const double* means, const double* features) {
    const double* rest = means + means_.cols();
    for (Index j = 0; j < n_features(); ++j) centred_[j] = (features[j] - means[j]) - rest[j];
  }

  /// Moves `count` means, from `first` on, by `share` of their distance to `values`.
  void move_means(double* means, Index first, Index count, const double* values, double share) {
    double *high = means + first, *low = high + means_.cols();
    for (Index j = 0; j < count; ++j) {
      const double step = low[j] + share * ((values[j] - high[j]) - low[j]);
      const double moved = high[j] + step;
      low[j] = step - (moved - high[j]);
      high[j] = moved;
    }
  }

  /// The block update. The centred rows do not depend on P, and the tiles stay as they are for a
  /// whole batch, so one matrix product serves all of it. What is left to do row by row is the
  /// Cholesky factorisation of the innovation matrix, applied as it is found.
  bool multiply_ahead(const OnlineSample* samples, Index count) {
    const auto teaches = [](const OnlineSample& sample) { return sample.weight > 0; };
    if (!covariance_.pays_to_batch(std::count_if(samples, samples + count, teaches))) return false;
    means_ahead_ = means_;
    double total = counters_[kTotalWeight];
    Index lanes = 0;
    for (const OnlineSample* sample = samples; sample < samples + count; ++sample) {
      if (!teaches(*sample)) continue;
      centre(means_ahead_.data(), sample->features);
      covariance_.set_lane(lanes++, centred_.data());
      if (!settings_.fit_intercept) continue;
      total = total_after(total, sample->weight);
      move_means(means_ahead_.data(), 0, n_features(), sample->features, sample->weight / total);
    }
    covariance_.multiply_lanes(lanes);
    return true;
  }

  double total_after(double total, double weight) const {
    return settings_.forgetting * total + weight;
  }

  bool update(const OnlineSample& sample, Index lane) {
    if (!moderate(features_of(sample)) || !moderate(targets_of(sample))) return false;
    const double forgetting = settings_.forgetting;
    const double total = total_after(counters_[kTotalWeight], sample.weight);
    if (!std::isfinite(total)) return false;
    double weight = sample.weight;
    if (settings_.fit_intercept) weight *= forgetting * counters_[kTotalWeight] / total;

    // The very first row only sets the means.
    if (weight > 0) {
      if (sample.query != sample.features) centre(means_.data(), sample.features);
      const auto gain = covariance_.gain(centred_.data(), weight, forgetting, lane);
      for (Index k = 0; k < n_targets(); ++k) {
        const Index j = n_features() + k;
        const double target = (sample.targets[k] - means_(0, j)) - means_(1, j);
        errors_[k] = (target - coef_.row(k).dot(centred())) / gain.variance;
      }
      const double step = errors_.cwiseAbs().sum() * gain.direction.cwiseAbs().sum();
      if (!(step <= kLargest * 1e50) || !std::isfinite(gain.variance)) return false;
      for (Index k = 0; k < n_targets(); ++k) {
        coef_.row(k) += errors_[k] * gain.direction.transpose();
      }
      covariance_.apply(gain);
    }
    if (settings_.fit_intercept) {
      move_means(means_.data(), 0, n_features(), sample.features, sample.weight / total);
      move_means(means_.data(), n_features(), n_targets(), sample.targets, sample.weight / total);
    }
    counters_[kSamples] += 1;
    counters_[kTotalWeight] = total;
    covariance_.forget(forgetting, kCeiling / settings_.alpha, coef_);
    return true;
  }

  RlsSettings settings_;
  MatrixView<double> means_;
  double* counters_;
  RlsCovariance covariance_;
  Buffer<double> centred_;
  Vector<double> errors_;
  Matrix<double> means_ahead_;
};

/// The arrays of a new model, for C++ programs. Python keeps its own in NumPy.
class RlsStorage {
 public:
  RlsStorage(Index n_features, Index n_targets, double alpha)
      : panels_(ceil_div(n_features, tiled::kSide)),
        coef_(Matrix<double>::Zero(n_targets, n_features)),
        means_(Matrix<double>::Zero(2, n_features + n_targets)),
        intercept_(n_targets),
        tiles_(tiled::tile_count(panels_) * tiled::kTile),
        diagonal_(n_features, 1 / alpha),
        pending_(panels_ * RlsCovariance::kMaxPending * tiled::kSide),
        counters_(Rls::kCounters) {
    counters_[Rls::kCovariance + Index(RlsCovariance::kScale)] = 1;
  }

  RlsState state() {
    return {view(coef_),
            {intercept_.data(), size_of(intercept_)},
            view(means_),
            {tiles_.data(), tiled::tile_count(panels_), tiled::kTile},
            {diagonal_.data(), size_of(diagonal_)},
            {pending_.data(), panels_, RlsCovariance::kMaxPending * tiled::kSide},
            {counters_.data(), size_of(counters_)}};
  }

 private:
  Index panels_;
  Matrix<double> coef_, means_;
  Buffer<double> intercept_, tiles_, diagonal_, pending_, counters_;
};

}  // namespace echolift
