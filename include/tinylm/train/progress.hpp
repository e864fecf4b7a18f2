// What a Trainer reports.
#pragma once

#include <functional>
#include <optional>

#include "tinylm/core/parts/numbers.hpp"

namespace tinylm {

/// Where a run stands. With the tensors of `for_each_state` it is all that a Trainer needs to go on, since
/// the order of the windows and the dropout follow from the step. After the last step it is the result.
struct TrainProgress {
  Index step = 0;   // steps done
  Index steps = 0;  // steps planned; an estimate when the budget is a time
  double seconds = 0;
  double learning_rate = 0;
  double loss = 0;  // of the latest step's batch
  double gradient_norm = 0;
  double tokens_per_second = 0;              // over the steps alone
  std::optional<double> starting_loss = {};  // on the validation text, if the options ask for it
  std::optional<double> valid_loss = {};
  std::optional<double> best_valid_loss = {};
  Index best_step = 0;
  std::optional<double> baseline_loss = {};  // of guessing by frequency
  bool stopped_early = false;
  Index evaluated_step = 0;  // the latest that an evaluation followed
  Index evaluations_since_best = 0;
  double stepping_seconds = 0;    // of all steps
  double validating_seconds = 0;  // of the slowest evaluation, with its callbacks

  bool is_over() const { return step >= steps || stopped_early; }
};

struct TrainCallbacks {
  using Callback = std::function<void(const TrainProgress&)>;
  Callback on_step = {};
  Callback on_evaluation = {};
  Callback on_best = {};  // the model is the best so far: the time to save it
  /// Asked when a step and any evaluation after it are done, which is the time for a checkpoint.
  std::function<bool(const TrainProgress&)> should_pause = {};
};

}  // namespace tinylm
