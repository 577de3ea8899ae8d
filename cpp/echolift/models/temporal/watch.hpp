// The watch of an ESNRegressor on live readings: keeping glitches out, bridging gaps,
// standardising, and scoring the prediction error. Streams, fleets and BPDC share it.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "echolift/core/types.hpp"
#include "echolift/kernels/value_range.hpp"
#include "echolift/models/temporal/live_watch.hpp"

namespace echolift {

enum class Guard { none, gross, strict };

struct WatchSettings {
  Index n_inputs = 0, n_outputs = 0;
  Guard guard = Guard::gross;
  bool standardize = false, bridge = false;
  double alarm_rate = 0;  // 0 scores nothing
  double first_threshold = 0;
  std::vector<Index> predicted = {};  // the input whose next value each output is, if they are
  std::vector<double> ranges = {};    // of training: low and high per input, then per output
  std::vector<double> units = {};     // the model's own: offset and scale per input
  double largest = 1e100;             // that the network can take
  /// A dormant watch keeps only what would stand in for a missing reading, which are the last
  /// values of any state. Until `wakes`, all that another would keep beside them is as at the
  /// start.
  bool dormant = false;
};

class Watch final : public LiveWatch {
  using Range = kernels::ValueRange;

 public:
  /// The first values of a state, which its owner may read.
  enum Counter {
    kScore,
    kAlarm,
    kThreshold,
    kGlitches,
    kRestarts,  // the columns whose first values proved to hold a glitch
    kScored,
    kAlarms,
    kUnsettled,  // the steps until the network's state has forgotten a replaced reading
    kDistrust,
    kCounters
  };

  explicit Watch(WatchSettings settings)
      : s_(std::move(settings)),
        d_(s_.n_inputs),
        m_(s_.n_outputs),
        strict_(s_.guard == Guard::strict),
        monitors_(strict_ || s_.standardize || s_.alarm_rate > 0),
        limits_(strict_ ? kStrict : (s_.guard == Guard::gross ? kLenient : kNoLimits)) {
    const auto is_input = [&](Index j) { return j >= 0 && j < d_; };
    require((s_.predicted.empty() || size_of(s_.predicted) == m_) &&
                std::all_of(s_.predicted.begin(), s_.predicted.end(), is_input) &&
                (s_.ranges.empty() || size_of(s_.ranges) == 2 * (d_ + m_)) &&
                (s_.units.empty() || size_of(s_.units) == 2 * d_) && !(s_.dormant && monitors_),
            "the watch does not match the model");
    predictor_.assign(d_, -1);
    for (Index k = 0; k < size_of(s_.predicted); ++k) predictor_[s_.predicted[k]] = k;
    for (Index j = 0; size_of(s_.units) < 2 * d_; ++j) s_.units.push_back(double(j % 2));
    inputs_at_ = s_.dormant ? 0 : kCounters + (d_ + m_) * kSize<Range>;
    outputs_at_ = inputs_at_ + (monitors_ ? d_ * kSize<Input> : 0);
    stand_ins_at_ = outputs_at_ + (monitors_ ? m_ * kSize<Output> : 0);
  }

  Index size() const override { return stand_ins_at_ + d_; }
  bool suits(Index n_inputs, Index n_outputs) const override {
    return n_inputs == d_ && n_outputs == m_;
  }
  bool monitors() const override { return monitors_; }

  void start(double* state) const override {
    std::fill_n(state, size(), 0.0);
    for (Index j = 0; j < d_; ++j) {
      if (known(j)) state[stand_ins_at_ + j] = (known(j)[0] + known(j)[1]) / 2;
    }
  }

  bool allows(const double* raw) const override {
    return std::all_of(raw, raw + d_, [&](double x) {
      return usable(x) || strict_ || (s_.bridge && !std::isfinite(x));
    });
  }

  bool wakes(const double* raw) const override {
    for (Index j = 0; s_.dormant && s_.guard != Guard::none && j < d_; ++j) {
      if (!known(j) || (!Range::is_near(raw[j], known(j), limits_.unrecorded) && usable(raw[j]))) {
        return true;
      }
    }
    return false;
  }

