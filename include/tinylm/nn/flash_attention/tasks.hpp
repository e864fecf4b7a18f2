// How the work of attention is dealt out to the threads. No result depends on it.
#pragma once

#include <algorithm>

#include "tinylm/nn/flash_attention/mask.hpp"
#include "tinylm/nn/segments.hpp"

namespace tinylm {

/// Each loop calls visit(i, rows, head) on all threads: `rows` is all or part of segment i, and `head` is a
/// key/value head.
template <class Scalar>
class AttentionTasks {
 public:
  AttentionTasks(Index heads, Index kv_heads, Index head_size, BandMask mask)
      : heads_(heads), kv_heads_(kv_heads), head_size_(head_size), mask_(mask) {}

  /// For copying keys and values.
  void for_each_head_to_append(const Segments<Scalar>& segments, const auto& visit) const {
    const Index nanoseconds = (segments.rows() / 4 + segments.size() * 4) * kv_heads_ * head_size_;
    for_each_head(segments, nanoseconds, visit);
  }

  /// For the forward pass, in which queries do not depend on each other.
  void for_each_query_tile(const Segments<Scalar>& segments, const auto& visit) const {
    const Index tile = std::max<Index>(1, query_tile / (heads_ / kv_heads_));
    Index tiles = 0;
    for (const Segment<Scalar>& segment : segments) tiles = std::max(tiles, ceil_div(segment.rows, tile));

    for_each_index(segments.size() * kv_heads_ * tiles, product_nanoseconds(segments), [&](Index task) {
      const Index i = task / tiles / kv_heads_;
      const Index skipped = task % tiles * tile;
      const auto& [first_row, rows, start, cache] = segments[i];
      if (skipped >= rows) return;
      visit(i, {first_row + skipped, std::min(tile, rows - skipped), start + skipped, cache},
            task / tiles % kv_heads_);
    });
  }

  /// For the backward pass, in which all queries of a sequence add to the gradients of its keys.
  void for_each_whole_head(const Segments<Scalar>& segments, const auto& visit) const {
    for_each_head(segments, product_nanoseconds(segments), visit);
  }

 private:
  static constexpr Index query_tile = 48;  // tokens × the query heads that share a key/value head

  void for_each_head(const Segments<Scalar>& segments, Index nanoseconds, const auto& visit) const {
    for_each_index(segments.size() * kv_heads_, nanoseconds, [&](Index task) {
      visit(task / kv_heads_, segments[task / kv_heads_], task % kv_heads_);
    });
  }

  /// Reading the keys costs about as much as four more queries.
  Index product_nanoseconds(const Segments<Scalar>& segments) const {
    Index pairs = 0;
    for (const Segment<Scalar>& segment : segments) {
      const Index length = segment.start + segment.rows;
      pairs += (segment.rows + 4) * mask_.keys_seen_by(length - 1, length).size();
    }
    return pairs * heads_ * head_size_ / 64;
  }

  Index heads_, kv_heads_, head_size_;
  BandMask mask_;
};

}  // namespace tinylm
