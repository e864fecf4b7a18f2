// The training loop: steps, with an evaluation now and then, until the budget or the patience runs out.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "tinylm/core/parts/awake_clock.hpp"
#include "tinylm/model/evaluate.hpp"
#include "tinylm/train/progress.hpp"
#include "tinylm/train/training_step.hpp"

namespace tinylm {

struct Dataset {
  TokenStream train;
  TokenStream valid = {};    // may be empty
  bool is_held_out = false;  // whether `valid` was cut from the corpus rather than given
};

template <class Scalar>
class Trainer {
 public:
  /// `clock` is the one that `options.seconds` counts on. The model and the data must outlive the trainer.
  Trainer(Trainable<Scalar> network, const Dataset& data, const TrainOptions& options, AwakeClock clock = {})
      : model_(network.model),
        data_(data),
        options_(options),
        clock_(std::move(clock)),
        step_(network, data.train, options) {
    if (data.valid.size() == 1)
      throw InputError("the validation text is too short: it has 1 token and needs 2");
    if (has_validation()) {
      progress_.baseline_loss = frequency_baseline(data.train, data.valid, model_.config().vocab_size).mean();
    }
    // Under a budget of time, the first step gives an estimate.
    progress_.steps =
        options.seconds ? std::min<Index>(options.most_steps, 2000) : options.steps.value_or(1000);
  }

  /// Trains until the run is over or `should_pause` says so. After a pause, another call goes on.
  TrainProgress run(const TrainCallbacks& callbacks = {}) {
    if (progress_.step == 0 && options_.scores_the_start && has_validation()) score_the_start(callbacks);
    for (bool pauses = false; !pauses && !is_over();) {
      take_step();
      if (callbacks.on_step) callbacks.on_step(progress_);
      const double step_end = seconds();
      const bool is_due = is_over() || (eval_every() > 0 && progress_.step % eval_every() == 0);
      if (is_due) validate(callbacks);
      pauses = !is_over() && callbacks.should_pause && callbacks.should_pause(progress_);
      if (!is_due) continue;
      progress_.validating_seconds = std::max(progress_.validating_seconds, seconds() - step_end);
      if (!is_over()) plan();
    }
    if (is_over() && progress_.best_step != progress_.step) restore_best();
    progress_.seconds = seconds();
    return progress_;
  }

  /// Calls visit(name, tensor) for the weights that train, for what the optimizers remember, and for the best
  /// of those weights.
  void for_each_state(const auto& visit) {
    for_each_trainable([&](Parameter<Scalar>& parameter) { visit(parameter.name, parameter.value); });
    step_.for_each_state(visit);
    if (!keeps_best()) return;
    if (best_weights_.empty()) copy_weights_to_best();
    for_each_trainable([&](Parameter<Scalar>& parameter) {
      visit(parameter.name + ".best", best_weights_.at(parameter.id));
    });
  }

  /// Takes over an earlier trainer's run, once `for_each_state` has been filled with that one's tensors.
  /// Its seconds count against a budget of time.
  void continue_from(const TrainProgress& progress) {
    progress_ = progress;
    earlier_seconds_ = progress.seconds;
    for_each_trainable([](Parameter<Scalar>& parameter) { parameter.repack(); });
  }

  /// Each parameter's squared gradient norm in the latest step.
  const std::vector<double>& gradient_squares() const { return step_.gradient_squares(); }

 private:
  bool has_validation() const { return data_.valid.size() > 0; }
  bool keeps_best() const { return options_.restore_best && has_validation(); }
  bool is_over() const { return progress_.is_over(); }
  double seconds() const { return earlier_seconds_ + clock_.seconds(); }

  /// Scoring a token costs a third of training on it, or about two thirds of training with a shortlist.
  Index eval_every() const {
    const Index tokens_between = (options_.shortlist > 0 ? 14 : 7) * data_.valid.size();
    return options_.eval_every.value_or(
        has_validation() ? std::max<Index>(25, tokens_between / step_.tokens()) : 500);
  }

  void take_step() {
    const double start = seconds();
    progress_.learning_rate = options_.schedule.rate(progress_.step, progress_.steps);
    const auto total = step_.run(progress_.step, progress_.learning_rate);
    progress_.stepping_seconds += seconds() - start;
    ++progress_.step;
    progress_.loss = total.loss.mean();
    progress_.gradient_norm = total.gradient_norm;
    progress_.seconds = seconds();
    progress_.tokens_per_second =
        static_cast<double>(progress_.step * step_.tokens()) / progress_.stepping_seconds;
    plan();
  }

