// Compiles the functions between two macros for an instruction set that the build's flags need not name.
#pragma once

#define TINYLM_PRAGMA(text) _Pragma(#text)
#define TINYLM_UNROLL TINYLM_PRAGMA(GCC unroll 16)
// A loop that is always unrolled, so that the arrays that it indexes can live in registers.
// NOLINTNEXTLINE(bugprone-macro-parentheses): `index` is being declared
#define TINYLM_FOR(index, count) TINYLM_UNROLL for (int index = 0; (index) < (count); ++(index))
#define TINYLM_INLINE inline __attribute__((always_inline))

#if defined(__clang__)
#define TINYLM_BEGIN_TARGET(features) \
  TINYLM_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define TINYLM_END_TARGET TINYLM_PRAGMA(clang attribute pop)
#else
#define TINYLM_BEGIN_TARGET(features) TINYLM_PRAGMA(GCC push_options) TINYLM_PRAGMA(GCC target(features))
#define TINYLM_END_TARGET TINYLM_PRAGMA(GCC pop_options)
#endif
