// Reads a corpus from text files, or from records in JSON or JSON Lines.
#pragma once

#include <algorithm>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "tinylm/core/file.hpp"
#include "tinylm/core/system.hpp"
#include "tinylm/io/json_file.hpp"
#include "tinylm/text/corpus.hpp"
#include "tinylm/text/utf8.hpp"

namespace tinylm {

struct CorpusOptions {
  /// How plain text is cut. A record is always one document.
  Documents documents = Documents::file;
  /// A name that iconv knows, such as "GB18030" or "UTF-16".
  std::string encoding = "UTF-8";
};

namespace detail {

/// Removes the CR of CRLF, and a byte-order mark at the start of any line: `cat` leaves them mid-file.
inline void drop_marks_and_returns(std::string& text) {
  std::size_t kept = 0;
  for (std::string_view rest = text; !rest.empty();) {
    std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
    rest.remove_prefix(line.size());
    line = without_byte_order_mark(line);
    const bool crlf = line.ends_with("\r\n");
    std::string::traits_type::move(text.data() + kept, line.data(), line.size());
    kept += line.size() - (crlf ? 1 : 0);
    if (crlf) text[kept - 1] = '\n';
  }
  text.resize(kept);
}

inline std::string decode_text(std::string bytes, const std::string& encoding, const std::string& origin) {
  std::string text =
      encoding == "UTF-8" ? std::move(bytes) : convert_to_utf8(std::move(bytes), encoding, origin);
  if (const auto offset = find_invalid_utf8(text)) {
    throw InputError(origin, ": invalid UTF-8 at byte ", *offset,
                     "; if it is in another encoding, name that with --encoding (such as GB18030 or UTF-16)");
  }
  drop_marks_and_returns(text);
  return text;
}

inline bool holds_records(const std::filesystem::path& path) {
  std::string extension = path.extension().string();
  for (char& letter : extension) letter += letter >= 'A' && letter <= 'Z' ? 'a' - 'A' : 0;
  return extension == ".json" || extension == ".jsonl" || extension == ".ndjson";
}

inline std::string record_string(const nlohmann::json& value, const char* field) {
  if (!value.is_string())
    throw InputError("'", field, "' holds ", value.type_name(), " where a string is needed");
  std::string text = value.get<std::string>();
  drop_marks_and_returns(text);
  return text;
}

/// Throws InputError, to which the caller adds the record's place.
inline void add_record(Corpus& corpus, const nlohmann::json& record) {
  // A table exported as JSON has null in the columns that a row does not use.
  const auto has = [&](const char* field) { return record.contains(field) && !record[field].is_null(); };
  std::string prompt, text;
  if (has("prompt") && has("completion")) {
    prompt = record_string(record["prompt"], "prompt");
    text = record_string(record["completion"], "completion");
  } else if (has("paragraphs")) {
    const nlohmann::json& paragraphs = record["paragraphs"];
    if (paragraphs.is_object()) throw InputError("'paragraphs' holds object where a list is needed");
    for (const nlohmann::json& paragraph : paragraphs) text += record_string(paragraph, "paragraphs");
  } else if (has("text")) {
    text = record_string(record["text"], "text");
  } else {
    throw InputError(
        "a record must be an object with 'text', with 'paragraphs', or with 'prompt' and 'completion'");
  }
  if (!is_blank(prompt) || !is_blank(text)) corpus.add({prompt, text});
}

/// Adds the one record, or the list of them, in a JSON text.
inline void add_records(Corpus& corpus, std::string_view json, const std::string& origin) {
  const nlohmann::json value = parse_json(json, origin);
  Index number = 0;
  try {
    if (!value.is_array()) return add_record(corpus, value);
    for (const nlohmann::json& record : value) {
      ++number;
      add_record(corpus, record);
    }
  } catch (const InputError& error) {
    throw InputError(origin, number > 0 ? message(", record ", number) : "", ": ", error.what());
  }
}

/// The contents tell JSON Lines from JSON, since tools save both under either extension.
inline void add_record_file(Corpus& corpus, std::string_view text, const std::string& origin) {
  const std::string_view start = text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  const std::string_view first_line = start.substr(0, start.find_first_of("\r\n"));
  const bool one_per_line = first_line.starts_with('{') && nlohmann::json::accept(first_line);
  if (!one_per_line) return add_records(corpus, text, origin);
  Index number = 0;
  for_each_line(text, [&](std::string_view line) {
    ++number;
    if (!is_blank(line)) add_records(corpus, line, origin + ", line " + std::to_string(number));
  });
}

}  // namespace detail

/// Reads the files in order; "-" is standard input. Files named .json, .jsonl or .ndjson always hold records.
inline Corpus read_corpus(std::span<const std::filesystem::path> paths, const CorpusOptions& options = {}) {
  if (paths.empty()) throw InputError("no corpus file was given");
  const auto records = std::find_if(paths.begin(), paths.end(), detail::holds_records);
  const auto plain = std::find_if_not(paths.begin(), paths.end(), detail::holds_records);
  if (records != paths.end() && plain != paths.end() && options.documents == Documents::file) {
    throw ConfigError("cannot mix the records of ", records->string(), " with the running text of ",
                      plain->string(), ": cut the text with --documents line or paragraph");
  }

  Corpus corpus(plain == paths.end() ? Documents::record : options.documents);
  for (const std::filesystem::path& path : paths) {
    const std::string origin = path == "-" ? "standard input" : path.string();
    const std::string text = detail::decode_text(read_file_or_input(path), options.encoding, origin);
    const std::size_t size_before = corpus.text().size();
    if (!detail::holds_records(path) && options.documents != Documents::record) {
      corpus.add_text(text, options.documents);
    } else if (!detail::is_blank(text)) {
      detail::add_record_file(corpus, text, origin);
    }
    if (corpus.text().size() == size_before) throw InputError(origin, " is empty: it holds no text");
  }
  return corpus;
}

inline Corpus read_corpus(const std::filesystem::path& path, const CorpusOptions& options = {}) {
  return read_corpus(std::span(&path, 1), options);
}

}  // namespace tinylm
