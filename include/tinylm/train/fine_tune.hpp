// Gets a loaded model ready to go on training with another corpus.
#pragma once

#include <memory>
#include <utility>

#include "tinylm/train/prepare.hpp"

namespace tinylm {

/// The same weights under other options. New tokens start as the mean of the old, so they disturb nothing.
template <IsModel Network>
Network with_options(Network old, const ModelOptions& options) {
  using Scalar = Network::Scalar;
  old.parameters().check_trainable("fine-tuning");
  if (old.config() == Config(options)) return old;
  old.parameters().check_has_no_late_additions("changing the options");
  Network changed(options, old.parameters().storage());
  changed.parameters().allocate();
  for (Index id = 0; id < changed.parameters().size(); ++id) {
    Parameter<Scalar>& parameter = changed.parameters()[id];
    const Parameter<Scalar>* source = old.parameters().find(parameter.name);
    if (source == nullptr) throw ConfigError("the model has no weights for '", parameter.name, "'");
    if (source->is_frozen())
      throw ConfigError("'", parameter.name, "' is frozen, so its model's options cannot change");
    const bool can_grow = parameter.is_vocabulary_table();
    check_shape(parameter.name, source->value,
                {can_grow ? std::min(source->shape.rows, parameter.shape.rows) : parameter.shape.rows,
                 parameter.shape.cols});
    parameter.value.rowwise() = Tensor<Scalar>(source->value.colwise().mean()).row(0);
    parameter.value.topRows(source->shape.rows) = source->value;
    parameter.repack();
  }
  return changed;
}

/// Small steps, so that the model does not forget what it knows, in windows that hold its records whole.
inline TrainOptions fine_tuning_options(const Config& config, const Dataset& data) {
  TrainOptions options = {
      .steps = 200,
      .batch = 4,
      .context = std::min(std::max<Index>(256, context_for_records(data.train)), config.context),
      .schedule = {.peak_rate = 1e-4, .decay = Decay::linear, .warmup_fraction = 0.1},
      .adam = {.beta2 = 0.99, .weight_decay = 0.01},
      .scores_the_start = true};
  if (config.width > 256) return options;

  // A small model needs longer steps to learn a new kind of text, and their noise would undo what it knows of
  // the old. So batches are larger, Muon takes the blocks, and a large epsilon spares the rows of absent
  // tokens.
  options.batch = 16;
  options.schedule.peak_rate = 1e-3;
  options.adam = {.beta2 = 0.99, .epsilon = 1e-4, .weight_decay = 0.3};
  options.muon = MuonOptions();
  // A short text is soon learned by heart, so its best step comes early.
  options.eval_every = std::max<Index>(7 * data.valid.size() / (options.batch * options.context), 10);
  return options;
}

/// Continues a model that was loaded as trainable. Of `overrides`, what describes a new model has no effect.
/// A character vocabulary grows by the corpus's new characters, and the text format becomes the corpus's.
/// A corpus that was not cleaned yet is rewritten as the model's was.
template <class Network = Transformer<float>>
TrainingJobOf<Network> prepare_fine_tuning(LanguageModelOf<Network> model, CorpusSplit split,
                                           const RecipeOptions& overrides) {
  for (Corpus* part : {&split.train, &split.valid}) {
    if (part->cleaning == Cleaning()) clean(*part, Cleaning().with_rewriting_of(model.text.cleaning));
  }
  detail::learn_conditions(split, model.text);
  if (const auto* characters = dynamic_cast<const CharTokenizer*>(model.tokenizer.get())) {
    model.tokenizer = std::make_shared<CharTokenizer>(characters->extended(split.train.text()));
  }
  model.text = format_for(split.train, model.text, *model.tokenizer, overrides);
  Dataset data = tokenize(std::move(split), *model.tokenizer, model.text, overrides.parse_special);

  const Config config = model.network.config();
  Recipe recipe = {.training = fine_tuning_options(config, data)};
  const auto apply = [overrides](Recipe& changed) {
    const ModelOptions fixed = changed.model;
    overrides.apply_to(changed);
    changed.model = fixed;
    changed.model.dropout = overrides.dropout.value_or(fixed.dropout);
  };
  recipe.model = config;
  apply(recipe);
  check_split(data, config.checked_context(recipe.training.context));

  recipe.model.vocab_size = std::max(config.vocab_size, model.tokenizer->size());
  recipe.model.context = std::max(config.context, recipe.training.context);
  return {{with_options(std::move(model.network), recipe.model), model.tokenizer, model.text},
          std::move(data),
          recipe.training,
          Choices{std::nullopt, apply, recipe}};
}

}  // namespace tinylm
