// Reading and writing tokenizer.json, the format of Hugging Face's `tokenizers` library.
#pragma once

#include <filesystem>
#include <memory>
#include <nlohmann/json.hpp>

#include "tinylm/core/error.hpp"
#include "tinylm/io/json_file.hpp"
#include "tinylm/io/tokenizer_json_reader.hpp"
#include "tinylm/io/tokenizer_json_writer.hpp"

namespace tinylm {

/// A CharTokenizer or a BpeTokenizer. Throws ConfigError for a part that is malformed or not supported.
inline std::shared_ptr<const Tokenizer> tokenizer_from_json(const nlohmann::json& file) {
  try {
    return detail::TokenizerReader(file).read();
  } catch (const InputError& error) {
    throw ConfigError("malformed tokenizer: ", error.what());
  } catch (const nlohmann::json::exception& error) {
    throw ConfigError("malformed tokenizer: ", detail::json_error_reason(error));
  }
}

inline nlohmann::json tokenizer_to_json(const Tokenizer& tokenizer) {
  using Writer = detail::TokenizerWriter;
  if (const auto* bpe = dynamic_cast<const BpeTokenizer*>(&tokenizer)) return Writer::write(*bpe);
  if (const auto* chars = dynamic_cast<const CharTokenizer*>(&tokenizer)) return Writer::write(*chars);
  throw ConfigError("only a CharTokenizer or a BpeTokenizer can be written as tokenizer.json");
}

/// Throws FileError, which names the file.
inline std::shared_ptr<const Tokenizer> load_tokenizer(const std::filesystem::path& file_or_model_folder) {
  std::error_code ignored;  // reading the path reports what is wrong with it
  const bool is_folder = std::filesystem::is_directory(file_or_model_folder, ignored);
  const auto path = is_folder ? file_or_model_folder / "tokenizer.json" : file_or_model_folder;
  try {
    return tokenizer_from_json(read_json_file(path));
  } catch (const ConfigError& error) {
    throw FileError(path.string(), ": ", error.what());
  }
}

}  // namespace tinylm
