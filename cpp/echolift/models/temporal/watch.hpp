// What stands between raw readings and a network: standardising, bridging gaps, keeping wild
// values out, and scoring the prediction error. Streams and fleets share it.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "echolift/core/types.hpp"

namespace echolift {

struct WatchSettings {
  Index n_inputs = 0, n_outputs = 0;
  bool standardize = false, bridge = false, guard = false;
  double alarm_rate = 0;  // 0 scores nothing
  double first_threshold = 0;
  std::vector<Index> predicted = {};  // the input whose next value each output is, if they are
  std::vector<double> ranges = {};    // of training: low and high per input, then per output
};

/// It has no state of its own. Each stream keeps `size()` values, which start as zeros.
class Watch {
 public:
  /// The first values of a state, which its owner may read. kWild counts unguarded wild values.
  enum Mark {
    kScore,
    kAlarm,
    kThreshold,
    kWild,
    kSteps,
    kScored,
    kAlarms,
    kReplacedAt,
    kDoubt,
    kMarks
  };

  explicit Watch(WatchSettings settings) : s_(std::move(settings)) {
    const auto is_input = [&](Index j) { return j >= 0 && j < s_.n_inputs; };
    require((s_.predicted.empty() || size_of(s_.predicted) == s_.n_outputs) &&
                std::all_of(s_.predicted.begin(), s_.predicted.end(), is_input) &&
                (s_.ranges.empty() || size_of(s_.ranges) == 2 * (s_.n_inputs + s_.n_outputs)),
            "the watch does not match the model");
    predictor_.assign(s_.n_inputs, -1);
    for (Index k = 0; k < size_of(s_.predicted); ++k) predictor_[s_.predicted[k]] = k;
  }

  Index size() const { return kMarks + (s_.n_inputs * kInputSize + s_.n_outputs * kOutputSize); }
  bool suits(Index n_inputs, Index n_outputs) const {
    return n_inputs == s_.n_inputs && n_outputs == s_.n_outputs;
  }
  /// If not, it only counts wild values, and changes nothing.
  bool acts() const { return s_.standardize || s_.bridge || s_.guard || s_.alarm_rate > 0; }

  /// Whether `read` can take these readings.
  bool takes(const double* raw) const {
    const auto fits = [&](double x) {
      return std::abs(x) <= kLargest || s_.guard || (s_.bridge && !std::isfinite(x));
    };
    return std::all_of(raw, raw + s_.n_inputs, fits);
  }

  /// Writes what the network should see of one row of readings.
  void read(double* state, const double* raw, double* seen) const {
    const bool expects = acts() && !s_.predicted.empty() && state[kSteps] > 0;
    if (acts()) state[kScore] = state[kAlarm] = 0;
    if (expects)
      score(state, [&](Index k) { return raw[s_.predicted[k]] - output(state, k).latest; });
    const bool new_epoch = Index(++state[kSteps]) % kEpoch == 0;
    for (Index k = 0; new_epoch && k < s_.n_outputs; ++k) output(state, k).envelope.age();
    for (Index j = 0; j < s_.n_inputs; ++j) {
      Input& in = input(state, j);
      if (new_epoch) in.envelope.age();
      const Output* guess = expects && predictor_[j] >= 0 ? &output(state, predictor_[j]) : nullptr;
      const double x = raw[j];
      bool good = std::abs(x) <= kLargest;
      // Within the range, only a lone surprise is doubted. A second is a real jump, or a model that
      // has lost track.
      const double surprise = good && s_.guard && guess ? surprise_of(in, *guess, x, known(j)) : 0;
      good = good && (surprise <= 1 || in.unsettled > 0);
      good = good && admits(state, in.envelope, x, known(j));
      in.unsettled = !good || surprise > 0.25 ? kSettling : std::max(in.unsettled - 1, 0.0);
      if (!good) state[kReplacedAt] = state[kSteps];
      if (good) {
        const double step = x - in.mean;
        in.mean += step / ++in.count;
        in.squares += step * (x - in.mean);
        in.latest = x;
      } else if (guess && in.count > 0) {
        // A long gap is a free run, which must not leave the range of the signal.
        const auto [low, high] = in.envelope.bounds(known(j));
        in.latest = std::clamp(guess->latest, low, high);
      }
      seen[j] = s_.standardize ? (in.latest - in.mean) / in.deviation() : in.latest;
    }
  }

  /// Writes the offset of each input above its divisor.
  void units(double* state, MatrixView<double> out) const {
    require(out.cols() == s_.n_inputs, "a column is needed per input");
    for (Index j = 0; j < s_.n_inputs; ++j) {
      out(0, j) = s_.standardize ? input(state, j).mean : 0;
      out(1, j) = s_.standardize ? input(state, j).deviation() : 1;
    }
  }

