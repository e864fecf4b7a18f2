// Gets a corpus with conditions ready, so that a model works with any of them or none.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "tinylm/core/random.hpp"
#include "tinylm/model/text_format.hpp"
#include "tinylm/text/corpus_split.hpp"
#include "tinylm/train/parts/condition_survey.hpp"

namespace tinylm::detail {

/// Gives the conditions these `names`. Each is left out of a quarter of the documents, but not of the first
/// that has it. Half of the poems are told their form: a model that knows where a poem will end can lead up
/// to that.
inline void vary_conditions(Corpus& corpus, const std::vector<std::string>& names,
                            const ConditionSurvey& survey) {
  const std::vector<std::string> old_names = std::exchange(corpus.condition_names, names);
  const std::size_t form_place = place_of_condition(names, form_condition);
  std::array<bool, most_conditions> is_shown = {};
  Random random(0);
  auto form = survey.forms.begin();
  corpus.drain([&](Document document) {
    ConditionValues values = relabel(split_conditions(document.conditions), old_names, names);
    if (*form && form_place < names.size()) values[form_place] = form_mark(**form);
    ++form;
    for (std::size_t place = 0; place < values.size(); ++place) {
      if (values[place].empty() || !std::exchange(is_shown[place], true)) continue;
      if (random.uniform() < (place == form_place ? 0.5 : 0.25)) values[place].clear();
    }
    corpus.add({document.prompt, document.text, join_conditions(values)});
  });
}

/// Adds the conditions that the training text has, its tunes and its topics to those of `format`. Validation
/// keeps all its conditions and gets no form, so its loss is that of the text, given the user's fields.
template <class = CompiledIfUsed>
void learn_conditions(CorpusSplit& split, TextFormat& format) {
  const std::vector<std::string> asked = split.train.condition_names;
  if (split.train.has_conditions()) {
    ConditionSurvey survey(split.train);
    const auto add = [&](const std::string& name) {
      if (!format.has_condition(name)) format.conditions.push_back(name);
    };
    for (std::size_t i = 0; i < asked.size(); ++i) {
      if (survey.uses[i] > 0) add(asked[i]);
    }
    if (survey.is_of_verse()) add(form_condition);
    check_condition_names(format.conditions);
    for (auto& [name, tune] : learn_tunes(std::move(survey.lyrics_by_tune))) {
      if (tune.examples >= format.tunes[name].examples) format.tunes[name] = std::move(tune);
    }
    format.topics.merge(survey.topics.topics());  // a fine-tune's few poems replace none
    vary_conditions(split.train, format.conditions, survey);
  } else if (!asked.empty() && !format.has_condition(asked[0])) {
    throw ConfigError("`condition` needs records that have the field '", asked[0],
                      "', and the corpus has none");
  }
  keep_conditions(split.valid, format.conditions);
}

}  // namespace tinylm::detail
