// Looks for NaNs and infinities in many floats. Like is_finite it tests bits, so -ffast-math cannot remove
// it.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

namespace tinylm {
namespace detail {

/// Without its sign, a finite float's bits are below these and a NaN's are above.
inline constexpr std::int32_t infinity_bits = 0x7F800000;

inline bool any_magnitude_above(std::span<const float> values, std::int32_t limit) {
  // A margin is negative above the limit, and an OR of margins keeps that sign.
  const auto margin = [&](std::size_t i) {
    return limit - (std::bit_cast<std::int32_t>(values[i]) & 0x7FFFFFFF);
  };
  // At -O2 g++ vectorizes only loops of a fixed length. Four loads to a step hide the running OR's latency.
  std::int32_t lanes[16] = {};
  std::size_t start = 0;
  for (; start + 64 <= values.size(); start += 64) {
    for (std::size_t lane = 0; lane < 16; ++lane) {
      const std::size_t i = start + lane;
      lanes[lane] |= (margin(i) | margin(i + 16)) | (margin(i + 32) | margin(i + 48));
    }
  }
  std::int32_t margins = 0;
  for (const std::int32_t lane : lanes) margins |= lane;
  for (std::size_t i = start; i < values.size(); ++i) margins |= margin(i);
  return margins < 0;
}

}  // namespace detail

inline bool all_finite(std::span<const float> values) {
  return !detail::any_magnitude_above(values, detail::infinity_bits - 1);
}

inline bool any_nan(std::span<const float> values) {
  return detail::any_magnitude_above(values, detail::infinity_bits);
}

}  // namespace tinylm
