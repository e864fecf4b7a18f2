// The places where a Hugging Face folder keeps its chat templates.
#pragma once

#include <filesystem>
#include <string>
#include <system_error>

#include "tinylm/io/hugging_face/json_folder.hpp"
#include "tinylm/io/text_file.hpp"

namespace tinylm::detail {

/// By name, from the key `chat_template`: one template, a list of names and templates, or such a map.
inline nlohmann::json named_templates(const nlohmann::json& settings) {
  nlohmann::json named = nlohmann::json::object();
  if (!has_field(settings, "chat_template")) return named;
  const nlohmann::json& value = settings["chat_template"];
  if (!value.is_structured()) named["default"] = json_value<std::string>(value, "chat_template");
  for (auto entry = value.begin(); value.is_structured() && entry != value.end(); ++entry) {
    if (value.is_object()) {
      named[entry.key()] = json_value<std::string>(*entry, "chat_template");
    } else {
      named[required_field<std::string>(*entry, "name")] = required_field<std::string>(*entry, "template");
    }
  }
  return named;
}

/// The value of `chat_template` that `named_templates` reads back.
inline nlohmann::json listed_templates(const nlohmann::json& named) {
  if (named.size() == 1 && named.contains("default")) return named["default"];
  nlohmann::json list;
  for (const auto& entry : named.items())
    list.push_back({{"name", entry.key()}, {"template", entry.value()}});
  return list;
}

/// As in transformers, files of their own replace all that `tokenizer_config` has.
inline nlohmann::json read_chat_templates(const JsonFolder& folder, const nlohmann::json& tokenizer_config) {
  nlohmann::json named = nlohmann::json::object();
  if (folder.has(chat_template_file)) named["default"] = folder.read_text(chat_template_file);
  std::error_code is_absent;
  for (const std::filesystem::path& file : folder.names_in(chat_templates_folder, is_absent)) {
    if (file.extension() == ".jinja")
      named[Utf8Stream().push(file.stem().string())] = folder.read_text(file.string());
  }
  if (!named.empty()) return named;
  const bool is_in_config = has_field(tokenizer_config, "chat_template");
  const char* name = is_in_config ? tokenizer_config_file : processor_template_file;
  const nlohmann::json settings = is_in_config ? tokenizer_config : folder.object(name);
  return naming_file(folder.path_of(name), [&] { return named_templates(settings); });
}

}  // namespace tinylm::detail
