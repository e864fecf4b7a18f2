// Compiles the functions between two macros for an instruction set that the build's flags need not name.
#pragma once

#define TINYLM_PRAGMA(text) _Pragma(#text)
#define TINYLM_UNROLL TINYLM_PRAGMA(GCC unroll 16)
#define TINYLM_INLINE inline __attribute__((always_inline))

#if defined(__clang__)
#define TINYLM_BEGIN_TARGET(features) \
  TINYLM_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define TINYLM_END_TARGET TINYLM_PRAGMA(clang attribute pop)
#else
#define TINYLM_BEGIN_TARGET(features) TINYLM_PRAGMA(GCC push_options) TINYLM_PRAGMA(GCC target(features))
#define TINYLM_END_TARGET TINYLM_PRAGMA(GCC pop_options)
#endif
