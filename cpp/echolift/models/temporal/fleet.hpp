// Many live streams on one set of weights, which take each step together in the SIMD lanes.
#pragma once

#include "echolift/core/threads.hpp"
#include "echolift/models/temporal/stream.hpp"

namespace echolift {

/// One row per stream, except for `states`, which has one per block of lanes, as [value][lane].
template <class T>
struct FleetState {
  MatrixView<T> states;
  MatrixView<double> fed_back;  // without columns, unless there is feedback
  MatrixView<double> history;   // the features of the last delay + 1 steps, if the streams learn
  MatrixView<Index> clocks;     // the steps taken, and the first step that may be taught
  MatrixView<double> watches;   // without columns, if there is no watch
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
        const Watch* watch, bool feedback, Index delay, FleetState<T> state)
      : dynamics_(dynamics),
        readout_(std::move(readout)),
        learners_(std::move(learners)),
        watch_(watch),
        delay_(delay),
        s_(state),
        lanes_(lanes_of(dynamics)),
        n_fed_(feedback ? n_outputs() : 0) {
    const Index n = n_streams(), width = readout_.layout.width();
    const auto suits = [&](const OnlineLearner* learner) {
      return learner && learner->n_features() == width && learner->n_targets() == n_outputs();
    };
    require((learners_.empty() || size_of(learners_) == n) && delay >= 0 &&
                std::all_of(learners_.begin(), learners_.end(), suits) &&
                n_inputs() >= readout_.layout.n_direct &&
                (!watch || watch->suits(n_inputs(), n_outputs())),
            "the readouts do not match the fleet");
    require(s_.states.rows() == ceil_div(n, lanes_) &&
                s_.states.cols() == dynamics.state_size * lanes_ && s_.fed_back.rows() == n &&
                s_.fed_back.cols() == n_fed_ && s_.history.rows() == n &&
                (learners_.empty() || s_.history.cols() == (delay + 1) * width) &&
                s_.clocks.cols() == 2 && (s_.clocks.array() >= 0).all() && s_.watches.rows() == n &&
                s_.watches.cols() == (watch ? watch->size() : 0),
            "the state of the fleet has a wrong shape");
  }

  Index n_streams() const { return s_.clocks.rows(); }
  Index n_inputs() const { return dynamics_.n_inputs - n_fed_; }
  Index n_outputs() const { return readout_.n_outputs(); }

