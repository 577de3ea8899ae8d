// Numbers as people write them: with marks for thousands, a currency or a percent sign.
#pragma once

#include <algorithm>
#include <optional>

#include "echolift/tables/scanner.hpp"

namespace echolift {

class Numeral {
 public:
  /// Returns nothing unless the text has the shape of a number, whatever its marks mean.
  static std::optional<Numeral> of(std::string_view cell) {
    const std::string text = with_plain_signs(cell);
    Scanner in(text);
    Numeral found;
    bool opened = false, closed = false;
    for (in.skip_spaces();; in.skip_spaces()) {
      if (const char sign = found.sign_ ? '\0' : in.take_one_of("+-")) {
        found.sign_ = sign;
      } else if (!opened && in.take("(")) {
        opened = true;
      } else if (!found.take_unit(in)) {
        break;
      }
    }
    if (!found.take_digits(in)) return std::nullopt;
    for (in.skip_spaces(); !in.done(); in.skip_spaces()) {
      if (!closed && in.take(")")) {
        closed = true;
      } else if (!found.take_unit(in)) {
        return std::nullopt;
      }
    }
    // An accountant puts a negative amount in brackets. Around a bare number they may be a note.
    found.unclear_ = opened != closed || (opened && (found.unit_.empty() || found.sign_));
    if (opened) found.sign_ = '-';
    return found;
  }

  std::string_view unit() const { return unit_; }

  /// Returns the number as a programming language writes it, if `decimal` can be its decimal mark.
  std::optional<std::string> plain(char decimal) const {
    if (unclear_) return std::nullopt;
    std::string text = sign_ == '-' ? "-" : "";
    if (digits_.empty()) return text + "inf";
    Scanner in(digits_);
    std::string_view group = in.take_while(is_digit);
    text += group;
    const bool may_group = !group.empty() && group.size() <= 3 && group[0] != '0';
    bool grouped = false;
    while (in.take_one_of(decimal == '.' ? ", '" : ". '")) {
      group = in.take_while(is_digit);
      if (!may_group || group.size() < 2 || group.size() > 3) return std::nullopt;  // 1,00,000
      text += group;
      grouped = true;
    }
    if (grouped && group.size() != 3) return std::nullopt;
    if (in.take_one_of({&decimal, 1})) text.append(".").append(in.take_while(is_digit));
    return in.done() ? std::optional(text + exponent_) : std::nullopt;
  }

  /// Returns the only decimal mark that fits, or '?' if the value depends on it, or else 0.
  char evident_mark() const {
    const auto point = plain('.'), comma = plain(',');
    if (point == comma) return '\0';
    if (!point || !comma) return point ? '.' : ',';
    if (!exponent_.empty()) return has_comma() ? ',' : '.';
    return unit_ == "$" || unit_ == "£" ? '\0' : '?';  // $1,234 is read with the usual point.
  }

  bool has_comma() const { return digits_.find(',') != digits_.npos; }

 private:
  bool take_unit(Scanner& in) {
    static constexpr std::string_view kUnits[] = {
        "%",   "$",   "€",   "£",   "¥",   "₹",   "₩",   "₽",   "₺",   "US$", "R$",  "A$",
        "C$",  "AU$", "CA$", "HK$", "NZ$", "USD", "EUR", "GBP", "CHF", "JPY", "CNY", "INR",
        "CAD", "AUD", "SEK", "NOK", "DKK", "PLN", "CZK", "kr.", "kr",  "zł",  "Kč"};
    if (!unit_.empty() || in.done() || is_digit(in.peek())) return false;
    for (const std::string_view unit : kUnits) {
      if (in.take(unit)) {
        unit_ = unit;
        return true;
      }
    }
    return false;
  }

  bool take_digits(Scanner& in) {
    if (is_letter(in.peek())) {
      std::string word(in.take_while(is_letter));
      std::transform(word.begin(), word.end(), word.begin(), lower_case);
      return word == "inf" || word == "infinity";
    }
    for (;;) {
      digits_ += in.take_while(is_digit);
      const char mark = in.take_one_of(is_digit(in.peek(1)) ? "., '" : ".,");
      if (!mark) break;
      digits_ += mark;
    }
    const bool has_sign = in.peek(1) == '+' || in.peek(1) == '-';
    if (is_digit(in.peek(has_sign ? 2 : 1)) && in.take_one_of("eE")) {
      exponent_ = in.take_one_of("+-") == '-' ? "e-" : "e";
      exponent_ += in.take_while(is_digit);
    }
    return std::any_of(digits_.begin(), digits_.end(), is_digit);
  }

  std::string digits_, exponent_;  // The digits have their marks, and are empty for infinity.
  std::string_view unit_;
  char sign_ = '\0';
  bool unclear_ = false;
};

}  // namespace echolift
