// A tiny ChatML model with random weights.
#pragma once

#include "support.hpp"
#include "tinylm/tinylm.hpp"

namespace tinylm::test {

inline constexpr const char* plain_chatml =
    R"({% for m in messages %}{{ '<|im_start|>' ~ m.role ~ '\n' ~ m.content ~ '<|im_end|>\n' }}{% endfor %})"
    R"({{ '<|im_start|>assistant\n' }})";

/// Id 0 ends a text, 1 begins a turn and 2 ends it.
inline LanguageModel chat_model(std::string chat_template = plain_chatml) {
  const std::array<std::string_view, 1> text = {"system\n\n user\n\n assistant\n\n"};
  BpeDefinition vocabulary = train_bpe(text, 280).definition();
  for (TokenId id = 0; const char* name : {"<|endoftext|>", "<|im_start|>", "<|im_end|>"}) {
    vocabulary.tokens[id] = vocabulary.added_tokens[id].content = name;
    ++id;
  }
  LanguageModel model =
      make_model({.model = {.width = 16, .context = 256}}, std::make_shared<BpeTokenizer>(vocabulary));
  model.text = {.end_ids = {0}, .chat_template = std::move(chat_template)};
  return model;
}

}  // namespace tinylm::test
