#pragma once

#include <memory>

#include "tinylm/model/text_format.hpp"
#include "tinylm/model/transformer.hpp"
#include "tinylm/text/tokenizer.hpp"

namespace tinylm {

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
