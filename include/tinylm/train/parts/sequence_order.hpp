#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string_view>

#include "tinylm/core/parts/checks.hpp"
#include "tinylm/core/random.hpp"

namespace tinylm {

/// A window is `context` tokens and the target after the last of them.
inline void check_holds_a_sequence(std::string_view split, Index tokens, Index context,
                                   std::string_view remedy) {
  if (tokens <= context) {
    throw InputError("the ", split, " text is too short: it has ", tokens, " tokens, and a context of ",
                     context, " needs at least ", context + 1, "; ", remedy);
  }
}

/// The order in which training reads a text: every window once an epoch, shuffled. The n-th window is a
/// function of n and the seed, so there is no state to store, and any thread can ask for any of them.
class SequenceOrder {
 public:
  /// Windows start every `stride` tokens, so they overlap if that is less than `context`. With a stride of 0
  /// they lie end to end, and each epoch cuts the text at other places.
  SequenceOrder(Index tokens, Index context, Index stride, std::uint64_t seed)
      : last_start_(tokens - context - 1),
        stride_(stride > 0 ? stride : context),
        shifts_(stride == 0),
        seed_(seed) {
    check_holds_a_sequence("training", tokens, context, "use more text or a smaller context");
    check_count("stride", stride, 0);
  }

  Index per_epoch() const { return last_start_ / stride_ + 1; }

  /// Where the n-th window of the run starts.
  Index start(Index n) const {
    const std::uint64_t epoch_seed = derive_seed(seed_, n / per_epoch());
    const Index shift = shifts_ ? Random(epoch_seed).below(stride_) : 0;
    return (shuffled(n % per_epoch(), epoch_seed) * stride_ + shift) % (last_start_ + 1);
  }

 private:
  /// A Feistel network permutes the numbers below a power of four. Applying it until the result is in range
  /// permutes the range.
  Index shuffled(Index index, std::uint64_t seed) const {
    const auto count = static_cast<std::uint64_t>(per_epoch());
    const auto half_bits = (std::bit_width(count) + 1) / 2;
    const std::uint64_t half_mask = (std::uint64_t{1} << half_bits) - 1;
    auto value = static_cast<std::uint64_t>(index);
    do {
      for (std::uint64_t round = 0; round < 4; ++round) {
        const std::uint64_t low = value & half_mask;
        value = low << half_bits | ((value >> half_bits ^ derive_seed(seed + round, low)) & half_mask);
      }
    } while (value >= count);
    return static_cast<Index>(value);
  }

  Index last_start_;
  Index stride_;
  bool shifts_;
  std::uint64_t seed_;
};

}  // namespace tinylm
