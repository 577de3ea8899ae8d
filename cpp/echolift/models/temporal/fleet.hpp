// Many live streams on one set of weights, which take each step together in the SIMD lanes.
#pragma once

#include <memory>

#include "echolift/core/threads.hpp"
#include "echolift/models/temporal/live_step.hpp"

namespace echolift {

/// The `LiveArrays` with one row per stream. `states` has one per block of lanes, as [value][lane].
template <class T>
struct FleetState {
  MatrixView<T> states;
  MatrixView<double> fed_back;  // without columns, unless there is feedback
  MatrixView<double> history;   // of the last delay + 1 steps, if the streams learn
  MatrixView<Index> clocks;
  MatrixView<double> watches;
};

/// The dynamics, the readout's weights, the learners and the arrays must outlive it.
template <class T>
class Fleet {
 public:
  static int lanes_of(const Dynamics<T>& dynamics) {
    return dynamics.has_lanes ? simd::kLine<T> : 1;
  }

  /// With `learners`, each stream has its own in place of the weights of `readout`.
  Fleet(const Dynamics<T>& dynamics, LinearReadout<T> readout, std::vector<OnlineLearner*> learners,
        const StreamSettings& settings, FleetState<T> state)
      : dynamics_(dynamics),
        readout_(std::move(readout)),
        learners_(std::move(learners)),
        settings_(settings),
        s_(state),
        lanes_(lanes_of(dynamics)),
        n_inputs_(LiveStep<T>(dynamics, settings, n_outputs()).n_inputs()) {
    const Index n = n_streams(), width = readout_.layout.width();
    const auto suits = [&](const OnlineLearner* learner) {
      return learner && learner->n_features() == width && learner->n_targets() == n_outputs();
    };
    require((learners_.empty() || size_of(learners_) == n) && settings.layout.width() == width &&
                std::all_of(learners_.begin(), learners_.end(), suits),
            "the readouts do not match the fleet");
    require(s_.states.rows() == ceil_div(n, lanes_) &&
                s_.states.cols() == dynamics.state_size * lanes_ && s_.fed_back.rows() == n &&
                s_.fed_back.cols() == dynamics.n_inputs - n_inputs_ && s_.history.rows() == n &&
                (learners_.empty() || s_.history.cols() == (settings.delay + 1) * (width + 1)) &&
                s_.clocks.cols() == kClockSize && (s_.clocks.leftCols(2).array() >= 0).all() &&
                s_.watches.rows() == n && s_.watches.cols() == settings.watch->size(),
            "the state of the fleet has a wrong shape");
  }

  Index n_streams() const { return s_.clocks.rows(); }
  Index n_inputs() const { return n_inputs_; }
  Index n_outputs() const { return readout_.n_outputs(); }

  /// Steps the streams that are `active`, or all if that is null. `labels` may be null. A stream
  /// that is idle or overflows stays as it was, and gives NaN. So that it keeps time, one whose
  /// reading is refused steps on what stands in for that; it gives NaN too. One whose label is
  /// refused only learns nothing. Returns how many have a fault, or -1 if nothing was done because
  /// the watch `wakes`.
  Index tick(const double* inputs, const double* labels, const bool* active, T* out,
             std::int8_t* faults) {
    for (Index i = 0; i < n_streams(); ++i) {
      if (settings_.watch->wakes(inputs + i * n_inputs_) && (!active || active[i])) return -1;
    }
    const Index blocks = s_.states.rows();
    const Index work = dynamics_.work + (labels && !learners_.empty() ? learners_[0]->work() : 0);
    const bool alone = dynamics_.one_thread || readout_.host;
    const Index threads = alone ? 1 : threads_for(double(work) * double(n_streams()));
    while (size_of(workers_) < threads) workers_.push_back(std::make_unique<Worker>(*this));
    parallel_for(threads, [&](Index part) {
      [[maybe_unused]] const simd::FlushSubnormals flush;
      for (Index b = blocks * part / threads; b < blocks * (part + 1) / threads; ++b) {
        workers_[part]->run(b, inputs, labels, active, out, faults);
      }
    });
    return n_streams() - std::count(faults, faults + n_streams(), 0);
  }

 private:
  class Worker {
   public:
    explicit Worker(Fleet& fleet)
        : f_(fleet),
          step_(f_.dynamics_, f_.settings_, f_.n_outputs()),
          cursor_(f_.dynamics_.cursor(f_.lanes_ > 1)),
          inputs_(f_.dynamics_.n_inputs * f_.lanes_),
          outputs_(f_.n_outputs() * f_.lanes_),
          after_(f_.s_.states.cols()),
          spare_(f_.dynamics_.state_size),
          features_(f_.lanes_, f_.readout_.layout.width()),
          wide_(features_.cols()),
          own_(f_.n_outputs()),
          targets_(f_.n_outputs()) {}

