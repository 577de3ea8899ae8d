// Where features go as they are made: into rows of a matrix, or straight through a linear readout.
#pragma once

#include <algorithm>
#include <functional>

#include "echolift/core/activation.hpp"
#include "echolift/kernels/lanes.hpp"
#include "echolift/models/temporal/dynamics.hpp"
#include "echolift/models/temporal/settling.hpp"

namespace echolift {

/// One step of a cursor. Features and inputs are stored [value][lane].
template <class T>
struct LaneStep {
  int lanes;
  const T* features;
  const T* inputs;
  const Index* rows;  // each lane's row in the batch, or -1 if the lane is idle
  const Index* sequences;
  T* scratch;      // this thread's, of scratch_size values per lane
  Index part = 0;  // which part of the work this is, below kMostParts
};

/// Threads share a sink, each with rows of its own.
template <class T>
class Sink {
 public:
  virtual ~Sink() = default;
  virtual void take(const LaneStep<T>& step) const = 0;
  /// Called when a thread has no more steps for this scratch.
  virtual void finish(int /*lanes*/, T* /*scratch*/, Index /*part*/) const {}

  Index scratch_size = 0;
  /// Whether a row may be taken again, replacing the earlier result. If not, no sequence is split,
  /// and each one's rows arrive once, in order, on one thread.
  bool overwrites = true;
  bool one_thread = false;  // as for Dynamics
};

/// What a readout sees: [x, x squared if `squared`, the first `n_direct` inputs].
struct FeatureLayout {
  Index n_features;
  bool squared = false;
  Index n_direct = 0;

  Index direct_begin() const { return n_features * (squared ? 2 : 1); }
  Index width() const { return direct_begin() + n_direct; }

  template <class T>
  bool suits(const Dynamics<T>& dynamics) const {
    return n_features == dynamics.n_features && n_direct >= 0 && n_direct <= dynamics.n_inputs;
  }

  /// Writes each lane's values to rows[lane], unless that is null.
  template <class T>
  void write_rows(const LaneStep<T>& step, T* const* rows) const {
    const Index n = n_features;
    if (std::none_of(rows, rows + step.lanes, [](const T* row) { return row; })) return;
    if (step.lanes == 1) {
      std::copy_n(step.features, n, rows[0]);
    } else {
      kernels::lanes_to_rows(step.features, n, rows);
    }
    for (int lane = 0; lane < step.lanes; ++lane) {
      T* row = rows[lane];
      if (!row) continue;
      if (squared) VectorView<T>(row + n, n) = VectorView<T>(row, n).cwiseAbs2();
      for (Index j = 0; j < n_direct; ++j) {
        row[direct_begin() + j] = step.inputs[j * step.lanes + lane];
      }
    }
  }
};

template <class T>
class FeatureRows final : public Sink<T> {
 public:
  /// `places`, if given, has for each row of the batch its row in `out`, or -1 to leave it out.
  FeatureRows(FeatureLayout layout, MatrixView<T> out, const Index* places = nullptr)
      : layout_(layout), out_(out.data()), places_(places) {
    require(out.cols() == layout.width(), "the output needs one column per feature");
  }

  void take(const LaneStep<T>& step) const override {
    T* rows[simd::kLine<T>] = {};
    for (int lane = 0; lane < step.lanes; ++lane) {
      const Index row = step.rows[lane], place = row >= 0 && places_ ? places_[row] : row;
      rows[lane] = place < 0 ? nullptr : out_ + place * layout_.width();
    }
    layout_.write_rows(step, rows);
  }

 private:
  FeatureLayout layout_;
  T* out_;
  const Index* places_;
};

/// A readout that the host computes. Each argument has one row per value and one column per lane.
template <class T>
using HostReadout =
    std::function<void(ConstMatrixView<T> features, ConstMatrixView<T> direct, MatrixView<T> out)>;

/// y = f(weights features + intercept), or y = f(host(features)), for which no weights are needed.
template <class T>
struct LinearReadout {
  FeatureLayout layout;
  ConstMatrixView<T> weights;
  ConstVectorView<T> intercept;
  Activation activation = Activation::identity;
  HostReadout<T> host = {};

