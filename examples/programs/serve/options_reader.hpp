// The fields that completions and chat have in common.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "fields.hpp"
#include "tinylm/generate/poet.hpp"

namespace tinylm::serve {

// Each choice holds a copy of these lists, so their size is bounded.
inline constexpr Index most_choices = 128;
inline constexpr Index most_stops = 64;
inline constexpr Index most_stop_bytes = 1024;
inline constexpr Index most_biases = 1024;
inline constexpr Index most_scope_bytes = 4096;

inline constexpr Index most_alternatives = 20;
inline constexpr double most_tokens = 1e12;

inline std::vector<std::pair<TokenId, float>> read_logit_bias(Fields& fields) {
  std::vector<std::pair<TokenId, float>> biases;
  const Json* map = fields.find("logit_bias");
  if (map == nullptr) return biases;
  if (!map->is_object() || std::ssize(*map) > most_biases) {
    fields.refuse("logit_bias", message("must be an object of at most ", most_biases, " token ids"));
  }
  for (const auto& entry : map->items()) {
    const std::string& key = entry.key();
    TokenId id = 0;
    const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), id);
    if (error != std::errc() || end != key.data() + key.size()) {
      fields.refuse("logit_bias", "has a key that is not a token id");
    }
    biases.emplace_back(id, fields.in_range<float>("logit_bias", entry.value(), -100, 100));
  }
  return biases;
}

/// The defaults are OpenAI's, which filter nothing. A poem has the library's.
inline SamplingOptions read_sampling(Fields& fields, bool is_poem) {
  const SamplingOptions usual = is_poem ? SamplingOptions() : SamplingOptions{.temperature = 1, .top_k = 0};
  const float repeat_penalty =
      fields.number<float>("repeat_penalty", 0.01, 100).value_or(1);  // llama.cpp's name
  return {
      .temperature = fields.number<float>("temperature", 0, 2).value_or(usual.temperature),
      .top_k = std::max<Index>(fields.number<Index>("top_k", -1, most_tokens).value_or(usual.top_k), 0),
      .top_p = fields.number<float>("top_p", 0, 1).value_or(1),
      .min_p = fields.number<float>("min_p", 0, 1).value_or(0),
      .repetition_penalty = fields.number<float>("repetition_penalty", 0.01, 100).value_or(repeat_penalty),
      .frequency_penalty = fields.number<float>("frequency_penalty", -2, 2).value_or(0),
      .presence_penalty = fields.number<float>("presence_penalty", -2, 2).value_or(0),
      .no_repeat_ngram = fields.number<Index>("no_repeat_ngram", 0, most_tokens).value_or(0),
      .logit_bias = read_logit_bias(fields)};
}

inline std::vector<std::string> read_stops(Fields& fields) {
  std::vector<std::string> stops;
  const Json* list = fields.find("stop");
  if (list == nullptr) return stops;
  if (list->is_object()) fields.refuse("stop", "must be a string or a list of strings");
  for (const Json& item : *list) {  // a lone string is a list of itself
    const bool is_left_empty = item.is_string() && item.get_ref<const std::string&>().empty();
    if (is_left_empty) continue;
    stops.push_back(fields.convert<std::string>("stop", item));
    if (std::ssize(stops.back()) > most_stop_bytes || std::ssize(stops) > most_stops) {
      fields.refuse("stop",
                    message("takes at most ", most_stops, " strings of up to ", most_stop_bytes, " bytes"));
    }
  }
  return stops;
}

/// Any 64 bits, signed or not. Front ends send -1 for a fresh one.
inline std::uint64_t read_seed(Fields& fields) {
  const Json* seed = fields.find("seed");
  if (seed == nullptr) return fresh_seed();
  if (!seed->is_number_integer()) fields.refuse("seed", "must be a whole number of 64 bits");
  const bool is_minus_one = !seed->is_number_unsigned() && *seed == -1;
  return is_minus_one ? fresh_seed() : seed->get<std::uint64_t>();
}

/// Requests share caches only if they agree in all of these fields.
inline std::string read_cache_scope(Fields& fields) {
  std::string scope;
  for (const char* key : {"user", "safety_identifier", "prompt_cache_key", "cache_salt"}) {
    const Json* value = fields.find(key);
    if (value == nullptr) continue;
    const std::string text = to_text(*value);
    if (std::ssize(text) > most_scope_bytes)
      fields.refuse(key, message("is longer than ", most_scope_bytes, " bytes"));
    scope += message(key, ':', text, '\n');
  }
  const bool may_share = fields.get<bool>("cache_prompt").value_or(true);
  return may_share ? scope : message(scope, fresh_seed(), ' ', fresh_seed());
}

/// In a chat a poem always comes after the prompt.
inline PoemOptions read_poem(Fields& fields, bool is_chat) {
  const auto is_on = [&](const char* key) { return fields.get<bool>(key).value_or(false); };
  PoemOptions poem = {.acrostic = fields.get<std::string>("acrostic").value_or(""),
                      .rhyme = is_on("rhyme"),
                      .after_prompt = !is_chat && is_on("after_prompt"),
                      .tune = fields.get<std::string>("tune").value_or(""),
                      .free_tones = is_on("free_tones"),
                      .allow_repeats = is_on("allow_repeats")};
  if (const auto form = fields.get<std::string>("form")) {
    if (!forms_by_name.contains(*form))
      fields.refuse("form", "must be wujue, qijue, wulv, qilv or couplet, or such a name in Chinese");
    poem.form = forms_by_name.at(*form);
  }
  if (is_chat && poem.form == Form::couplet) fields.refuse("form", "can be couplet only in /v1/completions");
  poem.after_prompt |= is_chat && poem.asks_for_a_poem();
  if (poem.asks_for_a_poem()) poem.best_of = fields.number<Index>("best_of", 1, Poet::most_drafts);
  return poem;
}

inline Conditions read_conditions(Fields& fields) {
  Conditions conditions;
  if (const Json* map = fields.find("conditions")) {
    if (!map->is_object() || std::ssize(*map) > most_conditions)
      fields.refuse("conditions", message("must be an object of at most ", most_conditions, " strings"));
    for (const auto& entry : map->items())
      conditions[entry.key()] = fields.convert<std::string>("conditions", entry.value());
  }
  for (const char* key : {"title", "author"}) {
    if (const auto value = fields.get<std::string>(key)) conditions[key] = *value;
  }
  std::erase_if(conditions, [](const auto& entry) { return entry.second.empty(); });
  return conditions;
}

/// All but the prompts and the log-probabilities. `options` holds the defaults.
inline Request read_options(Fields& fields, GenerateOptions options, bool is_poem) {
  for (const char* key : {"max_tokens", "max_new_tokens", "max_completion_tokens"}) {  // the later name wins
    options.max_tokens = fields.number<Index>(key, -1, most_tokens).value_or(options.max_tokens);
  }
  if (options.max_tokens == -1) options.max_tokens = static_cast<Index>(most_tokens);
  options.cache_scope = read_cache_scope(fields);
  options.seed = read_seed(fields);
  options.stop = read_stops(fields);
  options.ignore_eos = fields.get<bool>("ignore_eos").value_or(false);
  options.slide = fields.get<bool>("slide").value_or(false);
  return {.prompts = {},
          .samples = fields.number<Index>("n", 1, most_choices).value_or(1),
          .sampling = read_sampling(fields, is_poem),
          .options = std::move(options)};
}

}  // namespace tinylm::serve
