// Where transformers keeps each of our parameters.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "tinylm/io/hugging_face/config.hpp"
#include "tinylm/io/safetensors/weights_reader.hpp"
#include "tinylm/io/safetensors/weights_writer.hpp"

namespace tinylm {

inline constexpr const char* hugging_face_head = "lm_head.weight";

/// What the names of a whole model's tensors start with, apart from the head. A bare backbone has no prefix.
inline std::string hugging_face_prefix(Family family) {
  return family == Family::gpt2 ? "transformer." : "model.";
}

inline WeightLayout hugging_face_layout(Family family, const Config& config, const std::string& prefix) {
  // The layers that make up each of ours, with their rows if there are several.
  using Layers = std::map<std::string, std::vector<Piece>>;
  const Index queries = config.heads * config.head_size;
  const Index keys = config.kv_heads * config.head_size;
  const Layers gpt2 = {{"embedding", {{"wte", 0}}},
                       {"positions", {{"wpe", 0}}},
                       {"final_norm", {{"ln_f", 0}}},
                       {"attention_norm", {{"ln_1", 0}}},
                       {"attention.qkv", {{"attn.c_attn", 0, true}}},
                       {"attention.output", {{"attn.c_proj", 0, true}}},
                       {"feed_forward_norm", {{"ln_2", 0}}},
                       {"feed_forward.up", {{"mlp.c_fc", 0, true}}},
                       {"feed_forward.down", {{"mlp.c_proj", 0, true}}}};
  const Layers llama = {
      {"embedding", {{"embed_tokens", 0}}},
      {"final_norm", {{"norm", 0}}},
      {"attention_norm", {{"input_layernorm", 0}}},
      {"attention.qkv",
       {{"self_attn.q_proj", queries}, {"self_attn.k_proj", keys}, {"self_attn.v_proj", keys}}},
      {"attention.query_norm", {{"self_attn.q_norm", 0}}},
      {"attention.key_norm", {{"self_attn.k_norm", 0}}},
      {"attention.output", {{"self_attn.o_proj", 0}}},
      {"feed_forward_norm", {{"post_attention_layernorm", 0}}},
      {"feed_forward.up", {{"mlp.gate_proj", config.hidden}, {"mlp.up_proj", config.hidden}}},
      {"feed_forward.down", {{"mlp.down_proj", 0}}}};

  return [=, layers = family == Family::gpt2 ? gpt2 : llama](const Parameter<float>& parameter) {
    if (parameter.name == "head.weight") return std::vector<Piece>{{hugging_face_head, parameter.shape.rows}};
    // "blocks.3.attention.qkv.bias" is layer "attention.qkv" of block "3.", and ".bias".
    const std::size_t suffix = parameter.name.rfind('.');
    std::string layer = parameter.name.substr(0, suffix);
    std::string start = prefix;
    if (constexpr std::string_view blocks = "blocks."; layer.starts_with(blocks)) {
      const std::size_t end = layer.find('.', blocks.size()) + 1;
      start += (family == Family::gpt2 ? "h." : "layers.") + layer.substr(blocks.size(), end - blocks.size());
      layer.erase(0, end);
    }
    std::vector<Piece> pieces = layers.at(layer);
    for (Piece& piece : pieces) {
      piece.name = start + piece.name + parameter.name.substr(suffix);
      piece.is_transposed &= !parameter.is_vector();
      if (pieces.size() == 1) piece.rows = piece_rows(parameter);
    }
    return pieces;
  };
}

namespace detail {

/// Whether both have `shape` and the same values.
inline bool are_equal_tensors(const SafetensorsFolder& files, const std::string& first,
                              const std::string& second, const std::vector<Index>& shape) {
  if (files.find(first)->shape != shape || files.find(second)->shape != shape) return false;
  for (Index row = 0; row < shape[0]; row += 64) {
    auto a = Tensor<float>::scratch(std::min<Index>(64, shape[0] - row), shape[1]);
    auto b = Tensor<float>::scratch(a.rows(), a.cols());
    read_rows(files, first, row, a);
    read_rows(files, second, row, b);
    if (a != b) return false;
  }
  return true;
}

}  // namespace detail

/// Fills in the network that make(options, storage) gives.
void load_hugging_face_weights(const SafetensorsFolder& files, const std::string& origin, Family family,
                               ModelOptions options, Storage storage, const auto& make) {
  const std::vector<std::string> names = files.names();
  const auto has_prefix = [&](const std::string& name) {
    return name.starts_with(hugging_face_prefix(family));
  };
  const std::string prefix =
      std::any_of(names.begin(), names.end(), has_prefix) ? hugging_face_prefix(family) : "";
  const WeightLayout named = hugging_face_layout(family, options, prefix);

  // A tied matrix may be stored under either name or both. If the two differ, transformers uses each.
  const std::string embedding = prefix + (family == Family::gpt2 ? "wte.weight" : "embed_tokens.weight");
  const bool stores_tied_head = options.tied_head && files.file_of(hugging_face_head) != nullptr;
  const bool stores_only_head = stores_tied_head && files.file_of(embedding) == nullptr;
  if (stores_tied_head && !stores_only_head) {
    options.tied_head =
        detail::are_equal_tensors(files, embedding, hugging_face_head, {options.vocab_size, options.width});
  }
  const auto layout = [&](const Parameter<float>& parameter) {
    std::vector<Piece> pieces = named(parameter);
    if (stores_only_head && pieces[0].name == embedding) pieces[0].name = hugging_face_head;
    return pieces;
  };
  // Old files also hold constants: GPT-2's causal mask and Llama's frequencies.
  const auto is_ignored = [](const std::string& name) {
    return name == hugging_face_head || name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias") ||
           name.ends_with(".rotary_emb.inv_freq");
  };
  load_weights(make(options, storage).parameters(), files, origin, layout, is_ignored);
}

}  // namespace tinylm
