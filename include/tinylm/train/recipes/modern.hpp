// The rule by which the default preset fits itself to a job. docs/recipe.md gives its measurements.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "tinylm/train/recipe.hpp"

namespace tinylm {

/// A small Qwen3 under Muon. The user's overrides are applied before each choice, so that it follows them,
/// and after the last, so that they win.
class ModernRecipe {
 public:
  ModernRecipe(const RecipeOptions& overrides, TextSize text) : overrides_(overrides), text_(text) {
    for (const auto choose : {&ModernRecipe::choose_windows, &ModernRecipe::choose_size,
                              &ModernRecipe::choose_batch, &ModernRecipe::choose_rate,
                              &ModernRecipe::choose_regularization, &ModernRecipe::choose_head_rate}) {
      overrides_.apply_to(recipe_);
      (this->*choose)();
    }
    overrides_.apply_to(recipe_);
  }

  const Recipe& recipe() const { return recipe_; }

 private:
  struct Size {
    Index width;
    Index layers;
  };

  static constexpr std::array<Size, 11> sizes = {{{512, 8},
                                                  {384, 8},
                                                  {256, 8},
                                                  {256, 6},
                                                  {192, 6},
                                                  {128, 6},
                                                  {128, 4},
                                                  {96, 4},
                                                  {64, 4},
                                                  {64, 3},
                                                  {64, 2}}};

  /// A window holds a whole record. A shortlist pays once it is a small part of the vocabulary. A number of
  /// steps needs a batch before it is a number of tokens.
  void choose_windows() {
    model().context = std::clamp<Index>(text_.record_context, 128, 4096);
    if (text_.vocab_size >= 1024)
      training().shortlist = round_up(std::llround(9 * std::sqrt(text_.vocab_size)), 64);
    if (const auto steps = training().steps)
      training().batch = even_batch(std::clamp(8 * std::sqrt(static_cast<double>(*steps) / 2500), 8.0, 64.0));
  }

  /// The largest model whose blocks have a weight for each 12 tokens of the budget at most, and two for each
  /// token of the text.
  void choose_size() {
    for (const Size size : sizes) {
      set_size(size);
      if (block_weights() <= std::min(affordable_tokens() / 12, 2 * text_tokens())) break;
    }
  }

  /// Thin blocks: a narrow feed-forward layer, and up to four heads on each key and value.
  void set_size(Size size) {
    ModelOptions& shape = model();
    shape.width = size.width;
    shape.layers = size.layers;
    shape.heads = shape.kv_heads = 0;  // stays 0 unless the user chose it
    overrides_.apply_to(recipe_);
    // Heads of about 32 features, and of an even number, which rotary positions need.
    const Index sharing = std::max<Index>(shape.kv_heads, 1);
    if (shape.heads <= 0) {
      shape.heads = round_up(std::clamp<Index>(shape.width / 32, 1, 1024), sharing);
      while (shape.heads > sharing && shape.width % (2 * shape.heads) != 0) shape.heads -= sharing;
    }
    if (!overrides_.width) shape.width = round_up(shape.width, 2 * shape.heads);
    shape.kv_heads = ceil_div(shape.heads, 4);
    while (shape.heads % shape.kv_heads != 0) ++shape.kv_heads;
    shape.hidden = round_up(std::max<Index>(shape.width, 1) * 3 / 2, 32);
    overrides_.apply_to(recipe_);
  }

  /// A timed run has about as many tokens in a step as it has steps.
  void choose_batch() {
    if (training().seconds) training().batch = even_batch(0.9 * std::sqrt(planned_tokens()) / context());
  }

  void choose_rate() { training().schedule.peak_rate = usual_rate(); }

  /// Weight decay forgets in one epoch, so nothing is learned by heart. Dropout grows with the epochs and
  /// with the weights for each token. A table that is large for its text is used twice.
  void choose_regularization() {
    const double epochs = planned_tokens() / text_tokens();
    const double epoch_steps = std::max(text_tokens() / step_tokens(), 20.0);
    // A rate below ours must not raise the decay, which would then outweigh the updates.
    const double rate = std::max(training().schedule.peak_rate, usual_rate());
    training().adam.weight_decay = rounded(std::min(1 / (rate * epoch_steps), 1.5));

    const auto table_weights = static_cast<double>(text_.vocab_size * model().width);
    const double exposure = epochs * (block_weights() + table_weights) / text_tokens();
    model().dropout = epochs > 2 ? rounded(std::clamp(0.04 * std::log2(exposure / 4), 0.0, 0.3)) : 0;
    model().tied_head = epochs > 4 && 4 * table_weights > text_tokens();
    if (training().seconds)
      training().most_steps = std::max<Index>(std::llround(useful_tokens() / step_tokens()), 100);
  }

