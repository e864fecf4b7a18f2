// Which fields of a record make a document.
#pragma once

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "tinylm/io/corpus/record_conditions.hpp"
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

/// The first that is filled in, since a table has all its columns in each row. "completion" for a record that
/// has a prompt too.
inline std::optional<std::string> text_field_of(const nlohmann::json& record, const std::string& chosen) {
  if (!chosen.empty()) return record.contains(chosen) ? std::optional(chosen) : std::nullopt;
  const auto is_filled = [&](const char* name) {
    return record.contains(name) && !record[name].empty() && record[name] != nlohmann::json("");
  };
  const bool is_pair = has_value(record, "prompt") && record.contains("completion");
  if (is_pair && is_filled("completion")) return "completion";
  std::optional<std::string> left_empty = is_pair ? std::optional("completion") : std::nullopt;
  for (const char* name : usual_text_fields) {
    if (is_filled(name)) return name;
    if (record.contains(name)) left_empty = name;
  }
  return left_empty;
}

/// The turns of a chat are no documents of their own.
inline bool is_conversation(const nlohmann::json& value) {
  return value.is_array() && !value.empty() && (value[0].contains("role") || value[0].contains("from"));
}

inline void refuse_conversation(const nlohmann::json& value, const std::string& name) {
  if (!is_conversation(value)) return;
  throw InputError("'", name,
                   "' holds the turns of a chat, which cannot be read as text; write each answer as a ",
                   "record with a 'prompt' and a 'completion'");
}

inline bool holds_records(const nlohmann::json& value) {
  return value.is_object() || (value.is_array() && !value.empty() && value[0].is_object());
}

/// Inside a record, the usual fields serve where the chosen one is missing.
inline std::string field_inside(const nlohmann::json& inner, const std::string& chosen) {
  return inner.contains(chosen) ? chosen : "";
}

/// The list of records that have `field`, in a wrapper such as {"data": [...]}; null if there is none.
inline const nlohmann::json* wrapped_records(const nlohmann::json& record, const std::string& field) {
  for (const nlohmann::json& value : record) {
    if (record.is_object() && value.is_array() && holds_records(value) && value[0].contains(field))
      return &value;
  }
  return nullptr;
}

/// Whether `field`, or else a usual one, leads to text or to the place where a blank record would have it.
inline bool has_text(const nlohmann::json& record, const std::string& field) {
  if (record.is_string()) return field.empty();
  const std::optional<std::string> name = text_field_of(record, field);
  if (!name) return wrapped_records(record, field) != nullptr;
  const nlohmann::json& value = record[*name];
  const nlohmann::json& first = value.is_array() && !value.empty() ? value[0] : value;
  if (value.contains("0")) return value["0"].is_string();  // a column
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
  const auto consider = [&](const std::string& name) {
    if (usable.size() < longest_list && has_text(record, name))
      usable += (usable.empty() ? "" : ", ") + shown(name);
  };
  for (const auto& entry : record.items()) {
    refuse_conversation(entry.value(), entry.key());
    if (!entry.value().is_null()) consider(entry.key());
    if (!entry.value().is_array() || !holds_records(entry.value()) || has_text(record, entry.key())) continue;
    for (const auto& inner : entry.value()[0].items()) {
      if (inner.value().is_string()) consider(inner.key());
    }
  }
  if (usable.empty()) throw InputError("a record needs ", wanted, ", but this one holds no text");
  throw InputError("a record needs ", wanted, ", but this one has ", usable,
                   "; name the one with the text as `field`, rename a question and its answer to 'prompt' "
                   "and 'completion', or leave this file out");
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
inline void add_record(Corpus& corpus, const nlohmann::json& record, const std::string& field,
                       const ConditionValues& outer = {}) {
  const ConditionValues conditions = conditions_of(record, corpus.condition_names, outer);
  const auto add = [&](const std::string& prompt, const std::string& text) {
    if (!is_blank(text) || (corpus.edition == Edition::first && !is_blank(prompt)))
      return corpus.add({prompt, text, join_conditions(conditions)});
    ++corpus.blank_records;
  };
  if (record.is_string() && field.empty()) return add("", text_of(record, "text", corpus.edition));
  const std::optional<std::string> name = text_field_of(record, field);
  if (const nlohmann::json* wrapped = name ? nullptr : wrapped_records(record, field)) {
    refuse_conversation(*wrapped, "the list");
    for (const nlohmann::json& inner : *wrapped) add_record(corpus, inner, field, conditions);
    return;
  }
  if (!name) refuse_record(record, field);
  const nlohmann::json& value = record[*name];
  refuse_conversation(value, *name);
  const bool is_pair = field.empty() && name == "completion";
  if (is_pair || !holds_records(value)) {
    return add(is_pair ? text_of(record["prompt"], "prompt", corpus.edition) : "",
               text_of(value, *name, corpus.edition));
  }
  if (value.is_object()) return add_record(corpus, value, field_inside(value, field), conditions);
  for (const nlohmann::json& inner : value) add_record(corpus, inner, field_inside(inner, field), conditions);
}

/// A file of one object may be a table by columns, as pandas and datasets write it: {"text": ["a", "b"]}.
/// The lists of chinese-poetry are the lines of one text instead.
inline void add_only_record(Corpus& corpus, const nlohmann::json& record, const std::string& field) {
  const std::string name = text_field_of(record, field).value_or("");
  const bool may_be_a_column = !name.empty() && name != "paragraphs" && name != "content" && name != "para" &&
                               corpus.edition != Edition::first;
  const auto is_cell = [](const nlohmann::json& value) { return value.is_string() || value.is_null(); };
  const bool is_column = may_be_a_column && (record[name].is_array() || record[name].contains("0")) &&
                         std::all_of(record[name].begin(), record[name].end(), is_cell);
  if (!is_column) return add_record(corpus, record, field);

  const bool is_pair = field.empty() && name == "completion";
  if (is_pair && record["prompt"].size() != record[name].size())
    throw InputError("'prompt' and 'completion' differ in length");
  auto prompt = record[is_pair ? "prompt" : name].begin();
  for (const auto& cell : record[name].items()) {
    nlohmann::json row = {{name, cell.value()}};
    for (const std::string& condition : corpus.condition_names) {
      const nlohmann::json* column = find_condition(record, condition);
      if (column == nullptr) continue;
      if (column->is_structured() && column->size() != record[name].size())
        throw InputError("'", condition, "' and '", name, "' differ in length");
      const auto place = nlohmann::json::json_pointer() / cell.key();
      row[condition] = column->contains(place) ? column->at(place) : *column;
    }
    if (is_pair) row["prompt"] = *prompt++;
    add_record(corpus, row, field);
  }
}

}  // namespace tinylm::detail
