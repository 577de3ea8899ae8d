// What the calendar tells of a row: where its phase last came round, and the waves of the clock.
//
// Days, months and seconds count from the start of 1970.
#pragma once

#include "echolift/core/days.hpp"
#include "echolift/models/forecasting/panel/panel.hpp"

namespace echolift::panels {

/// Returns the weeks back to the same ISO week, whose year is that of its Thursday.
inline Index lag_by_week(Index monday) {
  const auto thursdays_before = [](Index day) { return floor_div(day + 6, 7); };
  const Index january = 12 * floor_div(month_of(monday + 3), 12);
  const Index start = thursdays_before(first_day_of(january));
  return std::max(start - thursdays_before(first_day_of(january - 12)),
                  thursdays_before(monday + 4) - start);
}

/// Returns the rows back to the same date. That of 29 February is the day before.
inline Index lag_by_date(Index day, WeekDays week) {
  const Index month = month_of(day), before = first_day_of(month - 12) + day - first_day_of(month);
  return week.rows_between(std::min(before, first_day_of(month - 11) - 1), day);
}

/// Returns the rows back to the same place in the month before.
inline Index lag_by_month(Index day, WeekDays week) {
  constexpr Index kMonthEnd = 3;  // rows, which are counted from the end of their month
  const Index month = month_of(day), start = first_day_of(month);
  const Index earlier = week.rows_between(start, day);
  const Index left = week.rows_between(day, first_day_of(month + 1));
  if (left <= kMonthEnd) return earlier + left;
  return std::max(week.rows_between(first_day_of(month - 1), start), earlier + kMonthEnd + 1);
}

/// Lays out the dates that some series and their forecasts span, at 1, 5 or 7 rows per week.
/// Returns each series' first place among them, and the rows back from each to the same phase of
/// the year and of the month. Weekly rows have no phase of the month.
inline auto calendar_lags(const Integers<1>& first_days, const Integers<1>& lengths, Index horizon,
                          Index rows_per_week) {
  constexpr Index kFurthestDay = Index{1} << 47;
  require(rows_per_week > 0 && rows_per_week <= 7, "a week has from one to seven rows");
  const WeekDays week{rows_per_week};
  Array<Index, 1> places(first_days.shape());
  Index first = kFurthestDay, count = 0;
  for (Index k = 0; k < places.size(); ++k) {
    require(first_days(k) > -kFurthestDay && first_days(k) < kFurthestDay, "a date is too far off");
    first = std::min(first, places(k) = week.row_of(first_days(k)));
  }
  for (Index k = 0; k < places.size(); ++k) {
    places(k) -= first;
    count = std::max(count, places(k) + lengths(k) + horizon);
  }
  Array<Index, 1> by_year({count}), by_month({count});
  for (Index place = 0; place < count; ++place) {
    const Index day = week.day_of(first + place);
    by_year(place) = rows_per_week == 1 ? lag_by_week(day) : lag_by_date(day, week);
    by_month(place) = rows_per_week == 1 ? 0 : lag_by_month(day, week);
  }
  return std::tuple(std::move(places), std::move(by_year), std::move(by_month));
}

/// Returns the correlation of the changes over a `week` with those that lie `back` from each row.
inline double likeness(const Panel& panel, Index week, const Integers<1>& back) {
  double products = 0, squares = 0;
  Array<double, 1> changes({panel.n_rows()});
  for (Index j = 0; j < panel.width(); ++j) {
    double size = 1e-300;
    for (const double x : panel.values.column(j, 0, panel.n_rows())) {
      size = std::max(size, std::abs(x));
    }
    for (Index k = 0; k < panel.size(); ++k) {
      for (Index first = panel.first(k) + week, t = first; t < panel.stop(k); ++t) {
        const double change =
            zero_if_nan(panel.values(t, j) / size - panel.values(t - week, j) / size);
        // With roots, no large series decides alone.
        changes(t) = std::copysign(std::sqrt(std::abs(change)), change);
        if (t - back(t) < first) continue;
        products += changes(t) * changes(t - back(t));
        squares += square(changes(t));
      }
    }
  }
  return products / (squares + 1e-300);
}

inline constexpr Index kWaves = 5, kClockTerms = 2 * kWaves + 1;

/// Returns the sines and then the cosines of waves of the day, the year and the month, and last the
/// weekend.
inline Array<double, 2> clock_terms(const Integers<1>& seconds) {
  constexpr Index kDay = 86'400, kYear = 31'556'952;
  Array<double, 2> terms({seconds.size(), kClockTerms});
  for (Index t = 0; t < seconds.size(); ++t) {
    const Index day = floor_div(seconds(t), kDay), time = floor_mod(seconds(t), kDay);
    const Index in_month = (day - first_day_of(month_of(day))) * kDay + time;
    const double of_day = double(time) / kDay;
    const std::array<double, kWaves> turns{of_day, 2 * of_day, 3 * of_day,
                                           double(floor_mod(seconds(t), kYear)) / kYear,
                                           double(in_month) / (kYear / 12.0)};
    for (Index wave = 0; wave < kWaves; ++wave) {
      const double angle = 2 * kPi * turns[wave];
      terms(t, wave) = 1.4 * std::sin(angle);
      terms(t, kWaves + wave) = 1.4 * std::cos(angle);
    }
    const bool weekend = weekday_of(day) >= 5;
    terms(t, 2 * kWaves) = 2 * weekend - 0.6;
  }
  return terms;
}

}  // namespace echolift::panels
