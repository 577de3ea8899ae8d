// Linear filters down the rows of each series, for the regression that finds the effects of inputs.
#pragma once

#include <algorithm>

#include "echolift/core/threads.hpp"

namespace echolift::forecasting {

/// Calls `body(series, first row, stop)` for each series, on as many threads as the work is worth.
template <class Body>
void for_each_series(ConstVectorView<Index> offsets, Index rows, Index columns, Body body) {
  const Index count = offsets.size() - 1;
  require(count >= 0 && offsets[0] >= 0 && offsets[count] <= rows &&
              std::is_sorted(offsets.begin(), offsets.end()),
          "the offsets must rise, and lie within the rows");
  const Index parts = std::min<Index>(count, threads_for(double(rows * columns)));
  parallel_ranges(count, parts, [&](Index begin, Index end) {
    for (Index k = begin; k < end; ++k) body(k, offsets[k], offsets[k + 1]);
  });
}

/// Replaces each row by the leaky mean of its series up to it, which starts as a plain mean.
inline void leaky_means(MatrixView<double> values, ConstVectorView<Index> offsets, double rate) {
  for_each_series(offsets, values.rows(), values.cols(), [&](Index, Index first, Index stop) {
    for (Index t = first + 1; t < stop; ++t) {
      const double own = std::max(rate, 1 / double(t - first + 1));
      values.row(t) = values.row(t - 1) + own * (values.row(t) - values.row(t - 1));
    }
  });
}

/// What a forecaster would have known anyway: a slow level, a season and the latest surprises.
struct Whitening {
  double level_rate, season_rate;
  double carry;       ///< the share of the latest surprises that is expected to last
  double carry_rate;  ///< of their leaky mean
};

/// Replaces each row by its surprise. All columns go through the same filter, so a linear relation
/// between them still holds. A row with no weight is skipped. The first row of each phase loses its
/// weight, and later ones lose what the errors of the season's estimate cost.
inline void whiten(MatrixView<double> values, VectorView<double> weights,
                   ConstVectorView<Index> offsets, ConstVectorView<Index> periods,
                   const Whitening& filter) {
  require(weights.size() == values.rows() && periods.size() == offsets.size() - 1 &&
              (periods.array() > 0).all(),
          "each row needs a weight, and each series a period");
  using Row = Eigen::RowVectorXd;
  constexpr double kTrendWeight = 8;  // the rows that having no trend counts as
  const Index width = values.cols();
  for_each_series(offsets, values.rows(), width, [&](Index series, Index first, Index stop) {
    const Index period = std::min(periods[series], std::max<Index>(stop - first, 1));
    Matrix<double> season(period, width);
    Vector<double> counts = Vector<double>::Zero(period);
    Row level = Row::Zero(width), latest = level, mean = level, surprise = level;
    double count = kTrendWeight;
    for (Index t = first; t < stop; ++t) {
      const Index phase = (t - first) % period;
      const double seen = weights[t] > 0 ? counts[phase]++ : 0;
      if (weights[t] > 0 && seen == 0) season.row(phase) = values.row(t) - level;
      if ((weights[t] *= seen / (seen + 1)) == 0) {
        values.row(t).setZero();
        continue;
      }
      const double rate = std::max(period > 1 ? filter.season_rate : 0, 1 / (seen + 1));
      surprise = values.row(t) - level - season.row(phase);
      values.row(t) = surprise - filter.carry * latest;
      level += filter.level_rate * surprise;
      season.row(phase) += rate * (1 - filter.level_rate) * surprise;
      latest += filter.carry_rate * (surprise - latest);
      // A trend leaves a constant surprise, so the mean of the earlier ones is taken out too.
      values.row(t) -= mean;
      mean += values.row(t) / (count += 1);
    }
  });
}

}  // namespace echolift::forecasting
