// A model's tunes and topics in its config.json.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "tinylm/io/json/fields.hpp"
#include "tinylm/text/poetry/topics.hpp"
#include "tinylm/text/poetry/tunes.hpp"

namespace tinylm::detail {

/// `rhymes` has a letter under each place that rhymes, and `repeats` lists each place before its source.
inline nlohmann::json tunes_to_json(const Tunes& tunes) {
  nlohmann::json json = nlohmann::json::object();
  for (const auto& [name, tune] : tunes) {
    nlohmann::json& entry = json[name];
    entry["tones"] = to_utf8(tune.pattern.layout());
    entry["examples"] = tune.examples;
    std::u32string letters(tune.pattern.size(), U'.');
    for (char32_t letter = U'a'; const std::vector<Index>& places : tune.pattern.rhymes) {
      for (const Index place : places) letters[place] = letter;
      ++letter;
    }
    entry["rhymes"] = to_utf8(letters);
    for (const auto& [place, earlier] : tune.pattern.repeats) {
      entry["repeats"].push_back(place);
      entry["repeats"].push_back(earlier);
    }
  }
  return json;
}

inline Tune tune_from_json(const std::string& name, const nlohmann::json& json) {
  const auto require = [&](bool holds, const char* key) {
    if (!holds) throw ConfigError("the tune '", name, "' has damaged '", key, "'");
  };
  const std::u32string tones = to_code_points(required_field<std::string>(json, "tones"));
  const auto is_valid = [](char32_t it) {
    return !is_slot(it) || it == any_slot || it == level_slot || it == oblique_slot;
  };
  require(std::ssize(tones) <= longest_tune && !line_lengths(tones).empty() &&
              std::ranges::all_of(tones, is_valid),
          "tones");
  PoemPattern pattern = {.alternatives = {tones}, .book = RhymeBook::cilin};

  const std::u32string letters = to_code_points(required_field<std::string>(json, "rhymes"));
  require(letters.size() == tones.size(), "rhymes");
  for (Index place = 0; place < pattern.size(); ++place) {
    if (letters[place] == U'.') continue;
    const std::size_t rhyme = letters[place] - U'a';
    require(rhyme <= pattern.rhymes.size() && tones[place] != any_slot && ends_a_line(tones[place + 1]),
            "rhymes");
    if (rhyme == pattern.rhymes.size()) pattern.rhymes.emplace_back();
    pattern.rhymes[rhyme].push_back(place);
  }

  const std::vector<Index> repeats = list_field<Index>(json, "repeats");
  require(repeats.size() % 2 == 0, "repeats");
  for (std::size_t i = 0; i < repeats.size(); i += 2) {
    require(0 <= repeats[i + 1] && repeats[i + 1] < repeats[i] && repeats[i] < pattern.size(), "repeats");
    pattern.repeats[repeats[i]] = repeats[i + 1];
  }
  return {std::move(pattern), required_field<std::int32_t>(json, "examples")};
}

inline Tunes tunes_from_json(const nlohmann::json& json) {
  Tunes tunes;
  for (const auto& entry : json.items()) tunes[entry.key()] = tune_from_json(entry.key(), entry.value());
  return tunes;
}

inline nlohmann::json topics_to_json(const Topics& topics) {
  nlohmann::json json = nlohmann::json::object();
  for (const auto& [subject, related] : topics) json[to_utf8(subject)] = to_utf8(related);
  return json;
}

inline Topics topics_from_json(const nlohmann::json& json) {
  Topics topics;
  for (const auto& entry : json.items()) {
    const std::u32string subject = to_code_points(entry.key());
    const std::u32string related = to_code_points(json_value<std::string>(entry.value(), entry.key()));
    bool is_valid = subject.size() == 1 && related.size() % 2 == 0;
    for (std::size_t i = 1; i < related.size(); i += 2) is_valid &= related[i] >= U'0' && related[i] <= U'9';
    if (!is_valid) throw ConfigError("the topic '", entry.key(), "' is damaged");
    topics[subject[0]] = related;
  }
  return topics;
}

}  // namespace tinylm::detail
