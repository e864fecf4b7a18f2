// Our own config.json: the model's options under their C++ names, and the layout of its text.
#pragma once

#include <filesystem>
#include <string>

#include "tinylm/io/corpus_options.hpp"
#include "tinylm/io/hugging_face/json_folder.hpp"
#include "tinylm/io/json/fields.hpp"
#include "tinylm/io/json/file.hpp"
#include "tinylm/io/json/poetry.hpp"
#include "tinylm/model/language_model.hpp"

namespace tinylm {

template <>
inline constexpr auto enum_names<PositionKind> = std::array{"sinusoidal", "learned", "rotary"};
template <>
inline constexpr auto enum_names<NormKind> = std::array{"layer", "rms"};
template <>
inline constexpr auto enum_names<ActivationKind> = std::array{"gelu", "gelu_tanh", "swiglu"};

inline constexpr int model_format_version = 1;

/// What a config.json says.
struct ModelDescription {
  ModelOptions options;
  TextFormat text;
};

namespace detail {

template <class Options, class Visit>
void for_each_plain_option(Options& options, Visit visit) {
  visit("vocab_size", options.vocab_size);
  visit("width", options.width);
  visit("heads", options.heads);
  visit("layers", options.layers);
  visit("context", options.context);
  visit("kv_heads", options.kv_heads);
  visit("head_size", options.head_size);
  visit("hidden", options.hidden);
  visit("positions", options.positions);
  visit("norm", options.norm);
  visit("activation", options.activation);
  visit("tied_head", options.tied_head);
  visit("qkv_bias", options.qkv_bias);
  visit("attention_output_bias", options.attention_output_bias);
  visit("feed_forward_bias", options.feed_forward_bias);
  visit("query_key_norm", options.query_key_norm);
  visit("dropout", options.dropout);
  visit("norm_epsilon", options.norm_epsilon);
  visit("rope_theta", options.rope_theta);
}

// The keys of `rope_scaling` are those of transformers.
inline RopeScaling rope_scaling_from_json(const nlohmann::json& json) {
  return {required_field<double>(json, "factor"), required_field<double>(json, "low_freq_factor"),
          required_field<double>(json, "high_freq_factor"),
          required_field<Index>(json, "original_max_position_embeddings")};
}

inline nlohmann::json rope_scaling_to_json(const std::optional<RopeScaling>& scaling) {
  if (!scaling) return nullptr;
  return {{"rope_type", "llama3"},
          {"factor", scaling->factor},
          {"low_freq_factor", scaling->low_frequency_factor},
          {"high_freq_factor", scaling->high_frequency_factor},
          {"original_max_position_embeddings", scaling->original_context}};
}

template <class Layer, class Visit>
void for_each_layer_option(Layer& layer, Visit visit) {
  visit("heads", layer.heads);
  visit("kv_heads", layer.kv_heads);
  visit("hidden", layer.hidden);
  visit("window", layer.window);
}

/// The keys that are written only when they are set, so that other models keep their fingerprints.
inline nlohmann::json rare_option_keys(const ModelOptions& options) {
  nlohmann::json layers = nlohmann::json::array();
  for (const LayerOptions& layer : options.per_layer) {
    nlohmann::json& json = layers.emplace_back(nlohmann::json::object());
    for_each_layer_option(layer, [&](const char* key, std::optional<Index> value) {
      if (value) json[key] = *value;
    });
  }
  return {{"causal", options.causal},
          {"window", options.window},
          {"per_layer", layers},
          {"parts", options.parts}};
}

inline void read_rare_options(const nlohmann::json& json, ModelOptions& options) {
  options.causal = field_or(json, "causal", options.causal);
  options.window = field_or(json, "window", options.window);
  options.parts = field_or(json, "parts", options.parts);
  if (!has_field(json, "per_layer")) return;
  if (!json["per_layer"].is_array())
    throw ConfigError("'per_layer' must be a list, not ", shown(json["per_layer"]));
  options.per_layer.clear();
  for (nlohmann::json unread : json["per_layer"]) {
    for_each_layer_option(options.per_layer.emplace_back(),
                          [&](const char* key, std::optional<Index>& value) {
                            value = optional_field<Index>(unread, key);
                            unread.erase(key);
                          });
    if (!unread.empty()) throw ConfigError("unknown setting '", unread.begin().key(), "' in 'per_layer'");
  }
}

inline nlohmann::json cleaning_to_json(const Cleaning& cleaning) {
  return {
      {"characters_from", cleaning.characters.from()},    {"characters_to", cleaning.characters.to()},
      {"unify_punctuation", cleaning.unify_punctuation},  {"strip_marks", cleaning.strip_marks},
      {"min_length", value_or_null(cleaning.min_length)}, {"max_length", value_or_null(cleaning.max_length)},
      {"drop_duplicates", cleaning.drop_duplicates}};
}

inline Cleaning cleaning_from_json(const nlohmann::json& json) {
  Cleaning cleaning = {
      {field_or<std::string>(json, "characters_from", ""), field_or<std::string>(json, "characters_to", "")},
      field_or(json, "unify_punctuation", false),
      field_or(json, "strip_marks", false),
      optional_field<Index>(json, "min_length"),
      optional_field<Index>(json, "max_length"),
      field_or(json, "drop_duplicates", false)};
  cleaning.validate();
  return cleaning;
}

/// These are written only if they hold something.
inline nlohmann::json rare_text_keys(const TextFormat& text) {
  return {{"follows_tokenizer", text.follows_tokenizer},
          {"bos_token", text.bos_token},
          {"eos_token", text.eos_token},
          {"tokenizer_settings", settings_json(text.tokenizer_settings)},
          {"generation_settings", settings_json(text.generation_settings)},
          {"conditions", text.conditions},
          {"tunes", tunes_to_json(text.tunes)},
          {"topics", topics_to_json(text.topics)}};
}

inline TextFormat text_format_from_json(const nlohmann::json& json) {
  const auto text = [&](const char* key) { return field_or<std::string>(json, key, ""); };
  const std::vector<std::string> conditions = list_field<std::string>(json, "conditions");
  check_condition_names(conditions);
  return {field_or(json, "documents", Documents::file),
          optional_field<TokenId>(json, "begin_id"),
          list_field<TokenId>(json, "end_ids"),
          text("pad_token"),
          text("chat_template"),
          has_field(json, "cleaning") ? cleaning_from_json(json["cleaning"]) : Cleaning(),
          field_or(json, "follows_tokenizer", false),
          text("bos_token"),
          text("eos_token"),
          settings_text(object_field(json, "tokenizer_settings")),
          settings_text(object_field(json, "generation_settings")),
          conditions,
          tunes_from_json(object_field(json, "tunes")),
          topics_from_json(object_field(json, "topics"))};
}

inline nlohmann::json optional_keys(const ModelOptions& options, const TextFormat& text) {
  nlohmann::json keys = rare_text_keys(text);
  keys.update(rare_option_keys(options));
  return keys;
}

}  // namespace detail

template <class = CompiledIfUsed>
nlohmann::json config_to_json(const ModelOptions& options, const TextFormat& text = {}) {
  nlohmann::json json = {{"model_type", own_model_type},
                         {"format_version", model_format_version},
                         {"rope_scaling", detail::rope_scaling_to_json(options.rope_scaling)},
                         {"documents", enum_name(text.documents)},
                         {"begin_id", value_or_null(text.begin_id)},
                         {"end_ids", text.end_ids},
                         {"pad_token", text.pad_token},
                         {"chat_template", text.chat_template}};
  if (text.cleaning != Cleaning()) json["cleaning"] = detail::cleaning_to_json(text.cleaning);
  const nlohmann::json optional = detail::optional_keys(options, text), unset = detail::optional_keys({}, {});
  for (const auto& entry : optional.items()) {
    if (entry.value() != unset[entry.key()]) json[entry.key()] = entry.value();
  }
  detail::for_each_plain_option(options, [&]<class Value>(const char* key, const Value& value) {
    if constexpr (std::is_enum_v<Value>) {
      json[key] = enum_name(value);
    } else {
      json[key] = value;
    }
  });
  return json;
}

/// Absent keys keep their value from `options`. An unknown key is refused, since it is probably a typing
/// error.
template <class = CompiledIfUsed>
ModelDescription config_from_json(const nlohmann::json& json, ModelOptions options = {}) {
  if (const int version = field_or(json, "format_version", model_format_version);
      version > model_format_version) {
    throw ConfigError("format_version ", version, " needs a newer tinylm; this one reads ",
                      model_format_version);
  }
  nlohmann::json known = config_to_json(options, {.cleaning = {.strip_marks = true}});  // with every key
  known.update(detail::optional_keys({}, {}));
  for (const auto& entry : json.items()) {
    if (!known.contains(entry.key())) throw ConfigError("unknown setting '", entry.key(), "'");
  }
  detail::for_each_plain_option(options,
                                [&](const char* key, auto& value) { value = field_or(json, key, value); });
  if (has_field(json, "rope_scaling")) {
    options.rope_scaling = detail::rope_scaling_from_json(json["rope_scaling"]);
  }
  detail::read_rare_options(json, options);
  return {options, detail::text_format_from_json(json)};
}

/// The options of a file that is only the start of a model. Sizes that merely spell out their default are
/// left to follow the width and the heads, which the user may still change.
inline ModelOptions model_options_from_json(const nlohmann::json& json, const ModelOptions& defaults = {}) {
  ModelOptions options = config_from_json(json, defaults).options;
  const bool splits_evenly = options.heads > 0 && options.width % options.heads == 0;
  if (splits_evenly && options.head_size == options.width / options.heads) options.head_size = 0;
  if (options.kv_heads == options.heads) options.kv_heads = 0;
  if (options.hidden == options.default_hidden()) options.hidden = 0;
  return options;
}

inline ModelOptions read_model_options(const std::filesystem::path& file) {
  return naming_file(file.string(), [&] { return model_options_from_json(read_json_file(file)); });
}

}  // namespace tinylm
