// Recall in a Hopfield network, one unit at a time.
#pragma once

#include "echolift/core/progress.hpp"
#include "echolift/core/threads.hpp"
#include "echolift/kernels/shuffler.hpp"

namespace echolift::neural {

/// Relaxes each row of `states` (+1 and -1) under symmetric Hebbian weights, which are multiples
/// of 1 / N. Column s of `energies`, if it has columns, gets the energy after s sweeps. All rows
/// visit the units in the same orders, so that none depends on the others. Returns the number of
/// rows that were still changing in the last sweep.
inline Index hopfield_recall(ConstMatrixView<double> weights, MatrixView<double> states,
                             MatrixView<double> energies, Index max_sweeps, std::uint64_t seed,
                             Progress& progress) {
  const Index n = states.cols(), rows = states.rows();
  require(n > 0 && weights.rows() == n && weights.cols() == n, "states do not fit the weights");
  require(energies.rows() == rows, "there must be one row of energies a state");
  // Fields are multiples of 1 / N too, so this tells a true zero from its rounding.
  const double tie = -0.5 / double(n);
  std::atomic<Index> unsettled{0};
  parallel_ranges(rows, threads_for(double(rows) * double(n * n)), [&](Index begin, Index end) {
    std::vector<Index> order(n);
    Eigen::RowVectorXd fields(n);
    for (Index row = begin; row < end; ++row) {
      auto state = states.row(row);
      fields.noalias() = state * weights;
      double energy = -state.dot(fields) / 2;
      energies.row(row).setConstant(energy);
      bool changed = true;
      for (Index sweep = 0; sweep < max_sweeps && changed; ++sweep) {
        changed = false;
        Shuffler(seed, sweep).order(order.data(), n, true);
        for (const Index i : order) {
          const double sign = fields[i] > tie ? 1 : -1;
          if (sign == state[i]) continue;
          if (std::abs(fields[i]) > -tie) energy -= 2 * sign * fields[i];
          state[i] = sign;
          fields += 2 * sign * weights.row(i);
          changed = true;
        }
        energies.row(row).tail(std::max<Index>(energies.cols() - sweep - 1, 0)).setConstant(energy);
        progress.advance(0);
      }
      unsettled += changed;
      progress.advance(1);
    }
  });
  return unsettled;
}

}  // namespace echolift::neural
