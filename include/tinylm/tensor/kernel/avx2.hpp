// AVX2 (see portable.hpp for what the primitives mean), and its extension by an int8 dot product.
#pragma once

#include <immintrin.h>

#include "tinylm/tensor/kernel/jobs.hpp"
#include "tinylm/tensor/kernel/target.hpp"

TINYLM_BEGIN_TARGET("avx2,fma")
namespace tinylm::kernel::avx2 {

inline constexpr int lanes = 8;
inline constexpr int registers = 16;
inline constexpr int tallest_tile = 6;

#include "tinylm/tensor/kernel/types.inc"

TINYLM_INLINE Floats fused_multiply_add(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
TINYLM_INLINE Floats maximum(Floats a, Floats b) { return _mm256_max_ps(a, b); }
TINYLM_INLINE Ints multiply_pairs(Shorts a, Shorts b) {
  return Ints(_mm256_madd_epi16(__m256i(a), __m256i(b)));
}
TINYLM_INLINE Floats masked_load(const float* from, Ints mask) {
  return _mm256_maskload_ps(from, __m256i(mask));
}
TINYLM_INLINE void masked_store(Floats vector, float* to, Ints mask) {
  _mm256_maskstore_ps(to, __m256i(mask), vector);
}

#include "tinylm/tensor/kernel/all.inc"

}  // namespace tinylm::kernel::avx2
TINYLM_END_TARGET

TINYLM_BEGIN_TARGET("avx2,fma,avxvnni")
namespace tinylm::kernel::avx2::vnni {

struct DotInt8 : Int8 {
  static constexpr int tile_rows = tallest_tile;
  static TINYLM_INLINE Sum multiply_add(Cells a, Cells b, Sum sum) {
    return Sum(_mm256_dpbusd_avx_epi32(__m256i(sum), __m256i(b), __m256i(a)));
  }
};

#include "tinylm/tensor/kernel/product.inc"

}  // namespace tinylm::kernel::avx2::vnni
TINYLM_END_TARGET
