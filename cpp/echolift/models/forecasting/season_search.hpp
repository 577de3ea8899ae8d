// Finds the periods of a panel: the spectrum proposes a few, and regressions weigh them.
#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <functional>
#include <map>
#include <numeric>
#include <unsupported/Eigen/FFT>
#include <utility>
#include <vector>

#include "echolift/models/forecasting/season_evidence.hpp"

namespace echolift {

/// Whether a period that divides another is a season of its own, as the day is within the week. A
/// short or a near one is just a harmonic, as the quarter and the half are of the year.
inline bool is_own_season(Index divisor, Index period) {
  return divisor >= 5 && period >= 6 * divisor;
}

/// Whether `outer` is a few cycles of a period that is within `slack` rows of `inner`, but is not
/// just that. Six years of weeks are 313 rows, which keep their phase for longer than 52 do.
inline bool is_near_multiple(Index inner, Index outer, double slack) {
  const Index cycles = (outer + inner / 2) / inner, slip = std::abs(outer - cycles * inner);
  return inner >= 20 && cycles <= 12 && slip > 0 && double(slip) < slack * double(cycles);
}

/// What one period adds to the regressions of all the columns.
struct PanelFit {
  double evidence = 0, explained = 0, size = 0;
  double support = 0;  ///< the share of the columns that clearly have a wave of just that length
};

/// Runs on one thread, as the sample bounds the work.
class SeasonSearch {
 public:
  /// Series k has rows [offsets[k], offsets[k + 1]) of `values`, with NaN for gaps.
  SeasonSearch(ConstMatrixView<double> values, ConstVectorView<Index> offsets) {
    const Index n_series = offsets.size() - 1;
    require(n_series >= 0 && offsets[0] >= 0 && offsets[n_series] <= values.rows() &&
                std::is_sorted(offsets.begin(), offsets.end()),
            "the offsets must rise, and lie within the rows");
    sample(values, offsets);
    count_independent_columns();
  }

  /// The log Bayes factor for the period in some of the columns, beside those taken so far.
  PanelFit weigh(Index period) {
    require(period >= 2, "a period needs at least two rows");
    if (const auto known = fits_.find(period); known != fits_.end()) return known->second;
    // All columns have the season, or half of them, or a tenth.
    const Eigen::Array3d shares(1, 0.5, 0.1);
    Eigen::Array3d sums = Eigen::Array3d::Zero();
    PanelFit total;
    for (const PhaseRegression& column : columns_) {
      const PhaseFit fit = column.weigh(period);
      const double top = std::max(fit.evidence, 0.0);
      sums[0] += fit.evidence;
      for (Index i = 1; i < 3; ++i) {
        sums[i] += top + std::log(shares[i] * std::exp(fit.evidence - top) +
                                  (1 - shares[i]) * std::exp(-top));
      }
      total.explained += fit.explained / double(columns_.size());
      total.size += fit.size / double(columns_.size());
      total.support += (fit.wave > kClearEvidence) / double(columns_.size());
    }
    sums /= redundancy_;
    const double top = sums.maxCoeff();
    total.evidence = columns_.size() == 1 ? sums[0] : top + std::log((sums - top).exp().mean());
    return fits_[period] = total;
  }

  void take(Index period) {
    require(period >= 2, "a period needs at least two rows");
    for (PhaseRegression& column : columns_) column.take(period);
    taken_.push_back(period);
    fits_.clear();
  }

  /// Takes the likeliest period for as long as one is more likely than not. Returns their log odds,
  /// and those of the calendar's other periods beside them.
  std::map<Index, double> run(std::vector<Index> calendar) {
    calendar_ = std::move(calendar);
    std::map<Index, double> found;
    double variance_left = 1;
    while (size_of(found) < kMostSeasons) {
      const Index period = likeliest();
      if (period == 0) break;
      variance_left -= sizes_[period] = variance_left * weigh(period).size;
      for (auto earlier = found.begin(); earlier != found.end();) {
        earlier = is_harmonic(earlier->first, period) ? found.erase(earlier) : std::next(earlier);
      }
      found[period] = log_odds(period);
      take(period);
    }
    for (const Index period : calendar_) found.emplace(period, std::min(log_odds(period), 0.0));
    return found;
  }

