// What the gate is told at one origin, and the candidates that it mixes. Nothing here has a unit.
#pragma once

#include "echolift/models/forecasting/auto/evidence.hpp"
#include "echolift/models/forecasting/auto/history.hpp"

namespace echolift::forecasting {

/// Evidence is gathered 1, 3, 9 ... steps ahead. A step between two such knots uses both.
inline constexpr int kKnots = 8;
inline constexpr double kKnotSteps[kKnots] = {1, 3, 9, 27, 81, 243, 729, 2187};

struct Between {
  int knot;      ///< the last one at or before the step
  double share;  ///< of the next one

  explicit Between(double step) : knot(0), share(0) {
    while (knot + 1 < kKnots && kKnotSteps[knot + 1] <= step) ++knot;
    if (knot + 1 < kKnots) share = std::log(step / kKnotSteps[knot]) / std::log(3.0);
  }
  int next() const { return share > 0 ? knot + 1 : knot; }
};

/// Candidates are distances from the origin's base, in units of their view's one-step spread.
struct Candidates {
  float levels[kViews][kLevels];
  float profile_levels[kViews][kCycles][kVersions][kLevels];
  float slopes[kViews][kDrifts];
  float spans[kViews][kDrifts];
  float ages[kLevels];
  /// A compressed forecast z is `offset + gain * f(steepness * z) / steepness`, with f(t) = e^t - 1
  /// for logarithms and t + t^2 / 4 for roots.
  float offset, gain, steepness, is_log, is_compressed;
  float low, high;  ///< the bounds that the series has kept
  float excess;     ///< of the last row, if it is set aside

  struct Expanded {
    float value, slope;  ///< the slope is that of f
  };
  Expanded expanded(float z) const {
    const float t = std::clamp(steepness * z, is_log ? -20.f : -2.f, 5.f);
    const float grown = is_log ? std::expm1(t) : t + t * t / 4;
    return {offset + gain * grown / steepness, is_log ? 1 + grown : 1 + t / 2};
  }
};

struct StepCandidates {
  float profiles[kViews][kCycles][kVersions];
  float spreads[kViews];  ///< the typical error this far ahead
  float step;
  float share;   ///< of the later knot
  float excess;  ///< of the rows that were set aside one cycle before
};

inline constexpr int kKnotFacts = 3 * kMixes + 2 * 42 + 34;
inline constexpr int kStepFacts = 18 * kCycles + 10;

/// Writes ratios one after another, and then brings them all to a modest size.
class FactWriter {
 public:
  FactWriter(float* out, int count) : begin_(out), next_(out), count_(count) {}

  template <class... Values>
  void operator()(Values... values) {
    ((*next_++ = float(std::clamp<double>(values, -1e9, 1e9))), ...);
  }

  void operator()(const Evidence& evidence) {
    Eigen::Map<Evidence::Errors> out(next_);
    out = 3 * (evidence.errors / float(evidence.best) - 1).max(0.f).min(1e9f).sqrt();
    next_ += kMixes;
  }

  void finish() {
    require(next_ - begin_ == count_, "the gate's facts are miscounted");
    Eigen::Map<Eigen::ArrayXf> all(begin_, count_);
    all *= (all.abs() + 1).log() / (all.abs() + 1e-30f);
  }

 private:
  float *begin_, *next_;
  int count_;
};

class Origin {
 public:
  Candidates candidates;

