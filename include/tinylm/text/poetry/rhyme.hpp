// Which Chinese characters rhyme, by the fourteen rhymes of Zhonghua Xinyun (中华新韵). They go by the finals
// of modern Mandarin, and not by the sounds of the Tang. Each has a level and an oblique half, which do not
// rhyme with each other and so count as two here.
#pragma once

#include <bitset>
#include <cstdint>
#include <iterator>
#include <string>
#include <vector>

#include "tinylm/text/poetry/rhyme_table.hpp"
#include "tinylm/text/unicode/code_points.hpp"

namespace tinylm {

inline constexpr std::size_t rhyme_count = std::size(detail::rhyme_table);

/// Two characters rhyme if their sets have a member in common.
using RhymeSet = std::bitset<rhyme_count>;

/// One rhyme for most characters, several for one such as 还 (hái, huán), and none without a known reading.
inline RhymeSet rhymes_of(char32_t character) {
  static const std::vector<std::uint32_t> by_code_point = [] {
    std::vector<std::uint32_t> sets;
    for (std::size_t rhyme = 0; rhyme < rhyme_count; ++rhyme) {
      for_each_character(detail::rhyme_table[rhyme].characters, [&](char32_t member) {
        if (member >= sets.size()) sets.resize(member + 1);
        sets[member] |= 1U << rhyme;
      });
    }
    return sets;
  }();
  return character < by_code_point.size() ? by_code_point[character] : 0;
}

/// Whether the rhymes differ in tone at most, as those of 看 (kān, kàn) do.
inline bool have_one_final(RhymeSet rhymes) {
  for (std::size_t level = 0; level < rhyme_count; level += 2) {  // its oblique half comes next
    if ((rhymes & RhymeSet(0b11U << level)).any()) return (rhymes >> (level + 2)).none();
  }
  return false;
}

/// Such as "level 开 or level 寒".
inline std::string rhyme_names(RhymeSet rhymes) {
  std::string names;
  for (std::size_t rhyme = 0; rhyme < rhyme_count; ++rhyme) {
    const detail::RhymeEntry& entry = detail::rhyme_table[rhyme];
    if (rhymes[rhyme]) names += message(names.empty() ? "" : " or ", entry.tone, " ", entry.name);
  }
  return names;
}

}  // namespace tinylm