  /// Steps the streams that are `active`, or all if that is null. `labels` may be null. A stream
  /// that is idle, or whose reading or output is bad, stays as it was and gives NaN. One whose
  /// label is refused only learns nothing. Returns how many have a fault.
  Index tick(const double* inputs, const double* labels, const bool* active, T* out,
             std::int8_t* faults) {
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
          cursor_(f_.dynamics_.cursor(f_.lanes_ > 1)),
          inputs_(f_.dynamics_.n_inputs * f_.lanes_),
          outputs_(f_.n_outputs() * f_.lanes_),
          after_(f_.s_.states.cols()),
          spare_(f_.dynamics_.state_size),
          features_(f_.lanes_, f_.readout_.layout.width()),
          watches_(f_.lanes_, f_.s_.watches.cols()),
          wide_(features_.cols()),
          seen_(f_.n_inputs()),
          values_(3, f_.n_outputs()) {}

    void run(Index block, const double* inputs, const double* labels, const bool* active, T* out,
             std::int8_t* faults) {
      const int lanes = f_.lanes_;
      const Index first = block * lanes, m = f_.n_outputs();
      const int count = int(std::min<Index>(lanes, f_.n_streams() - first));
      bool moves[simd::kLine<T>] = {};
      for (int lane = 0; lane < count; ++lane) {
        const Index i = first + lane;
        const bool asked = !active || active[i];
        moves[lane] = asked && read(i, lane, inputs + i * f_.n_inputs());
        faults[i] = std::int8_t(asked && !moves[lane] ? StreamFault::input : StreamFault::none);
      }
      std::fill_n(out + first * m, count * m, std::numeric_limits<T>::quiet_NaN());
      if (std::count(moves, moves + lanes, true) == 0) return;
      for (int lane = 0; lane < lanes; ++lane) {
        for (Index j = lane; !moves[lane] && j < size_of(inputs_); j += lanes) inputs_[j] = 0;
      }

      T* states = row_of(f_.s_.states, block);
      const VectorView<T> spare(spare_.data(), spare_.size());
      cursor_->load_lanes(states, spare);
      const T* features = cursor_->step(inputs_.data());
      if (f_.learners_.empty()) {
        f_.readout_.apply(lanes, features, inputs_.data(), outputs_.data());
      } else {
        T* rows[simd::kLine<T>] = {};
        for (int lane = 0; lane < count; ++lane) rows[lane] = row_of(features_, lane);
        f_.readout_.layout.write_rows(LaneStep<T>{lanes, features, inputs_.data(), {}, {}, {}},
                                      rows);
      }
      for (int lane = 0; lane < count; ++lane) {
        const Index i = first + lane;
        if (!moves[lane]) continue;
        const StreamFault fault = finish(i, lane, labels ? labels + i * m : nullptr, out + i * m);
        faults[i] = std::int8_t(fault);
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
    bool read(Index i, int lane, const double* raw) {
      const Index d = f_.n_inputs();
      if (f_.watch_) {
        if (!f_.watch_->takes(raw)) return false;
        watches_.row(lane) = f_.s_.watches.row(i);
        f_.watch_->read(row_of(watches_, lane), raw, seen_.data());
        raw = seen_.data();
      }
      for (Index j = 0; j < d; ++j) {
        if (!fits<T>(raw[j])) return false;
        inputs_[j * f_.lanes_ + lane] = T(raw[j]);
      }
      for (Index k = 0; k < f_.n_fed_; ++k) {
        inputs_[(d + k) * f_.lanes_ + lane] = T(f_.s_.fed_back(i, k));
      }
      return true;
    }

    StreamFault finish(Index i, int lane, const double* label, T* out) {
      const Index m = f_.n_outputs();
      double *own = row_of(values_, 0), *shown = row_of(values_, 1);
      double* watch = row_of(watches_, lane);
      if (f_.learners_.empty()) {
        for (Index k = 0; k < m; ++k) own[k] = outputs_[k * f_.lanes_ + lane];
      } else {
        wide_ = features_.row(lane).template cast<double>();
        if (!OnlineLearner::moderate(wide_)) return StreamFault::overflow;
        f_.learners_[i]->predict(wide_.data(), own);
        activate(f_.readout_.activation, own, m);
      }
      for (Index k = 0; k < m; ++k) shown[k] = own[k];
      if (f_.watch_) f_.watch_->publish(watch, shown);
      if (!std::all_of(shown, shown + m, fits<T>)) return StreamFault::overflow;
      for (Index k = 0; k < m; ++k) out[k] = T(shown[k]);
      for (Index k = 0; k < f_.n_fed_; ++k) f_.s_.fed_back(i, k) = own[k];
      const Index step = f_.s_.clocks(i, 0)++;
      if (!f_.learners_.empty()) std::copy_n(wide_.data(), wide_.size(), features_at(i, step));
      const StreamFault fault =
          label ? teach(i, step - f_.delay_, label, watch) : StreamFault::none;
      if (f_.watch_) f_.s_.watches.row(i) = watches_.row(lane);
      return fault;
    }

    StreamFault teach(Index i, Index step, const double* given, double* watch) {
      const Index m = f_.n_outputs();
      const bool learns = !f_.learners_.empty();
      if (step < 0 || (!learns && f_.delay_ > 0)) return StreamFault::none;
      double *guess = row_of(values_, 0), *label = row_of(values_, 1), *target = row_of(values_, 2);
      std::copy_n(given, m, label);
      if (f_.delay_ > 0 && f_.watch_ && f_.watch_->acts()) {
        f_.learners_[i]->predict(features_at(i, step), guess);
        activate(f_.readout_.activation, guess, m);
      }
      OnlineSample sample{nullptr, nullptr, nullptr, target, 1};
      if (f_.watch_ && (sample.weight = f_.watch_->weigh(watch, label, guess, f_.delay_)) == 0) {
        return StreamFault::none;
      }
      const Lesson lesson = to_targets<T>(f_.readout_.activation, f_.n_fed_, label, m, target);
      if (lesson == Lesson::refused) return StreamFault::label;
      for (Index k = 0; f_.delay_ == 0 && k < f_.n_fed_; ++k) {
        if (!std::isnan(label[k])) f_.s_.fed_back(i, k) = label[k];
      }
      if (!learns || lesson == Lesson::unknown || step < f_.s_.clocks(i, 1))
        return StreamFault::none;
      sample.features = features_at(i, step);
      return f_.learners_[i]->learn(&sample, 1) ? StreamFault::none : StreamFault::learner;
    }

    double* features_at(Index i, Index step) {
      return row_of(f_.s_.history, i) + step % (f_.delay_ + 1) * wide_.size();
    }

    Fleet& f_;
    std::unique_ptr<Cursor<T>> cursor_;
    Buffer<T> inputs_, outputs_, after_;
    Vector<T> spare_;
    Matrix<T> features_;
    Matrix<double> watches_;
    Vector<double> wide_, seen_;
    Matrix<double> values_;
  };

  const Dynamics<T>& dynamics_;
  LinearReadout<T> readout_;
  std::vector<OnlineLearner*> learners_;
  const Watch* watch_;
  Index delay_;
  FleetState<T> s_;
  int lanes_;
  Index n_fed_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace echolift
