// The step that increasing times show.
#pragma once

#include <numeric>

#include "echolift/core/median.hpp"
#include "echolift/tables/calendar_days.hpp"
#include "echolift/tables/opening_hours.hpp"

namespace echolift {

/// The fields of Python's `Step`, except that a fixed step has its size in ticks.
struct TimeStep {
  std::string unit = "nanosecond";
  Tick size = 1;
  std::optional<Tick> day = {};
  std::optional<std::string> freq = {};
  bool local = false;
  std::optional<std::vector<Tick>> hours = {};
};

/// An interval that is too long for a tick wraps round, as in NumPy.
inline Vector<Tick> gaps_of(const Ticks& ticks) {
  Vector<Tick> gaps(ticks.size() - 1);
  for (Index i = 0; i < gaps.size(); ++i) {
    gaps[i] = Tick(std::uint64_t(ticks[i + 1]) - std::uint64_t(ticks[i]));
  }
  return gaps;
}

/// Returns the pandas frequency of days such as third or last Fridays, given their dates and the
/// days that are left of their months.
inline std::optional<std::string> weekday_of_month(const Ticks& days, const Ticks& dates,
                                                   const Ticks& left) {
  static constexpr const char* kNames[] = {"MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"};
  const Tick weekday = weekday_of(days[0]), week = (dates.minCoeff() + 6) / 7;
  const auto alike = [&](Tick day) { return weekday_of(day) == weekday; };
  if (days.size() < 4 || !std::all_of(days.begin(), days.end(), alike)) return std::nullopt;
  if (week <= 4 && dates.maxCoeff() <= 7 * week) {
    return "WOM-" + std::to_string(week) + kNames[weekday];
  }
  if (left.maxCoeff() < 7) return std::string("LWOM-") + kNames[weekday];
  return std::nullopt;
}

/// Returns the step of days that each lie in a month of their own, unless it is a fixed one.
inline std::optional<TimeStep> find_months(const Ticks& days, const Ticks& months) {
  const Vector<Tick> dates = days - months.unaryExpr([](Tick m) { return day_in_month(m, 1) - 1; });
  const Vector<Tick> left = months.unaryExpr([](Tick m) { return day_in_month(m, 31); }) - days;
  const Tick size = exact_spacing(gaps_of(months)).value_or(1);
  const Tick latest = left.maxCoeff() == 0 ? 31 : dates.maxCoeff();
  for (const TimeStep& step : {TimeStep{"month", size, latest}, TimeStep{"month", size, 1, "BMS"},
                               TimeStep{"month", size, 31, "BME"}}) {
    if (CalendarDays(step.unit, *step.day, step.freq.value_or("")).has(days)) return step;
  }
  const Vector<Tick> gaps = gaps_of(days);
  const Tick spacing = exact_spacing(gaps).value_or(0);
  if (gaps.minCoeff() == gaps.maxCoeff() || spacing == 21 || spacing == 28) return std::nullopt;
  if (const auto freq = weekday_of_month(days, dates, left))
    return TimeStep{"month", size, {}, freq};
  if (left.maxCoeff() <= kDaysAdrift) return TimeStep{"month", size, 31};
  return TimeStep{"month", size, Tick(median_value({dates.begin(), dates.end()}))};
}

/// Returns a step of months, half months or business days, if the days show one.
inline std::optional<TimeStep> find_calendar(const Ticks& days) {
  const Vector<Tick> gaps = gaps_of(days);
  if (gaps.minCoeff() > 20) {
    const Vector<Tick> months = days.unaryExpr([](Tick day) -> Tick { return month_of(day); });
    if (gaps_of(months).minCoeff() > 0) return find_months(days, months);
  }
  if (days.size() > 3 && gaps.minCoeff() > 12) {
    for (const char* freq : {"SMS-15", "SMS-16", "SME-15"}) {
      if (CalendarDays("half month", 1, freq).has(days)) return TimeStep{"half month", 1, {}, freq};
    }
  }
  // One weekend may be absent by chance.
  const Tick weekends = (days[days.size() - 1] - days[0] + weekday_of(days[0])) / 7;
  if (weekends > 1 && exact_spacing(gaps) == 1 && CalendarDays("business day", 1, "").has(days)) {
    return TimeStep{"business day"};
  }
  return std::nullopt;
}

/// Returns a step with opening hours, if some times of the week never occur on the `wall` clock.
/// The `spacing` is that of the same times in UTC.
inline std::optional<TimeStep> find_hours(const Ticks& wall, std::optional<Tick> spacing,
                                          Tick per_day) {
  const Vector<Tick> gaps = gaps_of(wall);
  if (gaps.minCoeff() <= 0 || spacing == gaps.maxCoeff()) return std::nullopt;
  Tick size = 0;
  for (const Tick gap : gaps) size = std::gcd(size, gap);
  const bool passes_a_day = gaps.cast<double>().sum() >= double(per_day);
  if (size < per_day / 86'400 || per_day % size || !passes_a_day) return std::nullopt;
  const auto hours = find_opening_hours(wall, {size, per_day / size}, exact_spacing(gaps) != size);
  if (hours.empty()) return std::nullopt;
  return TimeStep{"nanosecond", size, {}, {}, true, hours};
}

/// Returns the exact spacing, or else the usual one in the roundest unit of time that serves.
inline TimeStep fixed_step(const Ticks& gaps, Tick per_day) {
  if (const auto size = exact_spacing(gaps)) return {"nanosecond", *size};
  std::vector<double> units;
  double unit = 7.0 * double(per_day);
  for (const double parts : {1, 7, 24, 60, 60, 1000, 1000, 1000}) {
    if ((unit /= parts) >= 1) units.push_back(unit);
  }
  return {"nanosecond", std::llrint(rough_spacing({gaps.begin(), gaps.end()}, units))};
}

/// Returns the step of dates, given in UTC and on their `wall` clock, which differ only if `zoned`.
inline TimeStep find_step_of_dates(const Ticks& ticks, const Ticks& wall, bool zoned,
                                   Tick per_day) {
  require(ticks.size() > 1 && wall.size() == ticks.size() && per_day >= 86'400,
          "one row is too few to tell the time step");
  const Vector<Tick> gaps = gaps_of(ticks);
  const std::optional<Tick> spacing = exact_spacing(gaps);
  const bool slow = median_value({gaps.begin(), gaps.end()}) > 0.9 * double(per_day);
  const auto day_of = [&](Tick tick) -> Tick { return floor_div(tick, per_day); };
  const auto calendar = slow ? find_calendar(wall.unaryExpr(day_of)) : std::nullopt;
  if (calendar && calendar->unit != "business day") return *calendar;
  if (gaps.minCoeff() < gaps.maxCoeff()) {
    const auto opening = find_hours(wall, spacing, per_day);
    if (opening && !(calendar && opening->hours == std::vector<Tick>{0, 5})) return *opening;
  }
  if (calendar) return *calendar;
  if (!zoned) return fixed_step(gaps, per_day);
  // Where both clocks serve or neither does, days follow the wall and shorter steps follow UTC.
  const Vector<Tick> wall_gaps = gaps_of(wall);
  const bool even_on_wall = exact_spacing(wall_gaps).has_value();
  const bool local = even_on_wall == spacing.has_value() ? slow : even_on_wall;
  TimeStep step = fixed_step(local ? wall_gaps : gaps, per_day);
  step.local = local;
  return step;
}

}  // namespace echolift
