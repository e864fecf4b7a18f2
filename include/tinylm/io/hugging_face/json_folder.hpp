// A folder whose JSON files are all optional.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "tinylm/io/json/fields.hpp"
#include "tinylm/io/json/file.hpp"
#include "tinylm/io/model_files.hpp"
#include "tinylm/io/parts/folder.hpp"

namespace tinylm::detail {

struct JsonFolder : Folder {
  std::function<nlohmann::json(const std::string& name)> read;  // a ModelFolder knows of saves under way

  /// Empty if the file is absent.
  nlohmann::json object(const std::string& name) const {
    if (!has(name)) return nlohmann::json::object();
    nlohmann::json json = read(name);
    if (!json.is_object()) throw ConfigError(path_of(name), ": expected a JSON object, not ", shown(json));
    return json;
  }
};

/// A TextFormat holds settings as text, and no text for none.
inline std::string settings_text(const nlohmann::json& settings) {
  return settings.empty() ? "" : settings.dump();
}

inline nlohmann::json settings_json(const std::string& text) {
  nlohmann::json json =
      text.empty() ? nlohmann::json::object() : parse_json(text, "a text format's settings");
  if (!json.is_object()) throw ConfigError("a text format's settings must be an object, not ", shown(json));
  return json;
}

/// Empty if the key is absent.
inline nlohmann::json object_field(const nlohmann::json& json, const std::string& key) {
  if (!has_field(json, key)) return nlohmann::json::object();
  if (!json[key].is_object()) throw ConfigError("'", key, "' must be an object, not ", shown(json[key]));
  return json[key];
}

}  // namespace tinylm::detail
