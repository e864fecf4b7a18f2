#pragma once

#include <cstdint>
#include <optional>

#include "tinylm/core/parts/checks.hpp"
#include "tinylm/core/random.hpp"
#include "tinylm/tensor/rows.hpp"

namespace tinylm {

/// The seed of a training pass's dropout masks. Inference has none, and drops nothing.
using DropoutSeed = std::optional<std::uint64_t>;

/// Zeroes each value with probability `rate`, and scales the rest so that the mean stays the same.
/// The mask is a function of the seed, so `backward` draws it again instead of storing it.
template <class Scalar>
class Dropout {
 public:
  /// `stream` tells apart the layers that share a seed.
  explicit Dropout(double rate, std::uint64_t stream = 0) : rate_(rate), stream_(stream) {
    check_fraction("dropout", rate);
  }

  bool is_active(DropoutSeed seed) const { return seed && rate_ > 0; }

  /// In place.
  void forward(View<Scalar> x, DropoutSeed seed) const {
    if (!is_active(seed)) return;
    const auto threshold = static_cast<std::uint32_t>(rate_ * 0x1p32);
    const auto scale = static_cast<Scalar>(1 / (1 - rate_));
    const std::uint64_t layer_seed = derive_seed(*seed, stream_);
    for_each_row(x, [&](Index row) {
      const auto key = static_cast<std::uint32_t>(derive_seed(layer_seed, row));
      Scalar* values = x.row(row).data();
      for (std::uint32_t col = 0, end = x.cols(); col < end; ++col) {
        values[col] *= scale * static_cast<Scalar>(scramble(key + col) >= threshold);
      }
    });
  }

  /// The same values are dropped from the gradient.
  void backward(View<Scalar> dx, DropoutSeed seed) const { forward(dx, seed); }

 private:
  /// MurmurHash3's finalizer. A hash of a counter, unlike a generator, lets the compiler vectorize the loop.
  static std::uint32_t scramble(std::uint32_t bits) {
    bits = (bits ^ bits >> 16) * 0x85EBCA6B;
    bits = (bits ^ bits >> 13) * 0xC2B2AE35;
    return bits ^ bits >> 16;
  }

  double rate_;
  std::uint64_t stream_;
};

}  // namespace tinylm