  /// Fits steps and their evaluations into the time left, less that of the last evaluation and save. That is
  /// a guess until one has been timed.
  void plan() {
    if (!options_.seconds) return;
    if (progress_.validating_seconds == 0 && validating_guess_ == 0)
      validating_guess_ = guess_validating_seconds();
    const double validating =
        progress_.validating_seconds > 0 ? progress_.validating_seconds : validating_guess_;
    const double left = *options_.seconds - 1.15 * validating - 0.04 - seconds();
    const double step_seconds = progress_.stepping_seconds / static_cast<double>(progress_.step);
    const auto interval = static_cast<double>(eval_every());
    // The last interval ends with the closing evaluation, which is paid for.
    const double evaluations =
        interval > 0 ? std::floor(std::max(left, 0.0) / (interval * step_seconds + validating)) : 0;
    const double fitting = std::clamp((left - evaluations * validating) / step_seconds, 0.0, 1e12);
    progress_.steps = std::min(options_.most_steps, progress_.step + static_cast<Index>(fitting));
  }

  /// From a sample, of which the first pass also pays for allocating, and from the size of the model to save.
  double guess_validating_seconds() const {
    const double saving = 1e-8 * static_cast<double>(model_.parameters().count());
    if (!has_validation()) return saving;
    const auto first = data_.valid.ids.begin();
    const TokenStream sample = {{first, first + std::min(data_.valid.size(), 2 * step_.tokens() + 1)}};
    checked_loss(sample);
    const double start = seconds();
    checked_loss(sample);
    return saving +
           (seconds() - start) * static_cast<double>(data_.valid.size()) / static_cast<double>(sample.size());
  }

  double checked_loss(const TokenStream& text) const {
    const double loss = evaluate(model_, text, {.context = step_.context()}).mean();
    if (!is_finite(loss)) {
      throw NumericError("the loss is NaN or infinite after step ", progress_.step,
                         "; a lower learning rate may help");
    }
    return loss;
  }

  /// A model that was trained before is the best so far, and only a better one may replace it.
  void score_the_start(const TrainCallbacks& callbacks) {
    const double start = seconds();
    progress_.best_valid_loss = progress_.starting_loss = checked_loss(data_.valid);
    remember_best();
    if (callbacks.on_best) callbacks.on_best(progress_);
    progress_.validating_seconds = seconds() - start;
  }

  /// Without a validation text the latest model counts as the best, if it can still compute a loss.
  void validate(const TrainCallbacks& callbacks) {
    progress_.evaluated_step = progress_.step;
    if (has_validation()) {
      progress_.valid_loss = checked_loss(data_.valid);
    } else {
      const auto first = data_.train.ids.begin();
      checked_loss({{first, first + std::min(data_.train.size(), step_.context() + 1)}});
    }
    if (!progress_.best_valid_loss || progress_.valid_loss < progress_.best_valid_loss) {
      progress_.best_valid_loss = progress_.valid_loss;
      progress_.best_step = progress_.step;
      progress_.evaluations_since_best = 0;
      remember_best();
      if (callbacks.on_best) callbacks.on_best(progress_);
    } else if (++progress_.evaluations_since_best == options_.patience && !is_over()) {
      progress_.stopped_early = true;
    }
    progress_.seconds = seconds();
    if (has_validation() && callbacks.on_evaluation) callbacks.on_evaluation(progress_);
  }

  void remember_best() {
    best_weights_.clear();
    if (keeps_best() && !is_over()) copy_weights_to_best();
  }

  void copy_weights_to_best() {
    best_weights_.resize(model_.parameters().size());
    for_each_trainable([&](Parameter<Scalar>& parameter) { best_weights_[parameter.id] = parameter.value; });
  }

  void restore_best() {
    if (best_weights_.empty()) return;
    for_each_trainable(
        [&](Parameter<Scalar>& parameter) { parameter.assign(best_weights_.at(parameter.id)); });
  }

  void for_each_trainable(FunctionRef<void(Parameter<Scalar>&)> visit) {
    for (Index id = 0; id < model_.parameters().size(); ++id) {
      if (!model_.parameters()[id].is_frozen()) visit(model_.parameters()[id]);
    }
  }

  Model<Scalar>& model_;
  const Dataset& data_;
  TrainOptions options_;
  AwakeClock clock_;
  TrainingStep<Scalar> step_;
  TrainProgress progress_;
  std::vector<Tensor<Scalar>> best_weights_;  // by parameter
  double earlier_seconds_ = 0;
  double validating_guess_ = 0;
};

template <IsModel Network, class... Rest>
Trainer(Network&, const Dataset&, const TrainOptions&, Rest...) -> Trainer<typename Network::Scalar>;

template <IsModel Network>
TrainProgress train(Network& model, const Dataset& data, const TrainOptions& options = {},
                    const TrainCallbacks& callbacks = {}) {
  return Trainer(model, data, options).run(callbacks);
}

}  // namespace tinylm