  /// The mean correlation of the changes from row to row with those a period earlier.
  double correlation(Index period) const {
    require(period >= 0, "a period cannot be negative");
    double sum = 0;
    for (const PhaseRegression& column : columns_) sum += column.correlation(period);
    return sum / double(std::max<Index>(size_of(columns_), 1));
  }

  /// The lag of the highest peak in the autocorrelation that stands well above the dip before it,
  /// or 0. A cycle that keeps no time has such a peak, though it is no season.
  Index cycle() {
    if (columns_.empty()) return 0;
    const Index size = padded_size();
    const Vector<std::complex<double>> power = spectrum(size, &PhaseRegression::levels);
    Vector<double> correlations(size);
    fft_.inv(correlations.data(), power.data(), size);
    correlations /= double(correlations[0]);
    const double clear = std::max(0.2, 3 / std::sqrt(double(longest_)));
    Index best = 0;
    double dip = 1, highest = clear;
    for (Index lag = 1; lag <= std::min(longest_ / 2, kLongestPeriod); ++lag) {
      const double here = correlations[lag];
      dip = std::min(dip, here);
      const bool peak = here > correlations[lag - 1] && here >= correlations[lag + 1];
      if (peak && here > highest && here - dip > clear) best = lag, highest = here;
    }
    return best;
  }

  /// Whether a line explains over half of the variance, in over half of the columns.
  bool trending() const { return 2 * n_trending_ > n_sampled_; }

 private:
  // A week of five-minute rows, and rows enough for four of those.
  static constexpr Index kLongestPeriod = 2016, kMostRows = 8192;
  // The sample ends at either limit, or after that many tries, which bounds the time.
  static constexpr Index kMostColumns = 128, kMostValues = 4 * kMostRows, kMostTries = 4096;
  // Two cycles of two rows.
  static constexpr Index kLeastRows = 4;
  static constexpr Index kMostSeasons = 3, kFewCycles = 5;
  // Of the usual periods, and of the others. The spectrum is a rough guide, but not a poor one.
  static constexpr Index kProposals = 3;
  // The odds on a period of the calendar, and on a companion.
  static constexpr double kCalendarOdds = 0.25, kCompanionOdds = 0.05;
  // The log odds against a period that the rows hold only once, and against each further season.
  static constexpr double kFewCyclesPenalty = 30, kFurtherPenalty = 10;
  // An unexpected period beside others needs as much again, unless the rows hold ten of its cycles.
  static constexpr double kFewFurtherCyclesPenalty = 100 * kFurtherPenalty;
  static constexpr double kClearEvidence = 3;  // odds of 20 to 1

  /// The odds on the cycles of clocks and calendars, by how often each step occurs in practice.
  static double usual_odds(Index period) {
    const auto among = [&](std::initializer_list<Index> periods) {
      return std::find(periods.begin(), periods.end(), period) != periods.end();
    };
    if (among({4, 7, 12, 24})) return 0.1;
    if (among({48, 52, 96, 144, 168, 288, 365, 1440})) return 0.02;
    return among({5, 6, 60, 336, 672, 1008, 2016}) ? 0.005 : 0;
  }

  bool in_calendar(Index period) const {
    return std::count(calendar_.begin(), calendar_.end(), period) > 0;
  }

  /// Whether the period is the week beside a day that was taken, or the year beside a week.
  bool is_companion(Index period) const {
    if (taken_.empty()) return false;
    const Index last = taken_.back();
    const bool follows = period == 7 * last || (last == 7 && period == 365);
    return follows && calendar_.empty() && usual_odds(period) > 0;
  }

  /// Whether the period is the whole number of earlier cycles that is nearest to one of the
  /// calendar's. Holidays that keep their weekday recur after 364 days.
  bool rounds_calendar(Index period) const {
    if (taken_.empty() || period % taken_.front() != 0) return false;
    const auto near = [&](Index own) { return 2 * std::abs(period - own) < taken_.front(); };
    return std::any_of(calendar_.begin(), calendar_.end(), near);
  }

  /// Whether a period that was taken is only part of the shape of a longer one.
  bool is_harmonic(Index inner, Index outer) const {
    const bool small = 2 * sizes_.at(inner) < sizes_.at(outer) && !in_calendar(inner);
    if (outer % inner != 0) return small && is_near_multiple(inner, outer, 0.5);
    const bool weekly = inner == 7 || outer == 7 * inner;
    return !is_own_season(inner, outer) || (small && !weekly);
  }

