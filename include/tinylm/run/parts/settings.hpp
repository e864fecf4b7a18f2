// All that decides a run's weights, as JSON: to record it, and to resume it.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <type_traits>

#include "tinylm/core/parts/digest.hpp"
#include "tinylm/io/json/config.hpp"
#include "tinylm/io/model_folder.hpp"
#include "tinylm/train/prepare.hpp"

namespace tinylm {

template <>
inline constexpr auto enum_names<Decay> = std::array{"constant", "cosine", "linear"};
template <>
inline constexpr auto enum_names<Format> = std::array{"f32", "bf16", "int8"};
template <>
inline constexpr auto enum_names<Preset> = std::array{"classic", "base", "modern"};

namespace detail {

// Each calls visit(key, option) for all options, to write them and to read them. The structured bindings stop
// compiling when a structure gains an option, so none can be left out.

void for_each_setting(Schedule& schedule, const auto& visit) {
  auto& [peak_rate, decay, final_rate, warmup_fraction, warmup_steps, hold_fraction] = schedule;
  visit("peak_rate", peak_rate);
  visit("decay", decay);
  visit("final_rate", final_rate);
  visit("warmup_fraction", warmup_fraction);
  visit("warmup_steps", warmup_steps);
  visit("hold_fraction", hold_fraction);
}

void for_each_setting(AdamOptions& adam, const auto& visit) {
  auto& [beta1, beta2, epsilon, weight_decay, embedding_rate, head_rate, rounds_mean] = adam;
  visit("beta1", beta1);
  visit("beta2", beta2);
  visit("epsilon", epsilon);
  visit("weight_decay", weight_decay);
  visit("embedding_rate", embedding_rate);
  visit("head_rate", head_rate);
  visit("rounds_mean", rounds_mean);
}

void for_each_setting(MuonOptions& muon, const auto& visit) {
  auto& [relative_rate, momentum, iterations] = muon;
  visit("relative_rate", relative_rate);
  visit("momentum", momentum);
  visit("iterations", iterations);
}

void for_each_setting(TrainOptions& options, const auto& visit) {
  auto& [steps, seconds, most_steps, batch, context, stride, shortlist, schedule, adam, muon, clip_norm,
         precision, eval_every, patience, restore_best, scores_the_start, seed] = options;
  visit("steps", steps);
  visit("seconds", seconds);
  visit("most_steps", most_steps);
  visit("batch", batch);
  visit("context", context);
  visit("stride", stride);
  visit("shortlist", shortlist);
  visit("schedule", schedule);
  visit("adam", adam);
  visit("muon", muon);
  visit("clip_norm", clip_norm);
  visit("precision", precision);
  visit("eval_every", eval_every);
  visit("patience", patience);
  visit("seed", seed);
}

template <class Value>
nlohmann::json write_setting(Value value) {
  if constexpr (requires { value.has_value(); }) {
    return value ? write_setting(*value) : nlohmann::json();
  } else if constexpr (std::is_class_v<Value>) {
    nlohmann::json group;
    for_each_setting(value, [&](const char* key, const auto& part) { group[key] = write_setting(part); });
    return group;
  } else if constexpr (std::is_enum_v<Value>) {
    return enum_name(value);
  } else {
    return value;
  }
}

/// A key that is missing is an option that came later, and keeps its value.
template <class Value>
void read_setting(const nlohmann::json& parent, const char* key, Value& value) {
  if (!has_field(parent, key)) return;
  if constexpr (requires { value.has_value(); }) {
    read_setting(parent, key, value.emplace());
  } else if constexpr (std::is_class_v<Value>) {
    for_each_setting(value, [&](const char* inner, auto& part) { read_setting(parent[key], inner, part); });
  } else if constexpr (std::is_unsigned_v<Value> && !std::is_same_v<Value, bool>) {
    if (!parent[key].is_number_unsigned()) throw ConfigError("'", key, "' must be a whole number, 0 or more");
    value = parent[key].get<Value>();
  } else {
    value = json_value<Value>(parent[key], key);
  }
}

inline std::string describe_vocabulary(const Tokenizer& tokenizer) {
  Digest digest;
  for (TokenId id = 0; id < tokenizer.size(); ++id) digest.add(tokenizer.token_bytes(id));
  return message(tokenizer.size(), " tokens, digest ", digest.text());
}

/// A checkpoint holds only what trains. Null if that is everything.
inline nlohmann::json describe_frozen(const ParameterTable<float>& table) {
  if (table.trainable_count() == table.count()) return nullptr;
  Digest digest;
  for (Index id = 0; id < table.size(); ++id) {
    std::vector<float> values(table[id].shape.cols);
    for (Index row = 0; table[id].is_frozen() && row < table[id].shape.rows; ++row) {
      table[id].read_row(row, values.data());
      digest.add(as_text(std::as_bytes(std::span(values))));
    }
  }
  return message(table.count() - table.trainable_count(), " weights, digest ", digest.text());
}

inline std::string describe_text(const TokenStream& text) {
  Digest digest;
  digest.add(as_text(std::as_bytes(std::span(text.ids))));
  digest.add(std::string(text.is_prompt.begin(), text.is_prompt.end()));
  return message(text.size(), " tokens, digest ", digest.text());
}

}  // namespace detail

/// The recipe as it was resolved. Texts, the vocabulary and a character table appear as digests.
template <class Network>
nlohmann::json run_settings(const TrainingJobOf<Network>& job) {
  nlohmann::json model = config_to_json(job.model.network.config(), job.model.text);
  if (!job.model.text.cleaning.characters.empty()) {
    nlohmann::json& cleaning = model["cleaning"];
    cleaning["characters"] = detail::json_digest({cleaning["characters_from"], cleaning["characters_to"]});
    cleaning.erase("characters_from");
    cleaning.erase("characters_to");
  }
  TrainOptions training = job.options;
  training.precision = training.precision.value_or(fastest_training_format());
  training.adam.rounds_mean = training.adam.has_rounded_mean();
  return {{"model", model},
          {"training", detail::write_setting(training)},
          {"preset", detail::write_setting(job.choices ? job.choices->preset : std::nullopt)},
          {"edition", static_cast<int>(job.data.train.edition)},
          {"data",
           {{"vocabulary", detail::describe_vocabulary(*job.model.tokenizer)},
            {"frozen_weights", detail::describe_frozen(job.model.network.parameters())},
            {"training_text", detail::describe_text(job.data.train)},
            {"validation_text", detail::describe_text(job.data.valid)}}}};
}

/// What `run_settings` wrote, but for the digests.
struct SavedSettings {
  Recipe recipe;
  TextFormat text;  // without its cleaning
  std::optional<Preset> preset;
  Edition edition = Edition::first;

  explicit SavedSettings(const nlohmann::json& settings) {
    if (!has_field(settings, "model") || !has_field(settings, "training"))
      throw ConfigError("the settings are incomplete");
    nlohmann::json model = settings["model"];
    if (has_field(model, "cleaning")) model.erase("cleaning");
    ModelDescription described = config_from_json(model);
    recipe.model = described.options;
    text = std::move(described.text);
    recipe.training.adam.rounds_mean = true;  // in a run from before that option
    detail::read_setting(settings, "training", recipe.training);
    detail::read_setting(settings, "preset", preset);
    const int number = field_or(settings, "edition", 1);
    check_count("edition", number, 1, static_cast<int>(Edition::latest));
    edition = static_cast<Edition>(number);
  }
};

}  // namespace tinylm
