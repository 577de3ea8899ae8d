// The robust statistics that a detector learns from: its season, its limits and the faults.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <vector>

#include "echolift/models/temporal/live_watch.hpp"

namespace echolift::detection {

/// Leaves out NaN, and gives 0 where there is nothing else.
template <class Values>
double known_median(const Values& values) {
  std::vector<double> known;
  known.reserve(values.size());
  for (const double value : values.reshaped()) {
    if (value == value) known.push_back(value);
  }
  if (known.empty()) return 0;
  const auto middle = known.begin() + known.size() / 2;
  std::nth_element(known.begin(), middle, known.end());
  return known.size() % 2 ? *middle : (*middle + *std::max_element(known.begin(), middle)) / 2;
}

/// The (column, phase) season of the whole cycles that lie outside the rows [start, stop).
inline Matrix<double> median_season(ConstMatrixView<double> values, Index period, Index start,
                                    Index stop) {
  require(period > 0, "a season needs rows");
  const Index reach = period / 48;
  Matrix<double> season = Matrix<double>::Zero(values.cols(), period);
  if (period == 1) return season;
  std::vector<Index> firsts;
  for (Index first = 0; first + period <= values.rows(); first += period) {
    if (first < start || first >= stop) firsts.push_back(first);
  }
  Matrix<double> cycles(Index(firsts.size()), period);
  Vector<double> usual(period), smooth(period);
  for (Index j = 0; j < values.cols(); ++j) {
    for (Index i = 0; i < cycles.rows(); ++i) {
      cycles.row(i) = values.col(j).segment(firsts[i], period).transpose();
      cycles.row(i).array() -= known_median(cycles.row(i));
    }
    for (Index k = 0; k < period; ++k) usual[k] = known_median(cycles.col(k));
    for (Index k = 0; k < period; ++k) {
      double sum = 0;
      for (Index i = k - reach; i <= k + reach; ++i) sum += usual[(i + period) % period];
      smooth[k] = sum / double(2 * reach + 1);
    }
    // A detail that stands out from its standard error is kept whole.
    const double noise =
        2 * known_median((cycles.rowwise() - smooth.transpose()).cwiseAbs().eval());
    const double clear = 2.5 * noise / std::sqrt(double(cycles.rows()));
    season.row(j) = ((usual - smooth).array().abs() > clear).select(usual, smooth).transpose();
  }
  return season;
}

/// The interval at which most of a column's sudden rises, or falls, recur throughout; or 1. Three
/// pulses at equal intervals are hardly chance, though they are too few to show in a spectrum.
inline Index pulse_period(ConstVectorView<double> values) {
  constexpr double kSudden = 10;  // median changes, or nearly seven standard deviations
  const Index n = values.size() - 1;
  if (n < 1) return 1;
  const Vector<double> changes = values.tail(n) - values.head(n);
  const double sudden = kSudden * known_median(changes.cwiseAbs());
  for (const double sign : {1, -1}) {
    std::map<Index, Index> intervals;
    Index last = -1, n_intervals = 0;
    for (Index i = 1; i < n; ++i) {
      if (!(sign * changes[i] > sudden) || sign * changes[i - 1] > sudden) continue;
      if (last >= 0) ++intervals[i - last], ++n_intervals;
      last = i;
    }
    for (const auto& [period, count] : intervals) {
      if (count >= 2 && 2 * count > n_intervals && 2 * count * period >= n) return period;
    }
  }
  return 1;
}

/// What this share of the values passes. The tail is taken to be exponential, and is fitted to at
/// least four times the `memory` of the values, in rows.
inline double tail_quantile(ConstVectorView<double> values, double share, double memory) {
  const double n = double(values.size()), twice = 2 * share * n;
  require(share > 0 && share < 1 && !values.hasNaN(), "a quantile needs a share, and numbers");
  const Index count =
      Index(std::min({std::max({twice, 12.0, 4 * memory}), std::max(n / 5, twice), n - 1}));
  if (count < 1) return n > 0 ? std::max(values.maxCoeff(), 0.0) : 0;
  std::vector<double> ordered(values.begin(), values.end());
  const auto base = ordered.end() - count - 1;
  std::nth_element(ordered.begin(), base, ordered.end());
  const double excess = std::accumulate(base + 1, ordered.end(), 0.0) / double(count) - *base;
  return *base + excess * std::log((double(count) + 0.5) / (share * n));
}

/// The lag at which the autocorrelation falls to 1/e, if that is beyond `least`.
inline double correlation_time(ConstVectorView<double> values, Index least) {
  const Index n = values.size();
  const Vector<double> centred = values.array() - values.mean();
  const double faded = centred.squaredNorm() / std::exp(1.0);
  Index lag = least;
  while (lag < n && centred.head(n - lag).dot(centred.tail(n - lag)) > faded) lag += lag / 8 + 1;
  return double(lag);
}

/// The usual value of a mean over `rows`, and a limit at least `least` above it. That has a margin
/// for how few of the values are independent.
inline std::array<double, 2> evidence_range(ConstVectorView<double> values, double share,
                                            Index rows, double least) {
  constexpr double kMargin = 1.25, kStandardErrors = 2, kMostShare = 1e-3;
  require(rows > 0, "a mean needs rows");
  if (values.size() == 0) return {0, least};
  const double usual = known_median(values), memory = correlation_time(values, rows);
  const double margin = kMargin + kStandardErrors * std::sqrt(memory / double(values.size()));
  const double tail = tail_quantile(values, std::min(share, kMostShare), memory);
  return {usual, usual + std::max(margin * (tail - usual), least)};
}

/// Gives 1 for the rows in and near a stretch where the logarithm of some evidence is far too high,
/// unless such stretches fill `most_share` of the rows. Only rows that are `used` (1) count.
inline Vector<double> find_faults(ConstMatrixView<double> logs, ConstVectorView<double> used,
                                  double most_share) {
  constexpr double kDeviations = 8, kLeastRatio = 30;
  constexpr Index kReach = 15, kPadding = 46;  // rows on each side: of a median, and of a fault
  const Index n = logs.rows();
  require(used.size() == n, "each row must be used or not");
  const auto around = [n](auto&& values, Index i, Index reach) {
    const Index first = std::max<Index>(i - reach, 0);
    return values.segment(first, std::min(i + reach + 1, n) - first);
  };
  Vector<double> far = Vector<double>::Zero(n), faults = far, excess(n);
  for (Index j = 0; j < logs.cols(); ++j) {
    const Vector<double> column = logs.col(j);
    for (Index i = 0; i < n; ++i)
      excess[i] = used[i] != 0 ? known_median(around(column, i, kReach)) : NAN;
    excess.array() -= known_median(excess);
    const double deviation = 1.5 * known_median(excess.cwiseAbs());
    far =
        (excess.array() > std::max(kDeviations * deviation, std::log(kLeastRatio))).select(1, far);
  }
  if (far.sum() >= most_share * double(n)) return faults;
  for (Index i = 0; i < n; ++i) {
    if (far[i] != 0) around(faults, i, kPadding).setOnes();
  }
  return faults;
}

}  // namespace echolift::detection