  double log_prior(Index period) const {
    if (in_calendar(period)) return std::log(kCalendarOdds);
    // Dates make the cycles of other calendars unlikely.
    const double usual = calendar_.empty() ? usual_odds(period) : 0;
    // The other periods share odds of 1 to 50.
    double prior = std::log(std::max(usual, 1 / (30 * double(period * period))));
    // A wandering level may well swing two or three times, but seldom keeps time for longer.
    const double cycles = double(longest_) / double(period);
    if (usual == 0 || period > 24) prior -= kFewCyclesPenalty / (cycles * cycles);
    const bool further = !taken_.empty() || !calendar_.empty();
    if (further && usual == 0 && !rounds_calendar(period)) {
      prior -= kFewFurtherCyclesPenalty / (cycles * cycles);
    }
    if (taken_.empty()) return prior;

    const Index last = taken_.back();
    if (is_companion(period)) return std::log(kCompanionOdds);
    const bool has_harmonic = period % last == 0 && !is_own_season(last, period);
    return prior - (has_harmonic && usual > 0 ? kFurtherPenalty / 2 : kFurtherPenalty);
  }

  double log_odds(Index period) { return log_prior(period) + weigh(period).evidence; }

  /// A divisor of a period that was taken has nothing left to explain, and one near a divisor or
  /// a multiple would explain only its drift. So would one near a multiple of the calendar's.
  bool is_open(Index period) const {
    const auto covers = [&](Index taken) {
      const bool near = is_near_multiple(taken, period, 0.05 * double(taken)) ||
                        (taken <= 8 * period && is_near_multiple(period, taken, 0.5));
      return taken % period == 0 || (near && !in_calendar(period));
    };
    const auto repeats = [&](Index own) {
      return 2 * period > 3 * own && is_near_multiple(own, period, 0.5);
    };
    if (period < 2 || 2 * period > longest_) return false;
    const bool stray =
        period > kLongestPeriod || std::any_of(calendar_.begin(), calendar_.end(), repeats);
    return (in_calendar(period) || !stray) && std::none_of(taken_.begin(), taken_.end(), covers);
  }

  /// A few odd columns can amass any evidence, and the harmonics of a drifting season are those of
  /// other periods too. The month is the 23rd harmonic of 100 weeks. So most columns must show the
  /// first harmonic of an unexpected further one, unless it explains most of their errors.
  bool is_rare(Index period) {
    if (taken_.empty() && calendar_.empty()) return false;
    if (in_calendar(period) || is_companion(period)) return false;
    return weigh(period).support < 0.75 && weigh(period).explained < 0.75;
  }

  /// Returns a nearby peak of `score`, from steps that halve.
  template <class Score>
  static Index climb(Index period, Index step, Score score) {
    if (step == 0) return period;  // without paying for a score
    for (double best = score(period); step > 0;) {
      const Index from = period;
      for (const Index next : {from - step, from + step}) {
        const double value = next >= 2 ? score(next) : -HUGE_VAL;
        if (!(value > best)) continue;
        best = value;
        period = next;
        break;
      }
      if (period == from) step /= 2;
    }
    return period;
  }

  /// Returns 0 if no period is more likely than not.
  Index likeliest() {
    for (const Index next : {taken_.empty() ? 0 : 7 * taken_.back(), Index(365)}) {
      if (is_open(next) && is_companion(next) && log_odds(next) > 0) return next;
    }
    Index best = 0;
    const auto consider = [&](Index period) {
      if (!is_open(period) || is_rare(period)) return;
      if (best == 0 || log_odds(period) > log_odds(best)) best = period;
    };
    for (const Index period : proposals()) consider(period);
    if (best > 0 && weigh(best).evidence > 0) {
      // The spectrum tells periods apart only if they differ by part of a cycle over all rows.
      const auto evidence = [&](Index p) { return is_open(p) ? weigh(p).evidence : -HUGE_VAL; };
      const Index centre = climb(best, best * best / (16 * longest_) + 1, evidence);
      consider(centre);
      // Its prior can make a usual period likelier than a neighbour that fits better.
      const Index reach = centre * centre / longest_;
      for (Index period = centre - reach; period <= centre + reach; ++period) {
        if (usual_odds(period) > 0) consider(period);
      }
      for (Index divisor = 2, period = best; 2 * divisor <= period; ++divisor) {
        if (period % divisor == 0) consider(divisor);
      }
    }
    if (best == 0 || !(log_odds(best) > 0)) return 0;
    best = innermost(best);
    return is_rare(best) ? 0 : best;
  }

