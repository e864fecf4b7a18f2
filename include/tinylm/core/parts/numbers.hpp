// Small facts about integers and floating-point numbers.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

namespace tinylm {

/// Sizes and positions. Signed, like Eigen's, so that a difference never wraps around.
using Index = std::ptrdiff_t;

constexpr Index ceil_div(Index count, Index unit) { return (count + unit - 1) / unit; }
constexpr Index round_up(Index count, Index unit) { return ceil_div(count, unit) * unit; }

/// Tests the exponent's bits, because -ffast-math turns std::isfinite into `true`. Newer compilers recognize
/// that test too, unless the bits pass through a volatile.
inline bool is_finite(float x) {
  const volatile auto bits = std::bit_cast<std::uint32_t>(x);
  return (bits >> 23 & 0xFF) != 0xFF;
}

inline bool is_finite(double x) {
  const volatile auto bits = std::bit_cast<std::uint64_t>(x);
  return (bits >> 52 & 0x7FF) != 0x7FF;
}

}  // namespace tinylm
