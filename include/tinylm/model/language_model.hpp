#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "tinylm/model/transformer.hpp"
#include "tinylm/text/corpus.hpp"
#include "tinylm/text/tokenizer.hpp"

namespace tinylm {

/// How a model's training text was laid out. Prompts and evaluation text get the same treatment.
struct TextFormat {
  Documents documents = Documents::file;
  std::optional<TokenId> begin_id = {};
  std::vector<TokenId> end_ids = {};  // any of them ends a text; the first closes a document

  /// Whether each document stood between a begin and an end token.
  bool is_wrapped() const { return documents != Documents::file; }
};

/// A network with what it takes to read and write text. While const, it can serve many threads.
struct LanguageModel {
  Transformer<float> network;
  std::shared_ptr<const Tokenizer> tokenizer;
  TextFormat text = {};
};

}  // namespace tinylm