  /// Puts the network's outputs into the readings' units.
  void publish(double* state, double* outputs) const {
    for (Index k = 0; k < s_.n_outputs; ++k) {
      output(state, k).latest = outputs[k] = to_raw(state, k, outputs[k]);
    }
  }

  /// Puts a label into the network's units, and returns the weight that it should be learnt with.
  /// `guess` is the network's output for it, which is needed only if the watch `acts`. It
  /// belongs to the step `age` before the latest.
  double weigh(double* state, double* label, const double* guess, Index age) const {
    const Index m = s_.n_outputs;
    if (!acts()) {
      for (Index k = 0; k < m; ++k) {
        if (std::isfinite(label[k]))
          admits(state, output(state, k).envelope, label[k], known(-1 - k));
      }
      return 1;
    }
    const auto miss = [&](Index k) { return label[k] - to_raw(state, k, guess[k]); };
    double weight = 1;
    for (Index k = 0; k < m; ++k) {
      Output& out = output(state, k);
      if (std::isnan(label[k])) continue;
      const bool usable = std::abs(label[k]) <= kLargest;
      if (usable ? !admits(state, out.envelope, label[k], known(-1 - k)) : s_.guard) weight = 0;
      if (!s_.guard || !usable || out.count < kWarmUp || out.miss == 0) continue;
      // An error that is small beside the range may be a rare but real state, which must be learnt.
      const auto [low, high] = out.envelope.bounds(known(-1 - k));
      const double limit = std::max(kLargestLesson * out.miss, (high - low) / 20);
      const double excess = std::abs(miss(k)) / (limit * (1 + out.leniency));
      widen(out.leniency, excess > 1);
      if (excess > 1) weight = std::min(weight, std::pow(excess, -4));
    }
    if (s_.predicted.empty()) score(state, miss);
    for (Index k = 0; s_.standardize && k < size_of(s_.predicted); ++k) {
      const Input& in = input(state, s_.predicted[k]);
      label[k] = (label[k] - in.mean) / in.deviation();
    }
    return weight < 1e-3 ? 0 : weight * trust(state, age);
  }

 private:
  static constexpr double kLargest = 1e100;
  static constexpr double kWarmUp = 30;  // values before a range or a typical error is trusted
  static constexpr Index kEpoch = 5000;  // A range covers the last one or two of these.
  // How far outside its range a value is wild, in spans of that range: to keep out, and to warn of.
  static constexpr double kGuardedSpans = 1, kWarnedSpans = 20;
  // In mean absolute errors: where a label starts to count for less, and a reading is a spike.
  static constexpr double kLargestLesson = 10, kSpike = 50;
  static constexpr double kSettling = 2;  // calm steps before another spike is believed

  struct Envelope {
    double count, low, high, old_low, old_high, leniency;

    std::pair<double, double> bounds(const double* known) const {
      const double least = std::min(low, old_low), most = std::max(high, old_high);
      if (!known) return {least, most};
      if (count == 0) return {known[0], known[1]};
      return {std::min(least, known[0]), std::max(most, known[1])};
    }
    void include(double x) {
      if (count++ == 0) low = high = old_low = old_high = x;
      low = std::min(low, x), high = std::max(high, x);
    }
    void age() {
      old_low = low, old_high = high;
      low = high = (low + high) / 2;
    }
  };
  struct Input {
    Envelope envelope;
    double count, mean, squares, latest, unsettled;

    /// A column that has not varied gives zeros, and no value is over ten units from the mean.
    double deviation() const {
      const double found = std::sqrt(squares / std::max(count, 1.0));
      const double least = (envelope.high - envelope.low) / 10;
      return found > 1e-14 * std::abs(mean) && found > 0 ? std::max(found, least) : 1;
    }
  };
  struct Output {
    Envelope envelope;
    double count, miss, leniency, latest;  // `miss` is the running mean absolute error
  };
  static constexpr Index kInputSize = sizeof(Input) / 8, kOutputSize = sizeof(Output) / 8;

  Input& input(double* state, Index j) const {
    return *reinterpret_cast<Input*>(state + kMarks + j * kInputSize);
  }
  Output& output(double* state, Index k) const {
    return *reinterpret_cast<Output*>(state + kMarks + s_.n_inputs * kInputSize + k * kOutputSize);
  }
  /// The training range of an input, or of the output -1 - column.
  const double* known(Index column) const {
    if (s_.ranges.empty()) return nullptr;
    return s_.ranges.data() + 2 * (column >= 0 ? column : s_.n_inputs - 1 - column);
  }
  double to_raw(double* state, Index k, double value) const {
    if (!s_.standardize || s_.predicted.empty()) return value;
    const Input& in = input(state, s_.predicted[k]);
    return in.mean + in.deviation() * value;
  }

