// The echo state reservoir: x <- (1 - leak) x + leak f(W x + W_in u + b).
#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>
#include <variant>

#include "echolift/core/hash.hpp"
#include "echolift/core/threads.hpp"
#include "echolift/kernels/reservoir_step.hpp"
#include "echolift/models/temporal/dynamics.hpp"

namespace echolift {

/// A square matrix in compressed sparse rows.
template <class T>
struct SparseRows {
  ConstVectorView<Index> starts, columns;
  ConstVectorView<T> values;
};

template <class T>
struct ReservoirSettings {
  Activation activation = Activation::tanh;
  T leak = 1;
  T noise = 0;  // training noise is uniform on [-noise, noise)
  /// If set, the host applies this to the units' drives in place, before `activation`.
  std::function<void(VectorView<T>)> host_activation = {};
};

template <class T>
class Reservoir final : public Dynamics<T> {
  static constexpr int kLine = simd::kLine<T>;

 public:
  Reservoir(const SparseRows<T>& w, ConstMatrixView<T> input_weights, ConstVectorView<T> bias,
            ReservoirSettings<T> settings)
      : Reservoir(input_weights, bias, settings) {
    const Index n = this->n_features;
    require(w.starts.size() == n + 1 && w.starts[0] == 0 && w.starts[n] == w.values.size() &&
                w.columns.size() == w.values.size() &&
                std::is_sorted(w.starts.data(), w.starts.data() + n + 1) &&
                (w.columns.array() >= 0 && w.columns.array() < n).all(),
            "the sparse weights are not a valid square matrix of the reservoir's size");
    const auto length = [&](Index unit) {
      return unit < n ? w.starts[unit + 1] - w.starts[unit] : 0;
    };
    // A slice is as long as its longest row, so rows of uneven length are grouped by length.
    if (measure_slices(length) > w.values.size() * 9 / 8 + 16 * kLine) {
      std::stable_sort(units_.begin(), units_.end(),
                       [&](Index a, Index b) { return length(a) > length(b); });
      in_order_ = false;
    }
    const Index entries = measure_slices(length);
    if (padded_ * sizeof(T) > std::numeric_limits<std::uint16_t>::max()) {
      columns_ = Buffer<std::uint32_t>();
    }
    std::visit([&](auto& columns) { columns.resize(entries); }, columns_);
    fill(input_weights, bias, padded_, [&](Index unit, Index weight_at, Index column_at) {
      for (Index k = 0; k < length(unit); ++k) {
        weights_[weight_at + k * kLine] = w.values[w.starts[unit] + k];
        const std::size_t offset = w.columns[w.starts[unit] + k] * sizeof(T);
        std::visit([&](auto& columns) { columns[column_at + k * kLine] = offset; }, columns_);
      }
    });
  }

  Reservoir(ConstMatrixView<T> w, ConstMatrixView<T> input_weights, ConstVectorView<T> bias,
            ReservoirSettings<T> settings)
      : Reservoir(input_weights, bias, settings) {
    require(w.rows() == bias.size() && w.cols() == bias.size(), "the weights have a wrong shape");
    fill(input_weights, bias, 0, [&](Index unit, Index weight_at, Index) {
      for (Index j = 0; j < w.cols(); ++j) weights_[weight_at + j * kLine] = w(unit, j);
    });
  }

  std::unique_ptr<Cursor<T>> cursor(bool wide) const override {
    return std::make_unique<State>(*this, wide ? kLine : 1);
  }

 private:
  class State final : public Cursor<T> {
   public:
    State(const Reservoir& reservoir, int lanes)
        : Cursor<T>(lanes),
          r_(reservoir),
          now_((r_.padded_ + r_.n_inputs) * lanes),
          next_(now_.size()) {}

    void load(int lane, const T* state) override {
      for (Index j = 0; j < r_.n_features; ++j) at(j, lane) = state ? state[j] : 0;
      for (Index j = r_.n_features; j < r_.padded_; ++j) at(j, lane) = 0;
    }
    void save(int lane, T* state) const override {
      for (Index j = 0; j < r_.n_features; ++j) state[j] = now_[j * this->lanes + lane];
    }
    const T* step(const T* inputs) override {
      std::copy_n(inputs, r_.n_inputs * this->lanes, now_.data() + r_.padded_ * this->lanes);
      r_.advance(this->lanes, now_.data(), next_.data());
      now_.swap(next_);
      return now_.data();
    }
    void jitter(int lane, std::uint64_t key) override {
      const T noise = r_.settings_.noise;
      if (noise == 0) return;
      for (Index j = 0; j < r_.n_features; ++j) at(j, lane) += noise * T(signed_uniform(key, j));
    }

