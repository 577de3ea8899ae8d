// What an expansion with a state must provide. Running in parallel over time, many sequences,
// closed loops and streams are all written against these two classes.
#pragma once

#include <cstdint>
#include <memory>

#include "echolift/core/types.hpp"

namespace echolift {

/// The working state of one trajectory, or of simd::kLine<T> of them in SIMD lanes. Inputs and
/// features are stored [value][lane]. A new cursor is at rest. Only hosted ones allocate later.
template <class T>
class Cursor {
 public:
  explicit Cursor(int lanes) : lanes(lanes) {}
  virtual ~Cursor() = default;

  /// Sets one lane's state. Null, like a state of zeros, means at rest.
  virtual void load(int lane, const T* state) = 0;
  virtual void save(int lane, T* state) const = 0;
  virtual void rest() {
    for (int lane = 0; lane < lanes; ++lane) load(lane, nullptr);
  }
  /// The same for all lanes, with states[value][lane]. `spare` has the size of one state.
  virtual void load_lanes(const T* states, VectorView<T> spare) {
    for (int lane = 0; lane < lanes; ++lane) {
      for (Index j = 0; j < spare.size(); ++j) spare[j] = states[j * lanes + lane];
      load(lane, spare.data());
    }
  }
  virtual void save_lanes(T* states, VectorView<T> spare) const {
    for (int lane = 0; lane < lanes; ++lane) {
      save(lane, spare.data());
      for (Index j = 0; j < spare.size(); ++j) states[j * lanes + lane] = spare[j];
    }
  }
  /// Advances every lane. The features stay valid until the next step or load.
  virtual const T* step(const T* inputs) = 0;
  /// Announces the inputs of the next `count` steps of a single lane, `stride` values apart, so
  /// that a cursor may do them in one go. The state is not read or set before those steps are
  /// taken.
  virtual void expect(const T* /*inputs*/, Index /*count*/, Index /*stride*/) {}

  /// Adds the training noise that `key` determines to one lane's state, and so to its features.
  virtual void jitter(int /*lane*/, std::uint64_t /*key*/) {}

  const int lanes;
};

/// Fixed weights, safe to share between threads. They must outlive their cursors.
template <class T>
class Dynamics {
 public:
  virtual ~Dynamics() = default;

  /// Makes any part that was `Deferred`. A pass calls it before it asks for a cursor.
  virtual void complete() const {}

  /// `wide` asks for SIMD lanes, and is passed only if `has_lanes`.
  virtual std::unique_ptr<Cursor<T>> cursor(bool wide) const = 0;

  /// Puts one lane's inputs, `stride` values apart, into the units that a cursor and a readout
  /// take.
  void rescale(T* inputs, Index stride = 1) const {
    for (Index j = 0; j < offsets.size(); ++j) {
      inputs[j * stride] = T((inputs[j * stride] - offsets[j]) / scales[j]);
    }
  }

  Vector<double> offsets, scales;  // one per input, or none if inputs are taken as given
  Index n_inputs = 0, n_features = 0, state_size = 0;
  Index work = 0;  // multiply-adds per step
  bool has_lanes = false;
  double wide_cost = 3;     // the steps of one trajectory that a step of all lanes costs
  bool may_forget = true;   // false if two starts never meet, so that splitting a series is futile
  bool one_thread = false;  // true if steps call the host, whose code may not be safe on threads
};

}  // namespace echolift
