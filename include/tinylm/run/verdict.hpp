// Reads a run's losses as a person would: was it still learning, or had it begun to overfit?
#pragma once

#include <span>

#include "tinylm/run/parts/log.hpp"

namespace tinylm {

enum class Trend {
  unknown,      ///< There were fewer than two evaluations.
  improving,    ///< The last evaluation was the best.
  level,        ///< The last was worse than the best, but by no more than noise.
  overfitting,  ///< After its best, the validation loss rose while the training loss fell.
  unstable      ///< Both rose.
};

inline Trend trend_of(std::span<const LoggedLoss> losses) {
  constexpr double noise = 0.01;  // nats: one per cent of the perplexity
  struct Evaluation {
    double validation = 0;
    double training = 0;  // the mean since the evaluation before
  };
  Evaluation best, last;
  Index evaluations = 0;
  double sum = 0, steps = 0;
  for (const LoggedLoss& loss : losses) {
    sum += loss.training;
    ++steps;
    if (!loss.validation) continue;
    last = {*loss.validation, sum / steps};
    if (evaluations++ == 0 || last.validation < best.validation) best = last;
    sum = steps = 0;
  }
  if (evaluations < 2) return Trend::unknown;
  if (last.validation <= best.validation) return Trend::improving;
  if (last.validation <= best.validation + noise) return Trend::level;
  return last.training < best.training ? Trend::overfitting : Trend::unstable;
}

}  // namespace tinylm
