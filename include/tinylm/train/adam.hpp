#pragma once

#include <cmath>
#include <functional>
#include <optional>
#include <vector>

#include "tinylm/core/parts/checks.hpp"
#include "tinylm/nn/gradients.hpp"
#include "tinylm/train/parts/running_mean.hpp"

namespace tinylm {

struct AdamOptions {
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;  // above 0 this is AdamW; gains and biases never decay
  // Relative to the learning rate, since a row that is seldom read gains from long steps.
  double embedding_rate = 1;
  double head_rate = 1;  // of the output matrix, tied or not
  // Keep the mean in bf16 beside bf16 products. By default, if it moves by far more than bf16 rounds away.
  std::optional<bool> rounds_mean = {};

  bool has_rounded_mean() const { return rounds_mean.value_or(beta1 <= 0.95); }
};

/// Adam moves each weight by the running mean of its gradient over the running root mean square, so that all
/// weights move at about the learning rate whatever the scale of their gradients.
template <class Scalar>
class Adam {
 public:
  /// It updates the parameters that `selects` accepts, and by default all, unless they are frozen.
  explicit Adam(ParameterTable<Scalar>& table, const AdamOptions& options = {},
                const std::function<bool(const Parameter<Scalar>&)>& selects = {})
      : table_(table), options_(options), mean_(table.size()), mean_square_(table.size()) {
    table.check_trainable("an optimizer");
    for (Index id = 0; id < table.size(); ++id) {
      if (table[id].is_frozen() || (selects && !selects(table[id]))) continue;
      for (const RowBlock& block : table[id].row_blocks()) blocks_.push_back(block);
      mean_square_[id].resize(table[id].shape.rows, table[id].shape.cols);
      mean_[id] = {mean_square_[id], options.has_rounded_mean() ? table.storage().format : Format::f32};
    }
    check_fraction("beta1", options.beta1);
    check_fraction("beta2", options.beta2);
    check_positive("epsilon", options.epsilon);
    check_not_negative("weight decay", options.weight_decay);
    check_positive("the embedding's rate", options.embedding_rate);
    check_positive("the head's rate", options.head_rate);
  }

  /// Calls visit(name, tensor) for each running mean. With the count of steps, they are all of its state.
  void for_each_state(const auto& visit) {
    for (Index id = 0; id < std::ssize(mean_square_); ++id) {
      if (mean_square_[id].size() == 0 || table_[id].is_frozen()) continue;
      visit(table_[id].name + ".mean", mean_[id].stored());
      visit(table_[id].name + ".mean_square", mean_square_[id]);
    }
  }

  void set_steps_done(Index steps) { steps_ = steps; }

  /// Applies scale · gradients and leaves them zero. Each block is updated and repacked while in the cache.
  void step(Gradients<Scalar>& gradients, double rate, double scale = 1) {
    const Timed timed("Adam");
    table_.check_has_size(std::ssize(mean_), "this optimizer");
    const auto steps = static_cast<double>(++steps_);
    const auto beta1 = static_cast<Scalar>(options_.beta1);
    const auto beta2 = static_cast<Scalar>(options_.beta2);
    const auto epsilon = static_cast<Scalar>(options_.epsilon);
    // The means start at zero; dividing by 1 − βᵗ removes that bias.
    const double unbiased_rate = rate / (1 - std::pow(options_.beta1, steps));
    const auto unbias_square = static_cast<Scalar>(1 / (1 - std::pow(options_.beta2, steps)));

    parallel_for(std::ssize(blocks_), [&](Index i) {
      const RowBlock& block = blocks_[i];
      Parameter<Scalar>& parameter = table_[block.id];
      if (parameter.is_frozen()) return;  // since this optimizer was made
      parameter.check_has_values();
      const auto kept = static_cast<Scalar>(parameter.is_vector() ? 1 : 1 - rate * options_.weight_decay);
      const auto step_size = static_cast<Scalar>(unbiased_rate * relative_rate(parameter.role));
      const auto gradient = block.of(gradients[block.id]) * static_cast<Scalar>(scale);
      auto mean_square = block.of(mean_square_[block.id]);
      auto weight = block.of(parameter.value);

      mean_[block.id].update(block, [&](auto mean) {
        mean = beta1 * mean + (1 - beta1) * gradient;
        mean_square = beta2 * mean_square + (1 - beta2) * gradient.square();
        weight = kept * weight - step_size * mean / ((mean_square * unbias_square).sqrt() + epsilon);
      });

      block.of(gradients[block.id]).setZero();
      parameter.repack(block);
    });
  }

 private:
  double relative_rate(Role role) const {
    return role == Role::embedding ? options_.embedding_rate : role == Role::head ? options_.head_rate : 1;
  }

  ParameterTable<Scalar>& table_;
  AdamOptions options_;
  std::vector<RowBlock> blocks_;
  std::vector<RunningMean<Scalar>> mean_;
  std::vector<Tensor<Scalar>> mean_square_;  // it changes too slowly for bf16
  Index steps_ = 0;
};

/// What to multiply gradients of this global norm by so that it is at most `max_norm` (0: no limit).
inline double clipping_factor(double norm, double max_norm) {
  return max_norm > 0 && norm > max_norm ? max_norm / norm : 1;
}

}  // namespace tinylm
