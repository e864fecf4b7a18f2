// The two passes of a softmax over a run of values. Attention and the loss are built on them.
// `float` has kernels, because in a build without -march these passes would outweigh the products around
// them.
#pragma once

#include "tinylm/tensor/instruction_set.hpp"
#include "tinylm/tensor/tensor.hpp"

namespace tinylm {

template <class Scalar>
Scalar largest(const Scalar* values, Index count) {
  return Eigen::Array<Scalar, 1, Eigen::Dynamic>::Map(values, count).maxCoeff();
}

/// values = exp(values − shift); returns their sum. With the largest value as the shift nothing overflows.
template <class Scalar>
Scalar exponentiate(Scalar* values, Index count, Scalar shift) {
  auto x = Eigen::Array<Scalar, 1, Eigen::Dynamic>::Map(values, count);
  x = (x - shift).exp();
  return x.sum();
}

inline float largest(const float* values, Index count) {
  return instruction_set().rows.largest(values, count);
}

inline float exponentiate(float* values, Index count, float shift) {
  return instruction_set().rows.exponentiate(values, count, shift);
}

}  // namespace tinylm
