// The closed loop of a field that is cut into groups, each of which also reads its neighbours.
#pragma once

#include "echolift/core/progress.hpp"
#include "echolift/core/threads.hpp"
#include "echolift/models/temporal/sinks.hpp"

namespace echolift {

template <class T>
struct LocalNetwork {
  const Dynamics<T>* dynamics;
  LinearReadout<T> readout;
};

/// Fills the rows of `field` after the first. Group g starts in `states[g]`, reads the sites
/// `reads[g]` and predicts `writes[g]`. There is one network for all groups, or one for each.
template <class T>
void run_field(const std::vector<LocalNetwork<T>>& networks, ConstMatrixView<Index> reads,
               ConstMatrixView<Index> writes, ConstMatrixView<T> states, MatrixView<T> field,
               Progress& progress) {
  const Index n_groups = states.rows();
  const bool shared = networks.size() == 1;
  const auto within = [&](const auto& sites) {
    return sites.rows() == n_groups && (sites.array() >= 0 && sites.array() < field.cols()).all();
  };
  require((shared || size_of(networks) == n_groups) && within(reads) && within(writes),
          "the groups do not match the field");
  bool one_thread = false;
  for (const auto& [dynamics, readout] : networks) {
    require(dynamics->n_inputs == reads.cols() && dynamics->state_size == states.cols() &&
                readout.n_outputs() == writes.cols(),
            "a network does not match its group");
    one_thread |= dynamics->one_thread || readout.host;
  }

  struct Block {
    const LinearReadout<T>* readout;
    std::unique_ptr<Cursor<T>> cursor;
    Index first, count;
    Buffer<T> inputs, outputs;
  };
  std::vector<Block> blocks;
  for (Index first = 0; first < n_groups; first += blocks.back().count) {
    const auto& [dynamics, readout] = networks[shared ? 0 : first];
    const bool wide =
        shared && dynamics->has_lanes && double(n_groups - first) > dynamics->wide_cost;
    auto cursor = dynamics->cursor(wide);
    const Index lanes = cursor->lanes, count = std::min(lanes, n_groups - first);
    for (int lane = 0; lane < count; ++lane) cursor->load(lane, row_of(states, first + lane));
    blocks.push_back({&readout, std::move(cursor), first, count, Buffer<T>(reads.cols() * lanes),
                      Buffer<T>(writes.cols() * lanes)});
  }

  const auto step = [&](Block& block, const T* before, T* now) {
    const int lanes = block.cursor->lanes;
    for (int lane = 0; lane < block.count; ++lane) {
      const Index* sites = row_of(reads, block.first + lane);
      for (Index j = 0; j < reads.cols(); ++j) block.inputs[j * lanes + lane] = before[sites[j]];
    }
    const T* features = block.cursor->step(block.inputs.data());
    block.readout->apply(lanes, features, block.inputs.data(), block.outputs.data());
    for (int lane = 0; lane < block.count; ++lane) {
      const Index* sites = row_of(writes, block.first + lane);
      for (Index j = 0; j < writes.cols(); ++j) now[sites[j]] = block.outputs[j * lanes + lane];
    }
  };
  const double work = double(n_groups) * double(networks.front().dynamics->work);
  const Index threads = one_thread ? 1 : std::min<Index>(threads_for(4 * work), size_of(blocks));
  for (Index t = 1; t < field.rows(); ++t) {
    parallel_ranges(size_of(blocks), threads, [&](Index begin, Index end) {
      [[maybe_unused]] const simd::FlushSubnormals flush;
      for (Index i = begin; i < end; ++i) step(blocks[i], row_of(field, t - 1), row_of(field, t));
    });
    progress.advance(1);
  }
}

}  // namespace echolift
