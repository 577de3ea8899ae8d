// What a stream does before and after a step of its network, whether alone or in a fleet.
#pragma once

#include <cmath>
#include <limits>

#include "echolift/models/readouts/online.hpp"
#include "echolift/models/temporal/sinks.hpp"
#include "echolift/models/temporal/watch.hpp"

namespace echolift {

/// The watch and the settling must outlive whatever is made from these.
struct StreamSettings {
  FeatureLayout layout;
  Activation activation;
  bool feedback;  // whether the last inputs of the dynamics are the previous outputs
  Index delay;    // the label given at step t belongs to step t - delay
  const LiveWatch* watch;
  const Settling* settling = nullptr;
};

/// The entries of a stream's clock: the steps taken, the first step that may be learnt, and the
/// count that `Settling::apply` keeps.
enum Clock { kStepsTaken, kFirstLearnt, kSettlingLeft, kClockSize };

enum class StreamFault { none, input, label, overflow, learner };

/// One stream's small arrays, and the readout that it runs.
struct LiveArrays {
  double* fed_back;  // the latest outputs, or the labels that replaced them; may be null
  /// Step t is in row t % rows: its features, and then the weight that it is learnt with.
  MatrixView<double> history;
  Index* clock;
  double* watch;
  OnlineLearner* learner;  // null if the history is not kept

  double* step(Index t) { return row_of(history, t % history.rows()); }
  double& weight(Index t) { return step(t)[history.cols() - 1]; }
};

template <class T>
bool fits(double value) {
  return std::abs(value) <= std::numeric_limits<T>::max();
}

/// Allocates only in its constructor. Each thread needs its own.
template <class T>
class LiveStep {
 public:
  LiveStep(const Dynamics<T>& dynamics, const StreamSettings& settings, Index n_outputs)
      : dynamics_(dynamics),
        s_(settings),
        m_(n_outputs),
        d_(dynamics.n_inputs - (settings.feedback ? n_outputs : 0)),
        label_(n_outputs),
        values_(n_outputs) {
    require(s_.layout.suits(dynamics) && d_ >= s_.layout.n_direct && s_.delay >= 0 &&
                (!s_.settling || s_.settling->suits(s_.layout.width(), m_)),
            "the readout does not match the dynamics");
    require(s_.watch && s_.watch->suits(d_, m_), "the watch does not match the stream");
    require(s_.activation != Activation::relu, "the output activation must have an inverse");
  }

  Index n_inputs() const { return d_; }
  bool settles(const Index* clock) const { return s_.settling && clock[kSettlingLeft] != 0; }

  /// Writes the inputs of the dynamics, `stride` values apart, and returns the step's weight.
  double read(double* watch, const double* fed_back, const double* raw, T* inputs,
              Index stride) const {
    const double weight = s_.watch->read(watch, raw, inputs, stride);
    for (Index k = 0; s_.feedback && k < m_; ++k) inputs[(d_ + k) * stride] = T(fed_back[k]);
    dynamics_.rescale(inputs, stride);
    return weight;
  }

  /// Settles a step's activated outputs in place, and writes what the user gets. False if that
  /// overflows. The features are needed only if the stream `settles`.
  bool give(LiveArrays& live, const double* features, double* outputs, T* out) {
    if (settles(live.clock)) s_.settling->apply(live.clock[kSettlingLeft], features, outputs);
    for (Index k = 0; k < m_; ++k) values_[k] = outputs[k];
    s_.watch->publish(live.watch, values_.data());
    for (Index k = 0; k < m_; ++k) {
      if (!fits<T>(values_[k]) || !fits<T>(outputs[k])) return false;
    }
    for (Index k = 0; k < m_; ++k) out[k] = T(values_[k]);
    for (Index k = 0; live.fed_back && k < m_; ++k) live.fed_back[k] = T(outputs[k]);
    return true;
  }

  /// Makes `sample` teach the label of `step`, if it should, with `targets` as its room. False if
  /// the label is not allowed. Without a learner, `guess` must be that step's output.
  bool take_label(LiveArrays& live, Index step, const double* label, bool learns,
                  const double* guess, double* targets, OnlineSample& sample) {
    const LiveWatch& watch = *s_.watch;
    label_ = ConstVectorView<double>(label, m_);
    if (!watch.monitors() && !to_targets(targets)) return false;
    double weight = 0;
    if (step >= 0) {
      if (live.learner && watch.monitors()) {
        live.learner->predict(live.step(step), values_.data());
        activate(s_.activation, values_.data(), m_);
        guess = values_.data();
      }
      weight = watch.weigh(live.watch, label_.data(), guess, learns);
    }
    if (weight == 0) label_.fill(NAN);
    if (watch.monitors() && !to_targets(targets)) return false;
    if (learns && !label_.hasNaN() && step >= live.clock[kFirstLearnt]) {
      sample.features = live.step(step);
      sample.targets = targets;
      sample.weight = weight * live.weight(step);
    }
    return true;
  }

  /// The known parts of the latest label replace the outputs that are fed back. True if all are.
  bool feed_label(double* fed_back) const {
    for (Index k = 0; fed_back && k < m_; ++k) {
      if (!std::isnan(label_[k])) fed_back[k] = label_[k];
    }
    return !label_.hasNaN();
  }

 private:
  /// Writes what a linear readout must give for the output to be the label. False if none can.
  bool to_targets(double* out) const {
    for (Index k = 0; k < m_; ++k) {
      const double y = label_[k];
      out[k] = s_.activation == Activation::tanh      ? std::atanh(y)
               : s_.activation == Activation::sigmoid ? std::log(y / (1 - y))
                                                      : y;
      if (!std::isnan(y) && (!std::isfinite(out[k]) || (s_.feedback && !fits<T>(y)))) return false;
    }
    return true;
  }

  const Dynamics<T>& dynamics_;
  StreamSettings s_;
  Index m_, d_;
  Vector<double> label_, values_;
};

}  // namespace echolift
