// Forecasts from many origins at once, one in each SIMD lane.
#pragma once

#include <algorithm>
#include <memory>
#include <utility>

#include "echolift/core/progress.hpp"
#include "echolift/core/threads.hpp"
#include "echolift/models/temporal/sinks.hpp"

namespace echolift {

/// What a forecaster sees when row i is next, with level(i) the mean of the `level_rows` before it.
///
///   dynamics: [y(i-1) - level(i-1), exog(i)]
///   readout:  [features, y(i-lags .. i-1) - level(i), exog(i-exog_lags .. i+span-1)]
///             -> y(i .. i+span-1) - level(i)
struct ForecastWindows {
  Index lags, level_rows, exog_lags, span;

  Index past_rows() const { return std::max(lags, level_rows + 1); }
};

template <class T>
struct ForecastTask {
  ForecastWindows windows;
  ConstMatrixView<double> values, exog;  // rows are time
  ConstVectorView<Index> origins;        // the first row that each forecast is for
  ConstMatrixView<T> states;             // one an origin, from before the step for that row
  ConstMatrixView<T> weights;
  ConstVectorView<T> intercept;
  MatrixView<double> out;  // one row an origin: [step][column]
  HostReadout<T> host = {};
  // The last `n_delayed` inputs are known for `delay` rows from an origin, whatever the horizon.
  Index n_delayed = 0, delay = 1;

  Index horizon() const { return out.cols() / values.cols(); }
  Index n_direct() const {
    return windows.lags * values.cols() + (windows.exog_lags + windows.span) * exog.cols();
  }

  void check(const Dynamics<T>& dynamics) const {
    const auto& [lags, level_rows, exog_lags, span] = windows;
    const Index rows = values.rows(), width = values.cols();
    require(std::min({lags, level_rows, exog_lags}) >= 0 &&
                std::max({lags, level_rows, exog_lags}) <= rows && span > 0 &&
                span <= intercept.size(),
            "a window has a wrong length");
    require(n_delayed >= 0 && delay > 0, "the delay must be positive");
    require(width > 0 && exog.rows() == rows && dynamics.n_inputs == width + exog.cols(),
            "the series does not match the inputs of the dynamics");
    require((origins.array() >= std::max(windows.past_rows(), exog_lags) && origins.array() <= rows)
                .all(),
            "an origin lacks the rows before it");
    require(states.rows() == origins.size() && states.cols() == dynamics.state_size,
            "the states have a wrong shape");
    require(intercept.size() == span * width && weights.rows() == intercept.size() &&
                (host || weights.cols() == dynamics.n_features + n_direct()),
            "the readout's weights have a wrong shape");
    require(out.rows() == origins.size() && out.cols() > 0 && out.cols() % width == 0,
            "the output has a wrong shape");
  }
};

namespace detail {

/// One thread's workspace. A row of the series is stored [column][lane].
template <class T>
class Forecaster {
 public:
  Forecaster(const Dynamics<T>& dynamics, const ForecastTask<T>& task, bool wide)
      : task_(task),
        windows_(task.windows),
        readout_{{dynamics.n_features, false, task.n_direct()},
                 task.weights,
                 task.intercept,
                 Activation::identity,
                 task.host},
        cursor_(dynamics.cursor(wide)),
        lanes_(cursor_->lanes),
        row_(task.values.cols() * lanes_),
        between_reports_(
            Progress::interval((dynamics.work + task.weights.size() / windows_.span) * lanes_)),
        series_((windows_.past_rows() + task.horizon() + windows_.span) * row_),
        inputs_(dynamics.n_inputs * lanes_),
        direct_(task.n_direct() * lanes_),
        level_(row_),
        base_(row_),
        sum_(row_) {}

  void run(Index begin, Index end, Progress& progress) {
    [[maybe_unused]] const simd::FlushSubnormals flush;
    for (first_ = begin; first_ < end; first_ += lanes_) {
      count_ = std::min<Index>(lanes_, end - first_);
      load();
      roll(progress);
      store();
      progress.advance(count_);
    }
  }

 private:
  /// Spare lanes repeat the last origin.
  Index origin_of(int lane) const { return first_ + std::min<Index>(lane, count_ - 1); }
  T* at(Index step) { return series_.data() + (windows_.past_rows() + step) * row_; }

  void load() {
    for (int lane = 0; lane < lanes_; ++lane) {
      cursor_->load(lane, row_of(task_.states, origin_of(lane)));
      const Index width = task_.values.cols();
      const double* next = row_of(task_.values, task_.origins[origin_of(lane)]);
      for (Index j = 0; j < width; ++j) {
        // Only differences matter once there is a level, and float32 needs them small.
        const double base = base_[j * lanes_ + lane] = windows_.level_rows ? next[j - width] : 0;
        for (Index i = -windows_.past_rows(); i < 0; ++i) {
          at(i)[j * lanes_ + lane] = T(next[i * width + j] - base);
        }
      }
    }
    std::fill(sum_.begin(), sum_.end(), 0);
    for (Index i = -1 - windows_.level_rows; i < -1; ++i) {
      for (Index k = 0; k < row_; ++k) sum_[k] += at(i)[k];
    }
  }

