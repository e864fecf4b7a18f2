// Adds a file of plain text to a corpus, a block at a time.
#pragma once

#include <algorithm>
#include <array>
#include <filesystem>
#include <string>
#include <string_view>

#include "tinylm/io/corpus/file_names.hpp"
#include "tinylm/io/corpus_options.hpp"
#include "tinylm/io/json/file.hpp"
#include "tinylm/io/text_file.hpp"

namespace tinylm::detail {

/// Whether it opens as a record or a list of records does: {" or [{" or [".
inline bool starts_like_json(std::string_view text) {
  std::string start;
  for (const char byte : text.substr(0, 256)) {
    if (byte != ' ' && byte != '\n' && byte != '\t') start += byte;
  }
  return start.starts_with("{\"") || start.starts_with("[{\"") || start.starts_with("[\"");
}

inline bool starts_with_a_record(std::string_view text) {
  return starts_like_json(text) && nlohmann::json::accept(text.substr(0, text.find('\n')));
}

/// Whether the first line is a header such as id,text.
inline bool starts_like_a_table(std::string_view text) {
  std::string line = ascii_lower_case(text.substr(0, std::min<std::size_t>(text.find('\n'), 1000)));
  std::erase(line, '"');
  std::ranges::replace_if(line, [](char byte) { return byte == ';' || byte == '\t'; }, ',');
  if (line.find(' ') != line.npos || line.find(',') == line.npos) return false;
  return std::ranges::any_of(std::array{",text,", ",content,", ",completion,"}, [&](const char* column) {
    return message(",", line, ",").find(column) != line.npos;
  });
}

/// `block` is the file's first.
inline void add_running_text(Corpus& corpus, TextReader& file, std::string block, bool ends_last_line) {
  const auto end_line = [&] {
    if (!corpus.text().ends_with('\n')) corpus.add({{}, "\n"});
  };
  const std::size_t earlier = corpus.text().size();
  bool has_lines = false;
  for (; !block.empty(); block = file.next_block()) {
    if (earlier > 0 && corpus.text().size() == earlier) end_line();  // files never run together
    has_lines = has_lines || earlier > 0 || block.find('\n') != std::string::npos;
    corpus.add({{}, block});
  }
  if (ends_last_line && has_lines) end_line();
}

inline void add_lines_or_paragraphs(Corpus& corpus, TextReader& file, std::string block,
                                    Documents documents) {
  const std::string_view separator = documents == Documents::line ? "\n" : "\n\n";
  std::string unfinished;
  for (; !block.empty(); block = file.next_block()) {
    const std::size_t end = block.rfind(separator);
    unfinished.append(block, 0, end);
    if (end == std::string::npos) continue;
    corpus.add_text(unfinished, documents);
    unfinished = block.substr(end);
  }
  corpus.add_text(unfinished, documents);
}

/// Unless the user says that it is text, records are refused rather than learned with their braces and
/// commas.
inline void add_plain_text(Corpus& corpus, const std::filesystem::path& path, const CorpusOptions& options) {
  TextReader file(path, options.encoding, options.edition);
  std::string block = file.next_block();
  refuse_lfs_pointer(block, file.name());
  const bool is_json =
      kind_by_name(path, options.edition) ? starts_with_a_record(block) : starts_like_json(block);
  if ((is_json || starts_like_a_table(block)) && !options.read_as && options.edition != Edition::first) {
    throw InputError(file.name(), " looks like ",
                     is_json ? "JSON: pass `read_as` json" : "a table: pass `read_as` csv or tsv",
                     " to read its records, or `read_as` text to take it as it stands");
  }
  if (options.documents == Documents::file)
    return add_running_text(corpus, file, std::move(block), options.ends_last_line);
  add_lines_or_paragraphs(corpus, file, std::move(block), options.documents);
}

}  // namespace tinylm::detail
