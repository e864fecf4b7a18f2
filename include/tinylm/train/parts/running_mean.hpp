#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "tinylm/nn/parameter.hpp"

namespace tinylm {

/// Adam's mean of one parameter's gradients. Gradients from bf16 products are no more exact than bf16, so
/// beside those it is stored as such, two in a float, which saves a tenth of training's memory.
template <class Scalar>
class RunningMean {
 public:
  RunningMean() = default;

  /// `like` has the parameter's shape.
  RunningMean(const Tensor<Scalar>& like, Format format)
      : pairs_in_row_(format == Format::bf16 ? like.outerStride() / 2 : 0),
        stored_(is_narrow() ? 1 : like.rows(), is_narrow() ? like.rows() * pairs_in_row_ : like.cols()) {}

  Tensor<Scalar>& stored() { return stored_; }

  /// Calls change(means) with a block's means as one flat array, and keeps what it writes there.
  void update(const RowBlock& block, const auto& change) {
    if (!is_narrow()) return change(block.of(stored_));
    if constexpr (std::is_same_v<Scalar, float>) {
      const Index count = block.rows * pairs_in_row_;
      float* pairs = stored_.data() + block.first_row * pairs_in_row_;
      auto wide = Tensor<float>::scratch(1, 2 * count);
      float* first = wide.data();
      float* second = first + count;
      for (Index i = 0; i < count; ++i) first[i] = std::bit_cast<float>(bits(pairs[i]) & upper_half);
      for (Index i = 0; i < count; ++i) second[i] = std::bit_cast<float>(bits(pairs[i]) << 16);
      change(row_of(wide, 0));
      for (Index i = 0; i < count; ++i)
        pairs[i] = std::bit_cast<float>(rounded(first[i]) | rounded(second[i]) >> 16);
    }
  }

 private:
  static constexpr std::uint32_t upper_half = 0xFFFF0000;
  static std::uint32_t bits(float value) { return std::bit_cast<std::uint32_t>(value); }
  static std::uint32_t rounded(float value) { return (bits(value) + 0x8000) & upper_half; }

  bool is_narrow() const { return pairs_in_row_ > 0; }

  Index pairs_in_row_ = 0;
  Tensor<Scalar> stored_;
};

}  // namespace tinylm
