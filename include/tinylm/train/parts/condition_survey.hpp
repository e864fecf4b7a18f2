// One pass over a corpus with conditions: which fields it has, and the forms, tunes and topics of its verse.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tinylm/text/corpus.hpp"
#include "tinylm/text/poem_form.hpp"
#include "tinylm/text/poetry/topics.hpp"

namespace tinylm::detail {

/// Without white space. Nothing of a text that is too long for any form.
inline std::u32string verse_of(std::string_view text) {
  if (std::ssize(text) > 4 * longest_tune || find_invalid_utf8(text)) return {};
  std::u32string verse = to_code_points(text);
  std::erase_if(verse, [](char32_t character) { return character <= U' '; });
  return verse;
}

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

}  // namespace tinylm::detail
