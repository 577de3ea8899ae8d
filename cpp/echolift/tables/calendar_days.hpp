// Days that recur by the calendar: business days, half months, and one day of each month.
#pragma once

#include "echolift/tables/scanner.hpp"
#include "echolift/tables/spacing.hpp"

namespace echolift {

/// A monthly date may slip this far, past a weekend and a holiday.
inline constexpr Tick kDaysAdrift = 4;

/// Returns the day of a month that has this `date`, or else its last.
inline Tick day_in_month(Tick month, Tick date) {
  return std::min(first_day_of(month) + date, first_day_of(month + 1)) - 1;
}

/// Numbers such days in order. The arguments are the fields of Python's `Step`.
class CalendarDays {
 public:
  CalendarDays(std::string_view unit, Tick date, std::string_view freq)
      : monthly_(unit == "month"), halves_(unit == "half month"), dates_{date, date} {
    require(monthly_ || halves_ || unit == "business day", "the step has an unknown unit");
    require(date >= 1 && date <= 31, "the day of the month must be from 1 to 31");
    if (monthly_ && !freq.empty()) roll_ = date == 1 ? 1 : -1;
    if (!halves_) return;
    Scanner in(freq);
    const bool starts = in.take("SMS");
    require(starts || in.take("SME"), "half months need a freq such as SMS-15 or SME-15");
    const Tick middle = in.take("-") ? std::stoi(std::string(in.take_while(is_digit, 2))) : 15;
    dates_[0] = starts ? 1 : middle;
    dates_[1] = starts ? middle : 31;
  }

  Tick day_at(Tick place) const {
    if (halves_) return day_in_month(floor_div(place, 2), dates_[floor_mod(place, 2)]);
    if (!monthly_) return kBusinessDays.day_of(place);
    Tick day = day_in_month(place, dates_[0]);
    while (roll_ && weekday_of(day) >= 5) day += roll_;
    return day;
  }

  /// Returns the place of a day's month, or else of the latest day up to it, and whether it fits.
  std::pair<Tick, bool> place(Tick day) const {
    const Tick month = month_of(day);
    if (monthly_) return {month, std::abs(day - day_in_month(month, dates_[0])) <= kDaysAdrift};
    Tick found = halves_ ? 2 * month + 1 : kBusinessDays.row_of(day);
    while (day_at(found) > day) --found;
    return {found, day_at(found) == day};
  }

  Tick day_after(Tick day, Tick n) const { return day_at(place(day).first + n); }

  /// Tells whether every one of the days is exactly on the calendar.
  bool has(const Ticks& days) const {
    return std::all_of(days.begin(), days.end(),
                       [&](Tick day) { return day_after(day, 0) == day; });
  }

 private:
  static constexpr WeekDays kBusinessDays{5};

  bool monthly_, halves_;
  Tick dates_[2];
  Tick roll_ = 0;  // the direction in which a monthly day leaves a weekend
};

}  // namespace echolift
