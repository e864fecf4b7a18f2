// Which files make up a corpus.
#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "tinylm/core/error.hpp"
#include "tinylm/text/utf8.hpp"

namespace tinylm {
namespace detail {

inline bool holds_records(const std::filesystem::path& path) {
  const std::string extension = ascii_lower_case(path.extension().string());
  return extension == ".json" || extension == ".jsonl" || extension == ".ndjson";
}

/// A run's own files do not count, so that its folder may lie inside the corpus's.
inline bool is_corpus_file(const std::filesystem::path& path) {
  const std::filesystem::path name = path.filename();
  if (name == "config.json" || name == "tokenizer.json" || name == "run.json") return false;
  return holds_records(path) || ascii_lower_case(path.extension().string()) == ".txt";
}

}  // namespace detail

/// The .txt, .json, .jsonl and .ndjson files in a folder and below it, but no hidden ones. They are sorted
/// without regard to letter case, so neither that nor the file system changes the order.
inline std::vector<std::filesystem::path> corpus_files_in(const std::filesystem::path& folder) {
  namespace fs = std::filesystem;
  std::vector<fs::path> files;
  try {
    for (auto entry = fs::recursive_directory_iterator(folder); entry != end(entry); ++entry) {
      if (entry->path().filename().string().starts_with('.')) {
        entry.disable_recursion_pending();
      } else if (detail::is_corpus_file(entry->path()) && !entry->is_directory()) {
        files.push_back(entry->path());
      }
    }
  } catch (const fs::filesystem_error& error) {
    throw FileError("cannot list the files in ", folder.string(), ": ", error.code().message());
  }
  if (files.empty()) throw InputError(folder.string(), " holds no .txt, .json, .jsonl or .ndjson file");
  std::ranges::sort(files, {}, [](const fs::path& file) {
    return std::pair(ascii_lower_case(file.string()), file.string());
  });
  return files;
}

}  // namespace tinylm
