// What LayerNorm and RMSNorm do to one row, before their gain and bias.
#pragma once

#include <cmath>

namespace tinylm::detail {

/// normalized = (x − mean) / √(variance + ε), where RMSNorm, which is not centered, takes 0 for the mean.
/// Both are Eigen arrays, and may be the same. Returns 1 / √(variance + ε).
template <class Scalar>
Scalar normalize(const auto& x, auto&& normalized, bool is_centered, Scalar epsilon) {
  const Scalar mean = is_centered ? x.mean() : 0;
  const Scalar inverse_scale = 1 / std::sqrt((x - mean).square().mean() + epsilon);
  normalized = (x - mean) * inverse_scale;
  return inverse_scale;
}

}  // namespace tinylm::detail
