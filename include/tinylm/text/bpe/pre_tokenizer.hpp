// Cuts text into the pieces, roughly words, that BPE never merges across.
#pragma once

#include <utf8.h>

#include <algorithm>
#include <string_view>

#include "tinylm/text/unicode/classes.hpp"

namespace tinylm {

/// The families define their pieces by regular expressions; `PieceScanner` follows each by hand.
enum class SplitPattern { gpt2, llama3, qwen };

constexpr std::string_view regex_of(SplitPattern pattern) {
  if (pattern == SplitPattern::gpt2) {
    return R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
  }
  if (pattern == SplitPattern::llama3) {
    return R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|)"
           R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
  }
  return R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}|)"
         R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
}

namespace detail {

/// Each function takes a position in valid UTF-8 and returns the end of what matches there.
class PieceScanner {
 public:
  using Position = const char*;

  explicit PieceScanner(Position end) : end_(end) {}

  Position piece(SplitPattern pattern, Position at) const {
    if (*at == '\'') {
      const Position after = contraction(at + 1, pattern != SplitPattern::gpt2);
      if (after != at + 1) return after;
    }
    if (pattern == SplitPattern::gpt2) return gpt2_piece(at);
    return llama3_piece(at, pattern == SplitPattern::qwen ? 1 : 3);
  }

 private:
  using Kind = UnicodeClasses::Flags;
  static constexpr Kind letter = UnicodeClasses::letter, number = UnicodeClasses::number,
                        space = UnicodeClasses::space, symbol = 0, end_of_text = 0xFF;

  Position gpt2_piece(Position at) const {
    const Position word = optional_space(at);
    const Kind kind = kind_at(word);
    if (kind != space && kind != end_of_text) return run(word, kind);
    return all_but_last_space(at, run(at, space));
  }

  Position llama3_piece(Position at, int longest_number) const {
    Position second = at;
    const Kind kind = take(second);
    if (kind == number) {
      for (; longest_number > 0 && kind_at(at) == number; --longest_number) take(at);
      return at;
    }
    if (kind == letter || (!is_newline(*at) && kind_at(second) == letter)) return run(second, letter);
    if (const Position word = optional_space(at); kind_at(word) == symbol) {
      return std::find_if_not(run(word, symbol), end_, is_newline);
    }
    const Position after = run(at, space);
    const std::size_t last_newline = std::string_view(at, after).find_last_of("\r\n");
    return last_newline != std::string_view::npos ? at + last_newline + 1 : all_but_last_space(at, after);
  }

  /// s|t|re|ve|m|ll|d
  Position contraction(Position at, bool any_case) const {
    const std::string_view rest(at, end_);
    const auto same = [&](char wanted, char found) { return wanted == (any_case ? found | 0x20 : found); };
    for (const std::string_view ending : {"s", "t", "re", "ve", "m", "ll", "d"}) {
      if (rest.size() >= ending.size() && std::equal(ending.begin(), ending.end(), at, same)) {
        return at + ending.size();
      }
    }
    constexpr std::string_view long_s = "\xC5\xBF";  // U+017F, whose capital is S
    return any_case && rest.starts_with(long_s) ? at + long_s.size() : at;
  }

  /// \s+(?!\S)|\s+ on the white space from `at` to `after`: its last character goes with the next word.
  Position all_but_last_space(Position at, Position after) const {
    Position last = after;
    utf8::unchecked::prior(last);
    return after == end_ || last == at ? after : last;
  }

  Position optional_space(Position at) const { return *at == ' ' ? at + 1 : at; }

  Position run(Position at, Kind kind) const {
    for (Position next = at; take(next) == kind;) at = next;
    return at;
  }

  Kind kind_at(Position at) const { return take(at); }

  /// The kind of the character at `at`, which moves past it.
  Kind take(Position& at) const {
    if (at == end_) return end_of_text;
    const bool is_ascii = (*at & 0x80) == 0;
    return classes_[is_ascii ? *at++ : utf8::unchecked::next(at)] & (letter | number | space);
  }

  static bool is_newline(char byte) { return byte == '\r' || byte == '\n'; }

  const UnicodeClasses& classes_ = UnicodeClasses::table();
  Position end_;
};

}  // namespace detail

struct PreTokenizer {
  SplitPattern pattern = SplitPattern::gpt2;
  /// Make each digit a piece first, as SmolLM2 does. The pattern then sees each stretch between them alone.
  bool isolate_digits = false;

  /// Calls `visit` with each piece of valid UTF-8. The pieces are never empty and join to the whole text.
  template <class Visit>
  void split(std::string_view text, Visit visit) const {
    const char* const end = text.data() + text.size();
    for (const char* at = text.data(); at != end;) {
      const char* const stretch_end = isolate_digits ? digit_or_stretch(at, end) : end;
      const detail::PieceScanner scanner(stretch_end);
      while (at != stretch_end) {
        const char* const after = scanner.piece(pattern, at);
        visit(std::string_view(at, after));
        at = after;
      }
    }
  }

 private:
  /// The end of the digit at `start`, or of the text before the next digit.
  static const char* digit_or_stretch(const char* start, const char* end) {
    const auto& classes = detail::UnicodeClasses::table();
    for (const char* next = start; next != end;) {
      const char* const at = next;
      if ((classes[utf8::unchecked::next(next)] & classes.digit) != 0) return at == start ? next : at;
    }
    return end;
  }
};

}  // namespace tinylm
