// Readies the inputs of the network, which takes past inputs as if they were known ahead.
#pragma once

#include <utility>
#include <vector>

#include "echolift/kernels/history.hpp"
#include "echolift/models/forecasting/esn/columns.hpp"

namespace echolift::esn_forecasting {

/// The limits beyond which a value is a mistake: far outside nearly all the others. The commonest
/// value counts once, so that a rare promotion is not judged by the zeros around it.
inline std::pair<double, double> plausible_range(const Values& x) {
  constexpr double kReach = 30, kRareShare = 0.02;
  constexpr Index kFewestValues = 20;
  std::vector<double> sorted;
  std::copy_if(x.begin(), x.end(), std::back_inserter(sorted), [](double v) { return v == v; });
  std::sort(sorted.begin(), sorted.end());
  Index n_distinct = 0, commonest = 0, most = 0, n = size_of(sorted);
  for (Index begin = 0, end = 0; begin < n; begin = end, ++n_distinct) {
    while (end < n && sorted[end] == sorted[begin]) ++end;
    if (end - begin > most) commonest = begin, most = end - begin;
  }
  if (n < kFewestValues || n_distinct < 3 || n - most < 3) return {-HUGE_VAL, HUGE_VAL};
  const double median = sorted[(n - 1) / 2] / 2 + sorted[n / 2] / 2;
  sorted.erase(sorted.begin() + commonest + 1, sorted.begin() + commonest + most);
  const Index cut = Index(std::ceil(kRareShare * double(size_of(sorted))));
  const double low = std::min(sorted[cut], median), high = std::max(sorted.rbegin()[cut], median);
  const double reach = high > low ? kReach * (high - low) : HUGE_VAL;
  return {low - reach, high + reach};
}

/// Delays the rows of each series by as many as its row of `waiting` holds, which is [row][column].
/// A gap takes the value before it.
inline void delay_rows(const SeriesRows& rows, MatrixView<double> waiting, MatrixView<double> out) {
  const Index width = rows.values.cols();
  if (width == 0) return;
  const Index delay = waiting.cols() / width;
  require(delay > 0 && has_shape(waiting, rows.size(), delay * width) &&
              has_shape(out, rows.values.rows(), width),
          "the delayed rows have a wrong shape");
  rows.for_each(2, [&](Index k) {
    const Index count = rows.length(k);
    MatrixView<double> own(row_of(waiting, k), delay, width);
    Matrix<double> all(delay + count, width);
    all.topRows(delay) = own;
    all.bottomRows(count) = rows.values.middleRows(rows.offsets[k], count);
    kernels::fill_gaps(all.data(), all.rows(), width, delay, 0);
    out.middleRows(rows.offsets[k], count) = all.topRows(count);
    own = all.bottomRows(delay);
  });
}

/// Changes the weights of a direct readout, so that no step sees the inputs of a later one. Each
/// such input is replaced by what its autocorrelation, by (lag, input), expects from the step's
/// own.
///
/// `weights` has a row per [step][column], which ends with the [step][input] weights on `n_inputs`.
inline void hide_later_inputs(MatrixView<double> weights, Index span, Index n_inputs,
                              ConstMatrixView<double> correlations) {
  require(span > 0 && span <= correlations.rows() && correlations.cols() <= n_inputs &&
              weights.rows() % span == 0 && span * n_inputs <= weights.cols(),
          "the weights do not suit the inputs");
  for (Index i = 0; i < weights.rows(); ++i) {
    MatrixView<double> own(row_of(weights, i + 1) - span * n_inputs, span, n_inputs);
    auto ahead = own.leftCols(correlations.cols());
    const Index step = i / (weights.rows() / span), n_later = span - step - 1;
    ahead.row(step) +=
        ahead.bottomRows(n_later).cwiseProduct(correlations.middleRows(1, n_later)).colwise().sum();
    ahead.bottomRows(n_later).setZero();
  }
}

}  // namespace echolift::esn_forecasting
