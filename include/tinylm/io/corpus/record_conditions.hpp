// The fields of a record that are its conditions.
#pragma once

#include <nlohmann/json.hpp>
#include <span>
#include <string>

#include "tinylm/text/conditions.hpp"

namespace tinylm::detail {

/// `name` is in lower case, and the record may have it in any. Null if it is absent.
inline const nlohmann::json* find_condition(const nlohmann::json& record, const std::string& name) {
  if (!record.is_object()) return nullptr;
  if (const auto exact = record.find(name); exact != record.end()) return &*exact;
  for (auto field = record.begin(); field != record.end(); ++field) {
    if (ascii_lower_case(tidy_condition(field.key())) == name) return &*field;
  }
  return nullptr;
}

/// A string, a number or a truth value, or a list of them.
inline std::string condition_text(const nlohmann::json& value, const std::string& name) {
  std::string text;
  for (const nlohmann::json& part : value) {  // null has no parts, and a string is its only one
    if (value.is_object() || part.is_structured())
      throw InputError("the condition '", name, "' must be a string, a number or a list of them");
    if (part.is_null()) continue;
    const bool is_whole = part.is_number_float() && part.dump().ends_with(".0");  // as pandas writes 1
    text.append(text.empty() ? "" : ", ").append(part.is_string() ? part.get<std::string>() : part.dump());
    if (is_whole) text.resize(text.size() - 2);
  }
  return tidy_condition(text);
}

/// A chapter keeps those of its book, `outer`, that it has none of itself.
inline ConditionValues conditions_of(const nlohmann::json& record, std::span<const std::string> names,
                                     ConditionValues outer) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    const nlohmann::json* value = find_condition(record, names[i]);
    if (value != nullptr && !value->is_null()) outer[i] = condition_text(*value, names[i]);
  }
  return outer;
}

}  // namespace tinylm::detail
