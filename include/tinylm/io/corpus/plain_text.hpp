// Adds a file of plain text to a corpus, a block at a time.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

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

/// Unless its name or the user says that it is text, JSON is refused rather than learned with its braces.
inline void add_plain_text(Corpus& corpus, const std::filesystem::path& path, bool is_known_as_text,
                           const CorpusOptions& options) {
  TextReader file(path, options.encoding, options.edition);
  std::string block = file.next_block();
  refuse_lfs_pointer(block, file.name());
  if (!is_known_as_text && options.edition != Edition::first && starts_like_json(block)) {
    throw InputError(file.name(), " looks like JSON: pass `read_as` json to read its records, ",
                     "or `read_as` text to take it as it stands");
  }
  if (options.documents == Documents::file)
    return add_running_text(corpus, file, std::move(block), options.ends_last_line);
  add_lines_or_paragraphs(corpus, file, std::move(block), options.documents);
}

}  // namespace tinylm::detail
