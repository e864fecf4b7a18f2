#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "tinylm/core/random.hpp"

namespace tinylm {

/// A 64-bit checksum that finds damage and mix-ups; it is no defence against forgery.
/// Saved models hold its values, so it must never change.
class Digest {
 public:
  /// Cutting the input into pieces changes nothing if all but the last are multiples of 8 bytes long.
  Digest& add(std::string_view bytes) {
    std::uint64_t state = state_;
    const auto absorb = [&](const char* start, std::size_t count) {
      std::uint64_t word = 0;
      std::memcpy(&word, start, count);
      state = (state ^ word) * 0x9E3779B97F4A7C15;
      state ^= state >> 29;
    };
    const std::size_t whole = bytes.size() / 8 * 8;
    for (std::size_t start = 0; start < whole; start += 8) absorb(&bytes[start], 8);
    if (whole < bytes.size()) absorb(&bytes[whole], bytes.size() - whole);
    state_ = state;
    length_ += bytes.size();
    return *this;
  }

  std::uint64_t value() const { return derive_seed(state_, length_); }

  /// 16 hexadecimal digits.
  std::string text() const {
    std::string digits;
    for (int shift = 60; shift >= 0; shift -= 4) digits += "0123456789abcdef"[value() >> shift & 15];
    return digits;
  }

 private:
  std::uint64_t state_ = 1;
  std::uint64_t length_ = 0;
};

}  // namespace tinylm