  /// A tied head is the embedding too.
  void choose_head_rate() {
    if (model().tied_head) training().adam.head_rate = overrides_.embedding_rate.value_or(2);
  }

  double usual_rate() {
    return rounded(0.012 * std::sqrt(64 / static_cast<double>(std::max<Index>(model().width, 64))));
  }

  double block_weights() {
    const ModelOptions& shape = model();
    const auto width = static_cast<double>(shape.width);
    const double shared =
        shape.kv_heads > 0 ? static_cast<double>(shape.kv_heads) / static_cast<double>(shape.heads) : 1;
    const auto hidden = static_cast<double>(shape.hidden > 0 ? shape.hidden : shape.default_hidden());
    return static_cast<double>(shape.layers) * width * (2 * width * (1 + shared) + 3 * hidden);
  }

  double context() { return static_cast<double>(std::max<Index>(model().context, 1)); }
  double step_tokens() { return static_cast<double>(training().batch) * context(); }
  double text_tokens() const { return static_cast<double>(text_.tokens); }

  /// More epochs than these would only teach the text by heart. That is soonest if its tokens seldom repeat.
  double useful_tokens() const {
    const double uses_of_a_token = text_tokens() / static_cast<double>(text_.vocab_size);
    return text_tokens() * std::min(2.8 * std::sqrt(uses_of_a_token), 30.0);
  }

  double planned_tokens() {
    return training().steps ? affordable_tokens() : std::min(affordable_tokens(), useful_tokens());
  }

  /// The budget in tokens. A time is converted at a nominal speed, so a job always gets the same model.
  double affordable_tokens() {
    if (training().steps) return static_cast<double>(*training().steps) * step_tokens();
    // A token's seconds on one core with bf16 instructions: for each weight that it meets, for each feature
    // of each block, and for each such feature and position of attention.
    constexpr double per_weight = 1.9e-11, per_feature = 1e-8, per_position = 2.7e-11;
    // The optimizer passes over all of the vocabulary, at about a fifth of the head's cost.
    const Index scored = training().shortlist > 0 ? training().shortlist : text_.vocab_size;
    const Index table_weights = model().width * (scored + text_.vocab_size / 5);
    const double seconds =
        per_weight * (block_weights() + static_cast<double>(table_weights)) +
        (per_feature + per_position * context()) * static_cast<double>(model().width * model().layers);
    const bool is_bf16 = training().precision.value_or(fastest_training_format()) == Format::bf16;
    const double slowness = is_bf16 && instruction_set().has_dot_product(Format::bf16) ? 1
                            : instruction_set().name.starts_with("avx512")             ? 1.6
                                                                                       : 3;
    const Index cores = std::min(useful_cores(), overrides_.batch.value_or(useful_cores()));
    return *training().seconds * static_cast<double>(cores) / (slowness * seconds);
  }

  static Index useful_cores() { return std::min(thread_count(), 8); }

  /// About `windows`, and the same number for each core.
  static Index even_batch(double windows) {
    const Index cores = std::max<Index>(useful_cores(), 2);
    return cores * std::max<Index>(std::llround(std::min(windows, 256.0) / static_cast<double>(cores)), 1);
  }

  /// To four decimals, so that the printed flags repeat the run exactly.
  static double rounded(double value) { return std::round(value * 1e4) / 1e4; }

  ModelOptions& model() { return recipe_.model; }
  TrainOptions& training() { return recipe_.training; }

  const RecipeOptions& overrides_;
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
                   .schedule = {.decay = Decay::linear, .warmup_fraction = 0.03, .hold_fraction = 0.3},
                   .adam = {.beta2 = 0.99, .embedding_rate = 4},
                   .muon = MuonOptions()}};
};

}  // namespace tinylm
