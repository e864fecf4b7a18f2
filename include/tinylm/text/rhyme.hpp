// Which Chinese characters rhyme, by the fourteen rhymes of Zhonghua Xinyun (中华新韵). They go by the finals
// of modern Mandarin, and not by the sounds of the Tang. Tones play no part here.
#pragma once

#include <bitset>
#include <cstdint>
#include <iterator>
#include <string>
#include <vector>

#include "tinylm/text/code_points.hpp"
#include "tinylm/text/rhyme_table.hpp"

namespace tinylm {

inline constexpr std::size_t rhyme_count = std::size(detail::rhyme_table);

/// Two characters rhyme if their sets have a member in common.
using RhymeSet = std::bitset<rhyme_count>;

/// One rhyme for most characters, several for one such as 还 (hái, huán), and none without a known reading.
inline RhymeSet rhymes_of(char32_t character) {
  static const std::vector<std::uint16_t> by_code_point = [] {
    std::vector<std::uint16_t> sets;
    for (std::size_t rhyme = 0; rhyme < rhyme_count; ++rhyme) {
      for_each_character(detail::rhyme_table[rhyme].characters, [&](char32_t member) {
        if (member >= sets.size()) sets.resize(member + 1);
        sets[member] |= 1 << rhyme;
      });
    }
    return sets;
  }();
  return character < by_code_point.size() ? by_code_point[character] : 0;
}

/// Such as "开 or 寒".
inline std::string rhyme_names(RhymeSet rhymes) {
  std::string names;
  for (std::size_t rhyme = 0; rhyme < rhyme_count; ++rhyme) {
    if (rhymes[rhyme]) names.append(names.empty() ? "" : " or ").append(detail::rhyme_table[rhyme].name);
  }
  return names;
}

}  // namespace tinylm
