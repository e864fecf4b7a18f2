#pragma once

#include <algorithm>

#include "tinylm/core/parts/numbers.hpp"

namespace tinylm {

/// The positions [begin, end).
struct Interval {
  Index begin;
  Index end;

  Index size() const { return end - begin; }

  /// The part of it that lies in `tile`, counted from the tile's beginning.
  Interval within(Interval tile) const {
    const auto clip = [&](Index position) { return std::clamp(position, tile.begin, tile.end) - tile.begin; };
    return {clip(begin), clip(end)};
  }
};

/// FlashAttention's `causal` and `window_size`: a mask that is a band around the diagonal, and is never
/// stored. Query i sees key j if i − before ≤ j ≤ i + after.
class BandMask {
 public:
  /// As in `AttentionOptions`.
  explicit BandMask(bool causal = true, Index window = 0)
      : before_(window == 0 ? unlimited : window - 1), after_(causal ? 0 : before_) {}

  /// The keys that any of these queries sees, in a sequence of `length`.
  Interval keys_seen_by(Interval queries, Index length) const {
    return {std::max<Index>(queries.begin - before_, 0), std::min(queries.end + after_, length)};
  }

  Interval keys_seen_by(Index query, Index length) const { return keys_seen_by({query, query + 1}, length); }

  /// The queries that see any of these keys.
  Interval queries_that_see(Interval keys, Index length) const {
    return {std::max<Index>(keys.begin - after_, 0), std::min(keys.end + before_, length)};
  }

 private:
  static constexpr Index unlimited = Index{1} << 40;

  Index before_;
  Index after_;
};

}  // namespace tinylm
