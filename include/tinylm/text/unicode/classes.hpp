// The Unicode classes that pre-tokenizing and normalizing ask about.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tinylm/text/unicode/ranges.hpp"

namespace tinylm::detail {

/// One byte of flags for each code point, unfolded from the generated ranges on first use.
class UnicodeClasses {
 public:
  using Flags = std::uint8_t;
  static constexpr Flags letter = 1, number = 2, space = 4, digit = 8, nfc_unstable = 16, nfc_base = 32;

  static const UnicodeClasses& table() {
    static const UnicodeClasses classes;
    return classes;
  }

  Flags operator[](char32_t character) const { return character < flags_.size() ? flags_[character] : 0; }

 private:
  UnicodeClasses() {
    mark(letter_ranges, letter);
    mark(number_ranges, number);
    mark(space_ranges, space);
    mark(digit_ranges, digit);
    mark(nfc_unstable_ranges, nfc_unstable);
    mark(nfc_base_ranges, nfc_base);
  }

  void mark(std::span<const CodePointRange> ranges, Flags flag) {
    if (ranges.back().last >= flags_.size()) flags_.resize(ranges.back().last + 1);
    for (const auto [first, last] : ranges) {
      for (char32_t character = first; character <= last; ++character) flags_[character] |= flag;
    }
  }

  std::vector<Flags> flags_;
};

}  // namespace tinylm::detail
