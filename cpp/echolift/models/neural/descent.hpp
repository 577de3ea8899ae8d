// Gradient descent on a Network: the update rules, the epoch loop and when to stop.
#pragma once

#include <limits>
#include <optional>

#include "echolift/models/neural/network.hpp"

namespace echolift::neural {

struct DescentSettings {
  bool adam = true;
  double rate = 1e-3;
  double decay_steps = 0;  ///< b in rate b / (b + t), or 0 for a constant rate
  bool by_fan_in = false;  ///< divides each layer's rate by its inputs
  double damping = 0;      ///< if positive, divides each rate by this plus the Hessian's diagonal
  double momentum = 0;
  bool nesterov = false;
  double beta_1 = 0.9, beta_2 = 0.999, epsilon = 1e-8;

  Index batch_size = 32;
  bool shuffle = true;
  std::uint64_t seed = 0;
  Index max_epochs = 1;
  Index average_from = -1;  ///< the epoch from which the weights are averaged, if not negative
  Index sign_ramp = 0;      ///< the epochs over which the cost's gamma rises to 1

  double tol = 0;
  Index patience = 10;    ///< epochs without a gain of `tol` that are borne
  bool adaptive = false;  ///< then divides the rate by 5, and stops only once it is tiny
  double ceiling = std::numeric_limits<double>::max();  ///< a loss above this has diverged
};

/// Counts that go on from one call to the next.
struct DescentClock {
  Index epochs = 0, steps = 0, averaged = 0;
};

/// `first` is the velocity or Adam's mean, and `second` is Adam's mean square or the curvature.
struct DescentState {
  VectorView<double> weights, first, second;
  VectorView<double> average;  ///< may be empty if nothing is averaged
  DescentClock& clock;
};

struct DescentResult {
  bool converged = false, diverged = false;
  double final_loss = 0;  ///< of the last step's weights, on all rows, without decay or dropout
  std::vector<double> losses, validation_losses;
};

class Descent {
 public:
  Descent(Network& network, const DescentSettings& settings, const DescentState& state)
      : network_(network), s_(settings), state_(state), gradient_(network.n_weights()) {
    const Index n = network.n_weights();
    require(state.weights.size() == n && state.first.size() == n && state.second.size() == n &&
                (s_.average_from < 0 || state.average.size() == n),
            "the optimiser's arrays do not fit the network");
    require(s_.batch_size > 0, "a batch must not be empty");
    if (s_.damping > 0) diagonal_.resize(n);
  }

  /// With validation rows, stops on their loss and ends with the weights that were best on them.
  /// After divergence the weights are the last that had a loss under the ceiling.
  DescentResult run(const Examples& data, const std::optional<Examples>& validation,
                    Objective objective, Progress& progress) {
    network_.check(data);
    if (validation) network_.check(*validation);
    [[maybe_unused]] const simd::FlushSubnormals flush;
    const Objective plain{{objective.cost.cross_entropy, 1}, 0};
    const auto loss_on = [&](const Examples& rows, const VectorView<double>& weights) {
      return network_.evaluate(weights.data(), rows, {rows.rows()}, plain, {}, progress);
    };

    DescentResult result;
    order_.resize(data.rows());
    sound_ = state_.weights;
    Vector<double> best_weights;
    double best = std::numeric_limits<double>::infinity();
    Index stalled = 0, rising = 0;
    for (Index epoch = 0; epoch < s_.max_epochs && !result.converged; ++epoch) {
      const bool ramping = state_.clock.epochs < s_.sign_ramp;
      objective.cost.gamma = ramping ? double(state_.clock.epochs + 1) / double(s_.sign_ramp) : 1;
      double loss = run_epoch(data, objective, progress);
      if ((result.diverged = !(loss <= s_.ceiling))) break;
      ++state_.clock.epochs;
      rising = epoch > 0 && loss > result.losses.back() ? rising + 1 : 0;
      result.losses.push_back(loss);
      if (validation) {
        result.validation_losses.push_back(loss = loss_on(*validation, answer()));
        if (loss < best) best_weights = answer();
      } else if (ramping) {
        continue;  // Losses under different gammas do not compare.
      }
      stalled = loss < best - s_.tol ? 0 : stalled + 1;
      best = std::min(best, loss);
      // A loss that climbs steadily has not settled: it may be the start of divergence.
      if (stalled <= s_.patience || ramping || (rising >= 5 && !s_.adaptive)) continue;
      result.converged = !s_.adaptive || s_.rate <= 1e-6;
      s_.rate /= 5;
      stalled = 0;
    }

    if (!result.diverged) {
      result.final_loss = loss_on(data, state_.weights);
      result.diverged = !(result.final_loss <= s_.ceiling && state_.weights.allFinite() &&
                          state_.second.allFinite());
    }
    if (result.diverged) {
      state_.weights = sound_;
      state_.first.setZero();
      state_.second.setZero();
      state_.clock.steps = state_.clock.averaged = 0;
    } else if (best_weights.size() > 0) {
      answer() = best_weights;
    }
    return result;
  }

