#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "tinylm/nn/dot_product_attention.hpp"
#include "tinylm/nn/linear.hpp"
#include "tinylm/nn/norm.hpp"
#include "tinylm/nn/positions.hpp"
#include "tinylm/nn/segments.hpp"
#include "tinylm/nn/tiled_attention.hpp"

namespace tinylm {

struct AttentionOptions {
  Index width = 0;
  Index heads = 1;
  Index kv_heads = heads;  // fewer than `heads` is grouped-query attention
  Index head_size = heads > 0 ? width / heads : 0;
  bool has_qkv_bias = true;
  bool has_output_bias = true;
  bool has_query_key_norm = false;  // an RMSNorm on each query and key head
  double norm_epsilon = 1e-5;
  std::optional<double> rope_theta = {};  // turns rotary positions on
  std::optional<RopeScaling> rope_scaling = {};
  Index layer = 0;  // its place in a KV cache
};

/// Causal multi-head self-attention: the only place where tokens exchange information.
template <class Scalar>
class Attention {
 public:
  struct Activations {
    Tensor<Scalar> qkv;       // [rows, (heads + 2 · kv heads) × head size]
    Tensor<Scalar> mixed;     // [rows, heads × head size]
    Tensor<Scalar> log_sums;  // [rows, heads]
    typename Norm<Scalar>::Activations query_norm;
    typename Norm<Scalar>::Activations key_norm;
    std::vector<KvCache<Scalar>> own_caches;  // one layer each, for sequences that bring no cache
  };

  Attention(ParameterTable<Scalar>& table, const std::string& name, const AttentionOptions& options)
      : options_(validated(options)),
        group_(options.heads / options.kv_heads),
        qkv_(table, name + ".qkv", options.width, query_width() + 2 * key_width(), options.has_qkv_bias),
        output_(table, name + ".output", query_width(), options.width, options.has_output_bias),
        tiles_(group_, options.head_size) {
    if (options.has_query_key_norm) {
      query_norm_.emplace(table, name + ".query_norm", options.head_size, NormKind::rms,
                          options.norm_epsilon);
      key_norm_.emplace(table, name + ".key_norm", options.head_size, NormKind::rms, options.norm_epsilon);
    }
    if (options.rope_theta) rotary_.emplace(options.head_size, *options.rope_theta, options.rope_scaling);
  }

  /// x [rows, width] → y [rows, width]. Appends each segment's keys and values to its cache.
  void forward(ConstView<Scalar> x, const Segments<Scalar>& segments, Activations& saved,
               View<Scalar> y) const {
    check_shape("attention", x, {segments.rows(), options_.width});
    saved.qkv.resize(x.rows(), qkv_.outputs());
    qkv_.forward(x, saved.qkv);
    if (query_norm_) {
      query_norm_->forward(queries(saved), saved.query_norm, queries(saved));
      key_norm_->forward(keys(saved), saved.key_norm, keys(saved));
    }
    if (rotary_) rotary_->forward(segments.positions(), queries_and_keys(saved));
    remember(segments, saved);
    mix(segments, saved);
    output_.forward(saved.mixed, y);
  }

  /// For segments that start at position 0. `saved.qkv` is overwritten by its gradient.
  void backward(ConstView<Scalar> x, const Segments<Scalar>& segments, Activations& saved,
                ConstView<Scalar> dy, View<Scalar> dx, Gradients<Scalar>& gradients) const {
    auto d_mixed = Tensor<Scalar>::scratch(x.rows(), query_width());
    output_.backward(saved.mixed, dy, d_mixed, gradients);
    mix_backward(segments, saved, d_mixed);
    if (rotary_) rotary_->backward(segments.positions(), queries_and_keys(saved));
    if (query_norm_) {
      query_norm_->backward(saved.query_norm, queries(saved), queries(saved), gradients);
      key_norm_->backward(saved.key_norm, keys(saved), keys(saved), gradients);
    }
    qkv_.backward(x, saved.qkv, dx, gradients);
  }

  /// [rows, rows]: how much each token drew on each in `head`, after `forward` on one whole sequence. The
  /// tiles never hold this matrix, so it is made from the queries and keys that they used.
  Tensor<Scalar> weights(Activations& saved, Index head) const {
    const auto of_head = [&](View<Scalar> all, Index number) -> View<Scalar> {
      return all.middleCols(number * options_.head_size, options_.head_size);
    };
    return scaled_dot_product_attention<Scalar>(
               of_head(queries(saved), head), of_head(keys(saved), head / group_),
               of_head(values(saved), head / group_), causal_mask(saved.qkv.rows(), saved.qkv.rows()))
        .weights;
  }

  KvLayout cache_layout(Index layers, std::optional<Format> format) const {
    const Format usual = qkv_.format() == Format::f32 ? Format::f32 : Format::bf16;
    return {layers, options_.kv_heads, options_.head_size, format.value_or(usual)};
  }

 private:
  static const AttentionOptions& validated(const AttentionOptions& options) {
    if (options.kv_heads <= 0 || options.heads % options.kv_heads != 0) {
      throw ConfigError("attention: ", options.heads, " heads cannot share ", options.kv_heads,
                        " key/value heads");
    }
    return options;
  }

