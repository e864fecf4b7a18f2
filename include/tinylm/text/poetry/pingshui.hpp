// The sounds of Middle Chinese, by which classical verse is judged: a character's tones, and its rhymes among
// the 106 of Pingshui (平水韵).
#pragma once

#include <bitset>
#include <cstdint>
#include <iterator>
#include <vector>

#include "tinylm/text/poetry/pingshui_table.hpp"
#include "tinylm/text/unicode/code_points.hpp"

namespace tinylm {

/// A set of the two tones: level (平), and oblique (仄), which is rising, departing or entering.
using Tones = std::uint8_t;
inline constexpr Tones no_tone = 0, level_tone = 1, oblique_tone = 2, either_tone = 3;

/// Regulated verse rhymes by Pingshui. Song lyrics merge its rhymes into the nineteen parts of Cilin Zhengyun
/// (词林正韵).
enum class RhymeBook { pingshui, cilin };

/// A set of one book's rhymes.
using ClassicalRhymes = std::bitset<std::size(detail::pingshui_table)>;

/// All empty for a character that the book does not list.
struct Readings {
  Tones tones = no_tone;
  Tones usual_tones = no_tone;  // without those that no reader would think of, such as a level 不
  ClassicalRhymes rhymes;
  ClassicalRhymes sure_rhymes;    // by the source itself, and in each sense of a simplified character
  bool is_often_doubled = false;  // as in 萧萧
};

namespace detail {

constexpr Tones tone_of_rhyme(std::size_t rhyme) { return rhyme < 30 ? level_tone : oblique_tone; }

class PingshuiBook {
 public:
  PingshuiBook() {
    for (std::size_t rhyme = 0; rhyme < std::size(pingshui_table); ++rhyme) {
      const auto add = [&](char32_t character) -> Readings& {
        Readings& readings = entry(character);
        readings.usual_tones = readings.tones |= tone_of_rhyme(rhyme);
        readings.rhymes.set(rhyme);
        return readings;
      };
      for_each_character(pingshui_table[rhyme].characters,
                         [&](char32_t it) { add(it).sure_rhymes.set(rhyme); });
      for_each_character(pingshui_table[rhyme].merged_characters, add);
    }
    for_each_character(seldom_level, [&](char32_t it) { entry(it).usual_tones &= oblique_tone; });
    for_each_character(seldom_oblique, [&](char32_t it) { entry(it).usual_tones &= level_tone; });
    for_each_character(often_doubled, [&](char32_t it) { entry(it).is_often_doubled = true; });
  }

  const Readings& operator[](char32_t character) const {
    return entries_[character < places_.size() ? places_[character] : 0];
  }

 private:
  Readings& entry(char32_t character) {
    if (character >= places_.size()) places_.resize(character + 1);
    if (places_[character] != 0) return entries_[places_[character]];
    places_[character] = static_cast<std::uint16_t>(entries_.size());
    return entries_.emplace_back();
  }

  std::vector<std::uint16_t> places_;  // in `entries_`, by code point
  std::vector<Readings> entries_{1};   // the first is for all unlisted characters
};

}  // namespace detail

inline const Readings& readings_of(char32_t character) {
  static const detail::PingshuiBook book;
  return book[character];
}

/// Those of the Pingshui `rhymes` that have one of the `tones`, as rhymes of `book`.
inline ClassicalRhymes in_book(RhymeBook book, const ClassicalRhymes& rhymes, Tones tones = either_tone) {
  ClassicalRhymes result;
  for (std::size_t rhyme = 0, left = rhymes.count(); left > 0; ++rhyme) {
    if (!rhymes[rhyme]) continue;
    --left;
    if ((detail::tone_of_rhyme(rhyme) & tones) == 0) continue;
    for (const int part : detail::pingshui_table[rhyme].cilin_parts)
      result.set(book == RhymeBook::cilin ? part : rhyme);
  }
  return result;
}

}  // namespace tinylm
