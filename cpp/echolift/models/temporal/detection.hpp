// The watch that makes a stream or a fleet an anomaly detector.
#pragma once

#include <cmath>

#include "echolift/models/temporal/live_watch.hpp"

namespace echolift {

namespace detection {
using detect_real = double;
#define DETECT_MATH(name) std::name
#include "echolift/kernels/detection.h"
#undef DETECT_MATH
}  // namespace detection

/// Scores a recording from its stream's strangeness and severity, with the context on both sides.
inline void score_recording(ConstMatrixView<double> states, VectorView<double> scores) {
  using namespace detection;
  require(states.cols() > DETECT_SUPPORT && states.rows() == scores.size(),
          "each row needs a state and a score");
  constexpr double kMemory = 96, kKept = 1 - 1 / kMemory;  // in rows, on each side
  const Index n = scores.size();
  double sum = 0;
  for (Index i = 0; i < n; ++i) scores[i] = sum = kKept * sum + states(i, DETECT_STRANGENESS);
  sum = 0;
  for (Index i = n - 1; i >= 0; sum = kKept * (sum + states(i--, DETECT_STRANGENESS))) {
    const double weight = (1 + kKept - std::pow(kKept, i + 1) - std::pow(kKept, n - i)) * kMemory;
    scores[i] = detect_score((scores[i] + sum) / weight, states(i, DETECT_SUPPORT),
                             states(i, DETECT_SEVERITY));
  }
}

class Detection final : public LiveWatch {
 public:
  /// `model` is laid out as detection.h describes.
  explicit Detection(ConstVectorView<double> model) : model_(model) {
    using namespace detection;
    require(model.size() >= DETECT_MODEL && model.allFinite() && model.head(3).minCoeff() >= 1 &&
                model.head(3).maxCoeff() < 1e9,
            "the detector's model is damaged");
    d_ = Index(model[DETECT_N_COLUMNS]), period_ = Index(model[DETECT_PERIOD]);
    require(model.size() == DETECT_MODEL + d_ * (DETECT_COLUMN + period_),
            "the detector's model has a wrong size");
  }

  Index size() const override {
    return detection::DETECT_STATE + detection::DETECT_ROWS * d_ + period_;
  }
  bool suits(Index n_inputs, Index n_outputs) const override {
    return n_inputs == d_ && n_outputs == d_ + Index(model_[detection::DETECT_N_STATES]);
  }
  void start(double* state) const override { detection::detect_start(model_.data(), state); }
  double read(double* state, const double* raw, double* seen, Index stride) const override {
    return read_as(state, raw, seen, stride);
  }
  double read(double* state, const double* raw, float* seen, Index stride) const override {
    return read_as(state, raw, seen, stride);
  }
  void publish(double* state, double* outputs) const override {
    detection::detect_judge(model_.data(), state, outputs);
  }

 private:
  template <class T>
  double read_as(double* state, const double* raw, T* seen, Index stride) const {
    using namespace detection;
    for (const int place : {DETECT_TICK, DETECT_OFFSET}) {
      require(state[place] >= 0 && state[place] < double(period_), "the phase is out of range");
    }
    detect_read(model_.data(), state, raw);
    for (Index j = 0; j < d_; ++j) seen[j * stride] = T(state[DETECT_STATE + DETECT_SEEN * d_ + j]);
    return 1;
  }

  Vector<double> model_;
  Index d_, period_;
};

}  // namespace echolift
