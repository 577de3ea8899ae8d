// The columns of series that are laid end to end.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>

#include "echolift/core/threads.hpp"
#include "echolift/core/types.hpp"

namespace echolift::esn_forecasting {

using Values = Eigen::ArrayXd;

/// Series `k` has the rows from `offsets[k]` to `offsets[k + 1]`, and may have none.
struct SeriesRows {
  ConstMatrixView<double> values;
  ConstVectorView<Index> offsets;

  Index size() const { return offsets.size() - 1; }
  Index length(Index k) const { return offsets[k + 1] - offsets[k]; }
  Values column(Index k, Index j) const { return values.col(j).segment(offsets[k], length(k)); }

  void check() const {
    require(size() >= 0 && offsets[0] == 0 && offsets[size()] == values.rows() &&
                std::is_sorted(offsets.begin(), offsets.end()),
            "the offsets must divide the rows among the series");
  }

  /// Calls `body(k)` for each series, on as many threads as `work` per value pays for.
  template <class Body>
  void for_each(double work, Body body) const {
    check();
    const Index parts = std::min<Index>(size(), threads_for(work * double(values.size())));
    parallel_ranges(size(), parts, [&](Index begin, Index end) {
      for (Index k = begin; k < end; ++k) body(k);
    });
  }
};

/// A struct of doubles is saved as that many numbers.
template <class Struct>
inline constexpr Index kSizeOf = sizeof(Struct) / sizeof(double);

template <class Struct>
Struct read(const double* numbers) {
  Struct value;
  std::memcpy(static_cast<void*>(&value), numbers, sizeof(value));
  return value;
}

template <class Struct>
void write(const Struct& value, double* numbers) {
  std::memcpy(numbers, &value, sizeof(value));
}

template <class M>
bool has_shape(const M& matrix, Index rows, Index columns) {
  return matrix.rows() == rows && matrix.cols() == columns;
}

/// These skip NaN. The least and the greatest of no values are NaN, and their mean is 0.
inline double least(const Values& x) {
  double result = NAN;
  for (const double value : x) result = value < result || std::isnan(result) ? value : result;
  return result;
}
inline double greatest(const Values& x) { return -least(-x); }
inline double mean(const Values& x) {
  return x.isNaN().select(0, x).sum() / double(std::max<Index>((x == x).count(), 1));
}

}  // namespace echolift::esn_forecasting
