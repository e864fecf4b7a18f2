// A recipe is a model and a way to train it. A preset proposes one, and whatever the user sets wins.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "tinylm/model/config.hpp"
#include "tinylm/model/text_format.hpp"
#include "tinylm/nn/initialize.hpp"
#include "tinylm/train/options.hpp"

namespace tinylm {

struct Recipe {
  ModelOptions model = {};
  InitOptions init = {};
  TrainOptions training = {};
};

struct TextSize {
  Index tokens;  // of the training text
  Index vocab_size;
  Index record_context = 0;  // with prompts: what holds a record
};

enum class Preset { classic, base, modern };

/// The user's part. Each is a flag of tinylm-train; what is left out is the preset's to choose.
struct RecipeOptions {
  Preset preset = Preset::modern;
  std::optional<Index> steps = {};
  std::optional<double> seconds = {};
  std::optional<Index> bpe_size = {};  // 0: a vocabulary of characters
  std::optional<Index> width = {};
  std::optional<Index> heads = {};
  std::optional<Index> layers = {};
  std::optional<Index> context = {};
  std::optional<bool> tied_head = {};
  std::optional<double> dropout = {};
  std::function<ModelOptions(const ModelOptions&)> change_model = {};  // for the other options
  std::optional<Index> batch = {};
  std::optional<Index> stride = {};
  std::optional<Index> shortlist = {};
  std::optional<double> learning_rate = {};
  std::optional<double> embedding_rate = {};
  std::optional<Decay> decay = {};
  std::optional<Index> warmup_steps = {};
  std::optional<double> weight_decay = {};
  std::optional<double> clip_norm = {};
  std::optional<bool> uses_muon = {};
  std::optional<Format> precision = {};
  std::optional<double> valid_fraction = {};
  std::optional<Index> eval_every = {};
  Index patience = 0;
  std::uint64_t seed = 0;
  bool parse_special = true;   // read names such as <|im_end|> in the corpus as control tokens
  std::string end_token = {};  // closes each document, in place of the one that the tokenizer's files name
  std::optional<TextFormat> text_format = {};  // of the run that is being resumed

  void apply_to(Recipe& recipe) const {
    const auto set = [](auto& target, const auto& wish) {
      if (wish) target = *wish;  // NOLINT(bugprone-optional-value-conversion): only some targets are optional
    };
    ModelOptions& model = recipe.model;
    if (change_model) model = change_model(model);
    set(model.width, width);
    set(model.heads, heads);
    set(model.layers, layers);
    set(model.context, context);
    set(model.tied_head, tied_head);
    set(model.dropout, dropout);

    TrainOptions& training = recipe.training;
    if (steps || seconds) {
      training.steps = steps;
      training.seconds = seconds;
    }
    set(training.context, context);
    set(training.batch, batch);
    set(training.stride, stride);
    set(training.shortlist, shortlist);
    set(training.schedule.peak_rate, learning_rate);
    set(training.adam.embedding_rate, embedding_rate);
    set(training.schedule.decay, decay);
    set(training.schedule.warmup_steps, warmup_steps);
    set(training.adam.weight_decay, weight_decay);
    set(training.clip_norm, clip_norm);
    if (uses_muon && *uses_muon != training.muon.has_value())
      training.muon = *uses_muon ? std::optional(MuonOptions()) : std::nullopt;
    set(training.precision, precision);
    set(training.eval_every, eval_every);
    training.patience = patience;
    training.seed = recipe.init.seed = seed;
    training.validate();
  }
};

}  // namespace tinylm
