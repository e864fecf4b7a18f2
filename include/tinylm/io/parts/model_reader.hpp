// Reads a model's files: a folder of ours, or one from Hugging Face.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tinylm/io/hugging_face/weights.hpp"
#include "tinylm/io/json/config.hpp"
#include "tinylm/io/load.hpp"
#include "tinylm/io/model_folder.hpp"
#include "tinylm/io/tokenizer_json.hpp"

namespace tinylm::detail {

inline Format narrowest_format(const SafetensorsFolder& files) {
  Format format = Format::f32;
  for (const std::string& name : files.names()) {
    const Format stored = stored_format(files, name);
    if (values_per_cell(stored) > values_per_cell(format)) format = stored;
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

/// Apart, so that the parsed file, which is far larger than the tokenizer, is freed before the weights come.
/// A Hugging Face model's `text` gains what the tokenizer's files say.
inline std::shared_ptr<const Tokenizer> read_tokenizer(const ModelFolder& folder, const JsonFolder& files,
                                                       const nlohmann::json& config, bool is_ours,
                                                       TextFormat& text) {
  const TokenizerFolder source(files, config);
  if (is_ours) folder.check_part(tokenizer_file, source.tokenizer_json());
  const auto [tokenizer, roles] = source.read(text.end_ids);
  if (!is_ours) text.adopt(roles);
  return tokenizer;
}

/// All of a model but its weights.
struct ModelHeader {
  nlohmann::json config;
  std::optional<Family> family;
  ModelDescription model;
  std::shared_ptr<const Tokenizer> tokenizer;
};

inline ModelHeader read_model_header(const ModelFolder& folder) {
  const nlohmann::json config = folder.read(config_file);
  const auto family = naming_file(folder.path_of(config_file), [&] { return family_of(config); });
  const JsonFolder files = {folder.files(), [&](const std::string& name) { return folder.read(name); }};
  const std::vector<TokenId> end_ids = family ? generation_end_ids(files) : std::vector<TokenId>();
  ModelDescription model = naming_file(folder.path_of(config_file), [&] {
    ModelDescription described =
        family ? hugging_face_description(config, *family, end_ids) : config_from_json(config);
    described.options = Config(described.options);
    return described;
  });
  if (family) model.text.generation_settings = settings_text(read_generation_settings(files, config));
  const auto tokenizer = read_tokenizer(folder, files, config, !family, model.text);
  return_freed_memory();
  naming_file(folder.path_of(config_file), [&] { check_ids(model, *tokenizer); });
  return {config, family, std::move(model), tokenizer};
}

inline ModelText read_model_folder(const ModelFolder& folder, const LoadOptions& options, MakeNetwork make) {
  const auto [config, family, model, tokenizer] = read_model_header(folder);
  const Format stored = narrowest_format(folder.weights());
  const Format usual = options.trainable && is_quantized(stored) ? Format::f32 : stored;
  const Storage storage = {options.weights.value_or(usual), options.trainable, options.granularity};
  const std::string origin = folder.path_of("");
  const auto make_same = [&](const ModelOptions& described, Storage wanted) -> Model<float>& {
    Model<float>& network = make(described, wanted);
    described.check_has_parts(network.config().parts);
    return network;
  };
  if (family) {
    load_hugging_face_weights(folder.weights(), origin, *family, model.options, storage, make_same);
    return {tokenizer, model.text};
  }
  Model<float>& network = make_same(model.options, storage);
  load_weights(
      network.parameters(), folder.weights(), origin, own_layout, [](const std::string&) { return false; },
      !options.weights);
  folder.check_part(config_file, config);
  folder.check_weights();
  return {tokenizer, model.text};
}

template <class>
ModelText read_model(const ModelSource& source, const LoadOptions& options, MakeNetwork make) {
  if (source.files != nullptr) return read_model_folder(ModelFolder(Folder(*source.files)), options, make);
  const ModelFolder folder(source.path);
  try {
    return read_model_folder(folder, options, make);
  } catch (const Error&) {  // A save may have come between our reads. None can while we hold the lock.
    const FolderLock lock(source.path);
    return read_model_folder(ModelFolder(source.path), options, make);
  }
}

}  // namespace tinylm::detail

#if defined(TINYLM_COMPILED)  // see core/parts/compiled.hpp
namespace tinylm {
TINYLM_COMPILED_FUNCTION(detail::read_model);
TINYLM_COMPILED_FUNCTION(load_weights);
TINYLM_COMPILED_FUNCTION(parse_json);
TINYLM_COMPILED_FUNCTION(config_to_json);
TINYLM_COMPILED_FUNCTION(config_from_json);
TINYLM_COMPILED_FUNCTION(tokenizer_from_json);
TINYLM_COMPILED_FUNCTION(tokenizer_to_json);
TINYLM_COMPILED_FUNCTION(load_tokenizer);
}  // namespace tinylm
#endif
