// Any CPU: the compiler maps 16-byte vectors to whatever the build's flags allow.
#pragma once

#include "tinylm/tensor/kernel/jobs.hpp"
#include "tinylm/tensor/kernel/target.hpp"

namespace tinylm::kernel::portable {

inline constexpr int lanes = 4;
inline constexpr int registers = 16;

template <class Vector>
TINYLM_INLINE Vector fused_multiply_add(Vector a, Vector b, Vector c) {
  return a * b + c;
}

#include "tinylm/tensor/kernel/all.inc"

}  // namespace tinylm::kernel::portable
