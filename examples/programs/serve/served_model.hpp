// The model, and what clients are told about it.
#pragma once

#include <algorithm>
#include <ctime>
#include <optional>
#include <string>
#include <utility>

#include "api_error.hpp"
#include "tinylm/generate/chat_template.hpp"

namespace tinylm::serve {

struct ServedModel {
  LanguageModel model;
  std::string name;
  std::string fingerprint;
  GenerateOptions defaults = {};
  std::time_t created = std::time(nullptr);
  std::optional<ChatTemplate> chat = {};
  std::string why_no_chat = {};

  /// A model that cannot chat still serves completions, unless a format was asked for.
  void prepare_chat(const ChatOptions& options = {}) {
    try {
      model.text.end_ids.push_back(chat.emplace(model, options).end_of_turn());
    } catch (const ConfigError& error) {
      if (options.chat_format) throw;
      why_no_chat = error.what();
      constexpr std::string_view option = "`chat_format`";
      if (const std::size_t at = why_no_chat.find(option); at != std::string::npos) {
        why_no_chat.replace(at, option.size(), "the server's flag --chat-format");
      }
    }
  }

  void check_name(const std::string& wanted) const {
    if (wanted == name) return;
    throw ApiError(404, "the model '" + wanted + "' is not served here, only '" + name + "'",
                   "model_not_found", "model");
  }

  Json to_json() const {
    Json tunes = Json::array();
    for (const auto& [tune, learned] : model.text.tunes) tunes.push_back(tune);
    return {{"id", name},
            {"object", "model"},
            {"created", created},
            {"owned_by", "tinylm"},
            {"conditions", model.text.named_conditions()},
            {"tunes", tunes},
            {"chat", chat.has_value()},
            {"writes_verse", model.text.has_condition(form_condition)}};
  }
};

}  // namespace tinylm::serve
