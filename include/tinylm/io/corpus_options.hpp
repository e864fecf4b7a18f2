#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tinylm/io/json/fields.hpp"
#include "tinylm/text/corpus.hpp"

namespace tinylm {

/// JSON covers JSON Lines too.
enum class FileKind { text, json, csv, tsv };

template <>
inline constexpr auto enum_names<FileKind> = std::array{"text", "json", "csv", "tsv"};
template <>
inline constexpr auto enum_names<Documents> = std::array{"file", "line", "paragraph", "record"};

struct CorpusOptions {
  /// How plain text is cut. A record is always one document.
  Documents documents = Documents::file;
  /// A name that iconv knows, such as "GB18030" or "UTF-16".
  std::string encoding = "UTF-8";
  /// The field or column that holds a record's text, if it is none of the usual ones.
  std::string field = {};
  /// Gives running text of several lines its last newline, if that is missing. Off for a text to be scored.
  bool ends_last_line = true;
  /// What all files are, whatever their names say.
  std::optional<FileKind> read_as = {};
  /// The validation text. These files and their copies are left out.
  std::vector<std::filesystem::path> held_out = {};
  Edition edition = Edition::latest;
  /// Fields or columns, such as "title", whose values a model reads before each record's text.
  std::vector<std::string> conditions = {};
};

}  // namespace tinylm
