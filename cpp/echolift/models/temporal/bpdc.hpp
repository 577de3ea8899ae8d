// Backpropagation-decorrelation: a recurrent network whose output units learn online.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "echolift/core/activation.hpp"
#include "echolift/core/progress.hpp"
#include "echolift/models/temporal/dynamics.hpp"
#include "echolift/models/temporal/watch.hpp"

namespace echolift {

struct BpdcRule {
  double rate, epsilon;
  bool learns_inputs, learns_intercept;
};

/// x <- (1 - dt) x + dt W z, with z = [f(x); u; 1]. The state is x: the hidden units, then the
/// output units, which are also the features.
class BpdcNetwork final : public Dynamics<double> {
 public:
  /// `hidden` gives the hidden units' rows of W z: its state is their f(x), and its inputs are the
  /// outputs' f(x) and then u. `output_weights` are the other rows of W.
  BpdcNetwork(std::shared_ptr<const Dynamics<double>> hidden,
              ConstMatrixView<double> output_weights, Activation activation, double dt)
      : hidden_(std::move(hidden)), weights_(output_weights), activation_(activation), dt_(dt) {
    require(hidden_ && hidden_->state_size == hidden_->n_features && weights_.rows() > 0 &&
                hidden_->n_inputs >= weights_.rows() &&
                weights_.cols() == hidden_->n_features + hidden_->n_inputs + 1,
            "the output weights do not match the hidden units");
    n_features = weights_.rows();
    n_inputs = hidden_->n_inputs - n_features;
    state_size = hidden_->n_features + n_features;
    work = hidden_->work + 2 * weights_.size();
  }

  std::unique_ptr<Cursor<double>> cursor(bool) const override {
    return std::make_unique<State>(*this, const_view(weights_));
  }

  /// What learning carries from row to row.
  struct Memory {
    MatrixView<double> weights;  // in place of the network's own output weights
    VectorView<double> state, errors;
    const Watch* watch;  // null takes every row as it is
    VectorView<double> watched;
    Index age;  // the rows that came before these
  };

  /// Learns from the rows in order, and writes each one's output from before its target was seen.
  /// Each of `restarts` is a row that starts from rest, and a NaN target teaches nothing. Returns
  /// the number of rows done, which is short if the network diverged.
  Index learn(const BpdcRule& rule, Memory memory, ConstMatrixView<double> inputs,
              ConstMatrixView<double> targets, ConstVectorView<Index> restarts,
              MatrixView<double> outputs, Progress& progress) const {
    auto& [weights, state, errors, watch, watched, age] = memory;
    const Index rows = inputs.rows(), n_hidden = hidden_->n_features, m = n_features;
    require(weights.rows() == m && weights.cols() == weights_.cols() &&
                state.size() == state_size && errors.size() == m,
            "the weights, state or errors do not match the network");
    require(inputs.cols() == n_inputs && targets.rows() == rows && targets.cols() == m &&
                outputs.rows() == rows && outputs.cols() == m,
            "the rows do not match the network");
    require(!watch || (watch->suits(n_inputs, m) && watch->size() == watched.size() &&
                       watched.size() > Watch::kCounters && !watch->monitors()),
            "the watch does not match the network");
    [[maybe_unused]] const simd::FlushSubnormals flush;
    State network(*this, {weights.data(), m, weights.cols()});
    network.load(0, state.data());
    Vector<double> carried(m), gamma(m), seen(n_inputs), target(m);
    const Index between_reports = Progress::interval(work);
    for (Index row = 0, restart = 0; row < rows; ++row) {
      if (restart < restarts.size() && restarts[restart] == row) {
        network.load(0, nullptr);
        errors.setZero();
        ++restart;
      }
      seen = inputs.row(row), target = targets.row(row);
      double weight = 1;
      if (watch) {
        if (!watch->allows(seen.data())) return row;
        const double before = watched[Watch::kRestarts];
        weight = std::min(watch->read(watched.data(), row_of(inputs, row), seen.data()), 1.0);
        weight *= watch->weigh(watched.data(), target.data(), nullptr, true);
        if (watched[Watch::kRestarts] > before && age + row < kFirstRows) {
          // A glitch among the first rows was learnt, and little else has been.
          weights.setZero(), errors.setZero();
          network.load(0, nullptr);
        }
      }
      const ConstVectorView<double> output(network.step(seen.data()), m);
      outputs.row(row) = output;
      Vector<double>& z = network.z;
      if (!rule.learns_inputs) z.segment(state_size, n_inputs).setZero();
      z[z.size() - 1] = rule.learns_intercept;
      const double norm = z.squaredNorm();
      if (!(output.cwiseAbs().sum() < kLargest && norm < kLargest * kLargest)) return row;

      // The last step's errors, carried one step on by the leak and by the outputs' own weights.
      for (Index s = 0; s < m; ++s) carried[s] = slope(z[n_hidden + s]) * errors[s];
      for (Index i = 0; i < m; ++i) {
        gamma[i] = (1 - dt_) * errors[i] + dt_ * weights.row(i).segment(n_hidden, m).dot(carried);
      }
      for (Index i = 0; i < m; ++i) {
        const bool known = weight > 0 && !std::isnan(target[i]);
        errors[i] = known ? output[i] - target[i] : 0;
        if (!known) continue;
        weights.row(i) +=
            weight * rule.rate / dt_ * (gamma[i] - errors[i]) / (norm + rule.epsilon) * z;
      }
      if ((row + 1) % between_reports == 0) progress.advance(between_reports);
    }
    network.save(0, state.data());
    return rows;
  }

 private:
  static constexpr double kLargest = 1e100;
  static constexpr Index kFirstRows = 1000;

  class State final : public Cursor<double> {
   public:
    State(const BpdcNetwork& network, ConstMatrixView<double> weights)
        : Cursor(1),
          z(weights.cols()),
          m_(network),
          weights_(weights),
          hidden_(m_.hidden_->cursor(false)),
          x_(Vector<double>::Zero(m_.state_size)) {}

    void load(int, const double* state) override {
      state ? std::copy_n(state, x_.size(), x_.data()) : std::fill_n(x_.data(), x_.size(), 0.0);
    }
    void save(int, double* state) const override { std::copy_n(x_.data(), x_.size(), state); }
    const double* step(const double* inputs) override {
      const Index n = m_.hidden_->n_features;
      const double dt = m_.dt_;
      z << x_, ConstVectorView<double>(inputs, m_.n_inputs), 1;
      activate(m_.activation_, z.data(), x_.size());
      hidden_->load(0, z.data());
      const ConstVectorView<double> drive(hidden_->step(z.data() + n), n);
      x_.head(n) = (1 - dt) * x_.head(n) + dt * drive;
      for (Index i = 0; i < m_.n_features; ++i) {
        x_[n + i] = (1 - dt) * x_[n + i] + dt * weights_.row(i).dot(z);
      }
      return x_.data() + n;
    }

    Vector<double> z;  // what the last step multiplied the weights by

   private:
    const BpdcNetwork& m_;
    ConstMatrixView<double> weights_;
    std::unique_ptr<Cursor<double>> hidden_;
    Vector<double> x_;
  };

  /// f'(x), from f(x).
  double slope(double f) const {
    switch (activation_) {
      case Activation::tanh:
        return 1 - f * f;
      case Activation::sigmoid:
        return f * (1 - f);
      case Activation::relu:
        return f > 0;
      default:
        return 1;
    }
  }

  std::shared_ptr<const Dynamics<double>> hidden_;
  Matrix<double> weights_;
  Activation activation_;
  double dt_;
};

}  // namespace echolift
