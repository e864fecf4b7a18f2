// AVX-512 (see portable.hpp for what the primitives mean), and its extensions by int8 and bf16 dot products.
#pragma once

#include <immintrin.h>

#include "tinylm/tensor/kernel/jobs.hpp"
#include "tinylm/tensor/kernel/target.hpp"

TINYLM_BEGIN_TARGET("avx2,fma,avx512f,avx512bw,avx512dq,avx512vl")
namespace tinylm::kernel::avx512 {

inline constexpr int lanes = 16;
inline constexpr int registers = 32;
inline constexpr int tallest_tile = 6;

#include "tinylm/tensor/kernel/types.inc"

TINYLM_INLINE __mmask16 bits_of(Ints mask) { return _mm512_movepi32_mask(__m512i(mask)); }

TINYLM_INLINE Floats fused_multiply_add(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
TINYLM_INLINE Floats maximum(Floats a, Floats b) { return _mm512_maskz_max_ps(0xFFFF, a, b); }
TINYLM_INLINE Ints multiply_pairs(Shorts a, Shorts b) {
  return Ints(_mm512_madd_epi16(__m512i(a), __m512i(b)));
}
TINYLM_INLINE Floats masked_load(const float* from, Ints mask) {
  return _mm512_maskz_loadu_ps(bits_of(mask), from);
}
TINYLM_INLINE void masked_store(Floats vector, float* to, Ints mask) {
  _mm512_mask_storeu_ps(to, bits_of(mask), vector);
}

#include "tinylm/tensor/kernel/all.inc"

}  // namespace tinylm::kernel::avx512
TINYLM_END_TARGET

TINYLM_BEGIN_TARGET("avx2,fma,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")
namespace tinylm::kernel::avx512::vnni {

struct DotInt8 : Int8 {
  static constexpr int tile_rows = tallest_tile;
  static TINYLM_INLINE Sum multiply_add(Cells a, Cells b, Sum sum) {
    return Sum(_mm512_dpbusd_epi32(__m512i(sum), __m512i(b), __m512i(a)));
  }
};

#include "tinylm/tensor/kernel/product.inc"

}  // namespace tinylm::kernel::avx512::vnni
TINYLM_END_TARGET

TINYLM_BEGIN_TARGET("avx2,fma,avx512f,avx512bw,avx512dq,avx512vl,avx512bf16")
namespace tinylm::kernel::avx512::bf16 {

struct DotBf16 : Bf16 {
  static constexpr int tile_rows = tallest_tile;
  static TINYLM_INLINE Sum multiply_add(Cells a, Cells b, Sum sum) {
    return _mm512_dpbf16_ps(sum, __m512bh(a), __m512bh(b));
  }

  /// The instruction rounds both vectors and lays them end to end; a cell wants one value of each.
  static TINYLM_INLINE Cells encode(const Floats (&value)[values]) {
    constexpr Shorts interleaved = {0, 16, 1, 17, 2,  18, 3,  19, 4,  20, 5,  21, 6,  22, 7,  23,
                                    8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31};
    return Cells(
        _mm512_permutexvar_epi16(__m512i(interleaved), __m512i(_mm512_cvtne2ps_pbh(value[1], value[0]))));
  }
};

#include "tinylm/tensor/kernel/pack.inc"
#include "tinylm/tensor/kernel/product.inc"

}  // namespace tinylm::kernel::avx512::bf16
TINYLM_END_TARGET
