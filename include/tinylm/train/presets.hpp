// The presets. docs/recipe.md gives the measurements behind the rule of `modern`.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "tinylm/train/recipe.hpp"

namespace tinylm {

struct TextSize {
  Index tokens;  // of the training text
  Index vocab_size;
};

inline Index default_bpe_size(Preset preset) { return preset == Preset::base ? 32000 : 0; }

/// The model of the tutorials, as PyTorch would train it by default.
inline Recipe classic_recipe(const RecipeOptions& wishes) {
  Recipe recipe;
  wishes.apply_to(recipe);
  recipe.training.stride = wishes.stride.value_or(ceil_div(recipe.model.context, 2));
  return recipe;
}

inline Recipe base_recipe(const RecipeOptions& wishes) {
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
  wishes.apply_to(recipe);
  return recipe;
}

/// A small Qwen3 under Muon, fitted to the text and the budget. The user's wishes are applied after each
/// choice, so that the later ones follow them.
class ModernRecipe {
 public:
  ModernRecipe(const RecipeOptions& wishes, TextSize text) : wishes_(wishes), text_(text) {
    // A shortlist pays once it is a small part of the vocabulary.
    if (text.vocab_size >= 1024)
      training().shortlist = round_up(std::llround(9 * std::sqrt(text.vocab_size)), 64);
    for (const auto choose : {&ModernRecipe::choose_size, &ModernRecipe::choose_batch,
                              &ModernRecipe::choose_rate, &ModernRecipe::choose_regularization}) {
      wishes_.apply_to(recipe_);
      (this->*choose)();
    }
    wishes_.apply_to(recipe_);
  }

  const Recipe& recipe() const { return recipe_; }

 private:
  static constexpr double tokens_per_weight = 12;

  /// The largest model that the budget can show `tokens_per_weight` tokens for each weight of its blocks.
  /// They have at most two weights for each token of the text.
  void choose_size() {
    constexpr std::array widths = {512, 384, 256, 256, 192, 128, 128, 96, 64, 64, 64};
    constexpr std::array layers = {8, 8, 8, 6, 6, 6, 4, 4, 4, 3, 2};
    for (std::size_t i = 0; i < widths.size(); ++i) {
      set_size(widths[i], layers[i]);
      if (block_weights() <=
          std::min(affordable_tokens() / tokens_per_weight, 2.0 * static_cast<double>(text_.tokens)))
        break;
    }
  }

  /// Thin blocks: a narrow feed-forward layer, and up to four heads on each key and value.
  void set_size(Index width, Index layers) {
    ModelOptions& size = model();
    size.width = width;
    size.layers = layers;
    size.heads = size.kv_heads = size.hidden = 0;
    wishes_.apply_to(recipe_);
    // Heads of about 32 features, and of an even number, which rotary positions need.
    const Index sharing = std::max<Index>(size.kv_heads, 1);
    if (size.heads <= 0) {
      size.heads = round_up(std::clamp<Index>(size.width / 32, 1, 1024), sharing);
      while (size.heads > sharing && size.width % (2 * size.heads) != 0) size.heads -= sharing;
    }
    if (!wishes_.width) size.width = round_up(size.width, 2 * size.heads);
    size.kv_heads = ceil_div(size.heads, 4);
    while (size.heads % size.kv_heads != 0) ++size.kv_heads;
    size.hidden = round_up(std::max<Index>(size.width, 1) * 3 / 2, 32);
  }

  /// Longer runs gain from larger batches. A small text ends the run before its time is up.
  void choose_batch() {
    if (training().steps) return;
    const auto context = static_cast<double>(std::max<Index>(model().context, 1));
    const double batch_tokens = 0.9 * std::sqrt(std::min(affordable_tokens(), useful_tokens()));
    training().batch =
        wishes_.batch.value_or(std::clamp<Index>(2 * std::llround(batch_tokens / context / 2), 2, 256));
  }

  void choose_rate() {
    const double rate = 0.012 * std::sqrt(64 / static_cast<double>(std::max<Index>(model().width, 64)));
    training().schedule.peak_rate = rounded(rate);
  }

