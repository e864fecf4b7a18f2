// A TrainProgress as JSON and back, with every number exact.
#pragma once

#include <optional>

#include "tinylm/io/json/fields.hpp"
#include "tinylm/train/trainer.hpp"

namespace tinylm {
namespace detail {

template <class Progress, class Visit, class VisitOptional>
void for_each_progress_field(Progress& progress, Visit visit, VisitOptional visit_optional) {
  visit("step", progress.step);
  visit("steps", progress.steps);
  visit("seconds", progress.seconds);
  visit("learning_rate", progress.learning_rate);
  visit("loss", progress.loss);
  visit("gradient_norm", progress.gradient_norm);
  visit("tokens_per_second", progress.tokens_per_second);
  visit_optional("starting_loss", progress.starting_loss);
  visit_optional("valid_loss", progress.valid_loss);
  visit_optional("best_valid_loss", progress.best_valid_loss);
  visit("best_step", progress.best_step);
  visit_optional("baseline_loss", progress.baseline_loss);
  visit("stopped_early", progress.stopped_early);
  visit("evaluated_step", progress.evaluated_step);
  visit("evaluations_since_best", progress.evaluations_since_best);
  visit("stepping_seconds", progress.stepping_seconds);
  visit("validating_seconds", progress.validating_seconds);
}

}  // namespace detail

inline nlohmann::json progress_to_json(const TrainProgress& progress) {
  nlohmann::json json;
  detail::for_each_progress_field(
      progress, [&](const char* key, auto value) { json[key] = value; },
      [&](const char* key, std::optional<double> value) { json[key] = value_or_null(value); });
  return json;
}

inline TrainProgress progress_from_json(const nlohmann::json& json) {
  TrainProgress progress;
  detail::for_each_progress_field(
      progress, [&]<class Value>(const char* key, Value& value) { value = required_field<Value>(json, key); },
      [&](const char* key, std::optional<double>& value) { value = optional_field<double>(json, key); });
  return progress;
}

}  // namespace tinylm
