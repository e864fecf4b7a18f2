// softmax(Q·Kᵀ / √size) · V for all heads and all sequences of a batch: keeps the caches up to date, and
// deals the tiles out to the threads.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "tinylm/nn/flash_attention/tiles.hpp"
#include "tinylm/nn/segments.hpp"

namespace tinylm {

template <class Scalar>
class AttentionHeads {
 public:
  /// queries [rows, heads × head size]; keys and values [rows, kv heads × head size]
  using Inputs = typename TiledAttention<Scalar>::Inputs;

  struct Activations {
    Tensor<Scalar> mixed;                     // [rows, heads × head size], the result
    Tensor<Scalar> log_sums;                  // [rows, heads]
    std::vector<KvCache<Scalar>> own_caches;  // one layer each, for sequences that bring no cache
  };

  /// `layer` is their place in a KV cache.
  AttentionHeads(Index heads, Index kv_heads, Index head_size, Index layer)
      : heads_(heads),
        kv_heads_(kv_heads),
        head_size_(head_size),
        layer_(layer),
        tiles_(heads / kv_heads, head_size) {}

  /// Appends each segment's keys and values to its cache, and gives each query the weighted mean of the
  /// values before it.
  void forward(const Inputs& inputs, const Segments<Scalar>& segments, Format own_cache_format,
               Activations& saved) const {
    const Timed timed("attention");
    open_caches(segments, {1, kv_heads_, head_size_, own_cache_format}, saved);
    remember(inputs, segments, saved);
    mix(inputs.queries, segments, saved);
  }

  /// Replaces each of the inputs by its gradient. A task is one key/value head of one segment.
  void backward(const Inputs& inputs, const Segments<Scalar>& segments, Activations& saved,
                View<Scalar> d_mixed, Format format) const {
    const Timed timed("attention, backward");
    for_each_index(segments.size() * kv_heads_, mixing_nanoseconds(segments), [&](Index task) {
      const Segment<Scalar>& segment = segments[task / kv_heads_];
      if (segment.start > 0) throw InputError("gradients cannot flow into a cache: train on whole sequences");
      const auto own = [&](View<Scalar> all) { return part(all, segment, task % kv_heads_); };
      tiles_.backward({own(inputs.queries), own(inputs.keys), own(inputs.values)}, own(saved.mixed),
                      own(saved.log_sums), own(d_mixed), format);
    });
  }

 private:
  void open_caches(const Segments<Scalar>& segments, const KvLayout& own_layout, Activations& saved) const {
    if (!saved.own_caches.empty() && saved.own_caches[0].layout() != own_layout) saved.own_caches.clear();
    for (Index i = 0; i < segments.size(); ++i) {
      if (std::ssize(saved.own_caches) == i) saved.own_caches.emplace_back(own_layout);
      const auto [cache, layer] = cache_of(segments, i, saved);
      const KvLayout& layout = cache.layout();
      if (layout.layers <= layer || layout.heads != kv_heads_ || layout.head_size != head_size_)
        throw ShapeError("attention: the cache was made for another model");
      cache.open(segments[i].start, segments[i].rows);
    }
  }

  void remember(const Inputs& inputs, const Segments<Scalar>& segments, Activations& saved) const {
    const Index nanoseconds = inputs.keys.size() / 4 + segments.size() * inputs.keys.cols() * 4;
    for_each_index(segments.size() * kv_heads_, nanoseconds, [&](Index task) {
      const Index i = task / kv_heads_;
      const Index head = task % kv_heads_;
      const auto [cache, layer] = cache_of(segments, i, saved);
      cache.write(layer, head, segments[i].start, part(inputs.keys, segments[i], head),
                  part(inputs.values, segments[i], head));
    });
  }

  /// A task is one tile of queries of one key/value head of one segment.
  void mix(View<Scalar> queries, const Segments<Scalar>& segments, Activations& saved) const {
    saved.mixed.resize(queries.rows(), queries.cols());
    saved.log_sums.resize(queries.rows(), heads_);
    const Index tile = tiles_.tile_tokens();
    Index tiles = 0;
    for (const Segment<Scalar>& segment : segments) tiles = std::max(tiles, ceil_div(segment.rows, tile));

    const auto mix_tile = [&](Index task) {
      const Index i = task / tiles / kv_heads_;
      const Index head = task / tiles % kv_heads_;
      const Index skipped = task % tiles * tile;
      const Segment<Scalar> span = {segments[i].first_row + skipped,
                                    std::min(tile, segments[i].rows - skipped), segments[i].start + skipped,
                                    nullptr};
      if (span.rows <= 0) return;
      const auto [cache, layer] = cache_of(segments, i, saved);
      tiles_.forward(part(queries, span, head), span.start, {cache, layer, head},
                     part(saved.mixed, span, head), part(saved.log_sums, span, head));
    };
    for_each_index(segments.size() * kv_heads_ * tiles, mixing_nanoseconds(segments), mix_tile);
  }

  Index mixing_nanoseconds(const Segments<Scalar>& segments) const {
    Index pairs = 0;
    for (const Segment<Scalar>& segment : segments)
      pairs += (segment.rows + 4) * (segment.start + segment.rows);
    return pairs * heads_ * head_size_ / 64;
  }

  std::pair<KvCache<Scalar>&, Index> cache_of(const Segments<Scalar>& segments, Index i,
                                              Activations& saved) const {
    if (segments[i].cache != nullptr) return {*segments[i].cache, layer_};
    return {saved.own_caches[i], 0};
  }

  /// The rows of a segment and the columns that go with one key/value head.
  View<Scalar> part(View<Scalar> all, const Segment<Scalar>& segment, Index head) const {
    const Index cols = all.cols() / kv_heads_;
    return all.block(segment.first_row, head * cols, segment.rows, cols);
  }

  Index heads_, kv_heads_, head_size_, layer_;
  TiledAttention<Scalar> tiles_;
};

}  // namespace tinylm
