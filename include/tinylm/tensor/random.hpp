// Tensors of seeded random values. Calls that share a Random go on where the last one stopped.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "tinylm/core/random.hpp"
#include "tinylm/tensor/tensor.hpp"

namespace tinylm {

/// Standard normal values, as from torch.randn.
template <class Scalar = float>
Tensor<Scalar> randn(Index rows, Index cols, Random& random) {
  Tensor<Scalar> tensor(rows, cols);
  for (Index row = 0; row < rows; ++row) {
    for (Scalar& value : tensor.row(row)) value = static_cast<Scalar>(random.normal());
  }
  return tensor;
}

/// Uniform values in [0, 1), as from torch.rand.
template <class Scalar = float>
Tensor<Scalar> rand_uniform(Index rows, Index cols, Random& random) {
  const Scalar below_one = std::nextafter(Scalar{1}, Scalar{0});  // rounding to float could reach 1
  Tensor<Scalar> tensor(rows, cols);
  for (Index row = 0; row < rows; ++row) {
    for (Scalar& value : tensor.row(row)) value = std::min(static_cast<Scalar>(random.uniform()), below_one);
  }
  return tensor;
}

template <class Scalar = float>
Tensor<Scalar> randn(Index rows, Index cols, std::uint64_t seed) {
  Random random(seed);
  return randn<Scalar>(rows, cols, random);
}

template <class Scalar = float>
Tensor<Scalar> rand_uniform(Index rows, Index cols, std::uint64_t seed) {
  Random random(seed);
  return rand_uniform<Scalar>(rows, cols, random);
}

}  // namespace tinylm
