// Times of day, such as 18.00.00, 6:30 p.m. or 02:00:00.5+01:00.
#pragma once

#include <cmath>
#include <optional>

#include "echolift/tables/scanner.hpp"

namespace echolift {

struct TimeOfDay {
  double seconds = 0;   // since midnight, or NaN if no day has such a time
  double offset = NAN;  // in seconds ahead of UTC
  std::string zone;     // an abbreviation that no offset explains
  bool has_seconds = false;

  /// Returns nothing unless the text has the shape of a time of day.
  static std::optional<TimeOfDay> of(std::string_view cell) {
    std::string text = with_plain_signs(cell);
    for (char& c : text) c = lower_case(c);
    Scanner in(text);
    const auto number = [&](std::size_t most) {
      double value = 0;
      for (const char digit : in.take_while(is_digit, most)) value = 10 * value + (digit - '0');
      return value;
    };
    const auto two_digits_after = [&](std::string_view marks) {
      return is_digit(in.peek(1)) && is_digit(in.peek(2)) && in.take_one_of(marks);
    };
    in.skip_spaces();
    if (!is_digit(in.peek())) return std::nullopt;
    TimeOfDay clock;
    double hour = number(2), minute = 0, second = 0;
    const bool has_minutes = two_digits_after(":.");
    if (has_minutes) {
      minute = number(2);
      if (two_digits_after(":.")) {
        second = number(2);
        clock.has_seconds = true;
        if (is_digit(in.peek(1)) && in.take_one_of(".,")) {
          for (double place = 0.1; is_digit(in.peek()); place /= 10) second += place * number(1);
        }
      }
    }
    bool exists = minute < 60 && second < 60;
    in.skip_spaces();
    if (const bool late = in.take("pm") || in.take("p.m");
        late || in.take("am") || in.take("a.m")) {
      in.take(".");
      exists = exists && hour <= 12;
      hour = std::fmod(hour, 12) + (late ? 12 : 0);
    }
    clock.seconds = 3600 * hour + 60 * minute + second;
    if (!exists || clock.seconds > 86400) clock.seconds = NAN;
    in.skip_spaces();
    clock.zone = in.take_while(is_letter, 5);
    in.skip_spaces();
    if (const char sign = is_digit(in.peek(1)) ? in.take_one_of("+-") : '\0') {
      const double hours = number(2);
      in.take(":");
      const double minutes = number(2);
      clock.offset = (sign == '-' ? -1 : 1) * (3600 * hours + 60 * minutes);
      // 08-09 and 17:00-18:00 are spans of time, as no zone is that far from UTC.
      const bool spans = sign == '-' && !has_minutes && clock.zone.empty();
      if (spans || hours > (sign == '-' ? 12 : 14) || minutes >= 60) clock.seconds = NAN;
    } else if (clock.zone == "z" || clock.zone == "utc" || clock.zone == "gmt") {
      clock.offset = 0;
    }
    if (!std::isnan(clock.offset)) clock.zone.clear();
    in.skip_spaces();
    return in.done() ? std::optional(clock) : std::nullopt;
  }
};

}  // namespace echolift
