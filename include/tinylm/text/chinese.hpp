// The conventions of Chinese editions: their punctuation, and what editors add to a text.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/core/numbers.hpp"
#include "tinylm/text/code_points.hpp"

namespace tinylm {

namespace detail {

constexpr bool is_one_of(char32_t character, std::u32string_view set) {
  return std::find(set.begin(), set.end(), character) != set.end();
}

inline constexpr std::u32string_view pauses = U"，。、；：？！";
/// Brackets in pairs. The first hold a note; the last hold characters that the editor supplied.
inline constexpr std::u32string_view opening_brackets = U"（(〖【〔[［", closing_brackets = U"）)〗】〕]］";
inline constexpr std::size_t note_brackets = 4;

/// The full-width form of a narrow, small or half-width mark; any other character stays.
constexpr char32_t full_width(char32_t character) {
  constexpr std::u32string_view others = U",﹐.．｡﹒､﹑;﹔:﹕?﹖!﹗()";
  constexpr std::u32string_view wanted = U"，，。。。。、、；；：：？？！！（）";
  const std::size_t place = is_chinese(character) ? others.npos : others.find(character);
  return place == others.npos ? character : wanted[place];
}

constexpr bool is_footnote_number(std::u32string_view text) {
  return text.size() <= 3 && text.find_first_not_of(U"0123456789〇○一二三四五六七八九十") == text.npos;
}

}  // namespace detail

/// Gives the punctuation that follows Chinese its full-width form, which needs no space after it.
/// "3.14", "a, b", "文.txt" and "..." stay. Returns how many marks changed.
inline Index unify_punctuation(std::u32string& text) {
  Index changed = 0;
  std::u32string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char32_t character = text[i], wide = detail::full_width(character);
    const char32_t before = result.empty() ? 0 : result.back(), after = text[i + 1];
    const auto is_in_chinese = [&] {
      if (character == U'(') return is_chinese(after);
      if (character == U'.' && after > U' ' && after < 0x7F && after != U'"' && after != U')') return false;
      return is_chinese(before) || detail::is_one_of(before, U"）》」』？！");
    };
    if (wide == character || !is_in_chinese()) {
      result += character;
      continue;
    }
    result += wide;
    ++changed;
    while (text[i + 1] == U' ') ++i;
  }
  text = std::move(result);
  return changed;
}

/// Removes notes such as （一作山） and footnote numbers such as [二], and the brackets around a supplied
/// character: 天日[晏]. A bracket that is not closed on its line stays. Returns how many pairs went.
inline Index strip_editors_marks(std::u32string& text) {
  constexpr char32_t erased = 0x110000;  // no character; erasing in place would take quadratic time
  Index removed = 0;
  std::u32string result;
  std::vector<std::size_t> open;  // places in `result`
  bool follows_note = false;
  for (const char32_t character : text) {
    // In 山。（注）。 the note has a full stop of its own, and in 山。。 only that is left of it.
    if ((std::exchange(follows_note, false) || character == U'。') &&
        detail::is_one_of(character, detail::pauses) &&
        (result.empty() || result.back() == U'\n' || detail::is_one_of(result.back(), detail::pauses))) {
      continue;
    }
    const std::size_t kind = open.empty() ? 0 : detail::opening_brackets.find(result[open.back()]);
    if (open.empty() || character != detail::closing_brackets[kind]) {
      if (character == U'\n') open.clear();
      if (!is_chinese(character) && detail::is_one_of(character, detail::opening_brackets))
        open.push_back(result.size());
      result += character;
      continue;
    }
    follows_note = kind < detail::note_brackets ||
                   detail::is_footnote_number(std::u32string_view(result).substr(open.back() + 1));
    if (follows_note) {
      result.resize(open.back());
    } else {
      result[open.back()] = erased;
    }
    open.pop_back();
    ++removed;
  }
  std::erase(result, erased);
  text = std::move(result);
  return removed;
}

/// Whether a text whose marks were stripped still has one that cannot be: a box for a lost character, a
/// character described by its parts or from a private font, or half of a pair of brackets.
inline bool has_gaps(std::u32string_view text) {
  return std::any_of(text.begin(), text.end(), [](char32_t character) {
    if (is_chinese(character)) return false;
    return (character >= U'⿰' && character <= U'⿻') || (character >= 0xE000 && character <= 0xF8FF) ||
           detail::is_one_of(character, U"□■○●〓{}\uFFFD") ||
           detail::is_one_of(character, detail::opening_brackets) ||
           detail::is_one_of(character, detail::closing_brackets);
  });
}

}  // namespace tinylm
