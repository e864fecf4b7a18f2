// The model class and the tokenizer settings under which transformers computes what a model of ours does.
#pragma once

#include <optional>

#include "tinylm/io/hugging_face/chat_templates.hpp"
#include "tinylm/io/hugging_face/config.hpp"
#include "tinylm/io/json/tokenizer_writer.hpp"
#include "tinylm/text/bpe_tokenizer.hpp"

namespace tinylm::detail {

/// Whether transformers' Qwen2Tokenizer, which keeps only the vocabulary and the merges, gives the same ids.
inline bool is_qwen_tokenizer(const Tokenizer& tokenizer) {
  const auto* bpe = dynamic_cast<const BpeTokenizer*>(&tokenizer);
  if (bpe == nullptr || !tokenizer.find_special("<|endoftext|>")) return false;
  const BpeDefinition& steps = bpe->definition();
  return steps.normalize_nfc && steps.pre_tokenizer.pattern == SplitPattern::qwen &&
         !steps.pre_tokenizer.isolate_digits && !steps.ignore_merges && steps.template_prefix.empty();
}

/// The class of transformers that computes the same function, and the options as that class has them.
struct Equivalent {
  Family family;
  ModelOptions options;
};

inline Equivalent transformers_equivalent(ModelOptions options, bool has_qwen_tokenizer) {
  const auto require = [&](bool condition, const char* reason) {
    if (!condition) throw ConfigError("transformers has no class for this model: ", reason);
  };
  require(options.causal, "GPT-2, Llama and Qwen are causal");
  require(options.window == 0 && options.per_layer.empty(),
          "windows and layers that differ are not exported");
  if (options.positions != PositionKind::rotary) {
    require(options.norm == NormKind::layer, "GPT-2 has no RMSNorm, and Llama needs rotary positions");
    require(options.activation != ActivationKind::swiglu,
            "GPT-2 has no SwiGLU, and Llama needs rotary positions");
    require(options.kv_heads == options.heads, "GPT-2 has no grouped-query attention");
    require(options.heads * options.head_size == options.width, "GPT-2's heads must add up to its width");
    require(!options.query_key_norm, "GPT-2 has no query and key norms");
    options.positions = PositionKind::learned;
    options.qkv_bias = options.attention_output_bias = options.feed_forward_bias = true;
    return {Family::gpt2, options};
  }
  require(options.norm == NormKind::rms, "with rotary positions, Llama and Qwen need RMSNorm");
  require(options.activation == ActivationKind::swiglu, "with rotary positions, Llama and Qwen need SwiGLU");
  // transformers gives a qwen2 folder Qwen's own tokenizer, whatever tokenizer.json says.
  if (has_qwen_tokenizer && options.qkv_bias && !options.attention_output_bias &&
      !options.feed_forward_bias && !options.query_key_norm) {
    return {Family::qwen2, options};
  }
  options.qkv_bias = options.attention_output_bias = options.qkv_bias || options.attention_output_bias;
  if (options.query_key_norm) {
    require(!options.feed_forward_bias, "Qwen3, which has query and key norms, has no feed-forward biases");
    return {Family::qwen3, options};
  }
  require(options.width % options.heads == 0, "Llama's width must be divisible by its heads");
  return {Family::llama, options};
}

/// Without this file AutoTokenizer rebuilds the pipeline from the model's class, and may lose characters.
inline nlohmann::json tokenizer_config(LanguageModelView model) {
  const TextFormat& text = model.text;
  const Tokenizer& tokenizer = *model.tokenizer;
  nlohmann::json json = settings_json(text.tokenizer_settings);
  json.update({{"tokenizer_class", "PreTrainedTokenizerFast"},
               {"clean_up_tokenization_spaces", false},
               {"model_max_length", model.network.config().context},
               // transformers 4 would add token_type_ids, which GPT-2 takes for more tokens.
               {"model_input_names", {"input_ids", "attention_mask"}}});
  const auto name = [&](const char* role, const std::string& stated, std::optional<TokenId> usual) {
    if (usual && tokenizer.is_special(*usual))
      json.emplace(role, TokenizerWriter::spelling(tokenizer, *usual));
    if (!stated.empty() && find_token(tokenizer, stated)) json[role] = stated;
  };
  const bool is_begin_added = !text.follows_tokenizer || !tokenizer.template_prefix().empty();
  name("bos_token", text.bos_token, is_begin_added ? text.begin_id : std::nullopt);
  name("eos_token", text.eos_token, text.end_ids.empty() ? std::nullopt : std::optional(text.end_ids[0]));
  name("unk_token", "", tokenizer.unknown_id());
  name("pad_token", text.pad_token,
       has_own_layout(tokenizer) ? tokenizer.find_special("<pad>") : std::nullopt);
  nlohmann::json templates = named_templates(json);
  if (!text.chat_template.empty()) templates["default"] = text.chat_template;
  if (!templates.empty()) json["chat_template"] = listed_templates(templates);
  return json;
}

}  // namespace tinylm::detail
