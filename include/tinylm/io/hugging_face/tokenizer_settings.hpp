// tokenizer_config.json and its older companions: the names of special tokens, and tokens that they add.
#pragma once

#include <charconv>
#include <map>
#include <string>

#include "tinylm/io/hugging_face/json_folder.hpp"
#include "tinylm/text/tokenizer.hpp"

namespace tinylm::detail {

/// A token is written as its name, or as an object whose `content` is that.
inline std::string token_name(const nlohmann::json& token) {
  const nlohmann::json& name = token.contains("content") ? token["content"] : token;
  return name.is_string() ? name.get<std::string>() : "";
}

inline bool is_tokenizer_class(const nlohmann::json& settings, const std::string& name) {
  const auto stated = field_or<std::string>(settings, "tokenizer_class", "");
  return stated == name || stated == name + "Fast";
}

/// All of them as one tokenizer_config.json, with the defaults of the tokenizer's class.
inline nlohmann::json read_tokenizer_settings(const JsonFolder& folder, const nlohmann::json& config) {
  nlohmann::json settings = folder.object(tokenizer_config_file);
  if (!has_field(settings, "added_tokens_decoder")) {
    settings.update(folder.object(special_tokens_file));
    const nlohmann::json added = folder.object(added_tokens_file);
    nlohmann::json& decoder = settings["added_tokens_decoder"] = nlohmann::json::object();
    for (const auto& entry : added.items()) {
      decoder[entry.value().dump()] = {{"content", entry.key()}, {"normalized", true}};
    }
  }
  if (!has_field(settings, "tokenizer_class")) {
    const auto type = field_or<std::string>(config, "model_type", "");
    const char* usual = type == "gpt2" ? "GPT2Tokenizer" : type.starts_with("qwen") ? "Qwen2Tokenizer" : "";
    settings["tokenizer_class"] = field_or<std::string>(config, "tokenizer_class", usual);
  }
  return naming_file(folder.path_of(tokenizer_config_file), [&] {
    const bool is_gpt2 = is_tokenizer_class(settings, "GPT2Tokenizer");
    if (!is_gpt2 && !is_tokenizer_class(settings, "Qwen2Tokenizer")) return settings;
    if (field_or(settings, "add_prefix_space", false))
      throw ConfigError("'add_prefix_space' is not supported");
    for (const char* role : {"eos_token", "unk_token", is_gpt2 ? "bos_token" : "pad_token"}) {
      settings.emplace(role, "<|endoftext|>");
    }
    return settings;
  });
}

/// The keys that name special tokens, such as `eos_token`, with plain names as their values.
inline nlohmann::json special_token_names(const nlohmann::json& settings) {
  nlohmann::json names = nlohmann::json::object();
  for (const auto& entry : settings.items()) {
    const std::string name = token_name(entry.value());
    if (entry.key().ends_with("_token") && !name.empty()) names[entry.key()] = name;
    if (entry.key() != "additional_special_tokens" && entry.key() != "extra_special_tokens") continue;
    for (const nlohmann::json& token : entry.value()) {
      if (!token_name(token).empty()) names["additional_special_tokens"].push_back(token_name(token));
    }
  }
  return names;
}

/// The `added_tokens` of a tokenizer.json as transformers has them once it has applied `settings`.
inline nlohmann::json added_tokens_under(const nlohmann::json& settings, const nlohmann::json& file) {
  nlohmann::json tokens = file.value("added_tokens", nlohmann::json());
  std::map<std::string, std::size_t> places;
  for (std::size_t i = 0; i < tokens.size(); ++i) places[token_name(tokens.at(i))] = i;
  const auto find_or_add = [&](const std::string& name, bool normalized) -> nlohmann::json& {
    const auto [place, is_new] = places.emplace(name, tokens.size());
    if (is_new) tokens.push_back({{"content", name}, {"normalized", normalized}});
    return tokens[place->second];
  };

  const nlohmann::json decoder = object_field(settings, "added_tokens_decoder");
  std::map<TokenId, std::string> keys_by_id;
  for (const auto& entry : decoder.items()) {
    TokenId id = 0;
    std::from_chars(entry.key().data(), entry.key().data() + entry.key().size(), id);
    keys_by_id[id] = entry.key();
  }
  for (const auto& [id, key] : keys_by_id) {
    const nlohmann::json& listed = decoder[key];
    nlohmann::json& token = find_or_add(token_name(listed), field_or(listed, "normalized", false));
    for (const char* flag : {"special", "single_word", "lstrip", "rstrip"}) {
      if (field_or(listed, flag, false)) token[flag] = true;
    }
  }

  // A character that was made the padding token is still text.
  for (const nlohmann::json& names : special_token_names(settings)) {
    for (const nlohmann::json& entry : names) {  // a string is a range of itself
      const std::string name = token_name(entry);
      const bool is_known = places.contains(name) || file.at("model").at("vocab").contains(name);
      if (is_known && count_code_points(name) > 1) find_or_add(name, false)["special"] = true;
    }
  }
  return tokens;
}

}  // namespace tinylm::detail
