// What a file's name says about its contents.
#pragma once

#include <algorithm>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "tinylm/io/corpus_options.hpp"
#include "tinylm/io/model_files.hpp"
#include "tinylm/text/utf8.hpp"

namespace tinylm::detail {

inline bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

inline std::string extension_of(const std::filesystem::path& file) {
  return ascii_lower_case(file.extension().string());
}

inline bool is_markdown(const std::filesystem::path& file) {
  return is_among(extension_of(file), {".md", ".markdown"});
}

inline std::optional<FileKind> kind_by_name(const std::filesystem::path& file, Edition edition) {
  const std::string extension = extension_of(file);
  if (is_among(extension, {".json", ".jsonl", ".ndjson"})) return FileKind::json;
  if (extension == ".txt") return FileKind::text;
  if (edition == Edition::first) return std::nullopt;
  if (extension == ".csv") return FileKind::csv;
  if (extension == ".tsv") return FileKind::tsv;
  if (is_markdown(file)) return FileKind::text;
  return std::nullopt;
}

/// For a format that holds text but is none: what it is, and the way to its text.
inline std::optional<std::string_view> way_to_text(const std::filesystem::path& file) {
  const std::string extension = extension_of(file);
  if (is_among(extension, {".gz", ".tgz", ".bz2", ".xz", ".zst", ".lz4", ".zip", ".7z", ".rar", ".tar"}))
    return "compressed or an archive: unpack it first";
  if (is_among(extension, {".parquet", ".arrow", ".xlsx", ".xls", ".ods", ".db", ".sqlite"}))
    return "a binary table: export it as CSV or JSON Lines";
  if (is_among(extension, {".pdf", ".epub", ".mobi", ".docx", ".doc", ".odt", ".rtf"}))
    return "a formatted document: export it as plain text";
  return std::nullopt;
}

/// Such as README_zh.md, LICENSE-MIT.txt or requirements.txt: about the folder, and no part of its text.
inline bool describes_its_folder(const std::filesystem::path& file) {
  const std::string stem = ascii_lower_case(file.stem().string());
  const std::string first_word = stem.substr(0, stem.find_first_of(".-_"));
  return is_among(first_word, {"readme", "license", "licence", "licenses", "copying"}) ||
         is_among(stem, {"notice", "unlicense", "changelog", "contributing", "code_of_conduct",
                         "requirements", "cmakelists"});
}

}  // namespace tinylm::detail
