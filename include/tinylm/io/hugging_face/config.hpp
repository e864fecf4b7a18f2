// The config.json of transformers, to and from our options. An absent key has the default of its model class.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "tinylm/io/json/config.hpp"

namespace tinylm {

enum class Family { gpt2, llama, qwen2, qwen3 };

template <>
inline constexpr auto enum_names<Family> = std::array{"gpt2", "llama", "qwen2", "qwen3"};

namespace detail {

[[noreturn]] inline void refuse_setting(const nlohmann::json& json, const std::string& key) {
  throw ConfigError("'", key, "': ", shown(json[key]), " is not supported");
}

/// Refuses a setting that would change the result and that we do not have.
template <class Value>
void require_default(const nlohmann::json& json, const std::string& key, const Value& supported) {
  if (field_or(json, key, supported) != supported) refuse_setting(json, key);
}

/// A size that is present must be positive: 0 would mean "derive it" to ModelOptions.
inline Index size_or(const nlohmann::json& json, const std::string& key, Index fallback) {
  const auto size = optional_field<Index>(json, key);
  check_count(key, size.value_or(1), 1);
  return size.value_or(fallback);
}

inline ModelOptions gpt2_options(const nlohmann::json& json) {
  require_default(json, "scale_attn_weights", true);
  require_default(json, "scale_attn_by_inverse_layer_idx", false);
  require_default(json, "add_cross_attention", false);
  const auto activation = field_or<std::string>(json, "activation_function", "gelu_new");
  const bool is_tanh =
      activation == "gelu_new" || activation == "gelu_pytorch_tanh" || activation == "gelu_fast";
  if (!is_tanh) require_default<std::string>(json, "activation_function", "gelu");
  // GPT2Config also takes the other families' names for its sizes, and prefers them.
  const auto size = [&](const char* other_key, const char* key, Index fallback) {
    return size_or(json, other_key, size_or(json, key, fallback));
  };
  return {.vocab_size = size_or(json, "vocab_size", 50257),
          .width = size("hidden_size", "n_embd", 768),
          .heads = size("num_attention_heads", "n_head", 12),
          .layers = size("num_hidden_layers", "n_layer", 12),
          .context = size("max_position_embeddings", "n_positions", 1024),
          .hidden = size_or(json, "n_inner", 0),
          .positions = PositionKind::learned,
          .activation = is_tanh ? ActivationKind::gelu_tanh : ActivationKind::gelu,
          .tied_head = field_or(json, "tie_word_embeddings", true),
          .dropout = field_or(json, "resid_pdrop", 0.1),
          .norm_epsilon = field_or(json, "layer_norm_epsilon", 1e-5)};
}

/// transformers 4 writes `rope_theta` and `rope_scaling`; 5 writes `rope_parameters`.
inline void read_rope(const nlohmann::json& json, ModelOptions& options) {
  nlohmann::json rope = nlohmann::json::object();
  for (const char* key : {"rope_parameters", "rope_scaling"}) {
    if (!has_field(json, key) || json[key].empty()) continue;
    rope = json[key];
    // Objects inside would be settings for each kind of layer.
    const auto is_object = [](const nlohmann::json& value) { return value.is_object(); };
    if (!rope.is_object() || std::any_of(rope.begin(), rope.end(), is_object)) refuse_setting(json, key);
  }
  options.rope_theta = field_or(rope, "rope_theta", field_or(json, "rope_theta", 10000.0));
  require_default(json, "partial_rotary_factor", 1.0);
  require_default(rope, "partial_rotary_factor", 1.0);
  const auto type = field_or(rope, "rope_type", field_or<std::string>(rope, "type", "default"));
  if (type == "llama3") {
    options.rope_scaling = rope_scaling_from_json(rope);
  } else if (type != "default") {
    throw ConfigError("RoPE scaling of type '", type, "' is not supported; only 'llama3' is");
  }
}

inline void refuse_sliding_window(const nlohmann::json& json, Index layers) {
  for (const std::string& type : list_field<std::string>(json, "layer_types")) {
    if (type != "full_attention")
      throw ConfigError("'layer_types': sliding window ('", type, "') is not supported");
  }
  if (!has_field(json, "layer_types") && field_or<Index>(json, "max_window_layers", 28) < layers) {
    require_default(json, "use_sliding_window", false);
  }
}

inline ModelOptions llama_options(const nlohmann::json& json, Family family) {
  const bool is_llama = family == Family::llama;
  const bool has_attention_bias = family != Family::qwen2 && field_or(json, "attention_bias", false);
  const bool has_32_kv_heads = !is_llama && !json.contains("num_key_value_heads");
  if (json.value("hidden_act", nlohmann::json()) != "swish")
    require_default<std::string>(json, "hidden_act", "silu");
  ModelOptions options = {.vocab_size = size_or(json, "vocab_size", is_llama ? 32000 : 151936),
                          .width = size_or(json, "hidden_size", 4096),
                          .heads = size_or(json, "num_attention_heads", 32),
                          .layers = size_or(json, "num_hidden_layers", 32),
                          .context = size_or(json, "max_position_embeddings", is_llama ? 2048 : 32768),
                          .kv_heads = size_or(json, "num_key_value_heads", has_32_kv_heads ? 32 : 0),
                          .head_size = size_or(json, "head_dim", family == Family::qwen3 ? 128 : 0),
                          .hidden = size_or(json, "intermediate_size", is_llama ? 11008 : 22016),
                          .positions = PositionKind::rotary,
                          .norm = NormKind::rms,
                          .activation = ActivationKind::swiglu,
                          .tied_head = field_or(json, "tie_word_embeddings", false),
                          .qkv_bias = has_attention_bias || family == Family::qwen2,
                          .attention_output_bias = has_attention_bias,
                          .feed_forward_bias = is_llama && field_or(json, "mlp_bias", false),
                          .query_key_norm = family == Family::qwen3,
                          .norm_epsilon = field_or(json, "rms_norm_eps", 1e-6)};
  read_rope(json, options);
  if (!is_llama) refuse_sliding_window(json, options.layers);
  return options;
}

}  // namespace detail

/// Any `end_ids`, which are those of generation_config.json, take the place of the configuration's.
inline ModelDescription hugging_face_description(nlohmann::json json, Family family,
                                                 const std::vector<TokenId>& end_ids = {}) {
  if (has_field(json, "quantization_config")) {
    throw ConfigError("'quantization_config' is not supported: load the unquantized model");
  }
  detail::require_default(json, "is_causal", true);
  if (has_field(json, "per_layer_config") && !json["per_layer_config"].empty())
    detail::refuse_setting(json, "per_layer_config");
  detail::require_default<std::string>(json, "transformers_weights", weights_file);
  if (family == Family::gpt2 || family == Family::llama) {
    json.emplace("bos_token_id", family == Family::gpt2 ? 50256 : 1);
    json.emplace("eos_token_id", family == Family::gpt2 ? 50256 : 2);
  }
  ModelDescription model = {
      family == Family::gpt2 ? detail::gpt2_options(json) : detail::llama_options(json, family),
      {field_or(json, "tinylm_documents", Documents::file), optional_field<TokenId>(json, "bos_token_id"),
       end_ids.empty() ? list_field<TokenId>(json, "eos_token_id") : end_ids}};
  // An export of ours says how its training text was laid out.
  model.text.follows_tokenizer =
      field_or(json, "tinylm_follows_tokenizer", !json.contains("tinylm_documents"));

  // A small model can keep its class's default ids, which it then never produces.
  const auto is_outside = [&](TokenId id) { return id < 0 || id >= model.options.vocab_size; };
  std::erase_if(model.text.end_ids, is_outside);
  if (is_outside(model.text.begin_id.value_or(0))) model.text.begin_id.reset();
  return model;
}

inline nlohmann::json hugging_face_config(const Config& config, const TextFormat& text, Family family) {
  constexpr std::array classes = {"GPT2LMHeadModel", "LlamaForCausalLM", "Qwen2ForCausalLM",
                                  "Qwen3ForCausalLM"};
  nlohmann::json json = {{"model_type", enum_name(family)},
                         {"architectures", {classes[static_cast<std::size_t>(family)]}},
                         {"vocab_size", config.vocab_size},
                         {"tie_word_embeddings", config.tied_head},
                         {"bos_token_id", value_or_null(text.begin_id)},
                         {"eos_token_id", nullptr},
                         {"tinylm_documents", enum_name(text.documents)}};
  if (text.follows_tokenizer) json["tinylm_follows_tokenizer"] = true;
  if (text.end_ids.size() == 1) json["eos_token_id"] = text.end_ids[0];
  if (text.end_ids.size() > 1) json["eos_token_id"] = text.end_ids;
  if (family == Family::gpt2) {
    json.update({{"n_embd", config.width},
                 {"n_head", config.heads},
                 {"n_layer", config.layers},
                 {"n_positions", config.context},
                 {"n_inner", config.hidden},
                 {"activation_function", config.activation == ActivationKind::gelu ? "gelu" : "gelu_new"},
                 {"layer_norm_epsilon", config.norm_epsilon},
                 {"resid_pdrop", config.dropout},
                 {"embd_pdrop", config.dropout},
                 {"attn_pdrop", 0.0}});
    return json;
  }
  nlohmann::json scaling = detail::rope_scaling_to_json(config.rope_scaling);
  json.update({{"hidden_size", config.width},
               {"num_attention_heads", config.heads},
               {"num_key_value_heads", config.kv_heads},
               {"head_dim", config.head_size},
               {"num_hidden_layers", config.layers},
               {"max_position_embeddings", config.context},
               {"intermediate_size", config.hidden},
               {"hidden_act", "silu"},
               {"rms_norm_eps", config.norm_epsilon},
               {"attention_bias", config.attention_output_bias},
               {"mlp_bias", config.feed_forward_bias},
               {"rope_theta", config.rope_theta},
               {"rope_scaling", scaling}});
  scaling.emplace("rope_type", "default");
  scaling["rope_theta"] = config.rope_theta;
  json["rope_parameters"] = scaling;
  return json;
}

}  // namespace tinylm
