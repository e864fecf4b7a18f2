// The names of the files that make up a model, ours or Hugging Face's, and a run around it.
#pragma once

#include <algorithm>
#include <array>
#include <filesystem>
#include <string_view>

#include "tinylm/io/json/small_file.hpp"

namespace tinylm {

inline constexpr const char* config_file = "config.json";
inline constexpr const char* tokenizer_file = "tokenizer.json";
inline constexpr const char* generation_file = "generation_config.json";
inline constexpr const char* tokenizer_config_file = "tokenizer_config.json";
inline constexpr const char* weights_file = "model.safetensors";
inline constexpr const char* shard_index_file = "model.safetensors.index.json";
inline constexpr const char* own_model_type = "tinylm";  // in config.json

inline constexpr const char* special_tokens_file = "special_tokens_map.json";
inline constexpr const char* added_tokens_file = "added_tokens.json";
inline constexpr const char* vocab_file = "vocab.json";
inline constexpr const char* merges_file = "merges.txt";
inline constexpr const char* chat_template_file = "chat_template.jinja";
inline constexpr const char* processor_template_file = "chat_template.json";
inline constexpr const char* chat_templates_folder = "additional_chat_templates";

inline constexpr const char* record_file = "run.json";
inline constexpr const char* checkpoint_file = "checkpoint.safetensors";
inline constexpr const char* log_file = "log.csv";
inline constexpr const char* gradients_file = "gradients.csv";
inline constexpr const char* plot_file = "loss.svg";

/// Whether it has weights, or a run that will save some.
inline bool holds_model_or_run(const std::filesystem::path& folder) {
  const auto holds = [&](const char* name) { return is_present(folder / name); };
  return std::ranges::any_of(std::array{weights_file, shard_index_file, checkpoint_file, "pytorch_model.bin"},
                             holds) ||
         (holds(record_file) && holds(log_file)) || holds(tokenizer_config_file);
}

/// Whether a model or a run would read a file at this path, or has written it.
inline bool belongs_to_a_model(const std::filesystem::path& file) {
  constexpr std::array names = {config_file,
                                tokenizer_file,
                                generation_file,
                                tokenizer_config_file,
                                shard_index_file,
                                record_file,
                                log_file,
                                gradients_file,
                                plot_file,
                                vocab_file,
                                merges_file,
                                special_tokens_file,
                                added_tokens_file,
                                chat_template_file,
                                processor_template_file,
                                "pytorch_model.bin"};
  const bool has_the_name =
      file.extension() == ".safetensors" || std::ranges::find(names, file.filename()) != names.end();
  return has_the_name && holds_model_or_run(file.parent_path());
}

}  // namespace tinylm
