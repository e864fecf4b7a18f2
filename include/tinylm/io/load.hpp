// Opens a model: a folder of ours, or one from Hugging Face.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tinylm/io/config_json.hpp"
#include "tinylm/io/hugging_face_weights.hpp"
#include "tinylm/io/model_folder.hpp"
#include "tinylm/io/tokenizer_json.hpp"

namespace tinylm {

using Weights = Format;

struct LoadOptions {
  std::optional<Weights> weights = {};                 // by default, as they are stored
  bool trainable = false;                              // for fine-tuning: also keep the exact values
  Granularity granularity = Granularity::per_channel;  // when quantizing to int8
};

namespace detail {

inline Format stored_format(const SafetensorsFolder& files) {
  Format format = Format::f32;
  for (const std::string& name : files.names()) {
    const std::string& dtype = files.find(name)->dtype;
    if (dtype == "I8" && files.file_of(name + ".scales") != nullptr) return Format::int8;
    if (dtype == "BF16") format = Format::bf16;
  }
  return format;
}

inline void check_ids(const ModelDescription& model, const Tokenizer& tokenizer) {
  const Index vocab_size = model.options.vocab_size;
  if (tokenizer.size() > vocab_size) {
    throw ConfigError("vocab_size is ", vocab_size, ", but ", tokenizer_file, " has ", tokenizer.size(),
                      " ids");
  }
  check_count("begin_id", model.text.begin_id.value_or(0), 0, vocab_size - 1);
  for (const TokenId id : model.text.end_ids) check_count("each of end_ids", id, 0, vocab_size - 1);
}

/// None for a folder of ours.
inline std::optional<Family> family_of(const nlohmann::json& config) {
  if (required_field<std::string>(config, "model_type") == own_model_type) return std::nullopt;
  return required_field<Family>(config, "model_type");
}

inline std::vector<TokenId> generation_end_ids(const ModelFolder& folder) {
  const std::string path = folder.path_of(generation_file);
  if (!is_present(path)) return {};
  return naming_file(path, [&] { return list_field<TokenId>(folder.read(generation_file), "eos_token_id"); });
}

/// transformers 5 keeps the template in a file of its own.
inline void read_chat_settings(const ModelFolder& folder, TextFormat& text) {
  if (is_present(folder.path_of(tokenizer_config_file))) {
    const nlohmann::json settings = folder.read(tokenizer_config_file);
    const auto text_at = [&](const char* pointer) {
      const nlohmann::json::json_pointer place(pointer);
      return settings.contains(place) && settings[place].is_string() ? settings[place].get<std::string>()
                                                                     : "";
    };
    text.pad_token = text_at("/pad_token") + text_at("/pad_token/content");
    text.chat_template = text_at("/chat_template");
  }
  if (const std::string path = folder.path_of("chat_template.jinja"); is_present(path)) {
    text.chat_template = Utf8Stream().push(read_small_file(path));
  }
}

/// Apart, so that the parsed file, which is far larger than the tokenizer, is freed before the weights come.
inline std::shared_ptr<const Tokenizer> read_tokenizer(const ModelFolder& folder, bool is_ours) {
  const nlohmann::json vocabulary = folder.read(tokenizer_file);
  if (is_ours) folder.check_part(tokenizer_file, vocabulary);
  return naming_file(folder.path_of(tokenizer_file), [&] { return tokenizer_from_json(vocabulary); });
}

/// A template, so that a project can compile the readers once: see examples/programs/library.hpp.
template <class = void>
LanguageModel load_from(const ModelFolder& folder, const LoadOptions& options) {
  const nlohmann::json config = folder.read(config_file);
  const auto family = naming_file(folder.path_of(config_file), [&] { return family_of(config); });
  const std::vector<TokenId> end_ids = family ? generation_end_ids(folder) : std::vector<TokenId>();
  ModelDescription model = naming_file(folder.path_of(config_file), [&] {
    ModelDescription described =
        family ? hugging_face_description(config, *family, end_ids) : config_from_json(config);
    described.options = Config(described.options);
    return described;
  });
  if (family) read_chat_settings(folder, model.text);
  const auto tokenizer = read_tokenizer(folder, !family);
  return_freed_memory();
  naming_file(folder.path_of(config_file), [&] { check_ids(model, *tokenizer); });

  const Format stored = stored_format(folder.weights());
  const Format usual = options.trainable && stored == Format::int8 ? Format::f32 : stored;
  const Storage storage = {options.weights.value_or(usual), options.trainable, options.granularity};
  const std::string origin = folder.path_of("");
  if (family) {
    return {load_hugging_face_weights(folder.weights(), origin, *family, model.options, storage), tokenizer,
            model.text};
  }
  Transformer<float> network(model.options, stored == Format::int8 ? Storage{stored, false} : storage);
  load_weights(network.parameters(), folder.weights(), origin, own_layout,
               [](const std::string&) { return false; });
  folder.check_part(config_file, config);
  folder.check_weights();
  if (network.parameters().storage().format != storage.format) network = network.converted(storage);
  return {std::move(network), tokenizer, model.text};
}

}  // namespace detail

inline LanguageModel load(const std::filesystem::path& path, const LoadOptions& options = {}) {
  const ModelFolder folder(path);
  try {
    return detail::load_from(folder, options);
  } catch (const Error&) {  // A save may have come between our reads. None can while we hold the lock.
    const FolderLock lock(path);
    return detail::load_from(ModelFolder(path), options);
  }
}

}  // namespace tinylm
