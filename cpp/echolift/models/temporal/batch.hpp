// Sequences to run, and where each step's inputs come from.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "echolift/core/hash.hpp"
#include "echolift/models/temporal/dynamics.hpp"

namespace echolift {

/// Training noise depends only on the seed, the sequence and the step, however rows are batched.
struct Noise {
  std::uint64_t seed;
  Index first_sequence = 0;
  Index first_step = 0;  // of the batch's first sequence
};

/// A closed loop, in which some inputs are the outputs of the step before.
template <class T>
struct Feedback {
  /// For each input of the dynamics: a column of the batch's inputs, or -1 - an output's column.
  ConstVectorView<Index> route;
  ConstMatrixView<T> outputs;   // which the sink fills, one row per row of the batch
  ConstMatrixView<T> previous;  // the outputs before the first sequences' starts; zero for the rest
};

/// States that an earlier run found before some rows, from which stretches can run side by side.
template <class T>
struct Waypoints {
  ConstVectorView<Index> rows;  // ascending
  ConstMatrixView<T> states;
};

template <class T>
struct Batch {
  ConstMatrixView<T> inputs;       // all the sequences, end to end
  ConstVectorView<Index> offsets;  // each sequence's first row, then the number of rows
  ConstMatrixView<T> starts;       // the states of the first sequences; the rest start at rest
  MatrixView<T> finals;            // receives the states of the last sequences
  std::optional<Noise> noise = {};
  std::optional<Feedback<T>> feedback = {};
  std::optional<Waypoints<T>> waypoints = {};

  Index n_sequences() const { return offsets.size() - 1; }

  void check_offsets() const {
    require(offsets.size() > 1 && offsets[0] == 0 && offsets[n_sequences()] == inputs.rows() &&
                (offsets.tail(n_sequences()).array() > offsets.head(n_sequences()).array()).all(),
            "the offsets must cut the rows into sequences that are not empty");
  }

  void check(const Dynamics<T>& dynamics) const {
    check_offsets();
    require(starts.rows() <= n_sequences() && starts.cols() == dynamics.state_size &&
                finals.rows() <= n_sequences() && finals.cols() == dynamics.state_size,
            "the states have a wrong shape");
    require(!waypoints || (!feedback && waypoints->states.rows() == waypoints->rows.size() &&
                           waypoints->states.cols() == dynamics.state_size),
            "waypoints need one state each, and an open loop");
    if (!feedback) return require(inputs.cols() == dynamics.n_inputs, "a wrong number of inputs");
    const auto& [route, outputs, previous] = *feedback;
    require(route.size() == dynamics.n_inputs && outputs.rows() == inputs.rows() &&
                previous.cols() == outputs.cols() &&
                (route.array() >= -outputs.cols() && route.array() < inputs.cols()).all(),
            "the feedback does not match the inputs and outputs");
  }

  const T* start_of(Index sequence) const {
    return sequence < starts.rows() ? row_of(starts, sequence) : nullptr;
  }

  /// Where the sequence's last state goes, or null if it is not wanted.
  T* final_of(Index sequence) {
    const Index row = sequence - (n_sequences() - finals.rows());
    return row < 0 ? nullptr : row_of(finals, row);
  }

  void read_inputs(Index sequence, Index row, T* to, int stride) const {
    const T* given = row_of(inputs, row);
    if (!feedback) {
      for (Index j = 0; j < inputs.cols(); ++j) to[j * stride] = given[j];
      return;
    }
    const auto& [route, outputs, previous] = *feedback;
    const T* last = row > offsets[sequence]      ? row_of(outputs, row - 1)
                    : sequence < previous.rows() ? row_of(previous, sequence)
                                                 : nullptr;
    for (Index j = 0; j < route.size(); ++j) {
      to[j * stride] = route[j] >= 0 ? given[route[j]] : last ? last[-1 - route[j]] : T(0);
    }
  }

  std::uint64_t noise_key(Index sequence, Index row) const {
    const Index step = row - offsets[sequence] + (sequence == 0 ? noise->first_step : 0);
    return mix(mix(noise->seed, noise->first_sequence + sequence), step);
  }
};

}  // namespace echolift