  void roll(Progress& progress) {
    const Index window = windows_.level_rows, span = windows_.span;
    const double share = window ? 1.0 / double(window) : 0;
    for (Index i = 0;; ++i) {
      const T *last = at(i - 1), *dropped = at(i - 1 - window);
      for (Index k = 0; k < row_; ++k) {
        inputs_[k] = T(last[k] - share * sum_[k]);
        sum_[k] += double(last[k]) - dropped[k];
        level_[k] = T(share * sum_[k]);
      }
      read_exog(i, i + 1, inputs_.data() + row_);
      const T* features = cursor_->step(inputs_.data());
      if (i % span == 0) {
        predict(i, features);
        if (i + span >= task_.horizon()) return;
      }
      if ((i + 1) % between_reports_ == 0) progress.advance(0);
    }
  }

  void predict(Index step, const T* features) {
    const Index lags = windows_.lags, span = windows_.span;
    // Lanes fill whole vectors, but one lane of one column does not, so there time is the vector.
    if (row_ == 1) {
      VectorView<T>(direct_.data(), lags).array() =
          VectorView<T>(at(step - lags), lags).array() - level_[0];
    } else {
      MatrixView<T>(direct_.data(), lags, row_) =
          MatrixView<T>(at(step - lags), lags, row_).rowwise() - level();
    }
    read_exog(step - windows_.exog_lags, step + span, direct_.data() + lags * row_);
    readout_.apply(lanes_, features, direct_.data(), at(step));
    MatrixView<T>(at(step), span, row_).rowwise() += level();
  }

  auto level() { return VectorView<T>(level_.data(), row_).transpose(); }

  /// Rows past the horizon or the delay, or past the data, repeat the last one.
  void read_exog(Index begin, Index end, T* to) const {
    const Index width = task_.exog.cols();
    for (int lane = 0; width && lane < lanes_; ++lane) {
      const Index origin = task_.origins[origin_of(lane)];
      for (Index j = 0; j < width; ++j) {
        const Index known = j < width - task_.n_delayed ? task_.horizon() : task_.delay;
        const Index last = std::min(origin + known, task_.exog.rows()) - 1;
        for (Index i = begin; i < end; ++i) {
          to[((i - begin) * width + j) * lanes_ + lane] =
              T(task_.exog(std::min(origin + i, last), j));
        }
      }
    }
  }

  void store() {
    const Index width = task_.values.cols(), horizon = task_.horizon();
    for (int lane = 0; lane < count_; ++lane) {
      double* to = row_of(task_.out, first_ + lane);
      for (Index i = 0; i < horizon; ++i) {
        for (Index j = 0; j < width; ++j) {
          to[i * width + j] = base_[j * lanes_ + lane] + at(i)[j * lanes_ + lane];
        }
      }
    }
  }

  ForecastTask<T> task_;
  ForecastWindows windows_;
  LinearReadout<T> readout_;
  std::unique_ptr<Cursor<T>> cursor_;
  int lanes_;
  Index row_, between_reports_;
  Index first_ = 0, count_ = 0;  // the origins in the lanes
  Buffer<T> series_, inputs_, direct_, level_;
  Buffer<double> base_, sum_;
};

}  // namespace detail

/// Forecasts `span` rows at a time, and takes them as observed until the horizon is reached.
template <class T>
void forecast(const Dynamics<T>& dynamics, const ForecastTask<T>& task, Progress& progress) {
  task.check(dynamics);
  const Index n = task.origins.size();
  const bool wide = dynamics.has_lanes && n > 2;
  const Index lanes = wide ? simd::kLine<T> : 1, groups = ceil_div(n, lanes);
  const double blocks = double(ceil_div(task.horizon(), task.windows.span));
  const double work = blocks * double(task.weights.size()) +
                      ((blocks - 1) * double(task.windows.span) + 1) * double(dynamics.work);
  const Index threads = dynamics.one_thread || task.host ? 1 : threads_for(double(n) * work / 4);
  const Index parts = std::min(groups, threads);
  parallel_ranges(groups, parts, [&](Index begin, Index end) {
    detail::Forecaster<T>(dynamics, task, wide)
        .run(begin * lanes, std::min(end * lanes, n), progress);
  });
}

/// Dynamics whose features are the whole state of others, so that `drive` can record states.
template <class T>
class StatesOf final : public Dynamics<T> {
 public:
  explicit StatesOf(std::shared_ptr<const Dynamics<T>> inner)
      : Dynamics<T>(*inner), inner_(std::move(inner)) {
    this->n_features = this->state_size;
  }

  std::unique_ptr<Cursor<T>> cursor(bool wide) const override {
    return std::make_unique<Recorder>(inner_->cursor(wide), this->state_size);
  }

 private:
  class Recorder final : public Cursor<T> {
   public:
    Recorder(std::unique_ptr<Cursor<T>> inner, Index size)
        : Cursor<T>(inner->lanes), inner_(std::move(inner)), one_(size), all_(size * this->lanes) {}

    void load(int lane, const T* state) override { inner_->load(lane, state); }
    void save(int lane, T* state) const override { inner_->save(lane, state); }
    void expect(const T* inputs, Index count, Index stride) override {
      if (one_.empty()) inner_->expect(inputs, count, stride);  // A state is read at every step.
    }

    const T* step(const T* inputs) override {
      inner_->step(inputs);
      for (int lane = 0; lane < this->lanes; ++lane) {
        inner_->save(lane, one_.data());
        for (Index j = 0; j < size_of(one_); ++j) all_[j * this->lanes + lane] = one_[j];
      }
      return all_.data();
    }

   private:
    std::unique_ptr<Cursor<T>> inner_;
    Buffer<T> one_, all_;
  };

  std::shared_ptr<const Dynamics<T>> inner_;
};

}  // namespace echolift
