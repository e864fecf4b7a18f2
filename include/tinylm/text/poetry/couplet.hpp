// The answer to the first line of a couplet (对联).
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "tinylm/core/parts/checks.hpp"
#include "tinylm/text/poetry/pattern.hpp"

namespace tinylm {

/// A first line as it was typed, without its last mark. White space between characters is a pause.
inline std::u32string first_line_of_couplet(std::string_view typed) {
  std::u32string line;
  bool follows_blank = false;
  for (const char32_t character : to_code_points(typed)) {
    if (follows_blank && is_chinese(character) && !line.empty() && is_chinese(line.back())) line += U'，';
    follows_blank = is_blank_character(character);
    if (!follows_blank) line += character;
  }
  if (!line.empty() && is_verse_punctuation(line.back())) line.pop_back();
  return line;
}

/// It has the first line's length, pauses and repeats, the other tone in each place, and none of its
/// characters. A character that is read in either tone leaves its place free.
inline PoemPattern couplet_pattern(std::u32string_view first_line, bool keeps_tones) {
  constexpr Index longest_line = 200;
  if (first_line.empty()) throw InputError("a couplet needs its first line as the `prompt`");
  check_count("the length of a couplet's first line", std::ssize(first_line), 1, longest_line);
  if (line_lengths(std::u32string(first_line) + U"。").empty())
    throw InputError(
        "a couplet's first line must be Chinese characters, with single marks such as ， between");

  PoemPattern pattern = {.alternatives = {{}}, .avoided = std::u32string(first_line)};
  std::u32string& tones = pattern.alternatives[0];
  for (const char32_t character : first_line) {
    const Tones own = keeps_tones ? readings_of(character).usual_tones : no_tone;
    const auto place = std::ssize(tones), first = static_cast<Index>(first_line.find(character));
    if (is_chinese(character) && first < place) pattern.repeats[place] = first;
    tones += !is_chinese(character) ? character
             : own == level_tone    ? oblique_slot
             : own == oblique_tone  ? level_slot
                                    : any_slot;
  }
  const auto chosen_at = [&](std::size_t place) -> char32_t& {
    return tones[first_line.find(first_line[place])];
  };
  if (keeps_tones && tones.back() == any_slot) tones.back() = chosen_at(tones.size() - 1) = level_slot;
  return pattern;
}

}  // namespace tinylm
