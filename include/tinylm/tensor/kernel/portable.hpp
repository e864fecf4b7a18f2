// Any CPU: the compiler maps 16-byte vectors to whatever the build's flags allow. This file also says what
// each primitive of an instruction set means.
#pragma once

#include "tinylm/tensor/kernel/jobs.hpp"
#include "tinylm/tensor/kernel/target.hpp"

namespace tinylm::kernel::portable {

inline constexpr int lanes = 4;
inline constexpr int registers = 16;
inline constexpr int tallest_tile = 6;  // rows of a product that are summed at once: see product.inc

#include "tinylm/tensor/kernel/types.inc"

/// Where the CPU can fuse, say so: left to itself, the compiler fuses in some tile sizes and not in others.
TINYLM_INLINE Floats fused_multiply_add(Floats a, Floats b, Floats c) {
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
  TINYLM_FOR(lane, lanes) c[lane] = __builtin_fmaf(a[lane], b[lane], c[lane]);
  return c;
#else
  return a * b + c;
#endif
}

/// A NaN in `b` comes through.
TINYLM_INLINE Floats maximum(Floats a, Floats b) { return a > b ? a : b; }

/// Adds the products of neighbouring lanes, each of which fits in 16 bits.
TINYLM_INLINE Ints multiply_pairs(Shorts a, Shorts b) {
  const auto products = Cells(a * b);
  return (Ints(products << 16) >> 16) + (Ints(products) >> 16);
}

/// These two do not touch the memory of lanes outside the mask.
inline Floats masked_load(const float* from, Ints mask) {
  Floats vector = {};
  for (int lane = 0; lane < lanes && mask[lane] != 0; ++lane) vector[lane] = from[lane];
  return vector;
}

inline void masked_store(Floats vector, float* to, Ints mask) {
  for (int lane = 0; lane < lanes && mask[lane] != 0; ++lane) to[lane] = vector[lane];
}

#include "tinylm/tensor/kernel/all.inc"

}  // namespace tinylm::kernel::portable
