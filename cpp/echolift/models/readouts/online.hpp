// What the readouts that learn a row at a time have in common.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <utility>

#include "echolift/core/progress.hpp"

namespace echolift {

/// One tick of online learning: predict for `query`, then learn from `features`. The two are the
/// same row unless labels arrive late.
struct OnlineSample {
  const double* query = nullptr;  // null predicts nothing
  double* prediction = nullptr;
  const double* features = nullptr;
  const double* targets = nullptr;
  double weight = 0;  // zero teaches nothing, and forgets nothing
};

/// A linear readout that works in place on arrays owned by its caller.
class OnlineLearner {
 public:
  static constexpr Index kMaxBatch = 32;
  /// Larger values are refused, so that sums of their squares stay finite.
  static constexpr double kLargest = 1e100;

  /// False for NaN too, as the sum carries it.
  template <class Values>
  static bool moderate(const Values& values) {
    return values.cwiseAbs().sum() <= kLargest;
  }

  virtual ~OnlineLearner() = default;

  Index n_features() const { return coef_.cols(); }
  Index n_targets() const { return coef_.rows(); }

  virtual void predict(const double* features, double* out) {
    for (Index k = 0; k < n_targets(); ++k) {
      out[k] = intercept_[k] + coef_.row(k).dot(ConstVectorView<double>(features, n_features()));
    }
  }

  /// The most samples that the next call of `learn` may be given.
  virtual Index batch() const { return kMaxBatch; }

  /// Multiply-adds per sample.
  virtual Index work() const { return 3 * coef_.size(); }

  /// Returns the number of samples done. It stops at one that is not finite, is too large or makes
  /// the weights diverge, and that sample changes nothing.
  virtual Index learn(const OnlineSample* samples, Index count) = 0;

 protected:
  OnlineLearner(MatrixView<double> coef, VectorView<double> intercept)
      : coef_(coef), intercept_(intercept) {
    require(coef.size() > 0 && intercept.size() == coef.rows(),
            "the intercept does not match the weights");
  }

  ConstVectorView<double> features_of(const OnlineSample& sample) const {
    return {sample.features, n_features()};
  }
  ConstVectorView<double> targets_of(const OnlineSample& sample) const {
    return {sample.targets, n_targets()};
  }

  MatrixView<double> coef_;
  VectorView<double> intercept_;
};

/// Weights that were fitted some other way. They predict, and refuse any sample that would teach.
class FixedReadout final : public OnlineLearner {
 public:
  /// Predicts in place of the weights, which then only give the sizes.
  using Host = std::function<void(ConstVectorView<double> features, VectorView<double> out)>;

  FixedReadout(MatrixView<double> coef, VectorView<double> intercept, Host host = {})
      : OnlineLearner(coef, intercept), host_(std::move(host)) {}

  void predict(const double* features, double* out) override {
    if (!host_) return OnlineLearner::predict(features, out);
    host_({features, n_features()}, {out, n_targets()});
  }

  Index learn(const OnlineSample* samples, Index count) override {
    for (Index i = 0; i < count; ++i) {
      if (samples[i].weight > 0) return i;
      if (samples[i].query) predict(samples[i].query, samples[i].prediction);
    }
    return count;
  }

 private:
  Host host_;
};

/// Learns from the rows in order, and writes each one's prediction from before its own update.
/// Returns the number of rows done, which is short if one was refused.
inline Index learn_rows(OnlineLearner& learner, ConstMatrixView<double> features,
                        ConstMatrixView<double> targets,
                        const std::optional<ConstVectorView<double>>& weights,
                        std::optional<MatrixView<double>> predictions, Progress& progress) {
  const Index rows = features.rows();
  require(features.cols() == learner.n_features(), "the features do not match the weights");
  require(targets.rows() == rows && targets.cols() == learner.n_targets(),
          "the targets do not match the features and the weights");
  require(!weights || weights->size() == rows, "there must be one weight per row");
  require(!predictions || (predictions->rows() == rows && predictions->cols() == targets.cols()),
          "the predictions do not match the targets");

  std::array<OnlineSample, OnlineLearner::kMaxBatch> samples;
  const Index interval = Progress::interval(learner.work());
  for (Index row = 0, reported = 0; row < rows;) {
    const Index count = std::min(rows - row, learner.batch());
    for (Index i = 0; i < count; ++i) {
      const double* x = row_of(features, row + i);
      samples[i] = {predictions ? x : nullptr,
                    predictions ? row_of(*predictions, row + i) : nullptr, x,
                    row_of(targets, row + i), weights ? (*weights)[row + i] : 1.0};
    }
    const Index done = learner.learn(samples.data(), count);
    row += done;
    if (done < count) return row;
    // Never after the last row: a caller that works in place must learn that it was done.
    if (row < rows && row - reported >= interval) {
      progress.advance(row - std::exchange(reported, row));
    }
  }
  return rows;
}

}  // namespace echolift
