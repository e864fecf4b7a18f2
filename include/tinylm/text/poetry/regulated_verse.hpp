// The tone patterns of regulated verse (近体诗).
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tinylm/text/poetry/pattern.hpp"

namespace tinylm {

struct VerseShape {
  Index lines;
  Index line_length;

  Index first_place(Index line) const { return line * (line_length + 1); }
  Index last_place(Index line) const { return first_place(line) + line_length - 1; }
};

namespace detail {

struct CoupletTones {
  std::u32string_view first, second;
  bool only_opens = false;  // its first line rhymes too
};

/// The couplets of five-character lines. The second line opposes the first (对). None has a lone level tone
/// (孤平) or ends on three (三平调), and each irregular tone is made up for (拗救).
inline constexpr CoupletTones couplet_tones[] = {
    {U"中仄平平仄", U"平平中仄平"},       {U"中仄中平仄", U"中平平仄平"},
    {U"中仄中拗仄", U"中平平仄平"},       {U"中仄仄平平", U"平平中仄平", true},
    {U"中仄仄平平", U"中平平仄平", true}, {U"中平平仄仄", U"中仄仄平平"},
    {U"平平仄平仄", U"中仄仄平平"},       {U"中平拗仄仄", U"中仄仄平平"},
    {U"平平中仄平", U"中仄仄平平", true}, {U"中平平仄平", U"中仄仄平平", true}};

/// A line of seven has one more foot in front, in the other tone.
inline std::u32string line_tones(std::u32string_view five, VerseShape shape) {
  const std::u32string foot = {any_slot, five[1] == level_slot ? oblique_slot : level_slot};
  return (shape.line_length == 7 ? foot : U"") + std::u32string(five);
}

/// Adds every way to finish `start`. A couplet opens in the tone of the line before it (粘).
inline void add_regulated(const std::u32string& start, char32_t tone_before, VerseShape shape,
                          std::vector<std::u32string>& poems) {
  if (std::ssize(start) == shape.first_place(shape.lines)) return poems.push_back(start);
  for (const auto& [first, second, only_opens] : couplet_tones) {
    if (!start.empty() && (only_opens || first[1] != tone_before)) continue;
    add_regulated(start + line_tones(first, shape) + U"，" + line_tones(second, shape) + U"。", second[1],
                  shape, poems);
  }
}

/// Any tones, but for the ends of the couplets.
inline std::u32string unregulated(VerseShape shape, char32_t first_rhyme, char32_t later_rhymes) {
  std::u32string poem;
  for (Index line = 0; line < shape.lines; line += 2) {
    poem.append(shape.line_length, any_slot).append(U"，").append(shape.line_length - 1, any_slot);
    poem += {line == 0 ? first_rhyme : later_rhymes, U'。'};
  }
  return poem;
}

}  // namespace detail

/// A user's oblique rhyme makes a poem one of the ancient style, whose tones are free.
inline PoemPattern verse_pattern(VerseShape shape, bool keeps_tones, bool rhymes) {
  if (!rhymes) return {{detail::unregulated(shape, any_slot, any_slot)}};
  PoemPattern pattern = {.alternatives = {}, .rhymes = {{}}};
  if (keeps_tones) {
    detail::add_regulated({}, any_slot, shape, pattern.alternatives);
    pattern.rhymes[0].push_back(pattern.optional_rhyme.emplace(shape.last_place(0)));
  } else {
    pattern.alternatives.push_back(detail::unregulated(shape, level_slot, level_slot));
  }
  pattern.alternatives.push_back(detail::unregulated(shape, licence_slot, oblique_slot));
  for (Index line = 1; line < shape.lines; line += 2) pattern.rhymes[0].push_back(shape.last_place(line));
  return pattern;
}

}  // namespace tinylm
