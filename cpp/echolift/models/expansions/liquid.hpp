// The liquid state machine: integrate-and-fire neurons joined by dynamic synapses with delays.
// Membranes advance on a clock, and a synapse is touched only when its source fires.
// Times are in ticks, and currents are given as the potential that they would hold.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "echolift/core/progress.hpp"
#include "echolift/kernels/membrane.hpp"
#include "echolift/models/temporal/dynamics.hpp"

namespace echolift {

struct LiquidNeurons {
  ConstVectorView<Index> kinds;           // 0 is excitatory, and 1 inhibitory
  ConstMatrixView<double> input_weights;  // (neurons, inputs)
};

/// One entry per synapse, in order of source.
struct LiquidSynapses {
  ConstVectorView<Index> sources, targets, delays;
  ConstVectorView<double> weights, use, depression, facilitation;  // A, U, D and F
};

struct LiquidSettings {
  Index ticks_per_row;
  bool spiking_inputs;           // if not, an input is a current that is held through its row
  double threshold, background;  // both measured from the reset potential
  double membrane_tau, filter_tau;
  double current_taus[2], refractory[2];  // by kind
};

/// The state has, for each neuron: the filtered spikes, the potential, the two currents, the ticks
/// for which it is still held, and the ticks since it fired. Then come each synapse's last use and
/// spent resources, and last the currents that are on their way, soonest first.
class Liquid final : public Dynamics<double> {
  struct Synapse {
    Index target, delay;
    double weight, use, recovery_rate, fading_rate;
  };

 public:
  Liquid(const LiquidNeurons& neurons, const LiquidSynapses& synapses, LiquidSettings settings)
      : settings_(settings),
        tick_(1, settings.membrane_tau, settings.current_taus),
        n_(neurons.kinds.size()),
        padded_(round_up(n_, simd::kLine<double>)),
        kinds_(neurons.kinds),
        input_weights_(neurons.input_weights.transpose()),
        first_synapse_(n_ + 1) {
    const auto& [sources, targets, delays, weights, use, depression, facilitation] = synapses;
    const Index count = sources.size();
    const auto within = [](const auto& values, Index begin, Index end) {
      return (values.array() >= begin && values.array() < end).all();
    };
    require(n_ > 0 && within(kinds_, 0, 2) && input_weights_.cols() == n_,
            "the neurons' kinds and input weights do not match");
    require(targets.size() == count && delays.size() == count && weights.size() == count &&
                use.size() == count && depression.size() == count && facilitation.size() == count,
            "the synapses' arrays differ in length");
    require(within(sources, 0, n_) && within(targets, 0, n_) &&
                std::is_sorted(sources.data(), sources.data() + count),
            "the synapses must join neurons, in order of source");
    require(within(delays, 1, 1 << 20) && settings.ticks_per_row > 0 &&
                settings.ticks_per_row < (1 << 20),
            "a delay or the length of a row is out of range");
    require((use.array() >= 0 && use.array() <= 1 && depression.array() >= 0 &&
             facilitation.array() >= 0)
                .all(),
            "a synapse's use or time constants are out of range");
    for (Index s = 0; s < count; ++s) {
      synapses_.push_back({targets[s], delays[s], weights[s], use[s], 1 / std::abs(depression[s]),
                           1 / std::abs(facilitation[s])});
      ++first_synapse_[sources[s] + 1];
      slots_ = std::max(slots_, delays[s]);
    }
    for (Index i = 0; i < n_; ++i) first_synapse_[i + 1] += first_synapse_[i];
    for (Index left = 0; left <= settings.ticks_per_row; ++left) {
      filter_.push_back(std::exp(-double(left) / settings.filter_tau));
    }
    n_inputs = input_weights_.rows();
    n_features = n_;
    state_size = 6 * n_ + 2 * count + 2 * slots_ * n_;
    work = settings.ticks_per_row * (10 * padded_ + count) + n_inputs * n_;
    may_forget = false;  // spike times are sensitive, and synapses remember for seconds
  }

  std::unique_ptr<Cursor<double>> cursor(bool) const override {
    return std::make_unique<State>(*this);
  }

  /// Runs one sequence from `state`, which it updates, and calls on_spike(tick, neuron) in order of
  /// time. The first tick ends at 1.
  template <class OnSpike>
  void record(ConstMatrixView<double> inputs, VectorView<double> state, Progress& progress,
              OnSpike on_spike) const {
    require(inputs.cols() == n_inputs && state.size() == state_size,
            "the inputs or the state do not match the liquid");
    [[maybe_unused]] const simd::FlushSubnormals flush;
    State liquid(*this);
    liquid.load(0, state.data());
    const Index between_reports = Progress::interval(work);
    for (Index row = 0; row < inputs.rows(); ++row) {
      liquid.run_row(row_of(inputs, row), on_spike);
      if ((row + 1) % between_reports == 0) progress.advance(between_reports);
    }
    liquid.save(0, state.data());
  }

 private:
  class State final : public Cursor<double> {
    using Values = VectorView<double>;
    using Given = ConstVectorView<double>;

   public:
    explicit State(const Liquid& liquid)
        : Cursor(1),
          m_(liquid),
          filtered_(m_.n_),
          potential_(m_.padded_),
          currents_(2 * m_.padded_),
          steady_(m_.padded_),
          held_until_(m_.padded_),
          fired_at_(m_.n_),
          plastic_(2 * m_.synapses_.size()),
          arriving_(2 * m_.slots_ * m_.n_),
          is_arriving_(2 * m_.slots_) {
      std::fill_n(steady_.data(), m_.n_, m_.settings_.background);
    }

