// From a corpus and the user's overrides to a model and the ids to train it on.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/model/language_model.hpp"
#include "tinylm/text/bpe_trainer.hpp"
#include "tinylm/text/char_tokenizer.hpp"
#include "tinylm/text/corpus_split.hpp"
#include "tinylm/train/parts/conditioning.hpp"
#include "tinylm/train/recipes/presets.hpp"
#include "tinylm/train/trainer.hpp"

namespace tinylm {

/// Tells the user's part of a job from the recipe's. A resumed run holds the user to the first, and takes the
/// second from its checkpoint.
struct Choices {
  std::optional<Preset> preset;            // none for a fine-tune
  std::function<void(Recipe&)> overrides;  // what the user asked for
  Recipe resolved;                         // what came of it; any later change to the job is the user's too
};

/// Everything that a Trainer needs.
template <class Network>
struct TrainingJobOf {
  LanguageModelOf<Network> model;
  Dataset data;
  TrainOptions options;
  std::optional<Choices> choices = {};  // unknown for a job that was put together by hand
};

using TrainingJob = TrainingJobOf<Transformer<float>>;

/// By default a tenth of the corpus, but no more than the 100,000 characters that give a steady figure.
inline CorpusSplit hold_out(Corpus corpus, std::optional<double> fraction = {}) {
  const Index characters = corpus.code_points() - corpus.size_of_conditions(count_code_points);
  const double usual = std::min(0.1, 100'000 / static_cast<double>(std::max<Index>(characters, 1)));
  CorpusSplit split = split_corpus(std::move(corpus), fraction.value_or(usual));
  split.is_held_out = fraction != 0;
  return split;
}

/// All of a corpus's texts, or of a large one about `bytes` from all over.
inline std::vector<std::string_view> sample_texts(const Corpus& corpus, Index bytes) {
  const Index stride = std::max<Index>(ceil_div(std::ssize(corpus.text()), bytes), 1);
  std::vector<std::string_view> texts;
  Index pieces = 0;
  for (Index i = 0; i < corpus.size(); ++i) {
    for (std::string_view rest : {corpus[i].conditions, corpus[i].prompt, corpus[i].text}) {
      while (!rest.empty()) {
        const std::string_view piece = detail::first_words(rest);
        if (derive_seed(0, pieces) % stride == 0 || pieces == 0) texts.push_back(piece);
        rest.remove_prefix(piece.size());
        ++pieces;
      }
    }
  }
  return texts;
}

/// Characters for a `bpe_size` of 0. Only the training text may be shown to it.
inline std::shared_ptr<const Tokenizer> train_tokenizer(const Corpus& corpus, Index bpe_size = 0) {
  if (bpe_size == 0) return std::make_shared<CharTokenizer>(corpus.text());
  // Learning takes some 22 bytes for each byte of distinct words, and in Chinese nearly all are distinct.
  return std::make_shared<BpeTokenizer>(train_bpe(sample_texts(corpus, 32 << 20), bpe_size));
}

/// A model with random weights.
template <class = CompiledIfUsed>
LanguageModel make_model(const Recipe& recipe, std::shared_ptr<const Tokenizer> tokenizer,
                         Documents documents = Documents::file) {
  ModelOptions options = recipe.model;
  options.vocab_size = tokenizer->size();
  TextFormat format = TextFormat().for_documents(documents, *tokenizer);
  return {Transformer<float>(options, recipe.init), std::move(tokenizer), std::move(format)};
}

/// How a model whose format is `start` is to be trained on `corpus`.
inline TextFormat format_for(const Corpus& corpus, const TextFormat& start, const Tokenizer& tokenizer,
                             const RecipeOptions& overrides) {
  TextFormat format = overrides.text_format.value_or(start);
  if (!overrides.text_format || !overrides.end_token.empty()) {
    format = format.for_documents(corpus.plain_documents(), tokenizer, overrides.end_token);
  }
  // Running text that marks its own ends teaches the model to stop there.
  const bool marks_ends = overrides.parse_special && !overrides.text_format && format.end_ids.empty() &&
                          has_own_layout(tokenizer) && corpus.text().find("<eos>") != std::string_view::npos;
  if (marks_ends) format.end_ids = {*tokenizer.find_special("<eos>")};
  format.documents = corpus.plain_documents();
  format.cleaning = corpus.cleaning;
  const std::string marker = to_utf8(end_of_conditions);
  if (corpus.has_conditions() &&
      tokenizer.decode(tokenizer.encode(marker, {.allow_unknown = true})) != marker)
    throw ConfigError("`condition` needs a tokenizer that can spell its markers, such as ", marker);
  return format;
}

inline Dataset tokenize(CorpusSplit split, const Tokenizer& tokenizer, const TextFormat& format,
                        bool parse_special = true) {
  if (split.valid.size() > 0 && split.valid.wrapped() != split.train.wrapped()) {
    throw ConfigError(
        "records and running text cannot validate each other; pass `documents` line or paragraph");
  }
  return {tokenize(std::move(split.train), tokenizer, format, parse_special),
          tokenize(std::move(split.valid), tokenizer, format, parse_special), split.is_held_out};
}

/// A part that we held out must fill a window, or its loss would say little.
inline void check_split(const Dataset& data, Index context) {
  if (data.train.has_prompts())
    return static_cast<void>(RecordSequences(data.train, context));  // which may refuse
  check_holds_a_sequence("training", data.train.size(), context, "use more text or a smaller `context`");
  if (!data.is_held_out) return;
  check_holds_a_sequence("validation", data.valid.size(), context,
                         "use a smaller `context`, or another `valid_fraction`");
}

/// A new model. Without a `tokenizer`, one is built from the training text.
template <class Network = Transformer<float>>
TrainingJobOf<Network> prepare_training(CorpusSplit split, const RecipeOptions& overrides,
                                        std::shared_ptr<const Tokenizer> tokenizer = {}) {
  TextFormat start;
  detail::learn_conditions(split, start);
  if (!tokenizer)
    tokenizer = train_tokenizer(split.train, overrides.bpe_size.value_or(default_bpe_size(overrides.preset)));
  const TextFormat format = format_for(split.train, start, *tokenizer, overrides);
  Dataset data = tokenize(std::move(split), *tokenizer, format, overrides.parse_special);
  const Recipe recipe = make_recipe(
      overrides, {std::max<Index>(data.train.size(), 1), tokenizer->size(), context_for_records(data.train)});
  check_split(data, Config(recipe.model).context);
  Network network(recipe.model, recipe.init);
  Choices choices = {overrides.preset,
                     [overrides](Recipe& other) { overrides.apply_to(other); },
                     {network.config(), recipe.init, recipe.training}};
  return {{std::move(network), tokenizer, format}, std::move(data), recipe.training, std::move(choices)};
}

template <class Network>
struct TrainedModel {
  LanguageModelOf<Network> model;
  TrainProgress progress;
};

/// Everything at once: holds some text out, builds a vocabulary from the rest, and trains a new model.
template <class Network = Transformer<float>>
TrainedModel<Network> train(Corpus corpus, const RecipeOptions& overrides = {},
                            const TrainCallbacks& callbacks = {}) {
  const AwakeClock clock;
  auto job = prepare_training<Network>(hold_out(std::move(corpus), overrides.valid_fraction), overrides);
  const TrainProgress progress =
      Trainer<float>(job.model.network, job.data, job.options, clock).run(callbacks);
  return {std::move(job.model), progress};
}

}  // namespace tinylm
