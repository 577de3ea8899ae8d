// Division that rounds down, and the days of the calendar that are counted with it.
//
// Days and months count from the start of 1970.
#pragma once

#include <algorithm>

#include "echolift/core/types.hpp"

namespace echolift {

/// The divisor must be positive.
constexpr Index floor_div(Index a, Index b) { return a / b - (a % b < 0); }
constexpr Index floor_mod(Index a, Index b) { return a % b + (a % b < 0 ? b : 0); }

inline Index first_day_of(Index month) {
  // Years are taken to begin in March, so that a leap day comes last.
  constexpr Index kDaysBefore1970 = 719'468;
  const Index since_march = month + 1970 * 12 - 2, year = floor_div(since_march, 12);
  const Index leap_days = floor_div(year, 4) - floor_div(year, 100) + floor_div(year, 400);
  return 365 * year + leap_days + (153 * floor_mod(since_march, 12) + 2) / 5 - kDaysBefore1970;
}

inline Index month_of(Index day) {
  constexpr Index kDaysIn400Years = 146'097;
  Index month = floor_div(day * 400 * 12, kDaysIn400Years) + 1;
  while (first_day_of(month) > day) --month;
  return month;
}

/// Monday is 0.
constexpr Index weekday_of(Index day) { return floor_mod(day + 3, 7); }

/// Rows on the first days of each week, from Monday on.
struct WeekDays {
  static constexpr Index kFirstMonday = -3;
  Index count;

  Index rows_before(Index day) const {
    const Index since = day - kFirstMonday;
    return floor_div(since, 7) * count + std::min(floor_mod(since, 7), count);
  }
  Index rows_between(Index first, Index stop) const {
    return rows_before(stop) - rows_before(first);
  }
  /// A day without a row belongs to the one before.
  Index row_of(Index day) const { return rows_before(day + 1) - 1; }
  Index day_of(Index row) const {
    return kFirstMonday + 7 * floor_div(row, count) + floor_mod(row, count);
  }
};

}  // namespace echolift