  void read(History& history) {
    history_ = &history, n_ = history.states(kPlain).size(), gathered_.fill(false);
    const Tally& tally = history.tally();
    const double unit = history.unit();
    base_ = history.restored(kPlain, history.states(kPlain).levels()[kQuarter]);
    for (int view = 0; view < history.views(); ++view) {
      const double range =
          history.viewed(view, tally.high / unit) - history.viewed(view, tally.low / unit);
      const double size = view == kPlain ? std::abs(base_) : base_ / history.stretch(base_ + 1e-30);
      // Errors of under a thousandth of the swings are all alike. Up to three values say nothing
      // of their spread, which is then taken to follow their size.
      floors_[view] = 1e-3 * history.states(view).habits().deviation + 2e-4 * range +
                      (tally.count < 4 ? 0.1 * size / tally.count : 0) + kLeastSpread;
    }
    floors_[kCompressed] = floors_[own(kCompressed)];
    still_ = tally.low == tally.high && (tally.count >= 4 || tally.low == 0);
    gather(0);
    for (int view = 0; view < kViews; ++view) units_[view] = evidence(view, 0).typical;
    const double anchor = std::max(base_, units_[kPlain]);

    Candidates& c = candidates;
    for (int view = 0; view < kViews; ++view) {
      const LinearReservoir& states = this->states(view);
      const bool plain = own(view) == kPlain;
      const double zero = history.viewed(own(view), plain ? base_ : anchor), per = 1 / units_[view];
      write(c.levels[view], (states.levels() - zero) * per);
      for (int q = 0; q < kCycles; ++q) {
        for (int v = 0; v < kVersions; ++v) {
          write(c.profile_levels[view][q][v], states.profile_levels(q, v) * per);
        }
      }
      const auto drifts = states.drifts();
      for (int d = 0; d < kDrifts; ++d) {
        c.slopes[view][d] = bounded(drifts[d].slope * per),
        c.spans[view][d] = float(drifts[d].span);
      }
    }
    write(c.ages, states(kPlain).ages());
    c.is_compressed = history.views() > 1, c.is_log = history.compression() == Compression::log;
    const double stretch = history.stretch(anchor);
    c.offset = c.is_compressed ? float((anchor - base_) / units_[kPlain]) : 0;
    c.gain = c.is_compressed ? bounded(stretch * units_[kCompressed] / units_[kPlain]) : 1;
    c.steepness =
        c.is_compressed ? float(std::max(stretch * units_[kCompressed] / anchor, 1e-25)) : 1;
    c.low = relative(tally.lower_bound(true) / unit), c.high = relative(tally.upper_bound() / unit);
    c.excess = excess(n_ - 1);
  }

  History& history() const { return *history_; }
  LinearReservoir& states(int view) const { return history_->states(own(view)); }
  /// The series has never varied, so there is nothing to mix.
  bool still() const { return still_; }
  /// A value in the history's units as a candidate, and the way back to the user's.
  float relative(double x) const { return bounded((x - base_) / units_[kPlain]); }
  double restored(double z) const { return in_user_units(base_ + z * units_[kPlain]); }
  double distance(double z) const { return in_user_units(z * units_[kPlain]); }
  /// The candidates between which a forecast must lie. It may leave the range of the values by half
  /// of it, and then go on three times as fast as the series has covered that range.
  std::pair<float, float> reach(double step) const {
    const Tally& tally = history_->tally();
    const double low = tally.low / history_->unit(), high = tally.high / history_->unit();
    const double beyond = (high - low) * (0.5 + 3 * step / double(n_));
    return {float((low - beyond - base_) / units_[kPlain]),
            float((high + beyond - base_) / units_[kPlain])};
  }
  double unit(int view) const { return units_[view]; }

  void write_knot(int knot, float* out) {
    gather(knot);
    const Candidates& c = candidates;
    const double step = kKnotSteps[knot], n = double(n_);
    FactWriter facts(out, kKnotFacts);
    facts(evidence(kPlain, knot)), facts(evidence(kCompressed, knot)), facts(evidence(kPlain, 0));
    for (int view = 0; view < kViews; ++view) write_view(view, knot, facts);

    const Evidence &plain = evidence(kPlain, knot), &other = evidence(kCompressed, knot);
    const double per = 1 / spread(kPlain, knot), unit = history_->unit();
    const double then =
        history_->stretch(std::abs(history_->restored(kPlain, plain.value)) + 1e-30);
    facts(knot, std::log(std::min(n, 3000.0)), std::log(step / n), std::log(step / plain.distance),
          plain.weight / 4, c.is_compressed, c.is_log, std::log(c.gain + 1e-3),
          c.is_compressed * std::log(c.steepness + 1e-4),
          c.is_compressed ? 10 * std::log(other.best * then / plain.best + 1e-3) : 0);
    for (int q = 0; q < kCycles; ++q) {
      const double p = double(states(kPlain).cycle(q).period);
      facts(p ? std::log(std::min(p, 2016.0)) : 0, p ? std::min(n / p, 50.0) : 0);
    }
    const Tally& tally = history_->tally();
    const Screen& screen = history_->screen();
    facts((base_ - tally.low / unit) * per, (tally.high / unit - base_) * per,
          tally.low >= 0 ? std::min(base_ * per, 1e3) : -1, std::min(tally.low_visits, 30.0),
          std::min(tally.high_visits, 30.0), 10 * tally.zeros, 10 * tally.repeats,
          10 * tally.rises - 5, 10 * tally.switches, std::min(tally.run, 300.0),
          screen.last_is_zero(), tally.last == tally.low, tally.last == tally.high, c.excess,
          double(screen.pending()), 100 * screen.set_aside() / screen.known(),
          100 * screen.confirmed() / screen.known(), 10 * (1 - screen.known() / n));
    facts.finish();
  }

