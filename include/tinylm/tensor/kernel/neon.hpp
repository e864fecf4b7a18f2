// NEON, which every 64-bit Arm has (see portable.hpp for what the primitives mean), and its extension by an
// int8 dot product.
#pragma once

#include <arm_neon.h>

#include "tinylm/tensor/kernel/portable.hpp"

// g++ ties the dot product to Armv8.2, and inlines into it only code that asks for no other extension.
#if defined(__ARM_FEATURE_DOTPROD) || defined(__clang__)
#define TINYLM_NEON "+simd"
#define TINYLM_NEON_DOT "+dotprod"
#else
#define TINYLM_NEON "+nothing+simd"
#define TINYLM_NEON_DOT "arch=armv8.2-a+dotprod"
#endif

TINYLM_BEGIN_TARGET(TINYLM_NEON)
namespace tinylm::kernel::neon {

inline constexpr int lanes = 4;
inline constexpr int registers = 32;
inline constexpr int tallest_tile = 5;  // g++ gives each row's cell a register of its own

#include "tinylm/tensor/kernel/types.inc"

TINYLM_INLINE Floats fused_multiply_add(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
TINYLM_INLINE Floats maximum(Floats a, Floats b) { return vmaxq_f32(a, b); }
TINYLM_INLINE Ints multiply_pairs(Shorts a, Shorts b) { return vpaddlq_s16(a * b); }
using portable::masked_load;  // NEON has no masks
using portable::masked_store;

#include "tinylm/tensor/kernel/all.inc"

}  // namespace tinylm::kernel::neon
TINYLM_END_TARGET

TINYLM_BEGIN_TARGET(TINYLM_NEON_DOT)
namespace tinylm::kernel::neon::dot {

/// This instruction wants both sides signed, so it takes the offset off the right one.
struct DotInt8 : Int8 {
  static constexpr int tile_rows = tallest_tile;
  static constexpr bool sums_the_offset = false;
  static TINYLM_INLINE Sum multiply_add(Cells a, Cells b, Sum sum) {
    return vdotq_s32(sum, int8x16_t(a), int8x16_t(b ^ 0x01010101U * int8_offset));
  }
};

#include "tinylm/tensor/kernel/product.inc"

}  // namespace tinylm::kernel::neon::dot
TINYLM_END_TARGET
