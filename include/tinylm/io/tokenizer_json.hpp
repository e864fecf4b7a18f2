// Reading and writing tokenizer.json, the format of Hugging Face's `tokenizers` library.
#pragma once

#include <filesystem>
#include <memory>
#include <nlohmann/json.hpp>

#include "tinylm/io/json_file.hpp"
#include "tinylm/text/char_tokenizer.hpp"

namespace tinylm {

inline std::shared_ptr<const Tokenizer> tokenizer_from_json(const nlohmann::json& file) {
  const nlohmann::json& vocab = file.at("model").at("vocab");
  std::vector<std::string> tokens(vocab.size());
  for (const auto& [token, id] : vocab.items()) tokens.at(id.get<std::size_t>()) = token;
  std::string characters;
  for (std::size_t id = CharTokenizer::unk_id + 1; id < tokens.size(); ++id) characters += tokens[id];
  return std::make_shared<CharTokenizer>(CharTokenizer::from_characters(characters));
}

inline nlohmann::json tokenizer_to_json(const Tokenizer& tokenizer) {
  nlohmann::json file = nlohmann::json::parse(R"({"version": "1.0", "truncation": null, "padding": null,
      "normalizer": null, "pre_tokenizer": null, "post_processor": null, "decoder": {"type": "Fuse"},
      "model": {"type": "BPE", "unk_token": "<unk>", "merges": []}})");
  for (const AddedToken& token : CharTokenizer::added_tokens()) {
    file["added_tokens"].push_back({{"id", token.id},
                                    {"content", token.content},
                                    {"special", true},
                                    {"normalized", false},
                                    {"single_word", false},
                                    {"lstrip", false},
                                    {"rstrip", false}});
  }
  for (TokenId id = 0; id < tokenizer.size(); ++id) {
    file["model"]["vocab"][std::string(tokenizer.token_bytes(id))] = id;
  }
  return file;
}

inline std::shared_ptr<const Tokenizer> load_tokenizer(const std::filesystem::path& file_or_model_folder) {
  const std::filesystem::path path = std::filesystem::is_directory(file_or_model_folder)
                                         ? file_or_model_folder / "tokenizer.json"
                                         : file_or_model_folder;
  const nlohmann::json file = read_json_file(path);
  try {
    return tokenizer_from_json(file);
  } catch (const std::exception& error) {
    throw FileError(path.string(), ": ", error.what());
  }
}

}  // namespace tinylm