  /// A long period holds every cycle that divides it, so one that does much of its work goes first.
  /// The long one must then show that it adds something.
  Index innermost(Index outer) {
    Index best = 0;
    for (Index inner = 2; inner < outer; ++inner) {
      const bool divides = outer % inner == 0, own = divides && is_own_season(inner, outer);
      const bool rounded = is_near_multiple(inner, outer, 0.5) && !in_calendar(outer);
      if (!(divides || rounded) || !is_open(inner)) continue;
      // A rounded period drifts out of phase, so it explains less than its cycle does.
      const double share = rounded ? 0.1 : own ? 1.0 / 3 : 2.0 / 3;
      const PanelFit part = weigh(inner), whole = weigh(outer);
      // The regressors follow a smooth wave, so the errors understate its part of the work.
      bool first = part.size > share * whole.size;
      if (own || rounded) {
        first |= part.explained > share * whole.explained || in_calendar(inner);
      } else {  // Over a few cycles, a wandering level lends evidence to a multiple.
        first &= longest_ < kFewCycles * outer && log_prior(inner) >= log_prior(outer) &&
                 log_odds(outer) < log_odds(inner) + kFurtherPenalty;
      }
      if (first && log_odds(inner) > (best > 0 ? log_odds(best) : 0)) best = inner;
    }
    return best > 0 ? best : outer;
  }

  /// The columns' summed power, each column counting alike, at `size` frequencies per row.
  template <class Signal>
  Vector<double> spectrum(Index size, Signal signal) {
    Vector<double> padded(size), power = Vector<double>::Zero(size / 2 + 1);
    Vector<std::complex<double>> terms(size / 2 + 1);
    fft_.SetFlag(Eigen::FFT<double>::HalfSpectrum);
    for (const PhaseRegression& column : columns_) {
      padded.setZero();
      padded.head(column.size()) = std::invoke(signal, column).normalized();
      fft_.fwd(terms.data(), padded.data(), size);
      power += terms.cwiseAbs2();
    }
    return power;
  }

  /// With twice the rows, the nearest frequency has at least 80% of a peak's power.
  Index padded_size() const {
    Index size = 8;
    while (size < 2 * longest_) size *= 2;
    return size;
  }

  std::vector<Index> proposals() {
    if (columns_.empty()) return {};
    const Index size = padded_size();
    std::vector<Index> periods = calendar_;
    propose_combs(spectrum(size, &PhaseRegression::errors), periods);
    propose_waves(spectrum(size, &PhaseRegression::levels), periods);
    return periods;
  }

  /// The regressors follow a smooth wave so well that the errors hardly show it. It is the highest
  /// peak in the spectrum of the levels, or in that of their changes.
  void propose_waves(const Vector<double>& power, std::vector<Index>& periods) const {
    const Index size = 2 * (power.size() - 1), longest = std::min(longest_ / 2, kLongestPeriod);
    Index previous = 0;
    for (const bool changes : {false, true}) {
      Index peak = 0;
      double highest = 0;
      for (Index i = size / longest; i < size / 2; ++i) {
        const double height = power[i] * (changes ? double(i * i) : 1);
        if (height > highest && power[i] > power[i - 1] && power[i] > power[i + 1]) {
          highest = height;
          peak = i;
        }
      }
      if (peak == 0) continue;
      const auto fit = [&](Index period) {
        if (period > longest) return -HUGE_VAL;
        double sum = 0;
        for (const PhaseRegression& column : columns_) sum -= column.left_by_wave(period);
        return sum;
      };
      const Index period = std::min((size + peak / 2) / peak, longest);
      if (peak != previous) periods.push_back(climb(period, period * period / size / 2, fit));
      previous = peak;
    }
  }

