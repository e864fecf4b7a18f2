// The conventions of Chinese editions: their punctuation, and what editors add to a text.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/core/parts/numbers.hpp"
#include "tinylm/text/corpus/edition.hpp"
#include "tinylm/text/unicode/code_points.hpp"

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

/// A Chinese character, or the punctuation that goes with them.
constexpr bool is_chinese_writing(char32_t character) {
  return is_chinese(character) || (character >= U'、' && character <= U'〗') ||
         is_one_of(character, U"，；：？！（）［］");
}

/// Tells the brackets of Chinese text from those of code or English, by what comes before them on their line.
class Surroundings {
 public:
  /// Shows it the next character of the text.
  void pass(char32_t character) {
    const bool tells_nothing = !is_chinese(character) && (is_one_of(character, U" \t\u3000“”‘’…—{") ||
                                                          is_one_of(character, opening_brackets));
    if (!tells_nothing) last_ = character;
  }

  bool follows_chinese() const { return is_chinese_writing(last_); }
  bool starts_a_line() const { return last_ == U'\n'; }
  /// For a bracket that `next` follows.
  bool is_in_chinese(char32_t next) const {
    return follows_chinese() || (starts_a_line() && is_chinese_writing(next));
  }

 private:
  char32_t last_ = U'\n';
};

/// What a wrong decoding leaves in the place of a rare character: Greek, Cyrillic, small Roman numerals, box
/// drawing, kana, bopomofo, and punctuation for vertical text.
constexpr bool is_of_another_script(char32_t character) {
  const auto is_within = [&](char32_t first, char32_t last) {
    return character >= first && character <= last;
  };
  return is_within(0x391, 0x451) || is_within(0x2170, 0x2179) || is_within(0x2500, 0x257F) ||
         is_within(0x3041, 0x30FA) || is_within(0x3105, 0x312F) || is_within(0xFE35, 0xFE44);
}

/// A box for a lost character, a character from a private font, or a part of one's description.
constexpr bool stands_for_a_character(char32_t character) {
  return (character >= U'⿰' && character <= U'⿻') || (character >= 0xE000 && character <= 0xF8FF) ||
         is_one_of(character, U"□■○●〓\uFFFD");
}

}  // namespace detail

/// Gives the punctuation that follows Chinese its full-width form, which needs no space after it.
/// "3.14", "a, b", "文.txt" and "..." stay. Returns how many marks changed.
inline Index unify_punctuation(std::u32string& text, Edition edition = Edition::latest) {
  Index changed = 0;
  std::u32string result;
  detail::Surroundings surroundings;
  Index foreign_brackets = 0;  // that are open, as in print(名字)
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char32_t character = text[i], wide = detail::full_width(character);
    const char32_t before = result.empty() ? 0 : result.back(), after = text[i + 1];
    const bool opens_foreign = character == U'(' && edition != Edition::first &&
                               !(surroundings.is_in_chinese(after) && is_chinese(after));
    const bool is_foreign = opens_foreign || (character == U')' && foreign_brackets > 0);
    if (is_foreign) foreign_brackets += opens_foreign ? 1 : -1;
    if (character == U'\n') foreign_brackets = 0;
    const auto is_in_chinese = [&] {
      if (is_foreign) return false;
      if (character == U'(') return is_chinese(after);
      if (character == U'.' && after > U' ' && after < 0x7F && after != U'"' && after != U')') return false;
      return is_chinese(before) || detail::is_one_of(before, U"）》」』？！");
    };
    const bool stays = wide == character || !is_in_chinese();
    result += stays ? character : wide;
    surroundings.pass(result.back());
    if (stays) continue;
    ++changed;
    while (text[i + 1] == U' ') ++i;
  }
  text = std::move(result);
  return changed;
}

