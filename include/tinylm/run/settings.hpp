// All that decides a run's weights, as JSON: to record it, and to make sure that a resumed run is the same.
#pragma once

#include <array>
#include <span>
#include <string>

#include "tinylm/core/digest.hpp"
#include "tinylm/io/config_json.hpp"
#include "tinylm/io/model_folder.hpp"
#include "tinylm/train/prepare.hpp"

namespace tinylm {

template <>
inline constexpr auto enum_names<Decay> = std::array{"constant", "cosine", "linear"};

namespace detail {

// The structured bindings stop compiling when a structure gains an option, so none can be left out.

inline nlohmann::json settings_of(const Schedule& schedule) {
  const auto& [peak_rate, decay, final_rate, warmup_fraction, warmup_steps, hold_fraction] = schedule;
  return {{"peak_rate", peak_rate},
          {"decay", enum_name(decay)},
          {"final_rate", final_rate},
          {"warmup_fraction", warmup_fraction},
          {"warmup_steps", value_or_null(warmup_steps)},
          {"hold_fraction", hold_fraction}};
}

inline nlohmann::json settings_of(const AdamOptions& adam) {
  const auto& [beta1, beta2, epsilon, weight_decay, embedding_rate, head_rate] = adam;
  return {{"beta1", beta1},
          {"beta2", beta2},
          {"epsilon", epsilon},
          {"weight_decay", weight_decay},
          {"embedding_rate", embedding_rate},
          {"head_rate", head_rate}};
}

inline nlohmann::json settings_of(const MuonOptions& muon) {
  const auto& [relative_rate, momentum, iterations] = muon;
  return {{"relative_rate", relative_rate}, {"momentum", momentum}, {"iterations", iterations}};
}

inline nlohmann::json settings_of(const TrainOptions& options, Format resolved_precision) {
  const auto& [steps, seconds, most_steps, batch, context, stride, shortlist, schedule, adam, muon, clip_norm,
               precision, eval_every, patience, restore_best, scores_the_start, seed] = options;
  return {{"steps", value_or_null(steps)},
          {"seconds", value_or_null(seconds)},
          {"most_steps", most_steps},
          {"batch", batch},
          {"context", context},
          {"stride", stride},
          {"shortlist", shortlist},
          {"schedule", settings_of(schedule)},
          {"adam", settings_of(adam)},
          {"muon", muon ? settings_of(*muon) : nlohmann::json()},
          {"clip_norm", clip_norm},
          {"precision", name_of(resolved_precision)},
          {"eval_every", value_or_null(eval_every)},
          {"patience", patience},
          {"seed", seed}};
}

inline std::string describe_vocabulary(const Tokenizer& tokenizer) {
  Digest digest;
  for (TokenId id = 0; id < tokenizer.size(); ++id) digest.add(tokenizer.token_bytes(id));
  return message(tokenizer.size(), " tokens, digest ", digest.text());
}

inline std::string describe_text(const TokenStream& text) {
  Digest digest;
  digest.add(as_text(std::as_bytes(std::span(text.ids))));
  digest.add(std::string(text.is_prompt.begin(), text.is_prompt.end()));
  return message(text.size(), " tokens, digest ", digest.text());
}

}  // namespace detail

/// The recipe as it was resolved. Texts, the vocabulary and a character table appear as digests.
inline nlohmann::json run_settings(const TrainingJob& job) {
  nlohmann::json model = config_to_json(job.model.network.config(), job.model.text);
  if (!job.model.text.cleaning.characters.empty()) {
    nlohmann::json& cleaning = model["cleaning"];
    cleaning["characters"] = detail::json_digest({cleaning["characters_from"], cleaning["characters_to"]});
    cleaning.erase("characters_from");
    cleaning.erase("characters_to");
  }
  const Format precision = job.model.network.parameters().storage().format;
  return {{"model", model},
          {"training", detail::settings_of(job.options, precision)},
          {"data",
           {{"vocabulary", detail::describe_vocabulary(*job.model.tokenizer)},
            {"training_text", detail::describe_text(job.data.train)},
            {"validation_text", detail::describe_text(job.data.valid)}}}};
}

/// A line for each setting that differs, such as "training/seed was 0 and is now 1"; empty if none does.
inline std::string changed_settings(const nlohmann::json& before, const nlohmann::json& now) {
  const nlohmann::json old_values = before.flatten(), new_values = now.flatten();
  nlohmann::json all = old_values;
  all.update(new_values);
  std::string lines;
  for (const auto& entry : all.items()) {
    const auto old_value = old_values.value(entry.key(), nlohmann::json());
    const auto new_value = new_values.value(entry.key(), nlohmann::json());
    const auto text = [](const nlohmann::json& value) { return value.is_null() ? "not set" : value.dump(); };
    if (old_value != new_value)
      lines +=
          message("\n  ", entry.key().substr(1), " was ", text(old_value), " and is now ", text(new_value));
  }
  return lines;
}

}  // namespace tinylm