  /// `step` counts from the last value, from 1.
  void write_step(Index step, StepCandidates& out, float* facts_out) {
    const Between place{double(step)};
    gather(place.knot), gather(place.next());
    for (int view = 0; view < kViews; ++view) {
      const double near = spread(view, place.knot), far = spread(view, place.next());
      out.spreads[view] = float((near + place.share * (far - near)) / units_[view]);
    }
    out.step = float(step), out.share = float(place.share), out.excess = 0;
    const Candidates& c = candidates;
    const Index target = n_ - 1 + step;
    const double per = 1 / out.spreads[kPlain], per_value = per / units_[kPlain];
    FactWriter facts(facts_out, kStepFacts);
    for (int q = 0; q < kCycles; ++q) {
      const Cycle& cycle = states(kPlain).cycle(q);
      const Index source = cycle ? cycle.last_like(target, n_) : -1;
      for (int view = 0; view < kViews; ++view) {
        const Versions versions = states(view).profile(q).after(source);
        for (int v = 0; v < kVersions; ++v) {
          out.profiles[view][q][v] = bounded(versions[v] / units_[view]);
        }
      }
      const auto season = [&](int view, int v) {
        return (out.profiles[view][q][v] - c.profile_levels[view][q][v][kLongRun]) /
               out.spreads[view];
      };
      const Profile::Phase phase =
          source < 0 ? Profile::Phase{} : states(kPlain).profile(q).phase(source);
      const auto apart = [&](int back) {
        return phase.count > back ? (phase.latest[back] - phase.slow) * per_value : 0;
      };
      const double usual = states(kPlain).habits().season[q] + units_[kPlain];
      const float excess = source < 0 ? 0 : this->excess(source);
      out.excess = std::abs(excess) > std::abs(out.excess) ? excess : out.excess;
      facts(season(kPlain, kSlow), season(kCompressed, kSlow), std::abs(phase.slow) / usual);
      for (const int v : {kLast, kFast, kSteady, kMedian, kSmooth, kSmoother}) {
        facts(2 * (season(kPlain, v) - season(kPlain, kSlow)));
      }
      facts(apart(1), apart(2), std::abs(apart(0)) + std::abs(apart(1)) + std::abs(apart(2)),
            std::min(phase.count, 20.0),
            phase.miss / (states(kPlain).habits().miss + floors_[kPlain]),
            source < 0 ? 0 : double(n_ - source) / double(cycle.period));
      const double agreed = phase.agreed() * per_value, latest = phase.latest[0] * per_value;
      facts(std::abs(agreed), std::abs(latest - agreed),
            4 * std::abs(agreed) / (std::abs(latest) + 2));
    }
    const auto [at_low, at_high] = shares_at_extremes(target);
    const double reach = std::min(double(step), kKnotSteps[kKnots - 1]);
    facts(std::log(reach), 2 / reach, 2 * place.share, 8 * place.share * (1 - place.share),
          std::log(reach / double(n_)), out.excess * per, c.excess * per, 4 * at_low, 4 * at_high,
          2.0 * (at_low == 1));
    facts.finish();
  }

 private:
  static constexpr double kLeastSpread = 1e-25;  // in the history's units

