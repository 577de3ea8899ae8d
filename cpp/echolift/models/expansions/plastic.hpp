// A reservoir with intrinsic plasticity (Schrauwen et al. 2008), whose units have their own gains
// and offsets: r <- (1 - leak) r + leak (W x + W_in u + b), and x = f(gain r + offset).
#pragma once

#include "echolift/core/progress.hpp"
#include "echolift/models/expansions/links.hpp"
#include "echolift/models/temporal/batch.hpp"

namespace echolift {

/// The outputs are drawn towards a Gaussian law for tanh, and an exponential one for the sigmoid.
struct PlasticityRule {
  double rate, mean, deviation;
};

/// The state is x, then r.
class Plastic final : public Dynamics<double> {
 public:
  /// The rows of `units` are the leaks, the gains and the offsets.
  Plastic(Links<double> links, Activation activation, ConstMatrixView<double> units)
      : links_(std::move(links)), activation_(activation), units_(units) {
    require(units.rows() == 3 && units.cols() == links_.n_units(), "a unit needs three settings");
    n_inputs = links_.n_inputs();
    n_features = links_.n_units();
    state_size = 2 * n_features;
    work = links_.work() + 14 * n_features;
    has_lanes = true;
    wide_cost = links_.wide_cost();
  }

  std::unique_ptr<Cursor<double>> cursor(bool wide) const override {
    return std::make_unique<State>(*this, units_.data(), wide ? simd::kLine<double> : 1);
  }

  /// Runs the sequences in turn, and changes the gains and offsets in `units` after every step.
  void adapt(const PlasticityRule& rule, MatrixView<double> units, Batch<double> batch,
             Progress& progress) const {
    batch.check(*this);
    require(units.rows() == 3 && units.cols() == n_features, "a unit needs three settings");
    State cursor(*this, units.data(), 1);
    double *gains = row_of(units, 1), *offsets = row_of(units, 2);
    const double mean = rule.mean, variance = rule.deviation * rule.deviation;
    for (Index s = 0; s < batch.n_sequences(); ++s) {
      cursor.load(0, batch.start_of(s));
      for (Index row = batch.offsets[s]; row < batch.offsets[s + 1]; ++row) {
        const double* x = cursor.step(row_of(batch.inputs, row));
        for (Index j = 0; j < n_features; ++j) {
          const double y = x[j];
          const double pull = activation_ == Activation::tanh
                                  ? (mean - y * (2 * variance + 1 - y * y + mean * y)) / variance
                                  : 1 - (2 + 1 / mean) * y + y * y / mean;
          gains[j] += rule.rate * (1 / gains[j] + pull * cursor.inner()[j]);
          offsets[j] += rule.rate * pull;
        }
        progress.advance(1);
      }
      if (double* last = batch.final_of(s)) cursor.save(0, last);
    }
  }

 private:
  class State final : public Cursor<double> {
   public:
    State(const Plastic& network, const double* units, int lanes)
        : Cursor(lanes),
          p_(network),
          units_(units),
          outer_((p_.links_.inputs_at() + p_.n_inputs) * lanes),
          inner_(outer_.size()),
          drives_(outer_.size()) {}

    const double* inner() const { return inner_.data(); }

    void load(int lane, const double* state) override {
      for (Index j = 0; j < p_.n_features; ++j) {
        outer_[j * lanes + lane] = state ? state[j] : 0;
        inner_[j * lanes + lane] = state ? state[p_.n_features + j] : 0;
      }
    }
    void save(int lane, double* state) const override {
      for (Index j = 0; j < p_.n_features; ++j) {
        state[j] = outer_[j * lanes + lane];
        state[p_.n_features + j] = inner_[j * lanes + lane];
      }
    }
    const double* step(const double* inputs) override {
      const Index n = p_.n_features;
      p_.links_.complete(lanes, inputs, outer_.data());
      p_.links_.multiply(0, p_.links_.n_slices(), lanes, outer_.data(), drives_.data());
      for (Index j = 0; j < n; ++j) {
        const double leak = units_[j], gain = units_[n + j], offset = units_[2 * n + j];
        for (Index at = j * lanes; at < (j + 1) * lanes; ++at) {
          inner_[at] = (1 - leak) * inner_[at] + leak * drives_[at];
          outer_[at] = gain * inner_[at] + offset;
        }
      }
      activate(p_.activation_, outer_.data(), n * lanes);
      return outer_.data();
    }

   private:
    const Plastic& p_;
    const double* units_;
    Buffer<double> outer_, inner_, drives_;
  };

  Links<double> links_;
  Activation activation_;
  Matrix<double> units_;
};

}  // namespace echolift
