// Reads a corpus from text files, or from records in JSON or JSON Lines.
#pragma once

#include <algorithm>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tinylm/core/buffer.hpp"
#include "tinylm/io/corpus_paths.hpp"
#include "tinylm/io/record_reader.hpp"
#include "tinylm/io/record_text.hpp"
#include "tinylm/io/text_file.hpp"
#include "tinylm/text/corpus.hpp"

namespace tinylm {

struct CorpusOptions {
  /// How plain text is cut. A record is always one document.
  Documents documents = Documents::file;
  /// A name that iconv knows, such as "GB18030" or "UTF-16".
  std::string encoding = "UTF-8";
  /// The field that holds a record's text, if it is none of the usual ones.
  std::string field = {};
  /// Gives running text of several lines its last newline, if that is missing. Off for a text to be scored.
  bool ends_last_line = true;
};

namespace detail {

inline void add_running_text(Corpus& corpus, TextReader& file, bool ends_last_line) {
  const auto end_line = [&] {
    if (!corpus.text().ends_with('\n')) corpus.add({{}, "\n"});
  };
  const std::size_t earlier = corpus.text().size();
  bool has_lines = false;
  for (std::string block; !(block = file.next_block()).empty();) {
    if (earlier > 0 && corpus.text().size() == earlier) end_line();  // files never run together
    has_lines = has_lines || earlier > 0 || block.find('\n') != std::string::npos;
    corpus.add({{}, block});
  }
  if (ends_last_line && has_lines) end_line();
}

inline void add_lines_or_paragraphs(Corpus& corpus, TextReader& file, Documents documents) {
  const std::string_view separator = documents == Documents::line ? "\n" : "\n\n";
  std::string unfinished;
  for (std::string block; !(block = file.next_block()).empty();) {
    const std::size_t end = block.rfind(separator);
    unfinished.append(block, 0, end);
    if (end == std::string::npos) continue;
    corpus.add_text(unfinished, documents);
    unfinished = block.substr(end);
  }
  corpus.add_text(unfinished, documents);
}

inline bool is_read_as_records(const std::filesystem::path& path, const CorpusOptions& options) {
  return holds_records(path) || options.documents == Documents::record;
}

inline void add_file(Corpus& corpus, const std::filesystem::path& path, const CorpusOptions& options) {
  TextReader file(path, options.encoding);
  if (is_read_as_records(path, options)) {
    RecordReader(file).for_each(
        [&](const nlohmann::json& record) { add_record(corpus, record, options.field); });
  } else if (options.documents == Documents::file) {
    add_running_text(corpus, file, options.ends_last_line);
  } else {
    add_lines_or_paragraphs(corpus, file, options.documents);
  }
}

/// Records do not count, since their text may be a small part of them, and neither does a pipe.
inline Index plain_text_bytes(const std::vector<std::filesystem::path>& files, const CorpusOptions& options) {
  Index total = 0;
  for (const std::filesystem::path& file : files) {
    std::error_code has_no_size;
    const auto bytes = static_cast<Index>(std::filesystem::file_size(file, has_no_size));
    if (!has_no_size && !is_read_as_records(file, options)) total += bytes;
  }
  return total;
}

/// What the documents of these files are.
inline Documents documents_of(const std::vector<std::filesystem::path>& files, const CorpusOptions& options) {
  const auto records = std::find_if(files.begin(), files.end(), holds_records);
  const auto plain = std::find_if_not(files.begin(), files.end(), holds_records);
  if (plain == files.end() || options.documents == Documents::record) return Documents::record;
  if (records != files.end() && options.documents == Documents::file) {
    throw ConfigError("cannot mix the records of ", records->string(), " with the running text of ",
                      plain->string(), ": cut the text with --documents line or paragraph");
  }
  if (records == files.end() && !options.field.empty()) {
    throw ConfigError("--field needs records, but ", plain->string(),
                      " is read as plain text; if it is JSON, pass --documents record");
  }
  return options.documents;
}

}  // namespace detail

/// Reads files and folders in order; "-" is standard input. Files named .json, .jsonl or .ndjson always hold
/// records. It holds no more of a file than one block or one document.
inline Corpus read_corpus(std::span<const std::filesystem::path> paths, const CorpusOptions& options = {}) {
  if (paths.empty()) throw InputError("no corpus file was given");
  std::vector<std::filesystem::path> files;
  std::vector<std::size_t> ends;  // of each path's files
  for (const std::filesystem::path& path : paths) {
    std::error_code ignored;  // reading the path reports what is wrong with it
    const bool is_folder = path != "-" && std::filesystem::is_directory(path, ignored);
    for (const auto& file : is_folder ? corpus_files_in(path) : std::vector{path}) files.push_back(file);
    ends.push_back(files.size());
  }

  Corpus corpus(detail::documents_of(files, options));
  check_fits_in_memory("the corpus", detail::plain_text_bytes(files, options));
  for (std::size_t i = 0, next = 0; i < paths.size(); ++i) {
    const std::size_t size_before = corpus.text().size();
    while (next < ends[i]) detail::add_file(corpus, files[next++], options);
    if (corpus.text().size() == size_before)
      throw InputError(paths[i] == "-" ? "standard input" : paths[i].string(), " is empty: it holds no text");
  }
  return corpus;
}

inline Corpus read_corpus(const std::filesystem::path& path, const CorpusOptions& options = {}) {
  return read_corpus(std::span(&path, 1), options);
}

}  // namespace tinylm
