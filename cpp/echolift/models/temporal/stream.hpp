// One trajectory of any Dynamics through a readout, which may learn as it goes.
#pragma once

#include <cmath>
#include <memory>

#include "echolift/models/readouts/online.hpp"
#include "echolift/models/temporal/sinks.hpp"

namespace echolift {

struct StreamSettings {
  FeatureLayout layout;
  Activation activation = Activation::identity;
  bool feedback = false;  // whether the last inputs of the dynamics are the previous outputs
  Index delay = 0;        // the label given at step t belongs to step t - delay
};

/// All that a stream changes besides its readout. It is up to date between calls.
template <class T>
struct StreamState {
  VectorView<T> state;
  VectorView<double> fed_back;
  /// Step t's features are in row t % rows. Each row past delay + 1 allows one more in a batch.
  MatrixView<double> history;
  VectorView<Index> clock;  // the steps taken, and the first step that may be taught
};

enum class StreamFault { none, input, label, overflow, learner };

struct StreamResult {
  StreamFault fault = StreamFault::none;
  Index row = 0;
};

/// Allocates only in its constructor. The dynamics, the learner and the arrays must outlive it.
template <class T>
class Stream {
 public:
  Stream(const Dynamics<T>& dynamics, OnlineLearner& learner, const StreamSettings& settings,
         StreamState<T> state)
      : learner_(learner),
        settings_(settings),
        s_(state),
        cursor_(dynamics.cursor(false)),
        work_(dynamics.work),
        inputs_(dynamics.n_inputs),
        fed_back_(n_outputs()),
        predictions_(OnlineLearner::kMaxBatch, n_outputs()),
        targets_(OnlineLearner::kMaxBatch, n_outputs()) {
    require(settings.layout.suits(dynamics) && settings.layout.width() == learner.n_features() &&
                n_inputs() >= settings.layout.n_direct,
            "the readout does not match the dynamics");
    require(settings.activation != Activation::relu, "the output activation must have an inverse");
    require(s_.state.size() == dynamics.state_size && s_.fed_back.size() == n_outputs() &&
                s_.history.cols() == learner.n_features() && settings.delay >= 0 &&
                s_.history.rows() - 1 > settings.delay && s_.clock.size() == 2,
            "the state of the stream has a wrong shape");
    reload();
  }

  Index n_inputs() const { return inputs_.size() - (settings_.feedback ? n_outputs() : 0); }
  Index n_outputs() const { return learner_.n_targets(); }

  /// Call after changing the state from outside.
  void reload() {
    require(s_.clock.minCoeff() >= 0 && s_.clock.maxCoeff() < Index(1) << 62,
            "the clock of the stream is damaged");
    cursor_->load(0, s_.state.data());
    fed_back_ = s_.fed_back;
  }

  /// Takes `rows` steps. `labels` may be null, and a label with a NaN teaches nothing.
  /// After a fault a single row has changed nothing. Several may have changed the history and the
  /// learner, which the caller must then restore, as it must if `progress` throws.
  StreamResult run(const double* inputs, const double* labels, Index rows, T* out,
                   Progress& progress) {
    [[maybe_unused]] const simd::FlushSubnormals flush;
    const Index m = n_outputs(), spare = s_.history.rows() - 1 - settings_.delay;
    const Index interval = Progress::interval(work_ + (labels ? learner_.work() : 0));
    for (Index row = 0, reported = 0; row < rows;) {
      Index count = labels ? std::min({rows - row, spare, learner_.batch()}) : 1;
      StreamResult result;
      try {
        result = run_batch(s_.clock[0] + row, inputs + row * n_inputs(),
                           labels ? labels + row * m : nullptr, count, out + row * m);
      } catch (...) {  // from a part that the host computes
        reload();
        throw;
      }
      if (result.fault != StreamFault::none) {
        features_at(s_.clock[0] + row + result.row).setZero();
        reload();
        return {result.fault, row + result.row};
      }
      row += count;
      if (row < rows && row - reported >= interval) {
        progress.advance(row - std::exchange(reported, row));
      }
    }
    cursor_->save(0, s_.state.data());
    s_.fed_back = fed_back_;
    s_.clock[0] += rows;
    return {};
  }

  /// Learns the label of the step `age` before the latest. A fault changes nothing.
  StreamFault teach(const double* label, Index age) {
    require(age >= 0 && age <= settings_.delay && age < s_.clock[0], "that step is not kept");
    OnlineSample sample;
    if (!set_lesson(sample, 0, s_.clock[0] - 1 - age, label)) return StreamFault::label;
    if (learner_.learn(&sample, 1) == 0) return StreamFault::learner;
    if (age == 0) {
      feed_label(label);
      s_.fed_back = fed_back_;
    }
    return StreamFault::none;
  }

