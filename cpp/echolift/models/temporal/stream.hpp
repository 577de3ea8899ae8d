// One trajectory of any Dynamics through a readout, which may learn as it goes.
#pragma once

#include <memory>

#include "echolift/models/temporal/live_step.hpp"

namespace echolift {

/// All that a stream changes besides its readout, as in `LiveArrays`. It is up to date between
/// calls.
template <class T>
struct StreamState {
  VectorView<T> state;
  VectorView<double> fed_back;
  MatrixView<double> history;  // Each row past delay + 1 allows one more in a batch.
  VectorView<Index> clock;
  VectorView<double> watch;
};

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
        step_(dynamics, settings, n_outputs()),
        s_(state),
        cursor_(dynamics.cursor(false)),
        work_(dynamics.work),
        inputs_(dynamics.n_inputs),
        fed_back_(n_outputs()),
        watch_(settings.watch->size()),
        live_{fed_back_.data(), s_.history, clock_.data(), watch_.data(), &learner},
        predictions_(OnlineLearner::kMaxBatch, n_outputs()),
        targets_(OnlineLearner::kMaxBatch, n_outputs()) {
    require(settings.layout.width() == learner.n_features(),
            "the readout does not match the dynamics");
    require(s_.state.size() == dynamics.state_size && s_.fed_back.size() == n_outputs() &&
                s_.history.cols() == learner.n_features() + 1 &&
                s_.history.rows() - 1 > settings.delay && s_.clock.size() == kClockSize &&
                s_.watch.size() == watch_.size(),
            "the state of the stream has a wrong shape");
    reload();
  }
  Stream(const Stream&) = delete;

  Index n_inputs() const { return step_.n_inputs(); }
  Index n_outputs() const { return learner_.n_targets(); }

  /// Call after changing the state from outside.
  void reload() {
    require(s_.clock.head(2).minCoeff() >= 0 && s_.clock.maxCoeff() < Index(1) << 62,
            "the clock of the stream is damaged");
    cursor_->load(0, s_.state.data());
    fed_back_ = s_.fed_back, watch_ = s_.watch, clock_ = s_.clock;
  }

  /// Takes `rows` steps. `labels` may be null, and a label with a NaN teaches nothing.
  /// After a fault a single row has changed nothing. Several may have changed the history and the
  /// learner, which the caller must then restore, as it must if `progress` throws. `scores`, unless
  /// null, gets the first `n_scores` values of the watch's state after each row.
  StreamResult run(const double* inputs, const double* labels, Index rows, T* out,
                   Progress& progress, double* scores = nullptr, Index n_scores = 2) {
    [[maybe_unused]] const simd::FlushSubnormals flush;
    require(!scores || n_scores <= watch_.size(), "the watch has fewer scores");
    const Index m = n_outputs(), spare = s_.history.rows() - 1 - settings_.delay;
    const Index interval = Progress::interval(work_ + (labels ? learner_.work() : 0));
    const bool monitors = settings_.watch->monitors();
    for (Index row = 0, reported = 0; row < rows;) {
      Index count = labels && !monitors ? std::min({rows - row, spare, learner_.batch()}) : 1;
      StreamResult result;
      try {
        result = run_batch(inputs + row * n_inputs(), labels ? labels + row * m : nullptr, count,
                           out + row * m);
      } catch (...) {  // from a part that the host computes
        reload();
        throw;
      }
      if (result.fault != StreamFault::none) {
        std::fill_n(live_.step(clock_[kStepsTaken] + result.row), s_.history.cols(), 0.0);
        reload();
        return {result.fault, row + result.row};
      }
      if (scores && monitors) std::copy_n(watch_.data(), n_scores, scores + n_scores * row);
      row += count, clock_[kStepsTaken] += count;
      if (row < rows && row - reported >= interval) {
        progress.advance(row - std::exchange(reported, row));
      }
    }
    cursor_->save(0, s_.state.data());
    commit();
    return {};
  }

  /// For steps that the caller takes itself: shows the watch up to `most` rows, as far as they need
  /// no more than the dynamics and the readout, and returns their number. It leaves the row before
  /// a glitch, whose prediction is needed, so `inputs` must hold one row more.
  Index skip(const double* inputs, Index most) {
    const LiveWatch& watch = *settings_.watch;
    const auto passes = [&](Index row) {
      return watch.passes(watch_.data(), inputs + row * n_inputs());
    };
    if (watch.monitors() || settings_.feedback || step_.settles(clock_.data())) return 0;
    Index row = 0;
    for (; row < most && passes(row) && passes(row + 1); ++row) {
      watch.read(watch_.data(), inputs + row * n_inputs(), inputs_.data());
    }
    clock_[kStepsTaken] += row;
    commit();
    return row;
  }

