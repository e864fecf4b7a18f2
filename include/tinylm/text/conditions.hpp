// Fields of a record, such as its title, that a model reads before the text and does not learn to write.
//
// Each value follows a marker for its field, and one more marker ends them: ␁咏梅␂杜甫␞. The markers are
// Unicode's pictures of control characters, which every tokenizer can spell and prose does not use.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tinylm/core/parts/checks.hpp"
#include "tinylm/text/unicode/code_points.hpp"
#include "tinylm/text/utf8.hpp"

namespace tinylm {

/// Values by the names of their fields. An empty one is left out.
using Conditions = std::map<std::string, std::string>;

inline constexpr Index most_conditions = 16;

/// Values by the place of their field in a list of names.
using ConditionValues = std::array<std::string, most_conditions>;

/// A condition that training adds to verse: which of the four forms it has.
inline constexpr const char* form_condition = "(form)";

/// The names under which records give a lyric's tune. The first is chinese-poetry's.
inline constexpr std::array tune_conditions = {"rhythmic", "tune", "cipai", "词牌", "詞牌"};

inline constexpr char32_t first_condition_marker = U'␁', end_of_conditions = U'␞';

constexpr bool is_condition_marker(char32_t character) {
  return character == end_of_conditions ||
         (character >= first_condition_marker && character < first_condition_marker + most_conditions);
}

inline void check_condition_names(std::span<const std::string> names) {
  check_count("the number of conditions", std::ssize(names), 0, most_conditions);
  for (const std::string& name : names) {
    if (name.empty() || find_invalid_utf8(name)) throw ConfigError("a condition needs a name in UTF-8");
    if (std::ranges::count(names, name) > 1) throw ConfigError("the condition '", name, "' is named twice");
  }
}

/// The size of `names` if it is not among them.
inline std::size_t place_of_condition(std::span<const std::string> names, std::string_view name) {
  return std::ranges::find(names, name) - names.begin();
}

/// Null if there is none.
inline const std::string* tune_condition_in(std::span<const std::string> names) {
  const auto found = std::ranges::find_first_of(names, tune_conditions);
  return found == names.end() ? nullptr : &*found;
}

/// On one line, without markers and without white space around it.
inline std::string tidy_condition(std::string_view valid_text) {
  std::u32string value = to_code_points(valid_text);
  std::ranges::replace_if(value, [](char32_t it) { return it < U' ' || is_condition_marker(it); }, U' ');
  value.erase(0, value.find_first_not_of(U" \u3000"));
  return to_utf8(value.erase(value.find_last_not_of(U" \u3000") + 1));
}

/// Empty if all the values are, so a text without conditions is as in any other model.
inline std::string join_conditions(const ConditionValues& values) {
  std::string text;
  for (char32_t place = 0; place < most_conditions; ++place) {
    if (!values[place].empty()) text.append(to_utf8(first_condition_marker + place)).append(values[place]);
  }
  return text.empty() ? text : text + to_utf8(end_of_conditions);
}

inline ConditionValues split_conditions(std::string_view joined) {
  ConditionValues values;
  std::size_t place = 0;
  for_each_character(joined, [&](char32_t character) {
    if (!is_condition_marker(character)) {
      utf8::unchecked::append(character, std::back_inserter(values[place]));
    } else if (character != end_of_conditions) {
      place = character - first_condition_marker;
    }
  });
  return values;
}

/// Moves each value to the place that its field has in `to`, and drops those of other fields.
inline ConditionValues relabel(ConditionValues values, std::span<const std::string> from,
                               std::span<const std::string> to) {
  ConditionValues moved;
  for (std::size_t i = 0; i < from.size(); ++i) {
    if (const std::size_t place = place_of_condition(to, from[i]); place < to.size())
      moved[place] = std::move(values[i]);
  }
  return moved;
}

/// What follows the conditions of a prompt.
inline std::string_view without_conditions(std::string_view prompt) {
  const std::string end = to_utf8(end_of_conditions);
  const std::size_t place = prompt.find(end);
  return place == prompt.npos ? prompt : prompt.substr(place + end.size());
}

}  // namespace tinylm
