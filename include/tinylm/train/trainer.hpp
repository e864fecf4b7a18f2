// The training loop: steps, with an evaluation now and then, until the budget or the patience runs out.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

#include "tinylm/core/stopwatch.hpp"
#include "tinylm/model/evaluate.hpp"
#include "tinylm/train/training_step.hpp"

namespace tinylm {

struct Dataset {
  TokenStream train;
  TokenStream valid = {};  // may be empty
};

/// Where a run stands. After the last step it is the result.
struct TrainProgress {
  Index step = 0;   // steps done
  Index steps = 0;  // steps planned; an estimate when the budget is a time
  double seconds = 0;
  double learning_rate = 0;
  double loss = 0;  // of the latest step's batch
  double gradient_norm = 0;
  double tokens_per_second = 0;  // over the steps alone
  std::optional<double> valid_loss = {};
  std::optional<double> best_valid_loss = {};
  Index best_step = 0;
  std::optional<double> baseline_loss = {};  // of guessing by frequency
  bool stopped_early = false;
};

struct TrainCallbacks {
  using Callback = std::function<void(const TrainProgress&)>;
  Callback on_step = {};
  Callback on_evaluation = {};
  Callback on_best = {};  // the model is the best so far: the time to save it
};

template <class Scalar>
class Trainer {
 public:
  /// `clock` is the one that `options.seconds` counts on. The model and the data must outlive the trainer.
  Trainer(Transformer<Scalar>& model, const Dataset& data, const TrainOptions& options, Stopwatch clock = {})
      : model_(model), data_(data), options_(options), clock_(clock), step_(model, data.train, options) {
    if (data.valid.size() == 1)
      throw InputError("the validation text is too short: it has 1 token and needs 2");
    if (has_validation()) {
      progress_.baseline_loss = frequency_baseline(data.train, data.valid, model.config().vocab_size).mean();
    }
    progress_.steps = options.seconds ? 100 : options.steps;  // the first step's time gives an estimate
  }

  TrainProgress run(const TrainCallbacks& callbacks = {}) {
    while (!is_over()) {
      take_step();
      if (callbacks.on_step) callbacks.on_step(progress_);
      if (is_over() || (eval_every() > 0 && progress_.step % eval_every() == 0)) validate(callbacks);
    }
    if (progress_.best_step != progress_.step) restore_best();
    progress_.seconds = clock_.seconds();
    return progress_;
  }

 private:
  bool has_validation() const { return data_.valid.size() > 0; }
  bool is_over() const { return progress_.step >= progress_.steps || progress_.stopped_early; }

  /// Scoring a token costs a third of training on it.
  Index eval_every() const {
    return options_.eval_every.value_or(
        has_validation() ? std::max<Index>(25, 7 * data_.valid.size() / step_.tokens()) : 500);
  }

  void take_step() {
    const Stopwatch step_time;
    progress_.learning_rate = options_.schedule.rate(progress_.step, progress_.steps);
    const auto total = step_.run(progress_.step, progress_.learning_rate);
    stepping_seconds_ += step_time.seconds();
    ++progress_.step;
    progress_.loss = total.loss.mean();
    progress_.gradient_norm = total.gradient_norm;
    progress_.seconds = clock_.seconds();
    progress_.tokens_per_second = static_cast<double>(progress_.step * step_.tokens()) / stepping_seconds_;
    if (options_.seconds) progress_.steps = progress_.step + steps_that_fit();
  }

  /// In the time left, less that of the last evaluation and save, which is a guess until one has been timed.
  Index steps_that_fit() const {
    const double guess = 0.45 * static_cast<double>(data_.valid.size()) / progress_.tokens_per_second +
                         1e-8 * static_cast<double>(model_.parameters().count());
    const double closing = 1.2 * (validating_seconds_ > 0 ? validating_seconds_ : guess) + 0.05;
    const double step_seconds = stepping_seconds_ / static_cast<double>(progress_.step);
    return static_cast<Index>(
        std::clamp((*options_.seconds - closing - progress_.seconds) / step_seconds, 0.0, 1e12));
  }

  /// Without a validation text the latest model counts as the best.
  void validate(const TrainCallbacks& callbacks) {
    const Stopwatch validation_time;
    if (has_validation()) {
      progress_.valid_loss = evaluate(model_, data_.valid, {.context = step_.context()}).mean();
      if (!is_finite(*progress_.valid_loss)) {
        throw NumericError("the validation loss is NaN or infinite at step ", progress_.step,
                           "; a lower learning rate may help");
      }
    }
    if (!progress_.best_valid_loss || progress_.valid_loss < progress_.best_valid_loss) {
      progress_.best_valid_loss = progress_.valid_loss;
      progress_.best_step = progress_.step;
      evaluations_since_best_ = 0;
      remember_best();
      if (callbacks.on_best) callbacks.on_best(progress_);
    } else if (++evaluations_since_best_ == options_.patience && !is_over()) {
      progress_.stopped_early = true;
    }
    progress_.seconds = clock_.seconds();
    if (has_validation() && callbacks.on_evaluation) callbacks.on_evaluation(progress_);
    validating_seconds_ = std::max(validating_seconds_, validation_time.seconds());
  }

  void remember_best() {
    best_weights_.clear();
    if (!options_.restore_best || !has_validation() || is_over()) return;
    for (Index id = 0; id < model_.parameters().size(); ++id)
      best_weights_.push_back(model_.parameters()[id].value);
  }

  void restore_best() {
    for (Index id = 0; id < std::ssize(best_weights_); ++id)
      model_.parameters()[id].assign(best_weights_[id]);
  }

  Transformer<Scalar>& model_;
  const Dataset& data_;
  TrainOptions options_;
  Stopwatch clock_;
  TrainingStep<Scalar> step_;
  TrainProgress progress_;
  Index evaluations_since_best_ = 0;
  std::vector<Tensor<Scalar>> best_weights_;
  double stepping_seconds_ = 0;
  double validating_seconds_ = 0;
};

template <class Scalar>
TrainProgress train(Transformer<Scalar>& model, const Dataset& data, const TrainOptions& options = {},
                    const TrainCallbacks& callbacks = {}) {
  return Trainer<Scalar>(model, data, options).run(callbacks);
}

}  // namespace tinylm
