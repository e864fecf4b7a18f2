// From logits to unnormalized probabilities.
#pragma once

#include <algorithm>
#include <limits>
#include <span>

#include "tinylm/core/error.hpp"
#include "tinylm/core/parts/float_scan.hpp"
#include "tinylm/core/parts/numbers.hpp"
#include "tinylm/tensor/tensor.hpp"

namespace tinylm {

/// Write this logit to ban an id. It is finite, so -ffast-math respects it; minus infinity bans too.
inline constexpr float banned_logit = std::numeric_limits<float>::lowest();

namespace detail {

/// Eigen chooses between vector and scalar code by address, and the two round differently. Blocks of a fixed
/// size get the same code at every address, so a seeded sample does not depend on where its logits lie.
/// They ask for no alignment, which would differ between files built with and without AVX.
inline constexpr Index block_size = 64;
using FloatBlock = Eigen::Array<float, block_size, 1, Eigen::DontAlign>;

/// Calls `visit(start, block)` on each block of `logits`; the last is filled up with banned ones.
template <class Visit>
void for_each_block(std::span<const float> logits, Visit visit) {
  Index start = 0;
  for (; start + block_size <= std::ssize(logits); start += block_size)
    visit(start, FloatBlock::Map(&logits[start]));
  if (start == std::ssize(logits)) return;
  FloatBlock last = FloatBlock::Constant(banned_logit);
  std::copy(logits.begin() + start, logits.end(), last.data());
  visit(start, last);
}

inline void refuse_nan(std::span<const float> logits) {
  if (any_nan(logits))
    throw NumericError("the logits hold a NaN: the model's weights are damaged or have diverged");
}

/// Throws if there is nothing to choose from.
inline float largest_logit(std::span<const float> logits) {
  FloatBlock lanes = FloatBlock::Constant(banned_logit);
  for_each_block(logits, [&](Index, const auto& block) { lanes = lanes.max(block); });
  const float largest = lanes.maxCoeff();
  if (largest <= banned_logit) throw InputError("no token can be chosen: every id is banned");
  if (!is_finite(largest)) throw NumericError("the logits hold an infinity");
  return largest;
}

/// exp((logit - largest) / temperature): 1 for the likeliest token and exactly 0 for a banned one.
template <class Block>
FloatBlock softmax_weights(const Block& logits, float largest, float temperature) {
  // Stopping at exp(-60), under 1e-26, avoids overflow and slow subnormals. Subtracting that makes it 0.
  const FloatBlock exponents = (logits - largest).max(-60 * temperature) * (1 / temperature);
  return (exponents.exp() - 1e-26F).max(0.0F);
}

}  // namespace detail
}  // namespace tinylm
