#pragma once

#include <memory>
#include <optional>
#include <string>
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

  // Of a Hugging Face model; kept so that an export has them too.
  std::string pad_token = {};
  std::string chat_template = {};

  Cleaning cleaning = {};

  /// Whether each document stood between a begin and an end token.
  bool is_wrapped() const { return documents != Documents::file; }

  /// What comes before a document. Without a begin token, that is the end of the one before.
  std::optional<TokenId> opening_id() const { return begin_id || end_ids.empty() ? begin_id : end_ids[0]; }

  /// This format for text that is cut another way. Our own <bos> and <eos> mean something only around
  /// documents; a published tokenizer's tokens are known by their names.
  TextFormat for_documents(Documents new_documents, const Tokenizer& tokenizer) const {
    TextFormat format = *this;
    format.documents = new_documents;
    if (!format.is_wrapped() && tokenizer.find_special("<bos>")) return {.cleaning = cleaning};
    if (!format.is_wrapped() || !end_ids.empty()) return format;
    for (const char* name : {"<bos>", "<|begin_of_text|>", "<s>"}) {
      if (!format.begin_id) format.begin_id = tokenizer.find_special(name);
    }
    for (const char* name : {"<eos>", "<|endoftext|>", "<|end_of_text|>", "</s>"}) {
      if (const auto id = tokenizer.find_special(name)) format.end_ids.push_back(*id);
    }
    return format;
  }
};

/// A network with what it takes to read and write text. While const, it can serve many threads.
struct LanguageModel {
  Transformer<float> network;
  std::shared_ptr<const Tokenizer> tokenizer;
  TextFormat text = {};

  /// How to cut a plain text for this model. After records, it is running text.
  Documents plain_text_documents() const {
    return text.documents == Documents::record ? Documents::file : text.documents;
  }
};

}  // namespace tinylm
