// Several expansions that run as one: stacked, side by side, or any mixture.
#pragma once

#include <algorithm>
#include <utility>

#include "echolift/core/hash.hpp"
#include "echolift/models/temporal/dynamics.hpp"

namespace echolift {

/// The state is the layers' states, end to end.
template <class T>
class Layered final : public Dynamics<T> {
 public:
  struct Layer {
    std::shared_ptr<const Dynamics<T>> dynamics;
    /// If set, its first inputs are the features of the layer before, from the same step. Any
    /// others are the first inputs of the whole.
    bool stacked = false;
    bool shown = true;   // whether its features are among those of the whole
    bool noisy = false;  // whether it takes training noise
  };

  Layered(Index n_inputs, std::vector<Layer> layers) : layers_(std::move(layers)) {
    this->n_inputs = n_inputs;
    this->has_lanes = true;
    double wide_work = 0;
    for (Index i = 0; i < size_of(layers_); ++i) {
      const Layer& layer = layers_[i];
      require(layer.dynamics && (i > 0 || !layer.stacked), "a layer has nothing below it");
      const Dynamics<T>& part = *layer.dynamics;
      require(part.n_inputs >= n_from_below(i) && part.n_inputs - n_from_below(i) <= n_inputs,
              "a layer's inputs do not match what feeds it");
      this->n_features += layer.shown ? part.n_features : 0;
      this->state_size += part.state_size;
      this->work += part.work;
      wide_work += part.wide_cost * double(part.work);
      this->has_lanes &= part.has_lanes;
      this->may_forget &= part.may_forget;
      this->one_thread |= part.one_thread;
    }
    require(this->n_features > 0, "no layer shows its features");
    if (this->work > 0) this->wide_cost = wide_work / double(this->work);
  }

  void complete() const override {
    for (const Layer& layer : layers_) layer.dynamics->complete();
  }

  std::unique_ptr<Cursor<T>> cursor(bool wide) const override {
    std::vector<std::unique_ptr<Cursor<T>>> parts;
    for (const Layer& layer : layers_) parts.push_back(layer.dynamics->cursor(wide));
    const int lanes = parts.front()->lanes;
    return std::make_unique<State>(*this, std::move(parts), lanes);
  }

 private:
  class State final : public Cursor<T> {
   public:
    State(const Layered& whole, std::vector<std::unique_ptr<Cursor<T>>> parts, int lanes)
        : Cursor<T>(lanes),
          m_(whole),
          parts_(std::move(parts)),
          latest_(parts_.size()),
          features_(m_.n_features * lanes) {
      Index widest = 0;
      for (const Layer& layer : m_.layers_) widest = std::max(widest, layer.dynamics->n_inputs);
      joined_.resize(widest * lanes);
    }

    void load(int lane, const T* state) override {
      for (Index i = 0; i < size_of(parts_); ++i) {
        parts_[i]->load(lane, state);
        if (state) state += m_.layers_[i].dynamics->state_size;
      }
    }
    void save(int lane, T* state) const override {
      for (Index i = 0; i < size_of(parts_); ++i) {
        parts_[i]->save(lane, state);
        state += m_.layers_[i].dynamics->state_size;
      }
    }
    void expect(const T* inputs, Index count, Index stride) override {
      for (Index i = 0; i < size_of(parts_); ++i) {
        if (!m_.layers_[i].stacked) parts_[i]->expect(inputs, count, stride);
      }
    }

    const T* step(const T* inputs) override {
      T* out = features_.data();
      for (Index i = 0; i < size_of(parts_); ++i) {
        const Layer& layer = m_.layers_[i];
        latest_[i] = parts_[i]->step(inputs_of(i, inputs));
        if (layer.shown)
          out = std::copy_n(latest_[i], layer.dynamics->n_features * this->lanes, out);
      }
      return features_.data();
    }
    void jitter(int lane, std::uint64_t key) override {
      T* out = features_.data();
      for (Index i = 0; i < size_of(parts_); ++i) {
        const Layer& layer = m_.layers_[i];
        const Index shown = layer.shown ? layer.dynamics->n_features * this->lanes : 0;
        if (layer.noisy) {
          parts_[i]->jitter(lane, mix(key, i));
          for (Index j = lane; j < shown; j += this->lanes) out[j] = latest_[i][j];
        }
        out += shown;
      }
    }

   private:
    const T* inputs_of(Index i, const T* inputs) {
      const Index below = m_.n_from_below(i), direct = m_.layers_[i].dynamics->n_inputs - below;
      if (below == 0) return inputs;
      if (direct == 0) return latest_[i - 1];
      T* rest = std::copy_n(latest_[i - 1], below * this->lanes, joined_.data());
      std::copy_n(inputs, direct * this->lanes, rest);
      return joined_.data();
    }

    const Layered& m_;
    std::vector<std::unique_ptr<Cursor<T>>> parts_;
    std::vector<const T*> latest_;
    Buffer<T> features_, joined_;
  };

  Index n_from_below(Index i) const {
    return layers_[i].stacked ? layers_[i - 1].dynamics->n_features : 0;
  }

  std::vector<Layer> layers_;
};

}  // namespace echolift
