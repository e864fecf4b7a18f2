// From a corpus and a recipe to a model and the ids to train it on.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/model/language_model.hpp"
#include "tinylm/text/bpe_trainer.hpp"
#include "tinylm/text/char_tokenizer.hpp"
#include "tinylm/train/recipe.hpp"
#include "tinylm/train/trainer.hpp"

namespace tinylm {

/// A tenth of the corpus, but no more than the 100,000 characters that give a steady figure.
inline double default_valid_fraction(const Corpus& corpus) {
  return std::min(0.1, 100'000 / static_cast<double>(std::max<Index>(corpus.code_points(), 1)));
}

/// Characters for a `bpe_size` of 0. Only the training text may be shown to it.
inline std::shared_ptr<const Tokenizer> train_tokenizer(const Corpus& corpus, Index bpe_size = 0) {
  if (bpe_size == 0) return std::make_shared<CharTokenizer>(corpus.text());
  std::vector<std::string_view> texts;
  for (Index i = 0; i < corpus.size(); ++i) {
    if (!corpus[i].prompt.empty()) texts.push_back(corpus[i].prompt);
    texts.push_back(corpus[i].text);
  }
  return std::make_shared<BpeTokenizer>(train_bpe(texts, bpe_size));
}

/// The begin and end tokens are ours, or those of a published tokenizer.
inline TextFormat text_format_for(const Tokenizer& tokenizer, Documents documents) {
  TextFormat format{documents};
  if (!format.is_wrapped()) return format;
  for (const char* name : {"<bos>", "<|begin_of_text|>", "<s>"}) {
    if (!format.begin_id) format.begin_id = tokenizer.find_special(name);
  }
  for (const char* name : {"<eos>", "<|endoftext|>", "<|end_of_text|>", "</s>"}) {
    if (const auto id = tokenizer.find_special(name)) format.end_ids.push_back(*id);
  }
  return format;
}

/// A model with random weights.
inline LanguageModel make_model(const Recipe& recipe, std::shared_ptr<const Tokenizer> tokenizer,
                                Documents documents = Documents::file) {
  ModelOptions options = recipe.model;
  options.vocab_size = tokenizer->size();
  TextFormat format = text_format_for(*tokenizer, documents);
  return {Transformer<float>(options, recipe.init), std::move(tokenizer), std::move(format)};
}

inline Dataset tokenize(const CorpusSplit& split, const LanguageModel& model) {
  return {tokenize(split.train, *model.tokenizer, model.text),
          tokenize(split.valid, *model.tokenizer, model.text)};
}

/// Refuses a dataset in which either part of a split is shorter than one window.
inline void check_split(const Dataset& data, Index context) {
  check_holds_a_window("training", data.train.size(), context);
  check_holds_a_window("validation", data.valid.size(), context);
}

struct TrainedModel {
  LanguageModel model;
  TrainProgress progress;
};

/// Everything at once: holds some text out, builds a vocabulary from the rest, and trains a new model.
inline TrainedModel train(Corpus corpus, const Recipe& recipe = recipe_for(Preset::modern),
                          const TrainCallbacks& callbacks = {}) {
  const double valid_fraction = default_valid_fraction(corpus);
  const CorpusSplit split = split_corpus(std::move(corpus), valid_fraction);
  LanguageModel model = make_model(recipe, train_tokenizer(split.train, recipe.bpe_size),
                                   split.train.wrapped() ? Documents::line : Documents::file);
  const Dataset data = tokenize(split, model);
  check_split(data, model.network.config().checked_context(recipe.training.context));
  const TrainProgress progress = train(model.network, data, recipe.training, callbacks);
  return {std::move(model), progress};
}

}  // namespace tinylm