  Index n_outputs() const { return intercept.size(); }
  bool is_consistent() const {
    return weights.rows() == n_outputs() && (host || weights.cols() == layout.width());
  }

  /// Writes out[output][lane].
  void apply(int lanes, const T* features, const T* inputs, T* out) const {
    const Index n = layout.n_features;
    if (host)
      host({features, n, lanes}, {inputs, layout.n_direct, lanes}, {out, n_outputs(), lanes});
    for (Index m = 0; !host && lanes == 1 && m < n_outputs(); ++m) {
      const T *w = row_of(weights, m), *direct = w + layout.direct_begin();
      out[m] = intercept[m] + kernels::dot<false>(direct, inputs, layout.n_direct) +
               kernels::dot<false>(w, features, n);
      if (layout.squared) out[m] += kernels::dot<true>(w + n, features, n);
    }
    if (!host && lanes > 1) {
      for (Index m = 0; m < n_outputs(); ++m) std::fill_n(out + m * lanes, lanes, intercept[m]);
      const auto add = [&](auto multiply, Index column, const T* values, Index count) {
        multiply(weights.data() + column, n_outputs(), weights.cols(), values, count, out);
      };
      add(kernels::add_lane_products<false, T>, 0, features, n);
      add(kernels::add_lane_products<false, T>, layout.direct_begin(), inputs, layout.n_direct);
      if (layout.squared) add(kernels::add_lane_products<true, T>, n, features, n);
    }
    if (activation != Activation::identity) activate(activation, out, n_outputs() * lanes);
  }
};

template <class T>
class OutputRows final : public Sink<T> {
 public:
  OutputRows(const LinearReadout<T>& readout, MatrixView<T> out)
      : readout_(readout), out_(out.data()) {
    require(readout.is_consistent(), "the readout's weights have a wrong shape");
    require(out.cols() == readout.n_outputs(), "the output needs one column per target");
    this->scratch_size = readout.n_outputs();
    this->one_thread = bool(readout.host);
  }

  /// `left` has each sequence's count, as `Settling::apply` keeps it.
  void settle(const Settling& settling, Index* left) {
    require(settling.suits(readout_.layout.width(), readout_.n_outputs()),
            "the settling does not match the readout");
    settling_ = &settling;
    left_ = left;
    this->scratch_size += readout_.layout.width();
    this->overwrites = false;
  }

  void take(const LaneStep<T>& step) const override {
    readout_.apply(step.lanes, step.features, step.inputs, step.scratch);
    const Index n = readout_.n_outputs();
    for (int lane = 0; lane < step.lanes; ++lane) {
      if (step.rows[lane] < 0) continue;
      T* row = out_ + step.rows[lane] * n;
      for (Index m = 0; m < n; ++m) row[m] = step.scratch[m * step.lanes + lane];
    }
    if (settling_) settle_lanes(step);
  }

 private:
  void settle_lanes(const LaneStep<T>& step) const {
    const Index n = readout_.n_outputs();
    T* features[simd::kLine<T>] = {};
    for (int lane = 0; lane < step.lanes; ++lane) {
      if (step.rows[lane] < 0 || left_[step.sequences[lane]] == 0) continue;
      features[lane] = step.scratch + n * step.lanes + lane * readout_.layout.width();
    }
    readout_.layout.write_rows(step, features);
    for (int lane = 0; lane < step.lanes; ++lane) {
      if (!features[lane]) continue;
      settling_->apply(left_[step.sequences[lane]], features[lane], out_ + step.rows[lane] * n);
    }
  }

  LinearReadout<T> readout_;
  T* out_;
  const Settling* settling_ = nullptr;
  Index* left_ = nullptr;
};

}  // namespace echolift