  double in_user_units(double x) const {
    constexpr double kMost = std::numeric_limits<double>::max();
    return std::clamp(x * history_->unit(), -kMost, kMost);
  }
  static float bounded(double x) { return float(std::clamp(x, -3e4, 3e4)); }
  static void write(float* out, const Levels& values) {
    Eigen::Map<Eigen::Array<float, kLevels, 1>>{out} = values.min(3e4).max(-3e4).cast<float>();
  }

  /// Without a compressed view, the plain one takes its place.
  int own(int view) const { return view < history_->views() ? view : kPlain; }
  const Evidence& evidence(int view, int knot) const { return evidence_[own(view)][knot]; }

  void gather(int knot) {
    if (std::exchange(gathered_[knot], true)) return;
    for (int view = 0; view < history_->views(); ++view) {
      evidence_[view][knot].gather(states(view), Index(kKnotSteps[knot]), floors_[view]);
    }
  }

  /// Beyond the distance that the series can show, errors are taken to grow as a random walk's.
  double spread(int view, int knot) const {
    const Evidence& own = evidence(view, knot);
    return own.typical * std::sqrt(kKnotSteps[knot] / own.distance);
  }

  /// An outlier must not move a forecast far, however little weight it is given.
  float excess(Index row) const {
    const double size = history_->screen().excess(row) / history_->unit() / units_[kPlain];
    return float(std::clamp(size, -30.0, 30.0));
  }

  void write_view(int view, int knot, FactWriter& facts) const {
    const Candidates& c = candidates;
    const Evidence& own = evidence(view, knot);
    const LinearReservoir& states = this->states(view);
    const double per = units_[view] / spread(view, knot);
    const auto& seasons = c.profile_levels[view];
    const auto level = [&](int j) { return c.levels[view][j] - seasons[0][kSlow][j]; };
    for (int j = 0; j < kLevels; ++j) {
      if (j != kHalf) facts((level(j) - level(kHalf)) * per);
    }
    for (const float slope : c.slopes[view]) facts(slope * kKnotSteps[knot] * per);
    const LinearReservoir::Habits& habits = states.habits();
    for (int q = 0; q < kCycles; ++q) {
      const float* slow = seasons[q][kSlow];
      facts((slow[kLatest] - slow[kSixteenth]) * per, (slow[kSixteenth] - slow[kLongRun]) * per,
            habits.season[q] / spread(view, knot));
    }
    for (Index back = 1; back <= 6; ++back) {
      facts((states.adjusted(std::max<Index>(n_ - 1 - back, 0)) - states.adjusted(n_ - 1)) /
            units_[view]);
    }
    const double miss = habits.miss + floors_[view], change = habits.products[0] + 1e-60;
    facts(std::log(own.best / own.typical), std::log(own.recent / own.best), own.bias / own.best,
          std::log(own.typical / units_[view]), std::log(miss / units_[view]),
          std::log(evidence(view, 0).recent / units_[view]), habits.square_miss / (miss * miss),
          3 * habits.products[1] / change, 3 * habits.products[2] / change,
          habits.deviation / units_[view]);
  }

  /// How often the target's phase has lately been at the least and at the greatest value.
  std::pair<double, double> shares_at_extremes(Index target) const {
    constexpr int kCyclesBack = 12;
    const Cycle& cycle = states(kPlain).cycle(0);
    const Tally& tally = history_->tally();
    if (!cycle || std::max(tally.low_visits, tally.high_visits) < 3) return {};
    double at_low = 0, at_high = 0;
    Index row = cycle.last_like(target, n_);
    for (int i = 0; i < kCyclesBack && row >= 0; ++i, row -= cycle.lag(row)) {
      const double x = history_->screen().kept(row);
      at_low += x == tally.low, at_high += x == tally.high;
    }
    return {at_low / kCyclesBack, at_high / kCyclesBack};
  }

  History* history_ = nullptr;
  Index n_ = 0;
  double base_ = 0;
  bool still_ = false;
  std::array<double, kViews> floors_{}, units_{};
  std::array<std::array<Evidence, kKnots>, kViews> evidence_;
  std::array<bool, kKnots> gathered_{};
};

}  // namespace echolift::forecasting