  bool passes(double* state, const double* raw) const override {
    for (Index j = 0; j < d_; ++j) {
      if (!usable(raw[j])) return false;
      if (!s_.dormant && range(state, j).distance(raw[j], known(j)) > limits_.gross) return false;
    }
    return true;
  }

  double read(double* state, const double* raw, double* seen, Index stride = 1) const override {
    return read_as(state, raw, seen, stride);
  }
  double read(double* state, const double* raw, float* seen, Index stride = 1) const override {
    return read_as(state, raw, seen, stride);
  }

  template <class T>
  double read_as(double* state, const double* raw, T* seen, Index stride) const {
    bool sound = true;
    const bool expects = monitors_ && !s_.predicted.empty() && output(state, 0).published;
    for (Index j = 0; j < d_; ++j) {
      const double x = monitors_ ? raw[j] - input(state, j).shift : raw[j];
      const Range::Verdict verdict = !usable(x)   ? Range::kGross
                                     : monitors_  ? follow(state, j, x, expects)
                                     : s_.dormant ? Range::kUsual
                                                  : judge(state, j, x);
      double& stand_in = state[stand_ins_at_ + j];
      double value = x;
      if (verdict == Range::kGross) {
        // A long gap is a free run, which must not leave the range of the signal.
        value = predictor_[j] >= 0 ? within_range(state, j, stand_in) : stand_in;
      } else if (verdict != Range::kSuspect) {
        stand_in = x;
      }
      sound &= verdict == Range::kUsual;
      if (monitors_) input(state, j).set_aside = is_outlier(verdict);
      seen[j * stride] = T(s_.standardize ? to_network(state, j, value) : value);
    }
    if (monitors_) state[kScore] = state[kAlarm] = 0;
    if (expects) {
      score(state, [&](Index k) {
        const Input& in = input(state, s_.predicted[k]);
        return std::pair{raw[s_.predicted[k]] - in.shift - output(state, k).latest, in.set_aside};
      });
      for (const Index j : s_.predicted) accept_step(state, j);
    }
    return s_.dormant ? 1 : trust(state, sound);
  }

  /// It keeps the outputs for the next reading.
  void publish(double* state, double* outputs) const override {
    for (Index k = 0; k < size_of(s_.predicted); ++k) {
      const Index j = s_.predicted[k];
      if (s_.standardize) outputs[k] = to_readings(state, j, outputs[k]);
      if (usable(outputs[k])) state[stand_ins_at_ + j] = outputs[k];
      if (!monitors_) continue;
      output(state, k).latest = outputs[k], output(state, k).published = 1;
      outputs[k] += input(state, j).shift;
    }
  }

  double weigh(double* state, double* label, const double* guess, bool learns) const override {
    if (s_.dormant) return 1;
    const bool predicts = monitors_ && !s_.predicted.empty();
    const auto error = [&](Index k) {
      const bool scaled = predicts && s_.standardize;
      return label[k] - (scaled ? to_readings(state, s_.predicted[k], guess[k]) : guess[k]);
    };
    double weight = 1;
    for (Index k = 0; k < m_; ++k) {
      if (std::isnan(label[k])) continue;
      if (predicts) {
        Input& in = input(state, s_.predicted[k]);
        label[k] -= in.shift;
        if (learns) in.trial_count = 0;  // A readout that learns follows a step by itself.
      }
      const bool fits = std::abs(label[k]) <= kLargest;
      const bool outlier = fits ? is_outlier(judge(state, d_ + k, label[k])) : strict_;
      if (outlier) weight = 0;
      if (monitors_) output(state, k).set_aside = outlier;
      if (strict_ && fits) weight = std::min(weight, robust_weight(state, k, error(k)));
    }
    if (monitors_ && !predicts) {
      score(state, [&](Index k) { return std::pair{error(k), output(state, k).set_aside}; });
    }
    for (Index k = 0; predicts && s_.standardize && k < m_; ++k) {
      label[k] = to_network(state, s_.predicted[k], label[k]);
      // Among the first readings, a glitch shows only against the training targets.
      const double* trained = s_.ranges.empty() ? nullptr : s_.ranges.data() + 2 * (d_ + k);
      if (trained && s_.guard != Guard::none && !std::isnan(label[k]) &&
          !Range::is_near(label[k], trained, kLenient.gross)) {
        weight = 0;
      }
    }
    return weight < kLeastWeight ? 0 : weight;
  }

