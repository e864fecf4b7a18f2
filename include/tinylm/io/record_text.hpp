// Which fields of a JSON record make a document.
#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>

#include "tinylm/io/text_file.hpp"
#include "tinylm/text/corpus.hpp"

namespace tinylm::detail {

/// A string, or a list of them with nothing between.
inline std::string field_text(const nlohmann::json& record, const std::string& field) {
  const nlohmann::json& value = record[field];
  std::string text;
  const auto append = [&](const nlohmann::json& part) {
    if (!part.is_string())
      throw InputError("'", field, "' holds ", part.type_name(), " where a string is needed");
    text += part.get_ref<const std::string&>();
  };
  if (value.is_array()) {
    std::for_each(value.begin(), value.end(), append);
  } else {
    append(value);
  }
  normalize_lines(text, Edition::latest);
  return text;
}

[[noreturn]] inline void refuse_record(const nlohmann::json& record, const std::string& field) {
  constexpr std::size_t longest_list = 200;
  std::string found = record.is_object() ? "" : message("is of type ", record.type_name());
  for (auto entry = record.begin(); record.is_object() && entry != record.end(); ++entry) {
    if (entry->is_null() || found.size() > longest_list) continue;
    found += (found.empty() ? "has " : ", ") + nlohmann::json(entry.key()).dump();
  }
  const std::string wanted =
      field.empty() ? "'text', 'paragraphs', or 'prompt' and 'completion'" : message("'", field, "'");
  throw InputError("a record needs ", wanted, ", but this one ", found.empty() ? "is empty" : found,
                   "; --field names the one that holds the text");
}

inline void add_record(Corpus& corpus, const nlohmann::json& record, const std::string& field) {
  // A table exported as JSON has null in the columns that a row does not use.
  const auto has = [&](const std::string& name) { return record.contains(name) && !record[name].is_null(); };
  const bool is_pair = field.empty() && has("prompt") && has("completion");
  const std::string name = !field.empty()      ? field
                           : is_pair           ? "completion"
                           : has("paragraphs") ? "paragraphs"
                                               : "text";
  if (!has(name)) refuse_record(record, field);
  const std::string prompt = is_pair ? field_text(record, "prompt") : "", text = field_text(record, name);
  if (!is_blank(prompt) || !is_blank(text)) corpus.add({prompt, text});
}

}  // namespace tinylm::detail