  /// Weight decay forgets in one epoch, so nothing is learned by heart. Dropout grows with the epochs
  /// and with the weights for each token. A table that is large for its text is used twice.
  void choose_regularization() {
    const auto tokens = static_cast<double>(text_.tokens);
    const double epoch_steps = std::max(tokens / step_tokens(), 20.0);
    const double epochs =
        (training().steps ? affordable_tokens() : std::min(affordable_tokens(), useful_tokens())) / tokens;
    training().adam.weight_decay = rounded(1 / (training().schedule.peak_rate * epoch_steps));
    const auto table_weights = static_cast<double>(text_.vocab_size * model().width);
    const double temptation = epochs * (block_weights() + table_weights) / tokens;
    model().dropout = epochs > 2 ? rounded(std::clamp(0.04 * std::log2(temptation / 4), 0.0, 0.3)) : 0;
    model().tied_head = epochs > 4 && 4 * table_weights > tokens;
    wishes_.apply_to(recipe_);
    training().adam.head_rate = model().tied_head ? 2 : 1;
    if (training().seconds)
      training().most_steps = std::max<Index>(std::llround(useful_tokens() / step_tokens()), 200);
  }

  double block_weights() { return 7 * std::pow(model().width, 2) * static_cast<double>(model().layers); }
  double step_tokens() { return static_cast<double>(training().batch * std::max<Index>(model().context, 1)); }
  /// More epochs than these would only teach the text by heart, and a short text is learned sooner.
  double useful_tokens() const {
    const auto tokens = static_cast<double>(text_.tokens);
    return tokens * std::clamp(std::sqrt(tokens) / 25, 8.0, 30.0);
  }

  /// The budget in tokens. A time is converted at a nominal speed, so the same job always gets the same
  /// model.
  double affordable_tokens() {
    if (training().steps) return static_cast<double>(*training().steps) * step_tokens();
    const auto width = static_cast<double>(model().width);
    // The optimizer passes over the whole vocabulary even if the head does not.
    const Index head_rows =
        (training().shortlist > 0 ? training().shortlist : text_.vocab_size) + text_.vocab_size / 5;
    const double weights = block_weights() + width * static_cast<double>(head_rows);
    const double core_seconds = 1.9e-11 * weights + 1.35e-8 * width * static_cast<double>(model().layers);
    const bool is_bf16 = training().precision.value_or(fastest_training_format()) == Format::bf16;
    const double slowness = is_bf16 && instruction_set().has_dot_product(Format::bf16) ? 1
                            : instruction_set().name.starts_with("avx512")             ? 1.6
                                                                                       : 3;
    return *training().seconds * std::min(thread_count(), 8) / (slowness * core_seconds);
  }

  /// To four decimals, so that the printed flags repeat the run exactly.
  static double rounded(double value) { return std::round(value * 1e4) / 1e4; }

  ModelOptions& model() { return recipe_.model; }
  TrainOptions& training() { return recipe_.training; }

  const RecipeOptions& wishes_;
  TextSize text_;
  Recipe recipe_ = {
      .model = {.positions = PositionKind::rotary,
                .norm = NormKind::rms,
                .activation = ActivationKind::swiglu,
                .qkv_bias = false,
                .attention_output_bias = false,
                .feed_forward_bias = false,
                .query_key_norm = true,
                .rope_theta = 1000},
      .init = {.embedding_deviation = 0.1, .silent_branches = true},
      .training = {.seconds = 60,
                   .batch = 8,
                   .schedule = {.decay = Decay::linear, .warmup_fraction = 0.03, .hold_fraction = 0.3},
                   .adam = {.beta2 = 0.99, .embedding_rate = 4},
                   .muon = MuonOptions()}};
};

inline Recipe make_recipe(const RecipeOptions& wishes, TextSize text) {
  if (wishes.heads) check_count("heads", *wishes.heads, 1, 1024);
  Recipe recipe = wishes.preset == Preset::classic ? classic_recipe(wishes)
                  : wishes.preset == Preset::base  ? base_recipe(wishes)
                                                   : ModernRecipe(wishes, text).recipe();
  recipe.model.vocab_size = text.vocab_size;
  return recipe;
}

}  // namespace tinylm