   private:
    T& at(Index unit, int lane) { return now_[unit * this->lanes + lane]; }

    const Reservoir& r_;
    Buffer<T> now_, next_;
  };

  Reservoir(ConstMatrixView<T> input_weights, ConstVectorView<T> bias,
            ReservoirSettings<T> settings)
      : settings_(settings),
        padded_(round_up(bias.size(), kLine)),
        units_(padded_),
        lengths_(padded_ / kLine),
        bias_(padded_) {
    require(bias.size() > 0 && bias.size() < (1 << 28), "the number of units is out of range");
    require(input_weights.rows() == bias.size(), "the input weights need one row per unit");
    this->n_features = this->state_size = bias.size();
    this->n_inputs = input_weights.cols();
    this->one_thread = bool(settings.host_activation);
    this->has_lanes = !this->one_thread;
    this->may_forget = !this->one_thread;
    std::iota(units_.begin(), units_.end(), 0);
  }

  /// Sets each slice's length, and returns the entries that all of them hold.
  template <class Length>
  Index measure_slices(Length length) {
    std::fill(lengths_.begin(), lengths_.end(), 0);
    for (Index row = 0; row < padded_; ++row) {
      lengths_[row / kLine] = std::max<Index>(lengths_[row / kLine], length(units_[row]));
    }
    return std::accumulate(lengths_.begin(), lengths_.end(), Index{0}) * kLine;
  }

  /// Lays out the bias and the input weights, and has `fill_row` place each row of W.
  template <class FillRow>
  void fill(ConstMatrixView<T> input_weights, ConstVectorView<T> bias, Index dense_begin,
            FillRow fill_row) {
    dense_begin_ = dense_begin;
    entries_before_.assign(1, 0);
    for (const Index length : lengths_) {
      entries_before_.push_back(entries_before_.back() + length * kLine);
    }
    weights_.resize(weights_before(size_of(lengths_)));
    for (Index row = 0; row < padded_; ++row) {
      const Index unit = units_[row], slice = row / kLine, within = row % kLine;
      if (unit >= bias.size()) continue;
      bias_[row] = bias[unit];
      fill_row(unit, weights_before(slice) + within, entries_before_[slice] + within);
      const Index inputs_at = weights_before(slice + 1) - this->n_inputs * kLine + within;
      for (Index j = 0; j < this->n_inputs; ++j) {
        weights_[inputs_at + j * kLine] = input_weights(unit, j);
      }
    }
    this->work = size_of(weights_) + 10 * padded_;
  }

  Index weights_before(Index slice) const {
    return entries_before_[slice] + slice * kLine * (padded_ + this->n_inputs - dense_begin_);
  }

  void multiply(Index first, Index last, int lanes, const T* z, T* out) const {
    std::visit(
        [&](const auto& columns) {
          const kernels::Slices<T, typename std::decay_t<decltype(columns)>::value_type> slices{
              last - first,
              lengths_.data() + first,
              columns.data() + entries_before_[first],
              weights_.data() + weights_before(first),
              bias_.data() + first * kLine,
              units_.data() + first * kLine,
              in_order_,
              dense_begin_,
              padded_ + this->n_inputs};
          lanes == 1 ? kernels::multiply_one(slices, z, out)
                     : kernels::multiply_lanes(slices, z, out);
        },
        columns_);
  }

  void advance(int lanes, const T* z, T* next) const {
    const Index slices = size_of(lengths_), line = kLine * lanes;
    const auto finish = [&](Index first, Index last) {
      kernels::leak_into(settings_.activation, settings_.leak, z + first * line,
                         next + first * line, (last - first) * line);
    };
    // Threads within one trajectory pay only when a step takes far longer than their barrier.
    constexpr Index kWorkWorthSharing = 200'000;
    if (lanes > 1 || this->one_thread || this->work < kWorkWorthSharing) {
      multiply(0, slices, lanes, z, next);
      if (this->one_thread) settings_.host_activation({next, this->n_features});
      return finish(0, slices);
    }
    parallel_ranges(slices, threads_for(double(this->work)), [&](Index first, Index last) {
      [[maybe_unused]] const simd::FlushSubnormals flush;
      multiply(first, last, 1, z, next);
      if (in_order_) finish(first, last);
    });
    if (!in_order_) finish(0, slices);
  }

  ReservoirSettings<T> settings_;
  Index padded_;  // the units, rounded up to whole slices; the inputs follow them
  Index dense_begin_ = 0;
  bool in_order_ = true;
  std::vector<std::int32_t> units_, lengths_;
  std::vector<Index> entries_before_;
  std::variant<Buffer<std::uint16_t>, Buffer<std::uint32_t>> columns_;
  Buffer<T> weights_, bias_;
};

}  // namespace echolift