    void run(Index block, const double* inputs, const double* labels, const bool* active, T* out,
             std::int8_t* faults) {
      FleetState<T>& s = f_.s_;
      const int lanes = f_.lanes_;
      const Index first = block * lanes, m = f_.n_outputs();
      const int count = int(std::min<Index>(lanes, f_.n_streams() - first));
      const bool learns = !f_.learners_.empty();
      bool moves[simd::kLine<T>] = {};
      double weights[simd::kLine<T>];
      T* rows[simd::kLine<T>] = {};  // of the lanes whose features are needed
      for (int lane = 0; lane < count; ++lane) {
        const Index i = first + lane;
        const double* raw = inputs + i * f_.n_inputs_;
        moves[lane] = !active || active[i];
        const bool refused = moves[lane] && !f_.settings_.watch->allows(raw);
        faults[i] = std::int8_t(refused ? StreamFault::input : StreamFault::none);
        if (!moves[lane]) continue;
        weights[lane] = step_.read(row_of(s.watches, i), row_of(s.fed_back, i), raw,
                                   inputs_.data() + lane, lanes);
        if (learns || step_.settles(row_of(s.clocks, i))) rows[lane] = row_of(features_, lane);
      }
      std::fill_n(out + first * m, count * m, kMissing);
      if (std::count(moves, moves + lanes, true) == 0) return;
      for (int lane = 0; lane < lanes; ++lane) {
        for (Index j = lane; !moves[lane] && j < size_of(inputs_); j += lanes) inputs_[j] = 0;
      }

      T* states = row_of(s.states, block);
      const VectorView<T> spare(spare_.data(), spare_.size());
      cursor_->load_lanes(states, spare);
      const T* features = cursor_->step(inputs_.data());
      if (!learns) f_.readout_.apply(lanes, features, inputs_.data(), outputs_.data());
      f_.readout_.layout.write_rows(LaneStep<T>{lanes, features, inputs_.data(), {}, {}, {}}, rows);
      for (int lane = 0; lane < count; ++lane) {
        const Index i = first + lane;
        if (!moves[lane]) continue;
        if (rows[lane]) wide_ = features_.row(lane).template cast<double>();
        const StreamFault fault =
            finish(i, lane, weights[lane], labels ? labels + i * m : nullptr, out + i * m);
        if (faults[i]) std::fill_n(out + i * m, m, kMissing);
        if (fault != StreamFault::none) faults[i] = std::int8_t(fault);
        moves[lane] = fault != StreamFault::overflow;
      }

      if (std::count(moves, moves + lanes, true) == lanes) {
        return cursor_->save_lanes(states, spare);
      }
      cursor_->save_lanes(after_.data(), spare);
      for (int lane = 0; lane < count; ++lane) {
        for (Index j = lane; moves[lane] && j < size_of(after_); j += lanes) states[j] = after_[j];
      }
    }

   private:
    static constexpr T kMissing = std::numeric_limits<T>::quiet_NaN();

    StreamFault finish(Index i, int lane, double weight, const double* label, T* out) {
      FleetState<T>& s = f_.s_;
      const Index m = f_.n_outputs(), delay = f_.settings_.delay;
      OnlineLearner* learner = f_.learners_.empty() ? nullptr : f_.learners_[i];
      LiveArrays live{f_.settings_.feedback ? row_of(s.fed_back, i) : nullptr,
                      {row_of(s.history, i), delay + 1, wide_.size() + 1},
                      row_of(s.clocks, i),
                      row_of(s.watches, i),
                      learner};
      if (learner) {
        if (!OnlineLearner::moderate(wide_)) return StreamFault::overflow;
        learner->predict(wide_.data(), own_.data());
        activate(f_.readout_.activation, own_.data(), m);
      } else {
        for (Index k = 0; k < m; ++k) own_[k] = outputs_[k * f_.lanes_ + lane];
      }
      if (!step_.give(live, wide_.data(), own_.data(), out)) return StreamFault::overflow;
      const Index step = live.clock[kStepsTaken]++;
      if (learner) {
        std::copy_n(wide_.data(), wide_.size(), live.step(step));
        live.weight(step) = weight;
      }
      if (!label || (!learner && delay > 0)) return StreamFault::none;

      OnlineSample sample;
      if (!step_.take_label(live, step - delay, label, learner, own_.data(), targets_.data(),
                            sample)) {
        return StreamFault::label;
      }
      if (delay == 0) step_.feed_label(live.fed_back);
      const bool refused = sample.weight > 0 && learner->learn(&sample, 1) == 0;
      return refused ? StreamFault::learner : StreamFault::none;
    }

    Fleet& f_;
    LiveStep<T> step_;
    std::unique_ptr<Cursor<T>> cursor_;
    Buffer<T> inputs_, outputs_, after_;
    Vector<T> spare_;
    Matrix<T> features_;
    Vector<double> wide_, own_, targets_;
  };

  const Dynamics<T>& dynamics_;
  LinearReadout<T> readout_;
  std::vector<OnlineLearner*> learners_;
  StreamSettings settings_;
  FleetState<T> s_;
  int lanes_;
  Index n_inputs_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace echolift
