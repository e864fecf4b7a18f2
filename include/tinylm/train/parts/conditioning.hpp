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

/// Without white space. Nothing of a text that is too long for any form.
inline std::u32string verse_of(std::string_view text) {
  if (std::ssize(text) > 4 * longest_tune || find_invalid_utf8(text)) return {};
  std::u32string verse = to_code_points(text);
  std::erase_if(verse, [](char32_t character) { return character <= U' '; });
  return verse;
}

/// What the training text shows of its conditions.
struct ConditionSurvey {
  std::array<Index, most_conditions> uses = {};
  std::vector<std::optional<Form>> forms;  // by document
  std::map<std::string, Lyrics> lyrics_by_tune;
  TopicCounts topics;

  explicit ConditionSurvey(const Corpus& corpus) {
    const std::vector<std::string>& names = corpus.condition_names;
    const std::string* tune_field = tune_condition_in(names);
    const std::size_t title_place = place_of_condition(names, "title");
    for (Index i = 0; i < corpus.size(); ++i) {
      const ConditionValues values = split_conditions(corpus[i].conditions);
      for (Index place = 0; place < most_conditions; ++place) uses[place] += values[place].empty() ? 0 : 1;
      const std::u32string verse = verse_of(corpus[i].text);
      const std::string tune = tune_field != nullptr ? values[tune_field - names.data()] : "";
      if (!tune.empty()) lyrics_by_tune[tune].push_back(verse);
      forms.push_back(tune.empty() ? form_of(verse) : std::nullopt);
      if (title_place < names.size() && !verse.empty() && is_chinese(verse[0]))
        topics.add(to_code_points(values[title_place]), verse);
    }
  }

  bool is_of_verse() const {
    return 10 * std::ranges::count(forms, true, &std::optional<Form>::has_value) >= std::ssize(forms);
  }
};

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
    format.topics.merge(survey.topics.topics());
    vary_conditions(split.train, format.conditions, survey);
  } else if (!asked.empty() && !format.has_condition(asked[0])) {
    throw ConfigError("`condition` needs records that have the field '", asked[0],
                      "', and the corpus has none");
  }
  keep_conditions(split.valid, format.conditions);
}

}  // namespace tinylm::detail
