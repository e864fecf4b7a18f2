// The older form of a byte-level BPE: vocab.json and merges.txt, whose other steps the tokenizer's class
// knows.
#pragma once

#include <string_view>

#include "tinylm/io/hugging_face/tokenizer_settings.hpp"
#include "tinylm/io/json/tokenizer_reader.hpp"
#include "tinylm/io/json/tokenizer_writer.hpp"
#include "tinylm/io/text_file.hpp"
#include "tinylm/text/unicode/lines.hpp"

namespace tinylm::detail {

/// The tokenizer.json that transformers would save for them.
inline nlohmann::json tokenizer_from_vocab_and_merges(const JsonFolder& folder,
                                                      const nlohmann::json& settings) {
  BpeDefinition steps;
  if (is_tokenizer_class(settings, "Qwen2Tokenizer")) {
    steps.pre_tokenizer.pattern = SplitPattern::qwen;
    steps.normalize_nfc = true;
  } else if (!is_tokenizer_class(settings, "GPT2Tokenizer") || field_or(settings, "add_eos_token", false)) {
    throw ConfigError(
        "only GPT2Tokenizer and Qwen2Tokenizer without 'add_eos_token' are read from this file; ", "write a ",
        tokenizer_file, " with transformers' save_pretrained");
  }
  nlohmann::json file = TokenizerWriter::without_vocabulary(steps);
  file["model"]["vocab"] = folder.object(vocab_file);
  for_each_line(folder.read_text(merges_file), [&](std::string_view line) {
    if (!is_blank(line)) file["model"]["merges"].push_back(line.substr(0, line.find_last_not_of(" \t") + 1));
  });
  if (file["model"]["merges"].empty()) throw FileError(folder.path_of(merges_file), " is empty");
  const auto read = read_tokenizer_json(file, settings);
  file = TokenizerWriter::write(dynamic_cast<const BpeTokenizer&>(*read));
  const auto begin = read->find_special(special_token_names(settings).value("bos_token", ""));
  if (begin && field_or(settings, "add_bos_token", false)) {
    file["post_processor"] = TokenizerWriter::prefix_template(*read, std::array{*begin});
  }
  return file;
}

}  // namespace tinylm::detail
