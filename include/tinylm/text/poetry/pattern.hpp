// The one description of a form: of regulated verse, of a tune, or of the answer to a couplet's first line.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tinylm/core/parts/numbers.hpp"
#include "tinylm/text/poetry/pingshui.hpp"
#include "tinylm/text/unicode/lines.hpp"
#include "tinylm/text/utf8.hpp"

namespace tinylm {

/// The slots of a pattern, as the manuals of prosody write them. 拗 is an oblique tone against the rule: a
/// user may have written one, and the rest of the pattern then makes up for it, but the model writes none.
inline constexpr char32_t any_slot = U'中', level_slot = U'平', oblique_slot = U'仄', licence_slot = U'拗';

constexpr bool is_slot(char32_t place) { return is_chinese(place); }

/// The punctuation that ends a line of verse. 、 is a pause inside one.
inline constexpr std::u32string_view line_ends = U"，。？！；：";

constexpr bool ends_a_line(char32_t character) { return line_ends.find(character) != line_ends.npos; }
constexpr bool is_verse_punctuation(char32_t character) {
  return ends_a_line(character) || character == U'、';
}

/// A *place* is an index into the poem's characters, its punctuation included.
struct PoemPattern {
  /// Such as 中仄平平仄，平平中仄平。 A poem follows any one of them. They differ only in their tones.
  std::vector<std::u32string> alternatives;
  /// Each lists places that share a rhyme, on different characters.
  std::vector<std::vector<Index>> rhymes = {};
  /// A place, and the earlier one whose character it repeats.
  std::map<Index, Index> repeats = {};
  RhymeBook book = RhymeBook::pingshui;
  /// Rhymes only if its tone is level: the end of a regulated poem's first line.
  std::optional<Index> optional_rhyme = {};
  /// The characters of an acrostic.
  std::map<Index, char32_t> dictated = {};
  /// Characters that may not occur. If there are any, none may occur twice either, but for `repeats`.
  std::u32string avoided = {};

  bool operator==(const PoemPattern&) const = default;

  const std::u32string& layout() const { return alternatives.front(); }
  Index size() const { return std::ssize(layout()); }

  /// The list in `rhymes` that has `place`, or null.
  const std::vector<Index>* rhyme_at(Index place) const {
    const auto has_it = [&](const auto& places) { return std::ranges::count(places, place) > 0; };
    const auto found = std::ranges::find_if(rhymes, has_it);
    return found == rhymes.end() ? nullptr : &*found;
  }

  /// Whether the model has a choice there.
  bool is_free(Index place) const {
    return place < size() && is_slot(layout()[place]) && !dictated.contains(place) &&
           !repeats.contains(place);
  }
};

/// The lengths of a text's lines, which 、 also ends here. Empty unless it is all verse.
inline std::vector<Index> line_lengths(std::u32string_view text) {
  std::vector<Index> lengths;
  Index length = 0;
  for (const char32_t character : text) {
    if (is_chinese(character)) {
      ++length;
      continue;
    }
    if (length == 0 || !is_verse_punctuation(character)) return {};
    lengths.push_back(length);
    length = 0;
  }
  return length == 0 ? lengths : std::vector<Index>();
}

inline bool is_blank_character(char32_t character) {
  return !is_chinese(character) && detail::is_blank(to_utf8(character));
}

inline std::u32string without_blanks(std::string_view text) {
  std::u32string rest = to_code_points(text);
  std::erase_if(rest, is_blank_character);
  return rest;
}

/// The start of a poem as its pattern has it. White space may stand for a mark, and a pause 、 may be left
/// out.
inline std::u32string punctuated(std::string_view start, const PoemPattern& pattern) {
  std::u32string text;
  bool follows_blank = false;
  for (const char32_t character : to_code_points(start)) {
    if (is_blank_character(character)) {
      follows_blank = true;
      continue;
    }
    const char32_t due = std::ssize(text) < pattern.size() ? pattern.layout()[text.size()] : any_slot;
    if (is_chinese(character) && !is_slot(due) && (follows_blank || due == U'、')) text += due;
    text += character;
    follows_blank = false;
  }
  return text;
}

/// A line of verse to a row.
inline std::string in_rows(std::string_view poem) {
  std::u32string rows;
  for_each_character(poem, [&](char32_t character) {
    if (!rows.empty() && ends_a_line(rows.back())) rows += U'\n';
    rows += character;
  });
  return to_utf8(rows);
}

}  // namespace tinylm