  /// Writes an offset above a factor for each input: reading = offset + factor * what is seen.
  void units(double* state, MatrixView<double> out) const {
    require(out.rows() == 2 && out.cols() == d_, "two rows are needed, with a column per input");
    for (Index j = 0; j < d_; ++j) {
      out(0, j) = monitors_ ? input(state, j).shift : 0;
      if (s_.standardize) out(0, j) += to_readings(state, j, 0);
      out(1, j) = s_.standardize ? deviation(state, j) / s_.units[2 * j + 1] : 1;
    }
  }

  /// Judges past rows of inputs and labels in hindsight, and makes their glitches NaN. A state from
  /// `start` then knows the columns' ranges. Returns the number of glitches.
  Index survey(double* state, MatrixView<double> rows) const {
    require(!s_.dormant && rows.cols() == d_ + m_, "a column is needed per input and output");
    Index count = 0;
    for (Index j = 0; j < rows.cols(); ++j) {
      Range& found = range(state, j);
      for (const double x : rows.col(j)) {
        if (usable(x)) found.take(x, known(j), limits_);
      }
      found.forget_outliers();
      const auto [low, high] = found.bounds(known(j));
      if (j < d_) state[stand_ins_at_ + j] = (low + high) / 2;
      for (double& x : rows.col(j)) {
        const bool glitch = usable(x) && found.distance(x, known(j)) > limits_.suspect;
        if (glitch || !usable(x)) x = NAN;
        count += glitch;
      }
    }
    return count;
  }

 private:
  static constexpr double kLargest = 1e100, kLeastWeight = 1e-3;
  static constexpr kernels::RangeLimits kLenient{1, 5, 20, true}, kStrict{0, 1, 1, false},
      kNoLimits{0, INFINITY, INFINITY, false};
  static constexpr double kWarmUp = 30;  // errors before their mean is trusted
  // In mean absolute errors: where a label starts to count for less, a reading may be a step to a
  // new level, and a reading is a spike.
  static constexpr double kLargeError = 10, kJump = 8, kSpike = 50;
  static constexpr double kTrialSteps = 200;  // over which a new level is measured

  struct Moments {
    double count, mean, squares;
  };
  struct Input {
    Moments moments;
    double shift;  // what lasting steps have added to the readings
    double set_aside, after_surprise;
    // Since a jump: the readings, and all that was known before it.
    double trial_count, trial_mean, earlier_error;
    Moments earlier_moments;
    Range earlier_range;
  };
  struct Output {
    double count, error;  // the running mean absolute error
    double leniency, latest, published, set_aside;
  };
  template <class Part>
  static constexpr Index kSize = sizeof(Part) / sizeof(double);

  /// The columns of ranges are the inputs, and then the outputs.
  Range& range(double* state, Index column) const {
    return reinterpret_cast<Range*>(state + kCounters)[column];
  }
  Input& input(double* state, Index j) const {
    return reinterpret_cast<Input*>(state + inputs_at_)[j];
  }
  Output& output(double* state, Index k) const {
    return reinterpret_cast<Output*>(state + outputs_at_)[k];
  }
  /// A column's training range, unless its readings are in other units.
  const double* known(Index column) const {
    const bool rescaled = s_.standardize && (column < d_ || !s_.predicted.empty());
    return s_.ranges.empty() || rescaled ? nullptr : s_.ranges.data() + 2 * column;
  }
  bool usable(double x) const { return std::abs(x) <= s_.largest; }
  static bool is_outlier(Range::Verdict verdict) {
    return verdict == Range::kSuspect || verdict == Range::kGross;
  }

  double within_range(double* state, Index j, double x) const {
    const Range none{};
    const Range& found = s_.dormant ? none : range(state, j);
    const auto [low, high] = found.bounds(known(j));
    return found.count > 0 || known(j) ? std::clamp(x, low, high) : x;
  }

