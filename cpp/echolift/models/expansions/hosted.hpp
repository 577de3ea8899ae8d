// An expansion whose steps the host computes, such as a user's Python class.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <utility>

#include "echolift/models/temporal/dynamics.hpp"

namespace echolift {

template <class T>
class Hosted final : public Dynamics<T> {
 public:
  /// Takes one step per row of `inputs`, changes `state` in place and fills `features`.
  using Run =
      std::function<void(ConstMatrixView<T> inputs, VectorView<T> state, MatrixView<T> features)>;

  Hosted(Index n_inputs, Index n_features, Index state_size, Run run) : run_(std::move(run)) {
    require(n_inputs > 0 && n_features > 0 && state_size >= 0 && run_,
            "hosted dynamics need inputs, features and a function");
    this->n_inputs = n_inputs;
    this->n_features = n_features;
    this->state_size = state_size;
    // Runs announce as many rows as fit between two progress reports, so this bounds the buffers.
    this->work = 1000 + 4 * (n_inputs + n_features);
    this->may_forget = false;
    this->one_thread = true;
  }

  std::unique_ptr<Cursor<T>> cursor(bool) const override { return std::make_unique<State>(*this); }

 private:
  class State final : public Cursor<T> {
   public:
    explicit State(const Hosted& hosted)
        : Cursor<T>(1), h_(hosted), state_(Vector<T>::Zero(hosted.state_size)) {}

    void load(int, const T* state) override {
      for (Index j = 0; j < state_.size(); ++j) state_[j] = state ? state[j] : 0;
      next_ = features_.rows();
    }
    void save(int, T* state) const override { std::copy_n(state_.data(), state_.size(), state); }

    void expect(const T* inputs, Index count, Index stride) override {
      inputs_.resize(count, h_.n_inputs);
      for (Index i = 0; i < count; ++i) {
        std::copy_n(inputs + i * stride, h_.n_inputs, row_of(inputs_, i));
      }
      features_.resize(count, h_.n_features);
      next_ = count;
      h_.run_(const_view(inputs_), {state_.data(), state_.size()}, view(features_));
      next_ = 0;
    }

    const T* step(const T* inputs) override {
      if (next_ == features_.rows()) expect(inputs, 1, 0);
      return row_of(features_, next_++);
    }

   private:
    const Hosted& h_;
    Vector<T> state_;
    Matrix<T> inputs_, features_;
    Index next_ = 0;  // the row of `features_` that the next step returns
  };

  Run run_;
};

}  // namespace echolift
