// Looks for NaNs and infinities in many floats. Like is_finite it tests bits, so -ffast-math cannot remove
// it.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

#include "tinylm/core/numbers.hpp"

namespace tinylm {
namespace detail {

/// Without its sign, a finite float's bits are below these and a NaN's are above.
inline constexpr std::int32_t infinity_bits = 0x7F800000;

inline std::int32_t largest_magnitude_bits(std::span<const float> values) {
  const auto bits = [&](Index i) { return std::bit_cast<std::int32_t>(values[i]) & 0x7FFFFFFF; };
  // Four streams hide the latency of the running maximum. Their length is a multiple of every vector's,
  // because at -O2 g++ vectorizes only loops that leave no remainder.
  const Index length = std::ssize(values) / 64 * 16;
  std::int32_t largest = 0;
  for (Index i = 0; i < length; ++i) {
    const std::int32_t first = std::max(bits(i), bits(i + length));
    const std::int32_t second = std::max(bits(i + 2 * length), bits(i + 3 * length));
    largest = std::max(largest, std::max(first, second));
  }
  for (Index i = 4 * length; i < std::ssize(values); ++i) largest = std::max(largest, bits(i));
  return largest;
}

}  // namespace detail

inline bool all_finite(std::span<const float> values) {
  return detail::largest_magnitude_bits(values) < detail::infinity_bits;
}

inline bool any_nan(std::span<const float> values) {
  return detail::largest_magnitude_bits(values) > detail::infinity_bits;
}

}  // namespace tinylm
