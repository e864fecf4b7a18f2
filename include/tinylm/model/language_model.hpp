#pragma once

#include <memory>

#include "tinylm/model/text_format.hpp"
#include "tinylm/model/transformer.hpp"
#include "tinylm/text/tokenizer.hpp"

namespace tinylm {

/// A network with what it takes to read and write text. While const, it can serve many threads.
template <class Network>
struct LanguageModelOf {
  Network network;
  std::shared_ptr<const Tokenizer> tokenizer;
  TextFormat text = {};

  /// How to cut a plain text for this model. After records, it is running text.
  Documents plain_text_documents() const {
    return text.documents == Documents::record ? Documents::file : text.documents;
  }
};

using LanguageModel = LanguageModelOf<Transformer<float>>;

/// A language model with any network, which must outlive this.
struct LanguageModelView {
  template <class Network>
  LanguageModelView(const LanguageModelOf<Network>& model)
      : network(model.network), tokenizer(model.tokenizer), text(model.text) {}

  const Model<float>& network;
  const std::shared_ptr<const Tokenizer>& tokenizer;
  const TextFormat& text;
};

}  // namespace tinylm
