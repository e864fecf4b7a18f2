// Which fields of a record make a document.
#pragma once

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "tinylm/io/corpus_options.hpp"
#include "tinylm/io/json/fields.hpp"
#include "tinylm/io/text_file.hpp"

namespace tinylm::detail {

/// A record's text is in the first of these that it has. The last two are those of chinese-poetry.
inline constexpr std::array usual_text_fields = {"paragraphs", "text", "content", "para"};

inline bool is_text_field(const std::string& name, const std::string& chosen) {
  if (!chosen.empty()) return name == chosen;
  return name == "prompt" || name == "completion" || std::ranges::count(usual_text_fields, name) > 0;
}

/// A table exported as JSON has null in the columns that a row does not use.
inline bool has_value(const nlohmann::json& record, const std::string& name) {
  return record.contains(name) && !record[name].is_null();
}

/// "completion" for a record that has a prompt too.
inline std::optional<std::string> text_field_of(const nlohmann::json& record, const std::string& chosen) {
  if (!chosen.empty()) return record.contains(chosen) ? std::optional(chosen) : std::nullopt;
  if (has_value(record, "prompt") && has_value(record, "completion")) return "completion";
  std::optional<std::string> left_empty;
  for (const char* name : usual_text_fields) {
    if (has_value(record, name)) return name;
    if (record.contains(name)) left_empty = name;
  }
  return left_empty;
}

inline bool holds_records(const nlohmann::json& value) {
  return value.is_object() || (value.is_array() && !value.empty() && value[0].is_object());
}

/// Inside a record, the usual fields serve where the chosen one is missing.
inline std::string field_inside(const nlohmann::json& inner, const std::string& chosen) {
  return inner.contains(chosen) ? chosen : "";
}

/// Whether `field`, or else a usual one, leads to text or to the place where a blank record would have it.
inline bool has_text(const nlohmann::json& record, const std::string& field) {
  if (record.is_string()) return field.empty();
  const std::optional<std::string> name = text_field_of(record, field);
  if (!name) return false;
  const nlohmann::json& value = record[*name];
  const nlohmann::json& first = value.is_array() && !value.empty() ? value[0] : value;
  if (holds_records(value)) return has_text(first, field_inside(first, field));
  return first.is_string() || value.empty();
}

[[noreturn]] inline void refuse_record(const nlohmann::json& record, const std::string& field) {
  const std::string wanted = field.empty() ? "'text', 'paragraphs', 'content', or 'prompt' and 'completion'"
                                           : message("'", field, "'");
  if (!record.is_object())
    throw InputError("a record needs ", wanted, ", but this one is of type ", record.type_name());
  constexpr std::size_t longest_list = 200;
  std::string usable;
  for (const auto& entry : record.items()) {
    if (usable.size() < longest_list && !entry.value().is_null() && has_text(record, entry.key()))
      usable += (usable.empty() ? "" : ", ") + shown(entry.key());
  }
  if (usable.empty()) throw InputError("a record needs ", wanted, ", but this one holds no text");
  throw InputError("a record needs ", wanted, ", but this one has ", usable,
                   "; name the one with the text as `field`, or leave this file out");
}

/// A string, or a list of them with nothing between.
inline std::string text_of(const nlohmann::json& value, const std::string& name, Edition edition) {
  std::string text;
  for (const nlohmann::json& part : value) {  // null has no parts, and a string is its only one
    if (!part.is_string() || value.is_object())
      throw InputError("'", name, "' holds ", (value.is_array() ? part : value).type_name(),
                       " where a string is needed");
    text += part.get_ref<const std::string&>();
  }
  if (has_forbidden_nul(text, edition))
    throw InputError("'", name, "' holds a NUL character, which no text does");
  normalize_lines(text, edition);
  return text;
}

/// A book's chapters, which are records in the place of its text, are each a document.
inline void add_record(Corpus& corpus, const nlohmann::json& record, const std::string& field) {
  const auto add = [&](const std::string& prompt, const std::string& text) {
    if (!is_blank(prompt) || !is_blank(text)) corpus.add({prompt, text});
  };
  if (record.is_string() && field.empty()) return add("", text_of(record, "text", corpus.edition));
  const std::optional<std::string> name = text_field_of(record, field);
  if (!name) refuse_record(record, field);
  const nlohmann::json& value = record[*name];
  const bool is_pair = field.empty() && name == "completion";
  if (is_pair || !holds_records(value)) {
    return add(is_pair ? text_of(record["prompt"], "prompt", corpus.edition) : "",
               text_of(value, *name, corpus.edition));
  }
  if (value.is_object()) return add_record(corpus, value, field_inside(value, field));
  for (const nlohmann::json& inner : value) add_record(corpus, inner, field_inside(inner, field));
}

}  // namespace tinylm::detail