  /// Learns the label of the step `age` before the latest. A fault changes nothing.
  StreamFault teach(const double* label, Index age) {
    const Index step = clock_[kStepsTaken] - 1 - age;
    require(age >= 0 && age <= settings_.delay && step >= 0, "that step is not kept");
    OnlineSample sample;
    const bool allowed =
        step_.take_label(live_, step, label, learns_, nullptr, targets_.data(), sample);
    if (!allowed || learner_.learn(&sample, 1) == 0) {
      watch_ = s_.watch;
      return allowed ? StreamFault::learner : StreamFault::label;
    }
    if (age == 0) step_.feed_label(fed_back_.data());
    commit();
    return StreamFault::none;
  }

 private:
  void commit() { s_.fed_back = fed_back_, s_.watch = watch_, s_.clock = clock_; }

  /// Advances the state for up to `count` rows before any is predicted, so that the learner can
  /// use its block update. It stops early, and lowers `count`, where a prediction is needed: to be
  /// fed back, or to stand in for a reading.
  StreamResult run_batch(const double* inputs, const double* labels, Index& count, T* out) {
    const Index m = n_outputs(), step = clock_[kStepsTaken];
    const bool forced = labels && settings_.delay == 0;
    for (Index i = 0; i < count; ++i, inputs += n_inputs()) {
      const StreamFault fault = advance(inputs, step + i);
      if (fault != StreamFault::none) return {fault, i};
      samples_[i] = {live_.step(step + i), row_of(predictions_, i)};
      if (labels && !step_.take_label(live_, step + i - settings_.delay, labels + i * m, learns_,
                                      nullptr, row_of(targets_, i), samples_[i])) {
        return {StreamFault::label, i};
      }
      if (settings_.feedback && !(forced && step_.feed_label(fed_back_.data()))) count = i + 1;
      if (i + 1 < count && !settings_.watch->passes(watch_.data(), inputs + n_inputs())) {
        count = i + 1;
      }
    }

    if (count == 1) {
      // The output is checked first, so that a single row is done whole or not at all.
      learner_.predict(std::exchange(samples_[0].query, nullptr), predictions_.data());
      if (!give(0, out)) return {StreamFault::overflow, 0};
      if (samples_[0].weight > 0 && learner_.learn(samples_.data(), 1) == 0) {
        return {StreamFault::learner, 0};
      }
    } else {
      const Index done = learner_.learn(samples_.data(), count);
      if (done < count) return {StreamFault::learner, done};
      for (Index i = 0; i < count; ++i) {
        if (!give(i, out + i * m)) return {StreamFault::overflow, i};
      }
    }
    if (forced) step_.feed_label(fed_back_.data());
    return {};
  }

  StreamFault advance(const double* raw, Index step) {
    if (!settings_.watch->allows(raw)) return StreamFault::input;
    const Index n = settings_.layout.n_features, direct = settings_.layout.n_direct;
    VectorView<double> features(live_.step(step), learner_.n_features());
    features.data()[features.size()] =
        step_.read(watch_.data(), fed_back_.data(), raw, inputs_.data(), 1);
    const ConstVectorView<T> state(cursor_->step(inputs_.data()), n);
    features.head(n) = state.template cast<double>();
    if (settings_.layout.squared) {
      features.segment(n, n) = state.cwiseAbs2().template cast<double>();
    }
    features.tail(direct) = inputs_.head(direct).template cast<double>();
    return OnlineLearner::moderate(features) ? StreamFault::none : StreamFault::overflow;
  }

  bool give(Index i, T* out) {
    double* outputs = row_of(predictions_, i);
    activate(settings_.activation, outputs, n_outputs());
    const bool settles = step_.settles(clock_.data());
    return step_.give(live_, settles ? live_.step(clock_[kStepsTaken] + i) : nullptr, outputs, out);
  }

  OnlineLearner& learner_;
  bool learns_ = !dynamic_cast<const FixedReadout*>(&learner_);
  StreamSettings settings_;
  LiveStep<T> step_;
  StreamState<T> s_;
  std::unique_ptr<Cursor<T>> cursor_;
  Index work_;
  Vector<T> inputs_;
  Vector<double> fed_back_, watch_;  // These and the clock are working copies.
  Eigen::Matrix<Index, kClockSize, 1> clock_;
  LiveArrays live_;
  Matrix<double> predictions_, targets_;
  std::array<OnlineSample, OnlineLearner::kMaxBatch> samples_;
};

}  // namespace echolift
