// Presets: a model and a way to train it that go together.
#pragma once

#include <string_view>

#include "tinylm/model/config.hpp"
#include "tinylm/nn/initialize.hpp"
#include "tinylm/train/options.hpp"

namespace tinylm {

struct Recipe {
  ModelOptions model = {};  // the vocabulary's size comes from the tokenizer
  InitOptions init = {};
  TrainOptions training = {};
  Index bpe_size = 0;  // 0: a vocabulary of characters
};

enum class Preset { classic, base, modern };

inline Recipe recipe_for(Preset preset) {
  if (preset == Preset::classic) return {.training = {.stride = 64}};
  if (preset == Preset::base) {
    return {.model = {.width = 512,
                      .heads = 8,
                      .layers = 6,
                      .context = 1024,
                      .positions = PositionKind::learned,
                      .dropout = 0.1},
            .init = {.embedding_deviation = 0.02},
            .training = {.batch = 4,
                         .schedule = {.peak_rate = 6e-4,
                                      .decay = Decay::cosine,
                                      .final_rate = 1e-6,
                                      .warmup_fraction = 0.05},
                         .adam = {.beta2 = 0.95, .weight_decay = 0.1}},
            .bpe_size = 32000};
  }
  return {.init = {.embedding_deviation = 0.3},
          .training = {.steps = 4000,
                       .batch = 8,
                       .schedule = {.peak_rate = 4e-3, .decay = Decay::cosine, .warmup_fraction = 0.03},
                       .adam = {.beta2 = 0.99, .weight_decay = 0.1}}};
}

}  // namespace tinylm