 private:
  VectorView<double>& answer() {
    return s_.average_from >= 0 && state_.clock.averaged > 0 ? state_.average : state_.weights;
  }

  /// Returns the mean of the batches' objectives, or stops as soon as that must pass the ceiling.
  double run_epoch(const Examples& data, const Objective& objective, Progress& progress) {
    const Index n = data.rows();
    Shuffler shuffler(s_.seed, state_.clock.epochs);
    shuffler.order(order_.data(), n, s_.shuffle && s_.batch_size < n);
    const Derivatives wanted{gradient_.data(), s_.damping > 0 ? diagonal_.data() : nullptr};
    double mean = 0;
    for (Index start = 0; start < n; start += s_.batch_size) {
      const Batch batch{std::min(s_.batch_size, n - start), &order_[start], &shuffler};
      const double loss =
          network_.evaluate(state_.weights.data(), data, batch, objective, wanted, progress);
      mean += loss * (double(batch.size) / double(n));
      if (!(mean <= s_.ceiling)) break;
      if (start == 0 && loss <= s_.ceiling && state_.weights.allFinite()) sound_ = state_.weights;
      step();
    }
    return mean;
  }

  void step() {
    DescentClock& clock = state_.clock;
    double rate = s_.rate;
    if (s_.decay_steps > 0) rate *= s_.decay_steps / (s_.decay_steps + double(clock.steps));
    const double t = double(++clock.steps);
    if (s_.adam) rate *= std::sqrt(1 - std::pow(s_.beta_2, t)) / (1 - std::pow(s_.beta_1, t));
    const bool averaging = s_.average_from >= 0 && clock.epochs >= s_.average_from;
    const double newest = averaging ? 1 / double(++clock.averaged) : 0;

    for (const Network::Block& block : network_.blocks()) {
      const double own = s_.by_fan_in ? rate / double(block.fan_in) : rate;
      // Fixed pieces, as a loop's vector body and its tail may round differently.
      constexpr Index kPiece = 1024;
      const Index n = (block.fan_in + 1) * block.fan_out;
      spread(ceil_div(n, kPiece), kPiece, [&](Index begin, Index end) {
        update(block.offset + begin * kPiece, std::min(end * kPiece, n) - begin * kPiece, own, t,
               newest);
      });
    }
  }

  void update(Index at, Index n, double rate, double t, double newest) {
    double* __restrict w = state_.weights.data() + at;
    double* __restrict first = state_.first.data() + at;
    double* __restrict second = state_.second.data() + at;
    double* __restrict g = gradient_.data() + at;
    const DescentSettings s = s_;
    if (s.adam) {
      for (Index i = 0; i < n; ++i) {
        first[i] += (1 - s.beta_1) * (g[i] - first[i]);
        second[i] += (1 - s.beta_2) * (g[i] * g[i] - second[i]);
        w[i] -= rate * first[i] / (std::sqrt(second[i]) + s.epsilon);
      }
    } else {
      // One batch says little about curvature, so about the last twenty are averaged.
      const double fresh = std::max(1 / t, 0.05);
      for (Index i = 0; s.damping > 0 && i < n; ++i) {
        second[i] += fresh * (diagonal_[at + i] - second[i]);
        g[i] /= second[i] + s.damping;
      }
      for (Index i = 0; i < n; ++i) {
        const double change = -rate * g[i];
        first[i] = s.momentum * first[i] + change;
        w[i] += s.nesterov ? s.momentum * first[i] + change : first[i];
      }
    }
    if (newest == 0) return;
    double* __restrict average = state_.average.data() + at;
    for (Index i = 0; i < n; ++i) average[i] += newest * (w[i] - average[i]);
  }

  Network& network_;
  DescentSettings s_;
  DescentState state_;
  Buffer<double> gradient_, diagonal_;
  Vector<double> sound_;
  std::vector<Index> order_;
};

}  // namespace echolift::neural