/// Removes notes such as （一作山） and footnote numbers such as [二], and the brackets around a supplied
/// character: 天日[晏]. A bracket stays if it is not closed on its line, or not in Chinese text: f(x).
/// Returns how many pairs went.
inline Index strip_editors_marks(std::u32string& text, Edition edition = Edition::latest) {
  constexpr char32_t erased = 0x110000;  // no character; erasing in place would take quadratic time
  struct Bracket {
    std::size_t place, place_in_text;  // the first in `result`
    detail::Surroundings before;
  };
  Index removed = 0;
  std::u32string result;
  std::vector<Bracket> open;
  detail::Surroundings surroundings;
  bool follows_note = false;
  std::size_t chinese_end = 0;  // in `text`, after the latest Chinese character
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char32_t character = text[i];
    // In 山。（注）。 the note has a full stop of its own, and in 山。。 only that is left of it.
    if ((std::exchange(follows_note, false) || character == U'。') &&
        detail::is_one_of(character, detail::pauses) &&
        (result.empty() || result.back() == U'\n' || detail::is_one_of(result.back(), detail::pauses))) {
      continue;
    }
    const std::size_t kind = open.empty() ? 0 : detail::opening_brackets.find(result[open.back().place]);
    if (!open.empty() && character == detail::closing_brackets[kind]) {
      const auto [place, place_in_text, before] = open.back();
      open.pop_back();
      const bool touches_chinese =
          before.is_in_chinese(text[i + 1]) || (before.starts_a_line() && surroundings.follows_chinese());
      const std::u32string_view inside = std::u32string_view(result).substr(place + 1);
      // Narrow brackets around anything else are code or a link: 数组[i], 加(a, b).
      const bool holds_a_mark = character > 0x7F || chinese_end > place_in_text ||
                                (detail::is_footnote_number(inside) && !inside.empty() && inside != U"0");
      if ((touches_chinese && holds_a_mark) || edition == Edition::first) {
        follows_note = kind < detail::note_brackets || detail::is_footnote_number(inside);
        if (follows_note) {
          result.resize(place);
        } else {
          result[place] = erased;
        }
        if (follows_note && before.follows_chinese()) surroundings = before;
        ++removed;
        continue;
      }
    } else if (character == U'\n') {
      open.clear();
    } else if (!is_chinese(character) && detail::is_one_of(character, detail::opening_brackets)) {
      open.push_back({result.size(), i, surroundings});
    }
    result += character;
    surroundings.pass(character);
    if (is_chinese(character)) chinese_end = i + 1;
  }
  std::erase(result, erased);
  text = std::move(result);
  return removed;
}

/// Whether Chinese text whose marks were stripped still has one that cannot be: a sign for a lost character,
/// a character described in braces, half of a pair of brackets, or a stray letter of another script.
inline bool has_gaps(std::u32string_view text, Edition edition = Edition::latest) {
  detail::Surroundings surroundings;
  Index foreign_brackets = 0, chinese = 0, other_letters = 0;
  bool has_stray_letter = false;
  for (std::size_t i = 0; i < text.size(); surroundings.pass(text[i++])) {
    const char32_t character = text[i], next = i + 1 < text.size() ? text[i + 1] : 0;
    if (is_chinese(character)) {
      ++chinese;
      continue;
    }
    const bool opens = character == U'{' || detail::is_one_of(character, detail::opening_brackets);
    const bool closes = character == U'}' || detail::is_one_of(character, detail::closing_brackets);
    const bool touches_chinese = surroundings.follows_chinese() || detail::is_chinese_writing(next);
    if (edition == Edition::first) {
      if (opens || closes || detail::stands_for_a_character(character)) return true;
    } else if (opens) {
      const bool opens_code = character < 0x7F && next >= U' ' && next < 0x7F;
      if (surroundings.is_in_chinese(next) && !opens_code) return true;
      ++foreign_brackets;
    } else if (closes && foreign_brackets > 0) {
      --foreign_brackets;
    } else if (closes || detail::stands_for_a_character(character)) {
      if (touches_chinese) return true;
    } else if (detail::is_of_another_script(character)) {
      ++other_letters;
      has_stray_letter = has_stray_letter || touches_chinese;
    }
  }
  return has_stray_letter && 4 * other_letters <= chinese;  // Japanese has far more kana than that
}

}  // namespace tinylm
