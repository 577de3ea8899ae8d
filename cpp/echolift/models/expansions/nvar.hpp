// Nonlinear vector autoregression: the latest inputs, and their products.
#pragma once

#include <algorithm>
#include <functional>
#include <utility>

#include "echolift/kernels/monomials.hpp"
#include "echolift/models/temporal/dynamics.hpp"

namespace echolift {

/// The state is the (n_lags - 1) * stride latest inputs, newest first, and then one value that is
/// zero until a product overflows and NaN from then on. Callers find overflow in the last state,
/// and the delay line alone would forget it.
template <class T>
class Nvar final : public Dynamics<T> {
 public:
  /// The features are the monomials of each of `degrees`, which must rise.
  Nvar(Index n_inputs, Index n_lags, Index stride, const std::vector<Index>& degrees)
      : stride_(stride) {
    constexpr double kMostValues = 0x1p40;
    require(n_inputs > 0 && n_lags > 0 && stride > 0 &&
                double(n_inputs) * double(n_lags) * double(stride) < kMostValues,
            "the inputs, lags or stride are out of range");
    require(!degrees.empty() && degrees.front() > 0 &&
                std::is_sorted(degrees.begin(), degrees.end(), std::less_equal<>()),
            "the degrees must be positive and rise");
    span_ = (n_lags - 1) * stride;
    n_variables_ = n_lags * n_inputs;
    tails_.setOnes(degrees.back() + 1, n_variables_);
    for (Index d = 1; d <= degrees.back(); ++d) {
      Index sum = 0;
      for (Index i = n_variables_ - 1; i >= 0; --i) {
        tails_(d, i) = sum += tails_(d - 1, i);
        require(double(sum) < kMostValues, "there are too many monomials");
      }
    }
    // A degree that is only a step towards a higher one is stored after the features.
    begins_.assign(tails_.rows(), -1);
    const auto place = [&](Index d) {
      if (begins_[d] < 0) begins_[d] = std::exchange(n_values_, n_values_ + tails_(d, 0));
    };
    for (const Index d : degrees) place(d);
    this->n_features = n_values_;
    for (Index d = 1; d <= degrees.back(); ++d) place(d);
    this->n_inputs = n_inputs;
    this->state_size = span_ * n_inputs + 1;
    this->work = 4 * n_values_;
    this->has_lanes = true;
  }

  std::unique_ptr<Cursor<T>> cursor(bool wide) const override {
    return std::make_unique<State>(*this, wide ? simd::kLine<T> : 1);
  }

 private:
  class State final : public Cursor<T> {
   public:
    State(const Nvar& nvar, int lanes)
        : Cursor<T>(lanes),
          m_(nvar),
          row_size_(m_.n_inputs * lanes),
          past_(m_.span_ * row_size_),
          values_(m_.n_values_ * lanes),
          overflow_(lanes) {}

    void load(int lane, const T* state) override {
      for (Index age = 0; age < m_.span_; ++age) {
        T* row = past_.data() + past_at(age) + lane;
        for (Index j = 0; j < m_.n_inputs; ++j) row[j * this->lanes] = state ? *state++ : 0;
      }
      overflow_[lane] = state ? *state - *state : 0;
    }
    void save(int lane, T* state) const override {
      for (Index age = 0; age < m_.span_; ++age) {
        const T* row = past_.data() + past_at(age) + lane;
        for (Index j = 0; j < m_.n_inputs; ++j) *state++ = row[j * this->lanes];
      }
      *state = overflow_[lane];
    }
    const T* step(const T* inputs) override {
      T* next = std::copy_n(inputs, row_size_, monomials(1));
      for (Index age = m_.stride_; age <= m_.span_; age += m_.stride_) {
        next = std::copy_n(past_.data() + past_at(age - 1), row_size_, next);
      }
      if (m_.span_ > 0) {
        newest_ = (newest_ > 0 ? newest_ : m_.span_) - 1;
        std::copy_n(inputs, row_size_, past_.data() + past_at(0));
      }
      const Index top = m_.tails_.rows() - 1;
      for (Index d = 2; d <= top; ++d) {
        kernels::raise_degree(monomials(1), m_.n_variables_, monomials(d - 1),
                              row_of(m_.tails_, d - 1), this->lanes, monomials(d));
      }
      // If any product overflows, so does the highest power of some variable.
      for (Index i = 0; i < m_.n_variables_; ++i) {
        const T* power = monomials(top) + (m_.tails_(top, 0) - m_.tails_(top, i)) * this->lanes;
        for (int lane = 0; lane < this->lanes; ++lane) overflow_[lane] += power[lane] - power[lane];
      }
      return values_.data();
    }

   private:
    T* monomials(Index degree) { return values_.data() + m_.begins_[degree] * this->lanes; }
    Index past_at(Index age) const {
      const Index slot = newest_ + age;
      return (slot < m_.span_ ? slot : slot - m_.span_) * row_size_;
    }

    const Nvar& m_;
    Index row_size_, newest_ = 0;
    Buffer<T> past_, values_, overflow_;
  };

  Index stride_, span_ = 0, n_variables_ = 0, n_values_ = 0;
  Matrix<Index> tails_;        // (d, i): the monomials of degree d in the variables from i on
  std::vector<Index> begins_;  // where each degree's monomials are stored
};

}  // namespace echolift
