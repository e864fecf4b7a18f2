// Language models that a test makes in an instant.
#pragma once

#include "tinylm/tinylm.hpp"

namespace tinylm::test::generation {

/// A model that puts `script[p]` first at position p, whatever it reads, and `second` next.
inline LanguageModel scripted(std::shared_ptr<const Tokenizer> tokenizer, const std::vector<TokenId>& script,
                              TokenId second = 0, Index spare_rows = 0) {
  Transformer<float> network({.vocab_size = tokenizer->size() + spare_rows,
                              .width = 16,
                              .context = 16,
                              .positions = PositionKind::learned,
                              .norm = NormKind::rms},
                             Storage{});
  ParameterTable<float>& table = network.parameters();
  table.allocate();
  table[table.find("positions.weight")->id].value.setIdentity();
  table[table.find("final_norm.weight")->id].value.setOnes();
  Parameter<float>& head = table[table.find("head.weight")->id];
  head.value.row(second).setConstant(10);
  for (Index position = 0; position < std::ssize(script); ++position)
    head.value(script[position], position) = 20;
  head.repack();
  return {std::move(network), std::move(tokenizer)};
}

inline std::shared_ptr<const Tokenizer> bytes() { return std::make_shared<BpeTokenizer>(train_bpe({}, 259)); }

inline LanguageModel random_model(ModelOptions options, Format format = Format::f32) {
  LanguageModel model =
      make_model({.model = std::move(options)}, std::make_shared<CharTokenizer>("abcdefg\n"));
  model.network.parameters().convert({format, false});
  return model;
}

}  // namespace tinylm::test::generation
