// The presets.
#pragma once

#include "tinylm/train/recipes/modern.hpp"

namespace tinylm {

inline Index default_bpe_size(Preset preset) { return preset == Preset::base ? 32000 : 0; }

/// The model of the tutorials, as PyTorch would train it by default.
inline Recipe classic_recipe(const RecipeOptions& overrides) {
  Recipe recipe;
  overrides.apply_to(recipe);
  recipe.training.stride = overrides.stride.value_or(ceil_div(recipe.model.context, 2));
  return recipe;
}

inline Recipe base_recipe(const RecipeOptions& overrides) {
  Recipe recipe = {.model = {.width = 512,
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
                                .adam = {.beta2 = 0.95, .weight_decay = 0.1}}};
  overrides.apply_to(recipe);
  return recipe;
}

inline Recipe make_recipe(const RecipeOptions& overrides, TextSize text) {
  if (overrides.heads) check_count("heads", *overrides.heads, 1, 1024);
  Recipe recipe = overrides.preset == Preset::classic ? classic_recipe(overrides)
                  : overrides.preset == Preset::base  ? base_recipe(overrides)
                                                      : ModernRecipe(overrides, text).recipe();
  recipe.model.vocab_size = text.vocab_size;
  return recipe;
}

}  // namespace tinylm