    void load(int, const double* state) override {
      now_ = slot_ = 0;
      for_each_part(*this, [&](double* part, Index size) {
        state ? std::copy_n(state, size, part) : std::fill_n(part, size, 0.0);
        if (state) state += size;
      });
      // A caller's state may hold anything, and these would make a synapse grow without bound.
      for (double& at : fired_at_) at = -std::max(at, 0.0);
      for (double& share : plastic_) share = std::clamp(share, 0.0, 1.0);
      std::fill(is_arriving_.begin(), is_arriving_.end(), state != nullptr);
    }

    void save(int, double* state) const override {
      for_each_part(*this, [&](const double* part, Index size) {
        Values out(state, size);
        out = Given(part, size);
        if (part == held_until_.data()) out = (out.array() - double(now_)).max(0.0);
        if (part == fired_at_.data()) out = double(now_) - out.array();
        state += size;
      });
    }

    const double* step(const double* inputs) override {
      run_row(inputs, [](Index, Index) {});
      return filtered_.data();
    }

    template <class OnSpike>
    void run_row(const double* inputs, OnSpike&& on_spike) {
      // Neurons are searched for spikes a group at a time, and most groups have none.
      constexpr Index kGroup = 48;
      const LiquidSettings& settings = m_.settings_;
      take_inputs(inputs);
      Values(filtered_.data(), m_.n_) *= m_.filter_.back();
      for (Index left = settings.ticks_per_row - 1; left >= 0; --left) {
        ++now_;
        for (Index first = 0; first < m_.n_; first += kGroup) {
          const double highest = kernels::integrate_membranes(
              m_.tick_, double(now_), &held_until_[first], &steady_[first], &potential_[first],
              current(0) + first, current(1) + first, std::min(kGroup, m_.padded_ - first));
          if (highest < settings.threshold) continue;
          for (Index i = first; i < std::min(first + kGroup, m_.n_); ++i) {
            if (potential_[i] >= settings.threshold) fired_[n_fired_++] = i;
          }
        }
        // Arrivals come first, which frees their slot for the longest delay.
        deliver();
        for (Index k = 0; k < n_fired_; ++k) {
          fire(fired_[k]);
          filtered_[fired_[k]] += m_.filter_[left];
          on_spike(now_, fired_[k]);
        }
        n_fired_ = 0;
      }
    }

   private:
    /// Calls visit(values, size) on each part of the state, in order.
    template <class Self, class Visit>
    static void for_each_part(Self& self, Visit visit) {
      const Index n = self.m_.n_;
      for (auto* part : {self.filtered_.data(), self.potential_.data(), self.currents_.data(),
                         self.currents_.data() + self.m_.padded_, self.held_until_.data(),
                         self.fired_at_.data()}) {
        visit(part, n);
      }
      visit(self.plastic_.data(), size_of(self.plastic_));
      for (Index delay = 1; delay <= self.m_.slots_; ++delay) {
        visit(self.arriving_.data() + 2 * self.slot_after(delay) * n, 2 * n);
      }
    }

    double* current(Index kind) { return currents_.data() + kind * m_.padded_; }
    Index slot_after(Index delay) const {
      return slot_ + delay < m_.slots_ ? slot_ + delay : slot_ + delay - m_.slots_;
    }

    void take_inputs(const double* inputs) {
      Values into(m_.settings_.spiking_inputs ? current(0) : steady_.data(), m_.n_);
      if (!m_.settings_.spiking_inputs) into.setConstant(m_.settings_.background);
      for (Index j = 0; j < m_.n_inputs; ++j) {
        if (inputs[j] != 0) into += inputs[j] * Given(row_of(m_.input_weights_, j), m_.n_);
      }
    }

    void deliver() {
      slot_ = slot_after(1);
      for (Index kind = 0; kind < 2; ++kind) {
        if (!std::exchange(is_arriving_[2 * slot_ + kind], false)) continue;
        Values arrived(&arriving_[(2 * slot_ + kind) * m_.n_], m_.n_);
        Values(current(kind), m_.n_) += arrived;
        arrived.setZero();
      }
    }

    void fire(Index neuron) {
      const Index kind = m_.kinds_[neuron];
      const double gap = double(now_) - std::exchange(fired_at_[neuron], double(now_));
      potential_[neuron] = 0;
      held_until_[neuron] = double(now_) + m_.settings_.refractory[kind];
      for (Index s = m_.first_synapse_[neuron]; s < m_.first_synapse_[neuron + 1]; ++s) {
        const Synapse& synapse = m_.synapses_[s];
        double &use = plastic_[2 * s], &spent = plastic_[2 * s + 1];
        use = synapse.use + use * (1 - synapse.use) * std::exp(-gap * synapse.fading_rate);
        const double resources = 1 - spent * std::exp(-gap * synapse.recovery_rate);
        spent = 1 - resources * (1 - use);
        const Index row = 2 * slot_after(synapse.delay) + kind;
        arriving_[row * m_.n_ + synapse.target] += synapse.weight * use * resources;
        is_arriving_[row] = true;
      }
    }

    const Liquid& m_;
    Index now_ = 0, slot_ = 0, n_fired_ = 0;
    Buffer<double> filtered_, potential_, currents_, steady_, held_until_, fired_at_, plastic_;
    Buffer<double> arriving_;  // a ring of [slot][kind][neuron]
    std::vector<char> is_arriving_;
    std::vector<Index> fired_ = std::vector<Index>(m_.n_);
  };

  LiquidSettings settings_;
  kernels::MembraneTick tick_;
  Index n_, padded_, slots_ = 1;
  Vector<Index> kinds_;
  Matrix<double> input_weights_;  // (inputs, neurons)
  std::vector<Index> first_synapse_;
  std::vector<Synapse> synapses_;
  std::vector<double> filter_;  // what is left of a spike after each number of ticks
};

}  // namespace echolift