  /// Writes the new keys and values into the caches.
  void remember(const Segments<Scalar>& segments, Activations& saved) const {
    const Timed timed("attention");
    const KvLayout own_layout = cache_layout(1, segments.own_cache_format);
    if (!saved.own_caches.empty() && saved.own_caches[0].layout() != own_layout) saved.own_caches.clear();
    for (Index i = 0; i < segments.size(); ++i) {
      if (std::ssize(saved.own_caches) == i) saved.own_caches.emplace_back(own_layout);
      const auto [cache, layer] = cache_of(segments, i, saved);
      const KvLayout& layout = cache.layout();
      if (layout.layers <= layer || layout.heads != options_.kv_heads ||
          layout.head_size != options_.head_size) {
        throw ShapeError("attention: the cache was made for another model");
      }
      cache.open(segments[i].start, segments[i].rows);
    }
    const Index nanoseconds = segments.rows() * key_width() / 4 + segments.size() * key_width() * 4;
    for_each_index(segments.size() * options_.kv_heads, nanoseconds, [&](Index task) {
      const Index i = task / options_.kv_heads;
      const Index head = task % options_.kv_heads;
      const auto [cache, layer] = cache_of(segments, i, saved);
      cache.write(layer, head, segments[i].start, part(keys(saved), segments[i], head),
                  part(values(saved), segments[i], head));
    });
  }

  /// Each query's weighted mean of the values before it. A task is one tile of one head of one segment.
  void mix(const Segments<Scalar>& segments, Activations& saved) const {
    const Timed timed("attention");
    saved.mixed.resize(segments.rows(), query_width());
    saved.log_sums.resize(segments.rows(), options_.heads);
    const Index tile = tiles_.tile_tokens();
    Index tiles = 0;
    for (const Segment<Scalar>& segment : segments) tiles = std::max(tiles, ceil_div(segment.rows, tile));

    for_each_index(segments.size() * options_.kv_heads * tiles, mixing_nanoseconds(segments),
                   [&](Index task) {
                     const Index i = task / tiles / options_.kv_heads;
                     const Index head = task / tiles % options_.kv_heads;
                     const Index skipped = task % tiles * tile;
                     const Segment<Scalar> span = {segments[i].first_row + skipped,
                                                   std::min(tile, segments[i].rows - skipped),
                                                   segments[i].start + skipped, nullptr};
                     if (span.rows <= 0) return;
                     const auto [cache, layer] = cache_of(segments, i, saved);
                     tiles_.forward(part(queries(saved), span, head), span.start, {cache, layer, head},
                                    part(saved.mixed, span, head), part(saved.log_sums, span, head));
                   });
  }

  void mix_backward(const Segments<Scalar>& segments, Activations& saved, Tensor<Scalar>& d_mixed) const {
    const Timed timed("attention, backward");
    check_shape("attention's backward pass", saved.qkv, {segments.rows(), qkv_.outputs()});
    for_each_index(segments.size() * options_.kv_heads, mixing_nanoseconds(segments), [&](Index task) {
      const Segment<Scalar>& segment = segments[task / options_.kv_heads];
      if (segment.start > 0) throw InputError("gradients cannot flow into a cache: train on whole sequences");
      const auto own = [&](View<Scalar> all) { return part(all, segment, task % options_.kv_heads); };
      tiles_.backward({own(queries(saved)), own(keys(saved)), own(values(saved))}, own(saved.mixed),
                      own(saved.log_sums), own(d_mixed), qkv_.format());
    });
  }

  Index mixing_nanoseconds(const Segments<Scalar>& segments) const {
    Index pairs = 0;
    for (const Segment<Scalar>& segment : segments)
      pairs += (segment.rows + 4) * (segment.start + segment.rows);
    return pairs * query_width() / 64;
  }

  std::pair<KvCache<Scalar>&, Index> cache_of(const Segments<Scalar>& segments, Index i,
                                              Activations& saved) const {
    if (segments[i].cache != nullptr) return {*segments[i].cache, options_.layer};
    return {saved.own_caches[i], 0};
  }

  /// The rows of a segment and the columns that go with one key/value head.
  View<Scalar> part(View<Scalar> all, const Segment<Scalar>& segment, Index head) const {
    const Index cols = all.cols() / options_.kv_heads;
    return all.block(segment.first_row, head * cols, segment.rows, cols);
  }

  Index query_width() const { return options_.heads * options_.head_size; }
  Index key_width() const { return options_.kv_heads * options_.head_size; }
  View<Scalar> queries(Activations& saved) const { return saved.qkv.leftCols(query_width()); }
  View<Scalar> keys(Activations& saved) const { return saved.qkv.middleCols(query_width(), key_width()); }
  View<Scalar> values(Activations& saved) const { return saved.qkv.rightCols(key_width()); }
  View<Scalar> queries_and_keys(Activations& saved) const {
    return saved.qkv.leftCols(query_width() + key_width());
  }

  AttentionOptions options_;
  Index group_;
  Linear<Scalar> qkv_;
  Linear<Scalar> output_;
  std::optional<Norm<Scalar>> query_norm_;
  std::optional<Norm<Scalar>> key_norm_;
  std::optional<RotaryPositions<Scalar>> rotary_;
  TiledAttention<Scalar> tiles_;
};

}  // namespace tinylm
