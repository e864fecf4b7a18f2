// Gets a loaded model ready to go on training with another corpus.
#pragma once

#include <memory>
#include <utility>

#include "tinylm/train/prepare.hpp"

namespace tinylm {

/// Small steps, so that the model does not forget what it knows. A small model needs larger ones.
inline TrainOptions fine_tuning_options(const Config& config) {
  return {.steps = 200,
          .batch = 4,
          .context = std::min<Index>(config.context, 256),
          .schedule = {.peak_rate = config.width > 256 ? 1e-4 : 5e-4,
                       .decay = Decay::linear,
                       .warmup_fraction = 0.1},
          .adam = {.beta2 = 0.99, .weight_decay = 0.01}};
}

/// The same weights under other options. New tokens start as the mean of the old, so they disturb nothing.
inline Transformer<float> with_options(Transformer<float> old, const ModelOptions& options) {
  old.parameters().check_trainable("fine-tuning");
  if (old.config() == Config(options)) return old;
  Transformer<float> changed(options, old.parameters().storage());
  changed.parameters().allocate();
  for (Index id = 0; id < changed.parameters().size(); ++id) {
    Parameter<float>& parameter = changed.parameters()[id];
    const Parameter<float>* source = old.parameters().find(parameter.name);
    if (source == nullptr) throw ConfigError("the model has no weights for '", parameter.name, "'");
    const bool can_grow = parameter.is_vocabulary_table();
    check_shape(parameter.name, source->value,
                {can_grow ? std::min(source->shape.rows, parameter.shape.rows) : parameter.shape.rows,
                 parameter.shape.cols});
    parameter.value.rowwise() = Tensor<float>(source->value.colwise().mean()).row(0);
    parameter.value.topRows(source->shape.rows) = source->value;
    parameter.repack();
  }
  return changed;
}

/// A character vocabulary grows by the corpus's new characters, and the text format becomes the corpus's.
inline LanguageModel adapt_to(LanguageModel model, const Corpus& corpus, Documents documents,
                              double dropout) {
  if (const auto* characters = dynamic_cast<const CharTokenizer*>(model.tokenizer.get())) {
    model.tokenizer = std::make_shared<CharTokenizer>(characters->extended(corpus.text()));
  }
  if (model.text.end_ids.empty()) model.text = text_format_for(*model.tokenizer, documents);
  model.text.documents = documents;
  ModelOptions options = model.network.config();
  options.vocab_size = std::max(options.vocab_size, model.tokenizer->size());
  options.dropout = dropout;
  return {with_options(std::move(model.network), options), model.tokenizer, model.text};
}

}  // namespace tinylm
