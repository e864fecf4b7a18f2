// Reads a corpus from text files, or from records in JSON, JSON Lines, CSV or TSV.
#pragma once

#include <algorithm>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tinylm/core/parts/buffer.hpp"
#include "tinylm/io/corpus/file_list.hpp"
#include "tinylm/io/corpus/plain_text.hpp"
#include "tinylm/io/corpus_options.hpp"

namespace tinylm {
namespace detail {

inline void add_file(Corpus& corpus, const CorpusFiles::Read& file, const CorpusOptions& options) {
  if (!holds_records(file)) return add_plain_text(corpus, file.path, options);
  for_each_record(file.path, *file.kind, options, [&](const nlohmann::json& record, bool is_only) {
    is_only ? add_only_record(corpus, record, options.field) : add_record(corpus, record, options.field);
    return true;
  });
}

/// Records do not count, since their text may be a small part of them, and neither does a pipe.
inline Index plain_text_bytes(const CorpusFiles& files) {
  Index total = 0;
  for (const CorpusFiles::Read& file : files.read) {
    std::error_code has_no_size;
    const auto bytes = static_cast<Index>(std::filesystem::file_size(file.path, has_no_size));
    if (!has_no_size && !holds_records(file)) total += bytes;
  }
  return total;
}

/// What the documents of these files are.
inline Documents documents_of(std::span<const CorpusFiles::Read> files, const CorpusOptions& options) {
  const auto has_records = [](const CorpusFiles::Read& file) { return holds_records(file); };
  const auto records = std::ranges::find_if(files, has_records);
  const auto plain = std::ranges::find_if_not(files, has_records);
  if (plain == files.end()) return Documents::record;
  if (options.documents == Documents::record)
    throw ConfigError(
        "plain text has no records: with `read_as` text, `documents` is file, line or paragraph");
  if (records != files.end() && options.documents == Documents::file) {
    throw ConfigError("cannot mix the records of ", name_of_input(records->path),
                      " with the running text of ", name_of_input(plain->path),
                      ": leave one out, or cut the text with `documents` line or paragraph");
  }
  if (records == files.end() && !options.field.empty()) {
    throw ConfigError("`field` needs records, but ", name_of_input(plain->path),
                      " is read as plain text; if it has records, pass `read_as` json, csv or tsv");
  }
  return options.documents;
}

}  // namespace detail

/// Reads what `list_corpus` found. It holds no more of a file than one block or one document.
template <class = CompiledIfUsed>
Corpus read_corpus(const CorpusFiles& files, const CorpusOptions& options = {}) {
  Corpus corpus(detail::documents_of(files.read, options));
  corpus.edition = options.edition;
  for (const std::string& name : options.conditions) corpus.condition_names.push_back(ascii_lower_case(name));
  check_condition_names(corpus.condition_names);
  for (const std::string& name : corpus.condition_names) {
    if (detail::is_text_field(name, ascii_lower_case(options.field)))
      throw ConfigError("the condition '", name,
                        "' is where a record has its text; `field` names another place for that");
  }
  check_fits_in_memory("the corpus", detail::plain_text_bytes(files));
  for (auto file = files.read.begin(); file != files.read.end();) {
    const std::filesystem::path& source = file->source;
    const std::size_t size_before = corpus.text().size();
    for (; file != files.read.end() && file->source == source; ++file)
      detail::add_file(corpus, *file, options);
    if (corpus.text().size() == size_before)
      throw InputError(detail::name_of_input(source), " is empty: it holds no text");
  }
  // A single line is the same text with its newline as without.
  const std::string_view text = corpus.text();
  const bool is_one_line = !corpus.wrapped() && text.size() > 1 && text.find('\n') == text.size() - 1;
  if (is_one_line && options.ends_last_line && options.edition != Edition::first)
    corpus.cut_off(text.size() - 1);
  return corpus;
}

/// Reads files and folders in order; "-" is standard input.
inline Corpus read_corpus(std::span<const std::filesystem::path> paths, const CorpusOptions& options = {}) {
  return read_corpus(list_corpus(paths, options), options);
}

inline Corpus read_corpus(const std::filesystem::path& path, const CorpusOptions& options = {}) {
  return read_corpus(std::span(&path, 1), options);
}

}  // namespace tinylm
