// The statistics by which columns are standardised, gathered a block of rows at a time.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "echolift/core/types.hpp"

namespace echolift::scaling {

/// The rows of a table of statistics, which has one column per column of the data. All but
/// `kIgnored` describe the values that were taken: those that are neither NaN nor glitches.
enum Row : Index { kMean, kDeviation, kScale, kLeast, kGreatest, kWeight, kTaken, kIgnored, kRows };

/// A glitch lies this many times further from the median than all but a few values do.
inline constexpr double kGlitchRatio = 30;
/// Fewer values that differ from the median say too little about what is usual.
inline constexpr double kFewestToJudge = 10;

/// How many of `n` values may be glitches. More are a part of the signal.
inline double few_of(double n) { return std::sqrt(n) / 2; }

/// The deviation that rounding alone may give a constant. As in scikit-learn it grows with the
/// rows, since so does the error of a difference of running totals.
inline double rounding_noise(double mean, double n) {
  using Limits = std::numeric_limits<double>;
  return std::max(Limits::epsilon() * std::clamp(n, 4096.0, 1e6) * std::abs(mean), Limits::min());
}

inline void require_table(Index rows, Index columns, Index d) {
  require(rows == kRows && columns == d, "the statistics do not suit the columns");
}

/// Merges the values of `X` that lie within `limits`, a low and a high row, into `table`. Empty
/// `weights` are all 1, and rows of weight 0 do not count.
inline void add_rows(ConstMatrixView<double> X, ConstVectorView<double> weights,
                     ConstMatrixView<double> limits, MatrixView<double> table) {
  const Index n = X.rows(), d = X.cols();
  require_table(table.rows(), table.cols(), d);
  require(limits.rows() == 2 && limits.cols() == d, "the limits do not suit the columns");
  require(weights.size() == 0 || weights.size() == n, "there must be one weight per row");
  const double *low = row_of(limits, 0), *high = row_of(limits, 1);
  const auto each_value = [&](auto visit) {
    for (Index i = 0; i < n; ++i) {
      const double weight = weights.size() ? weights[i] : 1, *x = row_of(X, i);
      if (weight <= 0) continue;
#ifdef _OPENMP
#pragma omp simd
#endif
      for (Index j = 0; j < d; ++j) visit(j, x[j], weight, (x[j] >= low[j]) & (x[j] <= high[j]));
    }
  };

  Matrix<double> block = Matrix<double>::Zero(kRows, d);
  block.row(kLeast).setConstant(HUGE_VAL);
  block.row(kGreatest).setConstant(-HUGE_VAL);
  double *least = row_of(block, kLeast), *greatest = row_of(block, kGreatest);
  double *total = row_of(block, kWeight), *taken = row_of(block, kTaken);
  double *ignored = row_of(block, kIgnored), *gain = row_of(block, kScale);
  double *sum = row_of(block, kMean), *squares = row_of(block, kDeviation);
  each_value([=](Index j, double x, double weight, bool within) {
    const double below = within ? x : HUGE_VAL, above = within ? x : -HUGE_VAL;
    least[j] = below < least[j] ? below : least[j];
    greatest[j] = above > greatest[j] ? above : greatest[j];
    total[j] += within ? weight : 0.0;
    taken[j] += within ? 1.0 : 0.0;
    ignored[j] += (!within & (x == x)) ? 1.0 : 0.0;
  });
  // Values are measured from the least, in units of the range. So offsets cancel exactly, and
  // squares neither overflow nor vanish.
  const auto range = [=](Index j) {
    return std::max(greatest[j] - least[j], std::numeric_limits<double>::min());
  };
  for (Index j = 0; j < d; ++j) gain[j] = 1 / range(j);
  each_value([=](Index j, double x, double weight, bool within) {
    const double term = weight * ((x - least[j]) * gain[j]);
    sum[j] += within ? term : 0.0;
  });
  for (Index j = 0; j < d; ++j) sum[j] /= total[j];
  each_value([=](Index j, double x, double weight, bool within) {
    const double offset = (x - least[j]) * gain[j] - sum[j], term = weight * offset * offset;
    squares[j] += within ? term : 0.0;
  });

  for (Index j = 0; j < d; ++j) {
    auto all = table.col(j);
    all[kIgnored] += ignored[j];
    if (taken[j] == 0) continue;
    const double mean = least[j] + range(j) * sum[j];
    const double deviation = range(j) * std::sqrt(squares[j] / total[j]);
    if (all[kWeight] == 0) {
      all[kMean] = mean, all[kDeviation] = deviation;
      all[kLeast] = least[j], all[kGreatest] = greatest[j];
    } else {
      const double both = all[kWeight] + total[j], step = mean - all[kMean];
      const double before = all[kWeight] / both, now = total[j] / both;
      all[kMean] += now * step;
      all[kDeviation] =
          std::hypot(std::hypot(std::sqrt(before) * all[kDeviation], std::sqrt(now) * deviation),
                     std::sqrt(before * now) * step);
      all[kLeast] = std::min(all[kLeast], least[j]);
      all[kGreatest] = std::max(all[kGreatest], greatest[j]);
    }
    all[kWeight] += total[j], all[kTaken] += taken[j];
  }
}

/// Sets each divisor: the deviation, or for a constant 1, or more if its rounding would show.
/// Returns the first column whose statistics have overflowed, or -1.
inline Index set_scales(MatrixView<double> table) {
  require_table(table.rows(), table.cols(), table.cols());
  for (Index j = 0; j < table.cols(); ++j) {
    auto all = table.col(j);
    if (!std::isfinite(all[kMean]) || !std::isfinite(all[kDeviation])) return j;
    const double noise = rounding_noise(all[kMean], all[kTaken]);
    all[kScale] = all[kDeviation] > noise ? all[kDeviation] : std::max(1000 * noise, 1.0);
  }
  return -1;
}

/// The columns whose extremes are far enough out, for their deviation, to be glitches. This bound
/// spares the others the search for a median.
inline std::vector<Index> suspects(ConstMatrixView<double> table) {
  require_table(table.rows(), table.cols(), table.cols());
  std::vector<Index> found;
  for (Index j = 0; j < table.cols(); ++j) {
    const auto all = table.col(j);
    const double n = all[kTaken], share = few_of(n) / n;
    if (n < kFewestToJudge || all[kLeast] == all[kGreatest]) continue;
    const double from_mean = std::max(all[kGreatest] - all[kMean], all[kMean] - all[kLeast]);
    const double from_median = from_mean / (1 - share - 1 / kGlitchRatio);
    const double most = from_median * std::sqrt(share + 1 / (kGlitchRatio * kGlitchRatio));
    if (!(all[kDeviation] > most)) found.push_back(j);
  }
  return found;
}

/// The low and the high limit beyond which a new value of column `j` is a glitch. `values` are a
/// sample of the new values, each of which stands for `stride`, and `past` describes earlier ones.
///
/// Values at the median do not count. So a rare flag or a sparse column is judged by its other
/// values alone, and these are never glitches just for being rare.
inline std::pair<double, double> glitch_limits(std::vector<double> values, double stride,
                                               ConstMatrixView<double> past, Index j) {
  require_table(past.rows(), past.cols(), past.cols());
  require(0 <= j && j < past.cols() && stride >= 1, "there is no such column or stride");
  const std::pair<double, double> none{-HUGE_VAL, HUGE_VAL};
  const auto drop = [&](auto unwanted) {
    values.erase(std::remove_if(values.begin(), values.end(), unwanted), values.end());
  };
  const auto ranked = [&](Index rank) {
    std::nth_element(values.begin(), values.begin() + rank, values.end());
    return values[rank];
  };
  drop([](double x) { return std::isnan(x); });
  if (values.empty()) return none;

  const auto before = past.col(j);
  const double known = before[kDeviation] == before[kScale] ? before[kTaken] : 0;
  const bool settled = known >= kFewestToJudge;
  const double center = settled ? before[kMean] : ranked(size_of(values) / 2);
  for (double& x : values) x = std::abs(x - center);
  drop([&](double distance) { return distance <= rounding_noise(center, 0); });
  const Index count = size_of(values);
  if (known + double(count) < kFewestToJudge) return none;

  // What was ignored before counts against the few, so a lasting change is taken in the end.
  const double few = few_of(known + stride * double(count)) - before[kIgnored];
  const auto spared = static_cast<Index>(std::max(few, 0.0) / stride);
  double reach = spared < count ? ranked(count - 1 - spared) : 0;
  if (known > 0) reach = std::max({reach, before[kGreatest] - center, center - before[kLeast]});
  return {center - kGlitchRatio * reach, center + kGlitchRatio * reach};
}

/// Marks the columns that a reservoir may read as they are, so that the textbook equation holds for
/// them. The first `n_inputs` are inputs, and the others are outputs that are fed back.
inline Vector<bool> about_unit_size(ConstMatrixView<double> table, Index n_inputs) {
  constexpr double kLeastDeviation = 0.1, kMostDeviation = 2, kMostMean = 1.5;
  constexpr double kLeastSpan = 1, kSpiky = 8;  // the second in deviations
  require(table.rows() == kRows && n_inputs <= table.cols(), "the statistics lack some columns");
  const auto span = [&](Index j) { return table(kGreatest, j) - table(kLeast, j); };
  // Rare spikes have a large span, though their deviation is small.
  const auto spiky = [&](Index j) {
    return span(j) >= std::max(kLeastSpan, kSpiky * table(kDeviation, j));
  };
  // A column of zeros is left to get its unit when it first varies.
  const auto constant = [&](Index j) { return span(j) == 0 && table(kMean, j) != 0; };
  Vector<bool> spared(table.cols());
  double largest = 0;  // of the inputs, as the reservoir will find them
  for (Index j = 0; j < table.cols(); ++j) {
    const double size = table(kDeviation, j);
    const bool moderate = (spiky(j) || size >= kLeastDeviation) && size <= kMostDeviation;
    spared[j] = (moderate || constant(j)) && std::abs(table(kMean, j)) <= kMostMean;
    if (j >= n_inputs) continue;
    largest = std::max(largest, spared[j] || span(j) == 0 ? std::min(size, 1.0) : 1);
  }
  for (Index j = 0; j < n_inputs; ++j) {
    spared[j] &= spiky(j) || constant(j) || table(kDeviation, j) >= largest / 2;
  }
  return spared;
}

}  // namespace echolift::scaling