 private:
  VectorView<double> features_at(Index step) {
    return {row_of(s_.history, step % s_.history.rows()), s_.history.cols()};
  }

  /// Advances the state for up to `count` rows before any is predicted, so that the learner can
  /// use its block update. It stops early, and lowers `count`, where a prediction is fed back.
  StreamResult run_batch(Index step, const double* inputs, const double* labels, Index& count,
                         T* out) {
    const Index m = n_outputs();
    const bool forced = labels && settings_.delay == 0;
    for (Index i = 0; i < count; ++i) {
      const auto features = features_at(step + i);
      const StreamFault fault = advance(inputs + i * n_inputs(), features);
      if (fault != StreamFault::none) return {fault, i};
      samples_[i] = {features.data(), row_of(predictions_, i)};
      if (labels && !set_lesson(samples_[i], i, step + i - settings_.delay, labels + i * m)) {
        return {StreamFault::label, i};
      }
      if (settings_.feedback && !(forced && feed_label(labels + i * m))) count = i + 1;
    }

    if (count == 1) {
      // The output is checked first, so that a single row is done whole or not at all.
      learner_.predict(std::exchange(samples_[0].query, nullptr), predictions_.data());
      if (!finish(0, out)) return {StreamFault::overflow, 0};
      if (samples_[0].weight > 0 && learner_.learn(samples_.data(), 1) == 0) {
        return {StreamFault::learner, 0};
      }
    } else {
      const Index done = learner_.learn(samples_.data(), count);
      if (done < count) return {StreamFault::learner, done};
      for (Index i = 0; i < count; ++i) {
        if (!finish(i, out + i * m)) return {StreamFault::overflow, i};
      }
    }
    std::copy_n(out + (count - 1) * m, m, fed_back_.data());
    if (forced) feed_label(labels + (count - 1) * m);
    return {};
  }

  StreamFault advance(const double* input, VectorView<double> features) {
    const Index d = n_inputs(), n = settings_.layout.n_features;
    for (Index j = 0; j < d; ++j) {
      if (!(std::abs(input[j]) <= std::numeric_limits<T>::max())) return StreamFault::input;
      inputs_[j] = T(input[j]);
    }
    if (settings_.feedback) inputs_.tail(n_outputs()) = fed_back_.cast<T>();
    const ConstVectorView<T> state(cursor_->step(inputs_.data()), n);
    features.head(n) = state.template cast<double>();
    if (settings_.layout.squared)
      features.segment(n, n) = state.cwiseAbs2().template cast<double>();
    const Index direct = settings_.layout.n_direct;
    features.tail(direct) = inputs_.head(direct).template cast<double>();
    return OnlineLearner::moderate(features) ? StreamFault::none : StreamFault::overflow;
  }

  /// Makes sample `i` teach the label of `step`, if it can. False if the label is not allowed.
  bool set_lesson(OnlineSample& sample, Index i, Index step, const double* label) {
    bool known = true;
    for (Index k = 0; k < n_outputs(); ++k) {
      if (std::isnan(label[k])) {
        known = false;
      } else if (!std::isfinite(targets_(i, k) = before_activation(label[k]))) {
        return false;
      }
    }
    if (known && step >= s_.clock[1]) {
      sample.features = features_at(step).data();
      sample.targets = row_of(targets_, i);
      sample.weight = 1;
    }
    return true;
  }

  double before_activation(double label) const {
    // A label that is fed back must fit in the type of the state.
    if (settings_.feedback && std::abs(label) > std::numeric_limits<T>::max()) return HUGE_VAL;
    if (settings_.activation == Activation::tanh) return std::atanh(label);
    if (settings_.activation == Activation::sigmoid) return std::log(label / (1 - label));
    return label;
  }

  /// The known parts of a label replace the output that is fed back. True if all are known.
  bool feed_label(const double* label) {
    bool known = true;
    for (Index k = 0; k < n_outputs(); ++k) {
      if (std::isnan(label[k])) {
        known = false;
      } else {
        fed_back_[k] = label[k];
      }
    }
    return known;
  }

  bool finish(Index i, T* out) {
    double* values = row_of(predictions_, i);
    activate(settings_.activation, values, n_outputs());
    for (Index k = 0; k < n_outputs(); ++k) {
      if (!(std::abs(values[k]) <= std::numeric_limits<T>::max())) return false;
      out[k] = T(values[k]);
    }
    return true;
  }

  OnlineLearner& learner_;
  StreamSettings settings_;
  StreamState<T> s_;
  std::unique_ptr<Cursor<T>> cursor_;
  Index work_;
  Vector<T> inputs_;
  Vector<double> fed_back_;
  Matrix<double> predictions_, targets_;
  std::array<OnlineSample, OnlineLearner::kMaxBatch> samples_;
};

}  // namespace echolift
