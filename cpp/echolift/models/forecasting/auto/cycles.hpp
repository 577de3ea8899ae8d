// The seasons of a series, as links from each row to the row of the same phase one cycle earlier.
#pragma once

#include <array>
#include <limits>

#include "echolift/core/types.hpp"

namespace echolift::forecasting {

inline constexpr double kNoValue = std::numeric_limits<double>::quiet_NaN();

struct Cycle {
  Index period = 0;  ///< 0 for none
  /// How far back each row's phase last came, where the calendar makes that vary; or null.
  const Index* lags = nullptr;

  explicit operator bool() const { return period > 0; }
  Index lag(Index row) const { return lags ? lags[row] : period; }
  Cycle from(Index row) const { return {period, lags ? lags + row : nullptr}; }

  /// The first row from `begin` on that leads to `row`, which must not lie before `begin`.
  Index first_like(Index row, Index begin) const {
    if (!lags) return row - begin < period ? row : begin + (row - begin) % period;
    while (row - lags[row] >= begin) row -= lags[row];
    return row;
  }

  /// The last row before `end` that leads to `row`. It is negative if there is none.
  Index last_like(Index row, Index end) const {
    row = first_like(row, end);
    return row - lag(row);
  }
};

/// The shortest season, the longest, and one between them.
inline constexpr int kCycles = 3;
using Cycles = std::array<Cycle, kCycles>;

/// A column of a row-major table, from its series' first row.
struct Column {
  const double* data = nullptr;
  Index stride = 1;
  Cycles cycles;

  double operator[](Index row) const { return data[row * stride]; }
  Column from(Index row) const {
    return {data + row * stride,
            stride,
            {cycles[0].from(row), cycles[1].from(row), cycles[2].from(row)}};
  }
};

}  // namespace echolift::forecasting
