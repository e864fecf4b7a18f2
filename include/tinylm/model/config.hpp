// The shape of a model. TinyLM, GPT-2, Llama and Qwen are all settings of this one structure.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tinylm/core/parts/checks.hpp"
#include "tinylm/nn/block.hpp"

namespace tinylm {

enum class PositionKind { sinusoidal, learned, rotary };

/// What one layer has of its own, in place of the model's setting.
struct LayerOptions {
  std::optional<Index> heads = {};
  std::optional<Index> kv_heads = {};
  std::optional<Index> hidden = {};
  std::optional<Index> window = {};

  bool operator==(const LayerOptions&) const = default;
};

/// The defaults are the classic TinyLM.
struct ModelOptions {
  Index vocab_size = 0;
  Index width = 128;
  Index heads = 4;
  Index layers = 2;
  Index context = 128;
  Index kv_heads = 0;   // 0: as many as `heads`
  Index head_size = 0;  // 0: width / heads
  Index hidden = 0;     // of the feed-forward layer; 0: default_hidden()
  PositionKind positions = PositionKind::sinusoidal;
  NormKind norm = NormKind::layer;
  ActivationKind activation = ActivationKind::gelu;
  bool tied_head = false;
  bool qkv_bias = true;
  bool attention_output_bias = true;
  bool feed_forward_bias = true;
  bool query_key_norm = false;
  double dropout = 0;
  double norm_epsilon = 1e-5;
  double rope_theta = 10000;
  std::optional<RopeScaling> rope_scaling = {};
  bool causal = true;                        // if not, each token sees those after it too, as in an encoder
  Index window = 0;                          // sliding-window attention over this many tokens; 0: all
  std::vector<LayerOptions> per_layer = {};  // repeats, if there are more layers than these
  std::string parts = {};  // names the classes, if any, that are the user's own; the network sets it

  /// For a network's constructor. Refuses options that were saved for other parts.
  ModelOptions with_parts(const std::string& names) const {
    if (!parts.empty()) check_has_parts(names);
    ModelOptions options = *this;
    options.parts = names;
    return options;
  }

  void check_has_parts(const std::string& names) const {
    if (parts == names) return;
    const auto described = [](const std::string& list) {
      return list.empty() ? "only the library's parts" : "the custom parts '" + list + "'";
    };
    throw ConfigError("the model has ", described(parts), ", but this program's network has ",
                      described(names),
                      "; open it with load<Network>, where Network is the class that saved it");
  }

  /// SwiGLU has three matrices to the others' two, so this gives all about as many weights.
  Index default_hidden() const {
    const Index size = std::min<Index>(width, 1 << 20);
    return activation == ActivationKind::swiglu ? round_up(8 * size / 3, 32) : 4 * size;
  }

  bool operator==(const ModelOptions&) const = default;
};

/// Options that have been checked, with the zeros filled in.
class Config : public ModelOptions {
 public:
  Config(const ModelOptions& options) : ModelOptions(options) {  // implicit: checking is never wrong
    check_count("vocab_size", vocab_size, 1, 1 << 24);
    check_count("width", width, 1, 1 << 16);
    check_count("heads", heads, 1, 1 << 10);
    check_count("layers", layers, 1, 1 << 10);
    check_count("context", context, 1, 1 << 24);
    if (head_size == 0 && width % heads != 0) {
      throw ConfigError("width ", width, " must be divisible by the number of heads, ", heads);
    }
    if (kv_heads == 0) kv_heads = heads;
    if (head_size == 0) head_size = width / heads;
    if (hidden == 0) hidden = default_hidden();
    check_count("kv_heads", kv_heads, 1, heads);
    check_count("head_size", head_size, 1, 1 << 16);
    check_count("hidden", hidden, 1, 1 << 20);
    if (heads % kv_heads != 0)
      throw ConfigError("heads ", heads, " must be a multiple of kv_heads ", kv_heads);
    check_fraction("dropout", dropout);
    check_positive("norm_epsilon", norm_epsilon);
    check_count("window", window, 0, 1 << 24);
    check_count("the length of per_layer", std::ssize(per_layer), 0, layers);
    for (Index layer = 0; layer < std::ssize(per_layer); ++layer) static_cast<void>(of_layer(layer));
    check_rotary();
  }

  BlockOptions block_options(Index layer) const {
    if (!per_layer.empty()) return of_layer(layer).block_options(layer);
    return {.attention = {.width = width,
                          .heads = heads,
                          .kv_heads = kv_heads,
                          .head_size = head_size,
                          .has_qkv_bias = qkv_bias,
                          .has_output_bias = attention_output_bias,
                          .has_query_key_norm = query_key_norm,
                          .norm_epsilon = norm_epsilon,
                          .rope_theta =
                              positions == PositionKind::rotary ? std::optional(rope_theta) : std::nullopt,
                          .rope_scaling = rope_scaling,
                          .layer = layer,
                          .causal = causal,
                          .window = window},
            .feed_forward = {width, hidden, activation, feed_forward_bias},
            .norm = norm,
            .dropout = dropout};
  }

  /// The context to run at: the model's own for 0. Only learned positions cannot go past it.
  Index checked_context(Index wanted) const {
    if (wanted == 0) return context;
    check_count("context", wanted, 1, 1 << 24);
    if (positions == PositionKind::learned && wanted > context) {
      throw ConfigError("context ", wanted, " is longer than the ", context,
                        " positions that this model has learned");
    }
    return wanted;
  }

 private:
  /// The model whose layers are all like this one.
  Config of_layer(Index layer) const {
    const LayerOptions& own = per_layer[layer % per_layer.size()];
    ModelOptions options = *this;
    options.per_layer.clear();
    options.heads = own.heads.value_or(heads);
    options.kv_heads = own.kv_heads.value_or(kv_heads == heads ? options.heads : kv_heads);
    options.hidden = own.hidden.value_or(hidden);
    options.window = own.window.value_or(window);
    return options;
  }

  void check_rotary() const {
    check_positive("rope_theta", rope_theta);
    if (positions == PositionKind::rotary && head_size % 2 != 0) {
      throw ConfigError("rotary positions need an even head size, not ", head_size);
    }
    if (!rope_scaling) return;
    check_positive("rope_scaling's factor", rope_scaling->factor);
    check_positive("rope_scaling's high frequency factor minus its low one",
                   rope_scaling->high_frequency_factor - rope_scaling->low_frequency_factor);
    check_count("rope_scaling's original context", rope_scaling->original_context, 1, 1 << 24);
  }
};

}  // namespace tinylm
