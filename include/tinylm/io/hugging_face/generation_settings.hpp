// generation_config.json: the ids that end a text, and sampling settings, which we only carry to an export.
#pragma once

#include <vector>

#include "tinylm/io/hugging_face/json_folder.hpp"
#include "tinylm/text/tokenizer.hpp"

namespace tinylm::detail {

inline std::vector<TokenId> generation_end_ids(const JsonFolder& folder) {
  const nlohmann::json settings = folder.object(generation_file);
  return naming_file(folder.path_of(generation_file),
                     [&] { return list_field<TokenId>(settings, "eos_token_id"); });
}

/// Without the ids that a TextFormat holds. Older folders have these settings in config.json.
inline nlohmann::json read_generation_settings(const JsonFolder& folder, const nlohmann::json& config) {
  nlohmann::json settings = folder.object(generation_file);
  for (const char* key : {"bos_token_id", "eos_token_id", "transformers_version", "_from_model_config"}) {
    settings.erase(key);
  }
  if (folder.has(generation_file)) return settings;
  for (const char* key : {"do_sample", "temperature", "top_k", "top_p", "typical_p", "repetition_penalty",
                          "no_repeat_ngram_size", "num_beams", "min_length", "max_length", "pad_token_id"}) {
    if (has_field(config, key)) settings[key] = config[key];
  }
  return settings;
}

}  // namespace tinylm::detail
