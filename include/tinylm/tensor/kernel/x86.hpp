// The x86-64 instruction sets. Each gives its vector size and its multiply-accumulate instructions.
#pragma once

#if defined(__x86_64__)

#include <immintrin.h>

#include "tinylm/tensor/kernel/jobs.hpp"
#include "tinylm/tensor/kernel/target.hpp"

TINYLM_BEGIN_TARGET("avx2,fma")
namespace tinylm::kernel::avx2 {

inline constexpr int lanes = 8;
inline constexpr int registers = 16;
TINYLM_INLINE __m256 fused_multiply_add(__m256 a, __m256 b, __m256 c) { return _mm256_fmadd_ps(a, b, c); }

#include "tinylm/tensor/kernel/all.inc"

}  // namespace tinylm::kernel::avx2
TINYLM_END_TARGET

TINYLM_BEGIN_TARGET("avx2,fma,avx512f,avx512bw,avx512dq,avx512vl")
namespace tinylm::kernel::avx512 {

inline constexpr int lanes = 16;
inline constexpr int registers = 32;
TINYLM_INLINE __m512 fused_multiply_add(__m512 a, __m512 b, __m512 c) { return _mm512_fmadd_ps(a, b, c); }

#include "tinylm/tensor/kernel/all.inc"

}  // namespace tinylm::kernel::avx512
TINYLM_END_TARGET

TINYLM_BEGIN_TARGET("avx2,fma,avx512f,avx512bw,avx512dq,avx512vl,avx512bf16")
namespace tinylm::kernel::avx512_bf16 {

using avx512::fused_multiply_add, avx512::lanes, avx512::registers;

#include "tinylm/tensor/kernel/all.inc"

struct DotBf16 : Bf16 {
  static constexpr int tile_rows = 6;
  static TINYLM_INLINE Floats multiply_add(Cells a, Cells b, Floats sum) {
    return _mm512_dpbf16_ps(sum, __m512bh(a), __m512bh(b));
  }
};

}  // namespace tinylm::kernel::avx512_bf16
TINYLM_END_TARGET

#endif
