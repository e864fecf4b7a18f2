// JSON from files, with errors that say which file is damaged and how.
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "tinylm/core/error.hpp"
#include "tinylm/io/json/limits.hpp"
#include "tinylm/io/json/small_file.hpp"

namespace tinylm {
namespace detail {

inline void refuse_lfs_pointer(std::string_view start, const std::string& origin) {
  if (start.starts_with("version https://git-lfs")) {
    throw FileError(origin, " is a Git LFS pointer, not a model file or data: run `git lfs pull`");
  }
}

/// Throws if `start`, the first bytes of a file, shows what a failed download leaves in its place.
inline void refuse_failed_download(std::string_view start, const std::string& origin) {
  refuse_lfs_pointer(start, origin);
  const std::size_t first = start.find_first_not_of(" \t\r\n");
  const std::string_view tag = first == std::string_view::npos ? "" : start.substr(first, 5);
  if (tag == "<!DOC" || tag == "<!doc" || tag == "<html" || tag == "<HTML") {
    throw FileError(origin, " is an HTML page, not a model file or data: download it again");
  }
}

/// The parser's message without its code, and without the text that it quotes, which can be any bytes.
inline std::string json_error_reason(const nlohmann::json::exception& error) {
  const std::string text = error.what();
  return text.substr(0, text.find("; last read")).substr(text.find(' ') + 1);
}

}  // namespace detail

/// Parses `text`. A FileError calls it `origin`.
template <class = CompiledIfUsed>
nlohmann::json parse_json(std::string_view text, const std::string& origin,
                          Index most_values = detail::JsonLimits::most_values_in_a_file) {
  detail::refuse_failed_download(text, origin);
  if (const std::size_t nul = text.find('\0'); nul != text.npos) {  // the parser would take it for the end
    throw FileError(origin, " is not valid JSON: byte ", nul, " is NUL");
  }
  detail::JsonLimits(most_values).add(text, origin);
  try {
    return nlohmann::json::parse(text.data(), text.data() + text.size());
  } catch (const nlohmann::json::exception& error) {
    const auto* syntax = dynamic_cast<const nlohmann::json::parse_error*>(&error);
    if (syntax != nullptr && syntax->byte > text.size()) {
      throw FileError(origin, " is truncated: the JSON is unfinished after ", text.size(), " bytes");
    }
    throw FileError(origin, " is not valid JSON: ", detail::json_error_reason(error));
  }
}

inline nlohmann::json read_json_file(const std::filesystem::path& path) {
  return parse_json(read_small_file(path), path.string());
}

}  // namespace tinylm