  /// A column that has not varied gives zeros, and no value is over ten units from the mean.
  double deviation(double* state, Index j) const {
    const auto [count, mean, squares] = input(state, j).moments;
    const auto [low, high] = range(state, j).bounds(nullptr);
    const double found = std::sqrt(squares / std::max(count, 1.0));
    return found > 1e-14 * std::abs(mean) && found > 0 ? std::max(found, (high - low) / 10) : 1;
  }
  double to_network(double* state, Index j, double x) const {
    const double z = (x - input(state, j).moments.mean) / deviation(state, j);
    return s_.units[2 * j] + s_.units[2 * j + 1] * z;
  }
  double to_readings(double* state, Index j, double value) const {
    const double z = (value - s_.units[2 * j]) / s_.units[2 * j + 1];
    return input(state, j).moments.mean + deviation(state, j) * z;
  }

  Range::Verdict judge(double* state, Index column, double x) const {
    const Range::Verdict verdict = range(state, column).take(x, known(column), limits_);
    if (verdict == Range::kUsual || s_.guard == Guard::none) return Range::kUsual;
    if (verdict != Range::kUsualAtLast) {
      ++state[kGlitches];
    } else if (known(column)) {
      return Range::kUsual;
    } else {
      ++state[kRestarts];
    }
    return verdict;
  }

  /// Judges a reading against its prediction too, and adds it to the moments.
  Range::Verdict follow(double* state, Index j, double x, bool expects) const {
    constexpr double kCalmSteps = 2;
    Input& in = input(state, j);
    double surprise = 0;  // the error, over that of the smallest spike
    if (expects && predictor_[j] >= 0 && output(state, predictor_[j]).count >= kWarmUp) {
      const Output& guess = output(state, predictor_[j]);
      const auto [low, high] = range(state, j).bounds(known(j));
      const double error = std::abs(x - guess.latest), width = high - low;
      const double spike = std::max(kSpike * guess.error, width / 10);
      if (strict_ && spike > 0) surprise = error / spike;
      if (error > std::max(kJump * guess.error, width / 4)) begin_trial(state, j, guess.error);
    }
    // Within the range, only a lone surprise is doubted. A second is a real jump, or a model that
    // has lost track.
    const bool lone = surprise > 1 && in.after_surprise == 0;
    const Range::Verdict verdict = lone ? Range::kGross : judge(state, j, x);
    state[kGlitches] += lone;
    const bool calm = !is_outlier(verdict) && surprise <= 0.25;
    in.after_surprise = calm ? std::max(in.after_surprise - 1, 0.0) : kCalmSteps;
    if (is_outlier(verdict)) return verdict;

    if (verdict == Range::kUsualAtLast) {
      // The moments start again from the range that is left.
      const auto [low, high] = range(state, j).bounds(nullptr);
      in.moments = {2, (low + high) / 2, (high - low) * (high - low) / 4};
      in.trial_count = 0;
    }
    const double step = x - in.moments.mean;
    in.moments.mean += step / ++in.moments.count;
    in.moments.squares += step * (x - in.moments.mean);
    if (in.trial_count > 0) in.trial_mean += (x - in.trial_mean) / in.trial_count++;
    return verdict;
  }

  bool is_new_level(const Input& in, Index j) const {
    const auto [low, high] = in.earlier_range.bounds(known(j));
    return in.trial_count > 1 && (in.trial_mean < low || in.trial_mean > high);
  }

  void begin_trial(double* state, Index j, double error) const {
    Input& in = input(state, j);
    if (is_new_level(in, j)) return;
    if (in.trial_count == 0) {
      in.earlier_error = error, in.earlier_moments = in.moments, in.earlier_range = range(state, j);
    }
    in.trial_count = 1;
  }

  /// Fixed weights cannot follow a signal out of its range. So a step that has lasted is taken out
  /// of the readings, and the watch returns to what it knew before.
  void accept_step(double* state, Index j) const {
    Input& in = input(state, j);
    if (in.trial_count <= kTrialSteps) return;
    if (is_new_level(in, j)) {
      in.shift += in.trial_mean - in.earlier_moments.mean;
      in.moments = in.earlier_moments;
      range(state, j) = in.earlier_range;
      output(state, predictor_[j]).error = in.earlier_error;
    }
    in.trial_count = 0;
  }

