// Gets a corpus with conditions ready, so that a model works with any of them or none.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "tinylm/core/random.hpp"
#include "tinylm/model/text_format.hpp"
#include "tinylm/text/corpus_split.hpp"
#include "tinylm/text/poem_form.hpp"

namespace tinylm::detail {

/// What the training text shows of its conditions.
struct ConditionSurvey {
  std::array<Index, most_conditions> uses = {};
  Index poems_in_form = 0;
  std::map<std::string, std::vector<std::u32string>> lyrics_by_tune;

  explicit ConditionSurvey(const Corpus& corpus) {
    const std::string* tune = tune_condition_in(corpus.condition_names);
    for (Index i = 0; i < corpus.size(); ++i) {
      const ConditionValues values = split_conditions(corpus[i].conditions);
      for (Index place = 0; place < most_conditions; ++place) uses[place] += values[place].empty() ? 0 : 1;
      const std::string name = tune != nullptr ? values[tune - corpus.condition_names.data()] : "";
      if (!name.empty()) lyrics_by_tune[name].push_back(verse_of(corpus[i].text));
      if (name.empty() && form_of(verse_of(corpus[i].text))) ++poems_in_form;
    }
  }

  /// Nothing of a text that is too long for any form.
  static std::u32string verse_of(std::string_view text) {
    if (std::ssize(text) > 4 * longest_tune || find_invalid_utf8(text)) return {};
    std::u32string verse = to_code_points(text);
    std::erase_if(verse, [](char32_t character) { return character <= U' '; });
    return verse;
  }
};

/// Each is left out of a quarter of the documents, but not of the first that has it. Half of the poems are
/// told their form: a model that knows where a poem will end can lead up to that.
inline void vary_conditions(Corpus& corpus) {
  const std::size_t form_place = place_of_condition(corpus.condition_names, form_condition);
  const std::string* tune = tune_condition_in(corpus.condition_names);
  const std::size_t tune_place = tune != nullptr ? tune - corpus.condition_names.data() : form_place;
  const bool has_forms = form_place < corpus.condition_names.size();
  std::array<bool, most_conditions> is_shown = {};
  Random random(0);
  corpus.drain([&](Document document) {
    ConditionValues values = split_conditions(document.conditions);
    if (has_forms && values[tune_place].empty()) {
      if (const auto form = form_of(ConditionSurvey::verse_of(document.text)))
        values[form_place] = form_mark(*form);
    }
    for (std::size_t place = 0; place < values.size(); ++place) {
      if (values[place].empty() || !std::exchange(is_shown[place], true)) continue;
      if (random.uniform() < (place == form_place ? 0.5 : 0.25)) values[place].clear();
    }
    corpus.add({document.prompt, document.text, join_conditions(values)});
  });
}

/// Adds the conditions that the training text has, and its tunes, to those of `format`. Validation keeps all
/// its conditions and gets no form, so its loss is that of the text, given the user's fields.
template <class = CompiledIfUsed>
void learn_conditions(CorpusSplit& split, TextFormat& format) {
  const std::vector<std::string> asked = split.train.condition_names;
  const bool has_conditions = split.train.has_conditions();
  if (has_conditions) {
    ConditionSurvey survey(split.train);
    const auto add = [&](const std::string& name) {
      if (!format.has_condition(name)) format.conditions.push_back(name);
    };
    for (std::size_t i = 0; i < asked.size(); ++i) {
      if (survey.uses[i] > 0) add(asked[i]);
    }
    if (10 * survey.poems_in_form >= split.train.size()) add(form_condition);
    check_condition_names(format.conditions);
    for (auto& [name, tune] : learn_tunes(std::move(survey.lyrics_by_tune))) {
      if (tune.examples >= format.tunes[name].examples) format.tunes[name] = std::move(tune);
    }
  } else if (!asked.empty() && !format.has_condition(asked[0])) {
    throw ConfigError("`condition` needs records that have the field '", asked[0],
                      "', and the corpus has none");
  }
  keep_conditions(split.train, format.conditions);
  keep_conditions(split.valid, format.conditions);
  if (has_conditions) vary_conditions(split.train);
}

}  // namespace tinylm::detail
