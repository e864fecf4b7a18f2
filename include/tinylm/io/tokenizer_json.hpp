// Reading and writing tokenizer.json, the format of Hugging Face's `tokenizers` library.
#pragma once

#include <filesystem>
#include <memory>
#include <nlohmann/json.hpp>

#include "tinylm/core/error.hpp"
#include "tinylm/io/hugging_face/tokenizer_folder.hpp"
#include "tinylm/io/json/file.hpp"
#include "tinylm/io/json/tokenizer_reader.hpp"
#include "tinylm/io/json/tokenizer_writer.hpp"

namespace tinylm {

/// A CharTokenizer or a BpeTokenizer. Throws ConfigError for a part that is malformed or not supported.
template <class = CompiledIfUsed>
std::shared_ptr<const Tokenizer> tokenizer_from_json(const nlohmann::json& file) {
  return detail::read_tokenizer_json(file, nlohmann::json::object());
}

/// A BPE that was read from JSON gives that JSON back.
template <class = CompiledIfUsed>
nlohmann::json tokenizer_to_json(const Tokenizer& tokenizer) {
  using Writer = detail::TokenizerWriter;
  if (const auto* read = dynamic_cast<const detail::TokenizerFromFile*>(&tokenizer)) {
    return nlohmann::json::parse(read->json);
  }
  if (const auto* bpe = dynamic_cast<const BpeTokenizer*>(&tokenizer)) return Writer::write(*bpe);
  if (const auto* chars = dynamic_cast<const CharTokenizer*>(&tokenizer)) return Writer::write(*chars);
  throw ConfigError("only a CharTokenizer or a BpeTokenizer can be written as tokenizer.json");
}

/// A folder, or the tokenizer.json in one, also gives the `roles` that the files beside it state.
/// Throws FileError, which names the file.
template <class = CompiledIfUsed>
std::shared_ptr<const Tokenizer> load_tokenizer(const std::filesystem::path& file_or_model_folder) try {
  const std::filesystem::path& path = file_or_model_folder;
  std::error_code ignored;  // reading the path reports what is wrong with it
  const bool is_folder = std::filesystem::is_directory(path, ignored);
  if (!is_folder && (path.filename() != tokenizer_file || !is_present(path))) {
    return naming_file(path.string(), [&] { return tokenizer_from_json(read_json_file(path)); });
  }
  const std::filesystem::path place = is_folder ? path : path.parent_path();
  const detail::JsonFolder folder = {Folder(place),
                                     [&](const std::string& name) { return read_json_file(place / name); }};
  const nlohmann::json config = folder.object(config_file);
  const bool is_ours = detail::describes_own_model(config);
  std::vector<TokenId> end_ids = is_ours ? std::vector<TokenId>() : detail::generation_end_ids(folder);
  if (end_ids.empty()) {
    end_ids = naming_file(folder.path_of(config_file),
                          [&] { return list_field<TokenId>(config, is_ours ? "end_ids" : "eos_token_id"); });
  }
  return detail::TokenizerFolder(folder, config).read(end_ids).first;
} catch (const ConfigError& error) {
  throw FileError(error.what());
}

}  // namespace tinylm
