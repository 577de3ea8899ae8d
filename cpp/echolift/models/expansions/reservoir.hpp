// The echo state reservoir: x <- (1 - leak) C x + leak f(W x + W_in u + b). C is the identity,
// except in an edge-of-stability network.
#pragma once

#include <functional>
#include <optional>

#include "echolift/core/hash.hpp"
#include "echolift/core/threads.hpp"
#include "echolift/models/expansions/links.hpp"
#include "echolift/models/temporal/dynamics.hpp"

namespace echolift {

template <class T>
struct ReservoirSettings {
  Activation activation = Activation::tanh;
  T leak = 1;
  T noise = 0;  // training noise is uniform on [-noise, noise)
  /// If set, the host applies this to the units' drives in place, before `activation`.
  std::function<void(VectorView<T>)> host_activation = nullptr;
  std::vector<T> leaks = {};  // one per unit, in place of `leak`
};

template <class T>
class Reservoir final : public Dynamics<T> {
  static constexpr int kLine = simd::kLine<T>;

 public:
  /// `carry` is C, without inputs or runs.
  Reservoir(Links<T> links, ReservoirSettings<T> settings, std::optional<Links<T>> carry = {})
      : links_(std::move(links)), carry_(std::move(carry)), settings_(std::move(settings)) {
    const Index n = this->n_features = this->state_size = links_.n_units();
    require(settings_.leaks.empty() || size_of(settings_.leaks) == n, "a leak is needed per unit");
    require(!carry_ || (carry_->n_units() == n && carry_->n_inputs() == 0 &&
                        carry_->inputs_at() == carry_->padded()),
            "the carried weights do not match the reservoir");
    this->n_inputs = links_.n_inputs();
    this->work = links_.work() + 10 * links_.padded() + (carry_ ? carry_->work() : 0);
    this->one_thread = bool(settings_.host_activation);
    this->has_lanes = this->may_forget = !this->one_thread;
    if (!carry_) this->wide_cost = links_.wide_cost();
  }

  Reservoir(const SparseRows<T>& w, ConstMatrixView<T> input_weights, ConstVectorView<T> bias,
            ReservoirSettings<T> settings)
      : Reservoir(Links<T>(w, input_weights, bias), std::move(settings)) {}

  Reservoir(ConstMatrixView<T> w, ConstMatrixView<T> input_weights, ConstVectorView<T> bias,
            ReservoirSettings<T> settings)
      : Reservoir(Links<T>(w, input_weights, bias), std::move(settings)) {}

  std::unique_ptr<Cursor<T>> cursor(bool wide) const override {
    return std::make_unique<State>(*this, wide ? kLine : 1);
  }

 private:
  class State final : public Cursor<T> {
   public:
    State(const Reservoir& reservoir, int lanes)
        : Cursor<T>(lanes),
          r_(reservoir),
          now_((r_.links_.inputs_at() + r_.n_inputs) * lanes),
          next_(now_.size()),
          carried_(r_.carry_ ? now_.size() : 0),
          leaks_(r_.settings_.leaks.empty() ? 0 : now_.size(), T(1)) {
      for (Index j = 0; j < size_of(r_.settings_.leaks); ++j) {
        std::fill_n(leaks_.data() + j * lanes, lanes, r_.settings_.leaks[j]);
      }
    }

    void load(int lane, const T* state) override {
      for (Index j = 0; j < r_.n_features; ++j) at(j, lane) = state ? state[j] : 0;
      for (Index j = r_.n_features; j < r_.links_.padded(); ++j) at(j, lane) = 0;
    }
    void save(int lane, T* state) const override {
      for (Index j = 0; j < r_.n_features; ++j) state[j] = now_[j * this->lanes + lane];
    }
    void rest() override { std::fill(now_.begin(), now_.end(), T(0)); }
    void load_lanes(const T* states, VectorView<T> spare) override {
      T* rest = std::copy_n(states, spare.size() * this->lanes, now_.data());
      std::fill(rest, now_.data() + r_.links_.padded() * this->lanes, T(0));
    }
    void save_lanes(T* states, VectorView<T> spare) const override {
      std::copy_n(now_.data(), spare.size() * this->lanes, states);
    }
    const T* step(const T* inputs) override {
      r_.links_.complete(this->lanes, inputs, now_.data());
      advance();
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

    void multiply(Index first, Index last) {
      r_.links_.multiply(first, last, this->lanes, now_.data(), next_.data());
      if (r_.carry_) r_.carry_->multiply(first, last, this->lanes, now_.data(), carried_.data());
    }

    void finish(Index first, Index last) {
      const Index begin = first * kLine * this->lanes, count = (last - first) * kLine * this->lanes;
      kernels::leak_into(r_.settings_.activation, r_.settings_.leak,
                         leaks_.empty() ? nullptr : leaks_.data() + begin,
                         (r_.carry_ ? carried_ : now_).data() + begin, next_.data() + begin, count);
    }

    void advance() {
      // Threads within one trajectory pay only when a step takes far longer than their barrier.
      constexpr Index kWorkWorthSharing = 200'000;
      const Index slices = r_.links_.n_slices();
      if (this->lanes > 1 || r_.one_thread || r_.work < kWorkWorthSharing) {
        multiply(0, slices);
        if (r_.one_thread) r_.settings_.host_activation({next_.data(), r_.n_features});
        return finish(0, slices);
      }
      const bool in_order = r_.links_.in_order() && (!r_.carry_ || r_.carry_->in_order());
      parallel_ranges(slices, threads_for(double(r_.work)), [&](Index first, Index last) {
        [[maybe_unused]] const simd::FlushSubnormals flush;
        multiply(first, last);
        if (in_order) finish(first, last);
      });
      if (!in_order) finish(0, slices);
    }

    const Reservoir& r_;
    Buffer<T> now_, next_, carried_, leaks_;
  };

  Links<T> links_;
  std::optional<Links<T>> carry_;
  ReservoirSettings<T> settings_;
};

}  // namespace echolift
