// Which Chinese characters rhyme in modern Mandarin, by the fourteen finals of Zhonghua Xinyun (中华新韵).
#pragma once

#include <bitset>
#include <cstdint>
#include <iterator>
#include <vector>

#include "tinylm/text/poetry/rhyme_table.hpp"
#include "tinylm/text/unicode/code_points.hpp"

namespace tinylm {

inline constexpr std::size_t final_count = std::size(detail::rhyme_table) / 2;

/// Two characters rhyme if their sets have a member in common.
using Finals = std::bitset<final_count>;

/// One final for most characters, several for one such as 还 (hái, huán), and none without a known reading.
struct MandarinReadings {
  std::uint16_t level_finals = 0;  // in the first and second tones
  std::uint16_t finals = 0;
};

inline MandarinReadings mandarin_readings_of(char32_t character) {
  static const std::vector<MandarinReadings> by_code_point = [] {
    std::vector<MandarinReadings> all;
    for (std::size_t row = 0; row < std::size(detail::rhyme_table); ++row) {  // level, then oblique
      for_each_character(detail::rhyme_table[row].characters, [&](char32_t member) {
        if (member >= all.size()) all.resize(member + 1);
        all[member].finals |= 1U << row / 2;
        if (row % 2 == 0) all[member].level_finals |= 1U << row / 2;
      });
    }
    return all;
  }();
  return character < by_code_point.size() ? by_code_point[character] : MandarinReadings();
}

}  // namespace tinylm
