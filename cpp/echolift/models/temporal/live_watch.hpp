// What stands between raw readings and a network in a stream or a fleet.
#pragma once

#include "echolift/core/types.hpp"

namespace echolift {

/// It has no state of its own. Each stream keeps `size()` values, which `start` sets, and whose
/// first two are the latest score and alarm.
class LiveWatch {
 public:
  virtual ~LiveWatch() = default;

  virtual Index size() const = 0;
  virtual bool suits(Index n_inputs, Index n_outputs) const = 0;
  virtual void start(double* state) const = 0;
  /// Whether it needs every prediction before the next reading, and for every label.
  virtual bool monitors() const { return true; }
  /// Whether it takes these readings. `read` bridges any that it does not.
  virtual bool allows(const double* /*raw*/) const { return true; }
  /// Whether it must give way to a watch with a larger state before it reads these.
  virtual bool wakes(const double* /*raw*/) const { return false; }
  /// Whether `read` will leave these readings as they are, if the watch is not one that `monitors`.
  virtual bool passes(double* /*state*/, const double* /*raw*/) const { return false; }

  /// Writes what the network should see of one row of readings, `stride` values apart. Returns the
  /// weight that the step should be learnt with.
  virtual double read(double* state, const double* raw, double* seen, Index stride = 1) const = 0;
  virtual double read(double* state, const double* raw, float* seen, Index stride = 1) const = 0;
  /// Takes the network's outputs, and puts them into the readings' units.
  virtual void publish(double* state, double* outputs) const = 0;
  /// Puts a label into the network's units, and returns the weight that it should be learnt with.
  /// `guess` is the network's output for it, which is needed only if the watch `monitors`.
  virtual double weigh(double* /*state*/, double* /*label*/, const double* /*guess*/,
                       bool /*learns*/) const {
    return 0;
  }
};

}  // namespace echolift
