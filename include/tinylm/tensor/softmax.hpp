// The two passes of a softmax over a run of values. Attention and the loss are built on them.
#pragma once

#include "tinylm/tensor/tensor.hpp"

namespace tinylm {

template <class Scalar>
Scalar largest(const Scalar* values, Index count) {
  return Eigen::Map<const Eigen::Array<Scalar, 1, Eigen::Dynamic>>(values, count).maxCoeff();
}

/// values = exp(values − shift); returns their sum. With the largest value as the shift nothing overflows.
template <class Scalar>
Scalar exponentiate(Scalar* values, Index count, Scalar shift) {
  constexpr Scalar negligible = -60;  // below this lie subnormal products, which some CPUs compute slowly
  Eigen::Map<Eigen::Array<Scalar, 1, Eigen::Dynamic>> x(values, count);
  x = (x - shift).max(negligible).exp();
  return x.sum();
}

}  // namespace tinylm
