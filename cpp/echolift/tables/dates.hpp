// Dates in text, such as "Tue, 2nd Jan 24 6:30 pm", and in integers, such as 202352.
//
// A form gives a letter to each part of a date: Y a year, y its last two digits, q a quarter,
// m a month, b a month's name, w an ISO week, u a day of the week, d one of the month, j one of the
// year, and H, M and S the time. In text, "dby" is 2 Jan 24. In an integer, each digit has a
// letter, as in "YYYYww".
#pragma once

#include <array>
#include <limits>

#include "echolift/tables/clocks.hpp"
#include "echolift/tables/spacing.hpp"

namespace echolift {

/// NumPy's "not a time".
inline constexpr Tick kNoTime = std::numeric_limits<Tick>::min();
inline constexpr Tick kSecondsPerDay = 86'400;

struct DateParts {
  Tick year = 0, month = 1, day = 1, weekday = 1, hour = 0, minute = 0, second = 0;
  std::optional<Tick> week, day_of_year;

  void set(char letter, Tick value) {
    if (letter == 'Y' || letter == 'y') year = value;
    if (letter == 'q') month = 3 * value - 2;
    if (letter == 'm' || letter == 'b') month = value;
    if (letter == 'w') week = value;
    if (letter == 'u') weekday = value;
    if (letter == 'd') day = value;
    if (letter == 'j') day_of_year = value;
    if (letter == 'H') hour = value;
    if (letter == 'M') minute = value;
    if (letter == 'S') second = value;
  }

  /// Returns the seconds since 1970, or kNoTime if the calendar has no such time.
  Tick seconds() const {
    if (year < 1 || month < 1 || month > 12 || weekday < 1 || weekday > 7) return kNoTime;
    if (hour > 23 || minute > 59 || second > 59) return kNoTime;
    const Tick own_month = 12 * (year - 1970) + month - 1, first = first_day_of(own_month);
    Tick found = first + day_of_year.value_or(day) - 1;
    // An ISO week belongs to the year of its Thursday.
    if (week) found = first + floor_mod(3 - weekday_of(first), 7) + 7 * (*week - 1);
    const Tick stop = first_day_of(own_month + (week || day_of_year ? 12 : 1));
    if (found < first || found >= stop) return kNoTime;
    if (week) found += weekday - 4;
    return found * kSecondsPerDay + 3600 * hour + 60 * minute + second;
  }
};

/// Takes the last part off the form of an integer. Returns its letter, and ten to its digits.
inline std::pair<char, Tick> take_last_part(std::string_view& form) {
  const char letter = form.back();
  Tick base = 1;
  for (; !form.empty() && form.back() == letter; form.remove_suffix(1)) base *= 10;
  return {letter, base};
}

/// Returns the second at which an integer's period begins, or kNoTime.
inline Tick unpack_time(Tick packed, std::string_view form) {
  DateParts parts;
  while (!form.empty()) {
    const auto [letter, base] = take_last_part(form);
    parts.set(letter, packed % base);
    packed /= base;
  }
  return packed == 0 ? parts.seconds() : kNoTime;
}

inline Tick pack_time(Tick seconds, std::string_view form) {
  Tick day = floor_div(seconds, kSecondsPerDay);
  if (form.find('w') != form.npos) day += 3 - weekday_of(day);
  const Tick time = floor_mod(seconds, kSecondsPerDay), month = month_of(day);
  const Tick in_year = floor_mod(month, 12), days_before = day - first_day_of(month - in_year);
  const auto part = [&](char letter) -> Tick {
    if (letter == 'Y') return 1970 + floor_div(month, 12);
    if (letter == 'q') return in_year / 3 + 1;
    if (letter == 'm') return in_year + 1;
    if (letter == 'w') return days_before / 7 + 1;
    if (letter == 'd') return day - first_day_of(month) + 1;
    if (letter == 'j') return days_before + 1;
    if (letter == 'H') return time / 3600;
    return letter == 'M' ? time / 60 % 60 : time % 60;
  };
  Tick packed = 0;
  for (Tick place = 1; !form.empty();) {
    const auto [letter, base] = take_last_part(form);
    packed += place * part(letter);
    place *= base;
  }
  return packed;
}

/// The numbers and names in the text of a date, before it is known which part each is.
class WrittenDate {
 public:
  /// Also returns the text of the time of day. What is no date fits no form.
  static std::pair<WrittenDate, std::string> of(std::string_view cell) {
    std::string text = with_plain_signs(cell);
    for (char& c : text) c = lower_case(c);
    Scanner in(text);
    in.skip_spaces();
    if (Scanner ahead = in; place_among(kWeekdays, ahead.take_while(is_letter))) in = ahead;
    WrittenDate date;
    bool parted = take_separators(in);
    while (date.size_ < date.fields_.size() && !in.done() && !starts_clock(in)) {
      if (!date.take_field(in)) return {};
      parted = take_separators(in);
    }
    if (in.done()) return {date, ""};
    if (!parted || !is_digit(in.peek())) return {};
    std::string clock(in.rest());
    const std::size_t digits = in.take_while(is_digit).size();  // as in 20240131T093000
    if (date.compact_ && digits == 6) clock.insert(4, ":");
    if (date.compact_ && (digits == 4 || digits == 6)) clock.insert(2, ":");
    return {date, clock};
  }

