// Two ways to show an expansion its input at another time scale.
#pragma once

#include <algorithm>

#include "echolift/core/simd.hpp"
#include "echolift/models/temporal/dynamics.hpp"

namespace echolift {

/// Runs `dilation` copies in turn, so that each sees every d-th step. The state is theirs, starting
/// with the copy whose turn is next.
template <class T>
class Dilated final : public Dynamics<T> {
 public:
  Dilated(std::shared_ptr<const Dynamics<T>> inner, Index dilation)
      : Dynamics<T>(*inner), inner_(std::move(inner)), dilation_(dilation) {
    require(dilation > 0, "the dilation must be positive");
    this->state_size *= dilation;
  }

  std::unique_ptr<Cursor<T>> cursor(bool wide) const override {
    std::vector<std::unique_ptr<Cursor<T>>> copies(dilation_);
    for (auto& copy : copies) copy = inner_->cursor(wide);
    const int lanes = copies.front()->lanes;
    return std::make_unique<State>(std::move(copies), lanes, inner_->state_size);
  }

 private:
  class State final : public Cursor<T> {
   public:
    State(std::vector<std::unique_ptr<Cursor<T>>> copies, int lanes, Index size)
        : Cursor<T>(lanes), copies_(std::move(copies)), size_(size) {}

    void load(int lane, const T* state) override {
      // Resetting a lane of every copy would cost more than a short sequence, so it waits its turn.
      resting_[lane] = state ? 0 : size_of(copies_);
      for (Index i = 0; state && i < size_of(copies_); ++i) ahead(i).load(lane, state + i * size_);
    }
    void save(int lane, T* state) const override {
      for (Index i = 0; i < size_of(copies_); ++i, state += size_) {
        if (i < resting_[lane]) {
          std::fill_n(state, size_, T(0));
        } else {
          ahead(i).save(lane, state);
        }
      }
    }
    void rest() override { std::fill_n(resting_, this->lanes, size_of(copies_)); }
    const T* step(const T* inputs) override {
      Cursor<T>& copy = ahead(0);
      const auto rests = [](Index count) { return count > 0; };
      if (std::all_of(resting_, resting_ + this->lanes, rests)) {
        copy.rest();
      } else {
        for (int lane = 0; lane < this->lanes; ++lane) {
          if (resting_[lane] > 0) copy.load(lane, nullptr);
        }
      }
      for (int lane = 0; lane < this->lanes; ++lane) resting_[lane] -= resting_[lane] > 0;
      turn_ = (turn_ + 1) % size_of(copies_);
      return copy.step(inputs);
    }

   private:
    Cursor<T>& ahead(Index turns) const { return *copies_[(turn_ + turns) % size_of(copies_)]; }

    std::vector<std::unique_ptr<Cursor<T>>> copies_;
    Index size_, turn_ = 0, resting_[simd::kLine<T>] = {};
  };

  std::shared_ptr<const Dynamics<T>> inner_;
  Index dilation_;
};

/// Feeds an expansion each input less the one before, and zero at first. The state is 1 once there
/// has been a step, then the last input, then the expansion's.
template <class T>
class Differenced final : public Dynamics<T> {
 public:
  explicit Differenced(std::shared_ptr<const Dynamics<T>> inner)
      : Dynamics<T>(*inner), inner_(std::move(inner)) {
    this->state_size += 1 + this->n_inputs;
  }

  std::unique_ptr<Cursor<T>> cursor(bool wide) const override {
    return std::make_unique<State>(inner_->cursor(wide), this->n_inputs);
  }

 private:
  class State final : public Cursor<T> {
   public:
    State(std::unique_ptr<Cursor<T>> inner, Index n_inputs)
        : Cursor<T>(inner->lanes),
          inner_(std::move(inner)),
          own_(1 + n_inputs),
          kept_(own_ * this->lanes),
          changes_(n_inputs * this->lanes) {}

    void load(int lane, const T* state) override {
      for (Index j = 0; j < own_; ++j) kept_[j * this->lanes + lane] = state ? state[j] : 0;
      inner_->load(lane, state ? state + own_ : nullptr);
    }
    void save(int lane, T* state) const override {
      for (Index j = 0; j < own_; ++j) state[j] = kept_[j * this->lanes + lane];
      inner_->save(lane, state + own_);
    }
    void rest() override {
      std::fill(kept_.begin(), kept_.end(), T(0));
      inner_->rest();
    }
    const T* step(const T* inputs) override {
      const int lanes = this->lanes;
      for (Index at = 0; at < size_of(changes_); at += lanes) {
        for (int lane = 0; lane < lanes; ++lane) {
          changes_[at + lane] = kept_[lane] * (inputs[at + lane] - kept_[lanes + at + lane]);
        }
      }
      std::copy_n(inputs, changes_.size(), std::fill_n(kept_.data(), lanes, T(1)));
      return inner_->step(changes_.data());
    }

   private:
    std::unique_ptr<Cursor<T>> inner_;
    Index own_;
    Buffer<T> kept_, changes_;
  };

  std::shared_ptr<const Dynamics<T>> inner_;
};

}  // namespace echolift
