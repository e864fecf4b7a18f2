#pragma once

#include "tinylm/nn/flash_attention/pass_caches.hpp"
#include "tinylm/nn/flash_attention/tasks.hpp"
#include "tinylm/nn/flash_attention/tiles.hpp"

namespace tinylm {

/// FlashAttention for all heads and all sequences of a batch, as in `flash_attn_with_kvcache`:
///   output = softmax(Q·Kᵀ / √size + mask) · V
template <class Scalar>
class FlashAttention {
 public:
  /// queries [rows, heads × head size]; keys and values [rows, kv heads × head size]
  using Inputs = TiledAttention<Scalar>::Inputs;

  struct Activations {
    Tensor<Scalar> output;       // [rows, heads × head size]
    Tensor<Scalar> log_sum_exp;  // [rows, heads]
    PassCaches<Scalar> caches;
  };

  /// `layer` is its place in a KV cache.
  FlashAttention(Index heads, KvShape kv, bool causal, Index layer)
      : heads_(heads),
        kv_(kv),
        layer_(layer),
        tiles_(heads / kv.heads, kv.head_size, BandMask(causal, kv.window)),
        tasks_(heads, kv.heads, kv.head_size, BandMask(causal, kv.window)) {}

  /// Appends each segment's keys and values to its cache, then lets its queries attend to that cache.
  void forward(const Inputs& inputs, const Segments<Scalar>& segments, Format own_cache_format,
               Activations& saved) const {
    const Timed timed("attention");
    saved.caches.open(segments, layer_, kv_, own_cache_format);
    append(inputs.keys, inputs.values, segments, saved);
    attend(inputs.queries, segments, saved);
  }

  /// Replaces each of the inputs by its gradient.
  void backward(const Inputs& inputs, const Segments<Scalar>& segments, Activations& saved,
                View<Scalar> d_output, Format format) const {
    const Timed timed("attention, backward");
    tasks_.for_each_whole_head(segments, [&](Index, const Segment<Scalar>& rows, Index head) {
      const auto own = [&](View<Scalar> all) { return part(all, rows, head); };
      tiles_.backward({own(inputs.queries), own(inputs.keys), own(inputs.values)}, own(saved.output),
                      own(saved.log_sum_exp), own(d_output), format);
    });
  }

 private:
  void append(View<Scalar> keys, View<Scalar> values, const Segments<Scalar>& segments,
              Activations& saved) const {
    tasks_.for_each_head_to_append(segments, [&](Index i, const Segment<Scalar>& rows, Index head) {
      const KvView<Scalar> kv = saved.caches.head(segments, i, head);
      kv.append(rows.start, part(keys, rows, head), part(values, rows, head));
    });
  }

  void attend(View<Scalar> queries, const Segments<Scalar>& segments, Activations& saved) const {
    saved.output.resize(queries.rows(), queries.cols());
    saved.log_sum_exp.resize(queries.rows(), heads_);
    tasks_.for_each_query_tile(segments, [&](Index i, const Segment<Scalar>& rows, Index head) {
      const Index length = segments[i].start + segments[i].rows;
      tiles_.forward(part(queries, rows, head), rows.start, saved.caches.head(segments, i, head), length,
                     part(saved.output, rows, head), part(saved.log_sum_exp, rows, head));
    });
  }

  /// The rows of a segment and the columns that go with one key/value head.
  View<Scalar> part(View<Scalar> all, const Segment<Scalar>& segment, Index head) const {
    const Index cols = all.cols() / kv_.heads;
    return all.block(segment.first_row, head * cols, segment.rows, cols);
  }

  Index heads_;
  KvShape kv_;
  Index layer_;
  TiledAttention<Scalar> tiles_;
  AttentionTasks<Scalar> tasks_;
};

}  // namespace tinylm