  /// The periods whose harmonics have the most power in the errors.
  void propose_combs(Vector<double> power, std::vector<Index>& periods) const {
    const Index size = 2 * (power.size() - 1);
    if (!(power.sum() > 0)) return;
    // Noise has a mean of 0 and a variance of about 1 in these units.
    power = (power.array() / power.mean() - 1) * std::sqrt(double(columns_.size()) / redundancy_);

    const Index longest = std::min(longest_ / 2, kLongestPeriod);
    std::vector<double> scores(longest + 2, -HUGE_VAL);
    for (Index period = 2; period <= longest; ++period) {
      if (!is_open(period)) continue;
      double sum = 0;
      const double spacing = double(size) / double(period);
      for (Index k = 1; 2 * k <= period; ++k) {
        sum += power[Index(double(k) * spacing + 0.5)];
        if ((k & (k - 1)) == 0 || k == period / 2) {
          const double mean = std::max(sum / double(k), 0.0);
          scores[period] = std::max(scores[period], sum - double(k) * std::log1p(mean));
        }
      }
      scores[period] += log_prior(period);
    }
    std::vector<Index> order;
    for (Index period = 2; period <= longest; ++period) {
      const bool peak = scores[period] > scores[period - 1] && scores[period] >= scores[period + 1];
      if (is_open(period) && (peak || usual_odds(period) > 0)) order.push_back(period);
    }
    std::stable_sort(order.begin(), order.end(),
                     [&](Index a, Index b) { return scores[a] > scores[b]; });
    Index counts[2] = {0, 0};
    for (const Index period : order) {
      if (counts[usual_odds(period) > 0]++ < kProposals) periods.push_back(period);
    }
  }

  /// Takes the last rows of columns from all over the panel.
  void sample(ConstMatrixView<double> values, ConstVectorView<Index> offsets) {
    const Index count = (offsets.size() - 1) * values.cols();
    // Steps of the golden ratio spread evenly, and are in step with no pattern of the panel.
    Index stride = Index(0.6180339887498949 * double(count));
    while (count > 0 && std::gcd(stride, count) != 1) ++stride;
    Index n_values = 0;
    for (Index i = 0; i < std::min(count, kMostTries); ++i) {
      if (size_of(columns_) == kMostColumns || n_values >= kMostValues) break;
      const Index place = i * stride % count, series = place / values.cols();
      const auto column = values.col(place % values.cols());
      Index begin = offsets[series], end = offsets[series + 1];
      while (begin < end && !std::isfinite(column[end - 1])) --end;
      begin = std::max(begin, end - kMostRows);
      while (begin < end && !std::isfinite(column[begin])) ++begin;
      if (end - begin < kLeastRows) continue;
      Vector<double> x = column.segment(begin, end - begin);
      x = x.array().isFinite().select(x, std::nan(""));
      if (!(x.array() < x[0]).any() && !(x.array() > x[0]).any()) continue;
      ++n_sampled_;
      n_trending_ += follows_line(x);
      n_values += x.size();
      PhaseRegression regression(std::move(x));
      if (!regression.varies()) continue;
      longest_ = std::max(longest_, regression.size());
      columns_.push_back(std::move(regression));
    }
  }

  static bool follows_line(const Vector<double>& x) {
    const auto present = x.array() == x.array();
    const auto centred = [&](const Vector<double>& v) -> Vector<double> {
      return present.select(v.array() - present.select(v, 0).sum() / double(present.count()), 0);
    };
    const Vector<double> y = centred(x / present.select(x.cwiseAbs(), 0).maxCoeff());
    const Vector<double> t = centred(Vector<double>::LinSpaced(x.size(), 0, 1));
    return 2 * y.dot(t) * y.dot(t) > y.squaredNorm() * t.squaredNorm();
  }

  /// Columns that move together repeat one piece of evidence. This is Kish's design effect, with
  /// squared correlations because the evidence is quadratic in the errors.
  void count_independent_columns() {
    double sum = 0;
    for (Index i = 0; i < size_of(columns_); ++i) {
      for (Index j = 0; j < i; ++j) {
        const Vector<double>&a = columns_[i].errors(), &b = columns_[j].errors();
        const Index n = std::min(a.size(), b.size());
        const double product = a.tail(n).dot(b.tail(n));
        const double chance = a.tail(n).cwiseProduct(b.tail(n)).squaredNorm();
        sum += (product * product - chance) / (a.squaredNorm() * b.squaredNorm() + 1);
      }
    }
    if (sum > 0) redundancy_ = 1 + 2 * sum / double(columns_.size());
  }

  std::vector<PhaseRegression> columns_;
  std::vector<Index> calendar_, taken_;
  std::map<Index, PanelFit> fits_;
  std::map<Index, double> sizes_;  // the share of the variance that each period took
  Eigen::FFT<double> fft_;
  Index longest_ = 0, n_sampled_ = 0, n_trending_ = 0;
  double redundancy_ = 1;
};

}  // namespace echolift