  /// Each refusal loosens a limit by a tenth, and each acceptance tightens it by a hundredth. So
  /// values stay refused while under a tenth are wild, and a lasting change soon gets through.
  static void widen(double& leniency, bool refused) {
    leniency = std::clamp((1 + leniency) * (refused ? 1.1 : 0.99) - 1, 0.0, kLargest);
  }

  /// A state is slightly wrong for some steps after a replaced reading, and lessons from it would
  /// blur a precise readout. The others count for more, so that the total weight stays.
  static double trust(double* state, Index age) {
    constexpr double kStepsToForget = 16;
    if (state[kReplacedAt] == 0) return 1;
    const double since = state[kSteps] - double(age) - state[kReplacedAt];
    if (since < 0) return 1;  // Earlier gaps are not on record.
    const double own = std::pow(std::min((since + 1) / kStepsToForget, 1.0), 6);
    state[kDoubt] += (1 - own - state[kDoubt]) / 100;
    return std::min(own / (1 - state[kDoubt]), 4.0);
  }

  bool admits(double* state, Envelope& envelope, double x, const double* known) const {
    const auto [low, high] = envelope.bounds(known);
    const double beyond = std::max(low - x, x - high), span = high - low;
    const bool trusted = (known || envelope.count >= kWarmUp) && span > 0;
    if (s_.guard) {
      const bool wild = trusted && beyond > kGuardedSpans * span * (1 + envelope.leniency);
      widen(envelope.leniency, wild);
      if (wild) return false;
      if (beyond > span) envelope.leniency = 0;  // The range now holds the new level.
    } else if (trusted && beyond > kWarnedSpans * span) {
      ++state[kWild];
    }
    envelope.include(x);
    return true;
  }

  /// A reading's error, over that of the smallest spike.
  static double surprise_of(const Input& in, const Output& guess, double x, const double* known) {
    const auto [low, high] = in.envelope.bounds(known);
    const double limit = std::max(kSpike * guess.miss, (high - low) / 10);
    return guess.count >= kWarmUp && limit > 0 ? std::abs(x - guess.latest) / limit : 0;
  }

  /// The score is the root mean square of the errors, each in its own standard deviations.
  template <class Miss>
  void score(double* state, Miss miss) const {
    constexpr double kDeviationPerMiss = 1.2533, kMemory = 1000, kMostStep = 5;
    double sum = 0, used = 0;
    for (Index k = 0; k < s_.n_outputs; ++k) {
      Output& out = output(state, k);
      const double raw = std::abs(miss(k)), error = std::min(raw, kLargest);
      if (std::isnan(raw)) continue;
      const double usual = std::max({out.miss, 1e-15 * std::abs(out.latest), 1 / kLargest});
      const bool trusted = out.count >= kWarmUp;
      if (trusted)
        sum += std::pow(std::min(error / (kDeviationPerMiss * usual), kLargest), 2), ++used;
      // The first errors, from a state at rest or a readout that knows nothing, fade quickly.
      const double share = std::max(8 / (8 + out.count++), 1 / kMemory);
      const bool limited = out.count > 3 && out.miss > 0;
      out.miss += share * ((limited ? std::min(error, kMostStep * usual) : error) - out.miss);
    }
    if (used > 0 && s_.alarm_rate > 0) judge(state, std::sqrt(sum / used));
  }

  /// The threshold rises with each alarm and sinks with each step, at rates that balance when the
  /// share of alarms is the one asked for, whatever the law of the errors. A score far above it is
  /// no false alarm, and must not hide the next fault.
  void judge(double* state, double score) const {
    constexpr double kFarAbove = 4;
    double& threshold = state[kThreshold];
    if (state[kScored]++ == 0) threshold = s_.first_threshold;
    state[kScore] = score;
    state[kAlarm] = score > threshold;
    const bool counts = score > threshold && score < kFarAbove * threshold;
    const double events = (state[kAlarms] += counts) + s_.alarm_rate * state[kScored];
    const double step = std::max(0.04, 0.25 / std::sqrt(1 + events));
    threshold = std::max(threshold * std::exp(step * (counts - s_.alarm_rate)), 1e-3);
  }

  WatchSettings s_;
  std::vector<Index> predictor_;  // the output that predicts each input, or -1
};

}  // namespace echolift