  /// A state is slightly wrong for some steps after a glitch or a gap, and learning those would
  /// blur a precise readout. The others count for more, so that the total weight stays.
  static double trust(double* state, bool sound) {
    constexpr double kSteps = 16, kMemory = 100, kMostWeight = 4, kNone = 1e-9;
    double &left = state[kUnsettled], &distrust = state[kDistrust];
    if (sound && left == 0 && distrust == 0) return 1;
    left = sound ? std::max(left - 1, 0.0) : kSteps - 1;
    const double own = std::pow(1 - left / kSteps, 6);
    distrust += (1 - own - distrust) / kMemory;
    if (distrust < kNone) distrust = 0;
    const double weight = std::min(own / (1 - distrust), kMostWeight);
    return weight < kLeastWeight ? 0 : weight;
  }

  /// A label with a large error counts for less. Each such label loosens the limit by a tenth and
  /// each other tightens it by a hundredth, so a lasting change soon gets through.
  double robust_weight(double* state, Index k, double error) const {
    Output& out = output(state, k);
    if (out.count < kWarmUp || out.error == 0) return 1;
    // An error that is small beside the range may be a rare but real state, which must be learnt.
    const auto [low, high] = range(state, d_ + k).bounds(known(d_ + k));
    const double limit = std::max(kLargeError * out.error, (high - low) / 20);
    const double excess = std::abs(error) / (limit * (1 + out.leniency));
    out.leniency = std::clamp((1 + out.leniency) * (excess > 1 ? 1.1 : 0.99) - 1, 0.0, kLargest);
    return excess > 1 ? std::pow(excess, -4) : 1;
  }

  /// The score is the root mean square of the errors, each in its own standard deviations. `find`
  /// gives an output's error, and whether its value was set aside.
  template <class Find>
  void score(double* state, Find find) const {
    constexpr double kDeviationPerError = 1.2533, kMemory = 1000, kMostStep = 5;
    double sum = 0, used = 0;
    for (Index k = 0; k < m_; ++k) {
      Output& out = output(state, k);
      const auto [signed_error, set_aside] = find(k);
      if (std::isnan(signed_error)) continue;
      const double error = std::min(std::abs(signed_error), kLargest);
      const double usual = std::max({out.error, 1e-15 * std::abs(out.latest), 1 / kLargest});
      if (out.count >= kWarmUp) {
        sum += std::pow(std::min(error / (kDeviationPerError * usual), kLargest), 2), ++used;
      }
      if (set_aside) continue;
      // The first errors, from a state at rest or a readout that knows nothing, fade quickly.
      const double share = std::max(8 / (8 + out.count++), 1 / kMemory);
      const bool limited = out.count > 3 && out.error > 0;
      out.error += share * ((limited ? std::min(error, kMostStep * usual) : error) - out.error);
    }
    if (used > 0 && s_.alarm_rate > 0) raise_alarm(state, std::sqrt(sum / used));
  }

  /// The threshold rises with each alarm and sinks with each step, at rates that balance when the
  /// share of alarms is the one asked for, whatever the law of the errors. A score far above it, or
  /// at a new level, is no false alarm, and must not hide the next fault.
  void raise_alarm(double* state, double score) const {
    constexpr double kFarAbove = 4;
    double& threshold = state[kThreshold];
    if (state[kScored]++ == 0) threshold = s_.first_threshold;
    state[kScore] = score;
    state[kAlarm] = score > threshold;
    for (const Index j : s_.predicted) {
      if (is_new_level(input(state, j), j)) return;
    }
    const bool counts = score > threshold && score < kFarAbove * threshold;
    const double events = (state[kAlarms] += counts) + s_.alarm_rate * state[kScored];
    const double step = std::max(0.04, 0.25 / std::sqrt(1 + events));
    threshold = std::max(threshold * std::exp(step * (counts - s_.alarm_rate)), 1e-3);
  }

  WatchSettings s_;
  Index d_, m_;
  bool strict_, monitors_;
  kernels::RangeLimits limits_;
  Index inputs_at_, outputs_at_, stand_ins_at_;
  std::vector<Index> predictor_;  // the output that predicts each input, or -1
};

}  // namespace echolift
