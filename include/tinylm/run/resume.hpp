// A resumed run takes its settings from its checkpoint, so another machine or a newer recipe does not change
// it. Only what the user asks for now, and the text, must be what they were.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "tinylm/run/parts/checkpoint.hpp"
#include "tinylm/run/parts/settings.hpp"
#include "tinylm/run/run_folder.hpp"

namespace tinylm {
namespace detail {

/// Of the run that `resume` would take up. None if it has saved nothing.
inline std::optional<nlohmann::json> settings_in(const std::filesystem::path& folder) {
  const std::optional<nlohmann::json> record = read_run_record(folder);
  const bool is_finished = record && record->contains("result");
  if (!is_finished && is_present(folder / checkpoint_file))
    return std::optional(Checkpoint(folder / checkpoint_file).settings());
  if (record && (is_finished || model_file_in(folder))) return std::optional(record->at("settings"));
  return std::nullopt;
}

/// Calls visit(key, old value, new value) for each setting that differs. A key is such as "/training/seed".
void for_each_change(const nlohmann::json& before, const nlohmann::json& now, const auto& visit) {
  const nlohmann::json old_values = before.flatten(), new_values = now.flatten();
  nlohmann::json all = old_values;
  all.update(new_values);
  for (const auto& entry : all.items()) {
    const auto old_value = old_values.value(entry.key(), nlohmann::json());
    const auto new_value = new_values.value(entry.key(), nlohmann::json());
    if (old_value != new_value) visit(entry.key(), old_value, new_value);
  }
}

/// What `recipe` leaves open is as in `earlier`.
inline nlohmann::json comparable(Recipe recipe, const Recipe& earlier) {
  TrainOptions& training = recipe.training;
  if (!training.precision) training.precision = earlier.training.precision;
  if (!training.adam.rounds_mean) training.adam.rounds_mean = earlier.training.adam.rounds_mean;
  for (const auto size : {&ModelOptions::kv_heads, &ModelOptions::head_size, &ModelOptions::hidden}) {
    if (recipe.model.*size == 0) recipe.model.*size = earlier.model.*size;
  }
  return {{"model", config_to_json(recipe.model)}, {"training", write_setting(training)}};
}

/// The part of a run's settings that follows from its corpus, from how that is cut and cleaned, and from the
/// network's class.
inline nlohmann::json fixed_settings(const nlohmann::json& settings) {
  const nlohmann::json& model = settings.at("model");
  return {{"data", settings.value("data", nlohmann::json())},
          {"model",
           {{"parts", model.value("parts", nlohmann::json())},
            {"documents", model.value("documents", nlohmann::json())},
            {"conditions", model.value("conditions", nlohmann::json())},
            {"cleaning", model.value("cleaning", nlohmann::json())}}}};
}

/// A line for each way in which the job asks for another run, such as "training/seed was 0 and is now 1".
template <class Network>
std::string conflicts(const TrainingJobOf<Network>& job, const nlohmann::json& settings,
                      const SavedSettings& saved) {
  std::map<std::string, std::string> lines;
  const auto note = [&](const std::string& key, const nlohmann::json& before, const nlohmann::json& now) {
    const auto text = [](const nlohmann::json& value) { return value.is_null() ? "not set" : value.dump(); };
    lines.emplace(key, message("\n  ", key.substr(1), " was ", text(before), " and is now ", text(now)));
  };
  for_each_change(fixed_settings(settings), fixed_settings(run_settings(job)), note);

  const nlohmann::json began = comparable(saved.recipe, saved.recipe);
  const nlohmann::json now = comparable({job.model.network.config(), {}, job.options}, saved.recipe);
  if (!job.choices) {
    for_each_change(began, now, note);
  } else {
    if (saved.preset && saved.preset != job.choices->preset)
      note("/preset", write_setting(saved.preset), write_setting(job.choices->preset));
    Recipe asked = saved.recipe;
    job.choices->overrides(asked);
    for_each_change(began, comparable(asked, saved.recipe), note);
    std::set<std::string> edited;
    for_each_change(comparable(job.choices->resolved, saved.recipe), now,
                    [&](const std::string& key, const auto&, const auto&) { edited.insert(key); });
    for_each_change(began, now, [&](const std::string& key, const auto& before, const auto& after) {
      if (edited.contains(key)) note(key, before, after);
    });
  }
  std::string text;
  for (const auto& [key, line] : lines) text += line;
  return text;
}

}  // namespace detail

/// How the run in `folder` made ids of its text, which a resumed one must do in the same way.
inline std::optional<SavedSettings> saved_settings(const std::filesystem::path& folder) {
  const std::optional<nlohmann::json> settings = detail::settings_in(folder);
  if (!settings) return std::nullopt;
  return naming_file(folder.string(), [&] { return SavedSettings(*settings); });
}

}  // namespace tinylm
