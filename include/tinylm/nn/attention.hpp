#pragma once

#include <optional>
#include <string>

#include "tinylm/core/parts/checks.hpp"
#include "tinylm/nn/dot_product_attention.hpp"
#include "tinylm/nn/flash_attention/heads.hpp"
#include "tinylm/nn/linear.hpp"
#include "tinylm/nn/norm.hpp"
#include "tinylm/nn/positions.hpp"
#include "tinylm/nn/segments.hpp"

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
  std::optional<Index> layer = {};  // its place in a KV cache; by default the next in its table
  bool causal = true;               // or else bidirectional, as in an encoder
  /// transformers' `sliding_window`: a token sees itself and the `window` − 1 tokens before it, and unless
  /// causal as many after it. 0 is no limit.
  Index window = 0;
};

/// Multi-head self-attention, where tokens exchange information.
///   Q, K, V = qkv(x);  Q, K = rotate(norm(Q, K));  y = output(softmax(Q·Kᵀ / √size + mask) · V)
template <class Scalar>
class Attention {
 public:
  struct Activations {
    Tensor<Scalar> qkv;  // [rows, (heads + 2 · kv heads) × head size]
    Norm<Scalar>::Activations query_norm;
    Norm<Scalar>::Activations key_norm;
    FlashAttention<Scalar>::Activations heads;
  };

  Attention(ParameterTable<Scalar>& table, const std::string& name, const AttentionOptions& options)
      : options_(validated(options)),
        layer_(table.add_layer(options.layer, kv_shape())),
        qkv_(table, name + ".qkv", options.width, query_width() + 2 * key_width(), options.has_qkv_bias),
        output_(Linear<Scalar>::ending_a_branch(table, name + ".output", query_width(), options.width,
                                                options.has_output_bias)),
        heads_(options.heads, kv_shape(), options.causal, layer_) {
    if (options.has_query_key_norm) {
      query_norm_.emplace(table, name + ".query_norm", options.head_size, NormKind::rms,
                          options.norm_epsilon);
      key_norm_.emplace(table, name + ".key_norm", options.head_size, NormKind::rms, options.norm_epsilon);
    }
    if (options.rope_theta) rotary_.emplace(options.head_size, *options.rope_theta, options.rope_scaling);
  }

  Index layer() const { return layer_; }

  /// x [rows, width] → y [rows, width]. Appends each segment's keys and values to its cache.
  void forward(ConstView<Scalar> x, const Segments<Scalar>& segments, Activations& saved,
               View<Scalar> y) const {
    check_shape("attention", x, {segments.rows(), options_.width});
    if (!options_.causal && segments.continues_a_cache()) {
      throw InputError(
          "attention that is not `causal` cannot continue a cache, since the tokens in it would have to see "
          "the new ones: give it whole sequences");
    }
    saved.qkv.resize(x.rows(), qkv_.outputs());
    qkv_.forward(x, saved.qkv);
    if (query_norm_) {
      query_norm_->forward(queries(saved), saved.query_norm, queries(saved));
      key_norm_->forward(keys(saved), saved.key_norm, keys(saved));
    }
    if (rotary_) rotary_->forward(segments.positions(), queries_and_keys(saved));
    heads_.forward({queries(saved), keys(saved), values(saved)}, segments,
                   segments.own_cache_format.value_or(activation_format(qkv_.format())), saved.heads);
    output_.forward(saved.heads.output, y);
  }

  /// For segments that start at position 0. `saved.qkv` is overwritten by its gradient.
  void backward(ConstView<Scalar> x, const Segments<Scalar>& segments, Activations& saved,
                ConstView<Scalar> dy, View<Scalar> dx, Gradients<Scalar>& gradients) const {
    check_shape("attention's backward pass", saved.qkv, {segments.rows(), qkv_.outputs()});
    segments.check_whole_sequences();
    auto d_heads = Tensor<Scalar>::scratch(x.rows(), query_width());
    output_.backward(saved.heads.output, dy, d_heads, gradients);
    heads_.backward({queries(saved), keys(saved), values(saved)}, segments, saved.heads, d_heads,
                    qkv_.format());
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
    const Index kv_head = head / (options_.heads / options_.kv_heads);
    return scaled_dot_product_attention<Scalar>(
               of_head(queries(saved), head), of_head(keys(saved), kv_head), of_head(values(saved), kv_head),
               attention_mask(saved.qkv.rows(), options_.causal, options_.window))
        .weights;
  }

 private:
  static const AttentionOptions& validated(const AttentionOptions& options) {
    if (options.kv_heads <= 0 || options.heads % options.kv_heads != 0) {
      throw ConfigError("attention: ", options.heads, " heads cannot share ", options.kv_heads,
                        " key/value heads");
    }
    check_count("attention's `window`", options.window, 0);
    return options;  // NOLINT(bugprone-return-const-ref-from-parameter): the constructor copies it at once
  }

  KvShape kv_shape() const { return {options_.kv_heads, options_.head_size, options_.window}; }
  Index query_width() const { return options_.heads * options_.head_size; }
  Index key_width() const { return options_.kv_heads * options_.head_size; }
  View<Scalar> queries(Activations& saved) const { return saved.qkv.leftCols(query_width()); }
  View<Scalar> keys(Activations& saved) const { return saved.qkv.middleCols(query_width(), key_width()); }
  View<Scalar> values(Activations& saved) const { return saved.qkv.rightCols(key_width()); }
  View<Scalar> queries_and_keys(Activations& saved) const {
    return saved.qkv.leftCols(query_width() + key_width());
  }

  AttentionOptions options_;
  Index layer_;
  Linear<Scalar> qkv_;
  Linear<Scalar> output_;
  std::optional<Norm<Scalar>> query_norm_;
  std::optional<Norm<Scalar>> key_norm_;
  std::optional<RotaryPositions<Scalar>> rotary_;
  FlashAttention<Scalar> heads_;
};

}  // namespace tinylm