  /// Returns the second at which the day begins, or kNoTime. A year of two digits is at most
  /// `latest_year`.
  Tick read(std::string_view form, Tick latest_year) const {
    if (form.size() != size_) return kNoTime;
    DateParts parts;
    for (std::size_t i = 0; i < size_; ++i) {
      if (!fields_[i].may_be(form[i])) return kNoTime;
      parts.set(form[i], fields_[i].value);
      if (form[i] == 'y') parts.year = latest_year - floor_mod(latest_year - parts.year, 100);
    }
    return parts.seconds();
  }

 private:
  static constexpr std::string_view kWeekdays = "montuewedthufrisatsun";
  static constexpr std::string_view kMonths = "janfebmaraprmayjunjulaugsepoctnovdec";

  struct Field {
    std::int16_t value = 0;
    std::uint8_t digits = 0;
    char stated = '\0';  // the letter of its part, where the text shows that

    bool may_be(char letter) const {
      if (stated || letter == 'b' || letter == 'q' || letter == 'w') return stated == letter;
      return letter == 'Y' ? digits == 4 : digits == 2 || (digits == 1 && letter != 'y');
    }
  };

  /// Returns the place, from 1, of a word's first three letters among `names`, or else 0.
  static int place_among(std::string_view names, std::string_view word) {
    for (std::size_t i = 0; word.size() >= 3 && i < names.size(); i += 3) {
      if (names.substr(i, 3) == word.substr(0, 3)) return int(i / 3 + 1);
    }
    return 0;
  }

  static bool starts_clock(const Scanner& in) { return in.peek(1) == ':' || in.peek(2) == ':'; }

  /// Tells whether a time of day may follow the last of them.
  static bool take_separators(Scanner& in) {
    for (bool parted = false;;) {
      if (is_digit(in.peek()) || in.done()) return parted;
      if (in.take_one_of("-/.") || in.take("年") || in.take("月") || in.take("日")) {
        parted = false;
      } else if (in.take_one_of(" \t\r\n,_") || (!is_letter(in.peek(1)) && in.take("t"))) {
        parted = true;
      } else {
        return parted;
      }
    }
  }

  bool take_field(Scanner& in) {
    const std::string_view word = in.take_while(is_letter);
    if (const int month = place_among(kMonths, word)) {
      fields_[size_++] = {std::int16_t(month), 0, 'b'};
      return true;
    }
    if (!word.empty()) {
      if (word != "q" && word != "m" && word != "w") return false;
      take_separators(in);
    }
    const std::string_view digits = in.take_while(is_digit);
    if (digits.size() == 8 && size_ == 0 && word.empty()) {
      for (const auto part : {digits.substr(0, 4), digits.substr(4, 2), digits.substr(6)})
        add(part);
      compact_ = true;
      return true;
    }
    if (digits.empty() || digits.size() > 4) return false;
    add(digits, word.empty() ? '\0' : word[0]);
    if (is_letter(in.peek())) {
      for (const std::string_view ending : {"st", "nd", "rd", "th"}) in.take(ending);
    }
    return true;
  }

  void add(std::string_view digits, char stated = '\0') {
    int value = 0;
    for (const char digit : digits) value = 10 * value + (digit - '0');
    fields_[size_++] = {std::int16_t(value), std::uint8_t(digits.size()), stated};
  }

  std::array<Field, 3> fields_;
  std::uint8_t size_ = 0;
  bool compact_ = false;
};

}  // namespace echolift
