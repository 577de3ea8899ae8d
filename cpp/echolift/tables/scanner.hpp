// Takes the text of a cell apart, from left to right.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace echolift {

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline char lower_case(char c) { return c >= 'A' && c <= 'Z' ? char(c - 'A' + 'a') : c; }
inline bool is_letter(char c) { return lower_case(c) >= 'a' && lower_case(c) <= 'z'; }

class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool done() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }
  char peek(std::size_t ahead = 0) const { return ahead < rest_.size() ? rest_[ahead] : '\0'; }

  /// Passes over `word` if it comes next.
  bool take(std::string_view word) {
    if (rest_.substr(0, word.size()) != word) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  /// Returns the next character if it is among `choices`, and otherwise 0.
  char take_one_of(std::string_view choices) {
    const char next = peek();
    if (done() || std::find(choices.begin(), choices.end(), next) == choices.end()) return '\0';
    rest_.remove_prefix(1);
    return next;
  }

  std::string_view take_while(bool (*fits)(char), std::size_t most = std::string_view::npos) {
    std::size_t n = 0;
    while (n < most && n < rest_.size() && fits(rest_[n])) ++n;
    const std::string_view taken = rest_.substr(0, n);
    rest_.remove_prefix(n);
    return taken;
  }

  void skip_spaces() {
    while (take_one_of(" \t\r\n")) {
    }
  }

 private:
  std::string_view rest_;
};

/// Returns UTF-8 text with typographic spaces, signs and full-width digits as their ASCII kin.
inline std::string with_plain_signs(std::string_view text) {
  const auto is_ascii = [](unsigned char byte) { return byte < 0x80; };
  if (std::all_of(text.begin(), text.end(), is_ascii)) return std::string(text);
  std::string plain;
  for (Scanner in(text); !in.done();) {
    const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(in.peek(i)); };
    if (byte(0) < 0x80) {
      plain += in.peek();
      in.take_while([](char) { return true; }, 1);
    } else if (in.take("\u00a0") || in.take("\u202f") || in.take("\u2009") || in.take("\u3000")) {
      plain += ' ';
    } else if (in.take("\u2212")) {
      plain += '-';
    } else if (in.take("\u2019")) {
      plain += '\'';
    } else {
      const bool wide = byte(0) == 0xEF && byte(1) == 0xBC && byte(2) >= 0x81;
      plain += wide ? char(byte(2) - 0x60) : in.peek();
      in.take_while([](char) { return true; }, wide ? 3 : 1);
    }
  }
  return plain;
}

}  // namespace echolift
