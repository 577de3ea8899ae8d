// One trajectory of any Dynamics through a readout, which may learn as it goes.
#pragma once

#include <cmath>
#include <memory>

#include "echolift/models/readouts/online.hpp"
#include "echolift/models/temporal/sinks.hpp"
#include "echolift/models/temporal/watch.hpp"

namespace echolift {

struct StreamSettings {
  FeatureLayout layout;
  Activation activation = Activation::identity;
  bool feedback = false;  // whether the last inputs of the dynamics are the previous outputs
  Index delay = 0;        // the label given at step t belongs to step t - delay
  const Watch* watch = nullptr;
};

/// All that a stream changes besides its readout. It is up to date between calls.
template <class T>
struct StreamState {
  VectorView<T> state;
  VectorView<double> fed_back;
  /// Step t's features are in row t % rows. Each row past delay + 1 allows one more in a batch.
  MatrixView<double> history;
  VectorView<Index> clock;  // the steps taken, and the first step that may be taught
  VectorView<double> watch = {nullptr, 0};
};

enum class StreamFault { none, input, label, overflow, learner };

struct StreamResult {
  StreamFault fault = StreamFault::none;
  Index row = 0;
};

template <class T>
bool fits(double value) {
  return std::abs(value) <= std::numeric_limits<T>::max();
}

enum class Lesson { known, unknown, refused };

/// Writes what a linear readout must give for the output to be `label`.
template <class T>
Lesson to_targets(Activation activation, bool fed_back, const double* label, Index m, double* out) {
  Lesson lesson = Lesson::known;
  for (Index k = 0; k < m; ++k) {
    const double y = label[k];
    out[k] = activation == Activation::tanh      ? std::atanh(y)
             : activation == Activation::sigmoid ? std::log(y / (1 - y))
                                                 : y;
    if (std::isnan(y)) {
      lesson = Lesson::unknown;
    } else if (!std::isfinite(out[k]) || (fed_back && !fits<T>(y))) {
      return Lesson::refused;
    }
  }
  return lesson;
}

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
        targets_(OnlineLearner::kMaxBatch, n_outputs()),
        seen_(n_inputs()),
        label_(n_outputs()),
        guess_(n_outputs()) {
    const Watch* watch = settings.watch;
    require(!watch || (watch->suits(n_inputs(), n_outputs()) && watch->size() == s_.watch.size()),
            "the watch does not match the stream");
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
    watch_ = s_.watch;
  }

  bool learns() const { return learns_; }
  /// The wild values that a watch without a guard has let through.
  double n_wild() const { return settings_.watch ? watch_[Watch::kWild] : 0; }

  /// Takes `rows` steps. `labels` may be null, and a label with a NaN teaches nothing.
  /// After a fault a single row has changed nothing. Several may have changed the history and the
  /// learner, which the caller must then restore, as it must if `progress` throws. `marks`, unless
  /// null, gets each row's anomaly score and alarm.
  StreamResult run(const double* inputs, const double* labels, Index rows, T* out,
                   Progress& progress, double* marks = nullptr) {
    [[maybe_unused]] const simd::FlushSubnormals flush;
    const Index m = n_outputs(), spare = s_.history.rows() - 1 - settings_.delay;
    const Index interval = Progress::interval(work_ + (labels ? learner_.work() : 0));
    for (Index row = 0, reported = 0; row < rows;) {
      Index count = labels && !watched() ? std::min({rows - row, spare, learner_.batch()}) : 1;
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
      if (marks && watched()) std::copy_n(watch_.data() + Watch::kScore, 2, marks + 2 * row);
      row += count;
      if (row < rows && row - reported >= interval) {
        progress.advance(row - std::exchange(reported, row));
      }
    }
    cursor_->save(0, s_.state.data());
    s_.fed_back = fed_back_;
    s_.watch = watch_;
    s_.clock[0] += rows;
    return {};
  }

  /// Learns the label of the step `age` before the latest. A fault changes nothing.
  StreamFault teach(const double* label, Index age) {
    require(age >= 0 && age <= settings_.delay && age < s_.clock[0], "that step is not kept");
    OnlineSample sample;
    const bool allowed = set_lesson(sample, 0, s_.clock[0] - 1 - age, age, label);
    if (!allowed || learner_.learn(&sample, 1) == 0) {
      watch_ = s_.watch;
      return allowed ? StreamFault::learner : StreamFault::label;
    }
    if (age == 0) feed_label();
    s_.fed_back = fed_back_;
    s_.watch = watch_;
    return StreamFault::none;
  }

 private:
  bool watched() const { return settings_.watch && settings_.watch->acts(); }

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
      if (labels && !set_lesson(samples_[i], i, step + i - settings_.delay, settings_.delay,
                                labels + i * m)) {
        return {StreamFault::label, i};
      }
      if (settings_.feedback && !(forced && feed_label())) count = i + 1;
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
    for (Index k = 0; k < m; ++k) fed_back_[k] = T(predictions_(count - 1, k));
    if (forced) feed_label();
    return {};
  }

  StreamFault advance(const double* input, VectorView<double> features) {
    const Index d = n_inputs(), n = settings_.layout.n_features;
    if (settings_.watch) {
      if (watched() && !settings_.watch->takes(input)) return StreamFault::input;
      settings_.watch->read(watch_.data(), input, seen_.data());
      if (watched()) input = seen_.data();
    }
    for (Index j = 0; j < d; ++j) {
      if (!fits<T>(input[j])) return StreamFault::input;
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
  bool set_lesson(OnlineSample& sample, Index i, Index step, Index age, const double* label) {
    const Index m = n_outputs();
    label_ = ConstVectorView<double>(label, m);
    double weight = 1;
    if (settings_.watch && step >= 0) {
      if (watched()) {
        learner_.predict(features_at(step).data(), guess_.data());
        activate(settings_.activation, guess_.data(), m);
      }
      weight = settings_.watch->weigh(watch_.data(), label_.data(), guess_.data(), age);
    }
    if (weight == 0 || (step < 0 && watched())) label_.fill(std::nan(""));
    const Lesson lesson = to_targets<T>(settings_.activation, settings_.feedback, label_.data(), m,
                                        row_of(targets_, i));
    if (lesson == Lesson::known && step >= s_.clock[1] && learns_) {
      sample.features = features_at(step).data();
      sample.targets = row_of(targets_, i);
      sample.weight = weight;
    }
    return lesson != Lesson::refused;
  }

  /// The known parts of the latest label replace the output that is fed back. True if all are.
  bool feed_label() {
    fed_back_ = label_.array().isNaN().select(fed_back_, label_);
    return !label_.hasNaN();
  }

  bool finish(Index i, T* out) {
    double* values = row_of(predictions_, i);
    activate(settings_.activation, values, n_outputs());
    if (watched()) {
      values = std::copy_n(values, n_outputs(), guess_.data()) - n_outputs();
      settings_.watch->publish(watch_.data(), values);
    }
    for (Index k = 0; k < n_outputs(); ++k) {
      if (!fits<T>(values[k])) return false;
      out[k] = T(values[k]);
    }
    return true;
  }

  OnlineLearner& learner_;
  bool learns_ = !dynamic_cast<const FixedReadout*>(&learner_);
  StreamSettings settings_;
  StreamState<T> s_;
  std::unique_ptr<Cursor<T>> cursor_;
  Index work_;
  Vector<T> inputs_;
  Vector<double> fed_back_;
  Matrix<double> predictions_, targets_;
  Vector<double> seen_, label_, guess_, watch_;
  std::array<OnlineSample, OnlineLearner::kMaxBatch> samples_;
};

}  // namespace echolift
