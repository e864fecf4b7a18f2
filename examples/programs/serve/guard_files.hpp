// The API key and the blocklist. One that is named but empty would guard nothing, so it is an error.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "tinylm/generate/serving/blocklist.hpp"
#include "tinylm/io/text_file.hpp"

namespace tinylm::serve {

inline bool holds_url_escape(std::string_view text) {
  for (std::size_t at = 0; (at = text.find('%', at)) != text.npos; ++at) {
    const std::size_t first = at + (text.substr(at).starts_with("%u") ? 2 : 1);
    const std::size_t end = std::min(text.find_first_not_of("0123456789abcdefABCDEF", first), text.size());
    if (end >= first + 2) return true;
  }
  return false;
}

/// `origin` is what errors call the text.
inline std::string only_key_in(const std::string& text, const std::string& origin) {
  const auto lines = find_invalid_utf8(text) ? std::vector<std::string>() : listed_lines(text);
  if (lines.size() != 1 || lines[0].find_first_of(" \t") != std::string::npos) {
    throw ConfigError(origin, " must hold one API key, with no space in it");
  }
  // cpp-httplib decodes these in a header, so the key would never arrive as it was sent.
  if (holds_url_escape(lines[0]))
    throw ConfigError(origin, " holds a key with an escape such as %41; choose another");
  return lines[0];
}

/// Never from a flag, which other users could read in the list of processes. Empty if there is none.
inline std::string read_api_key(const std::string& file, bool allow_no_key) {
  if (!file.empty()) return only_key_in(read_text_file(file), file);
  const char* variable = std::getenv("TINYLM_API_KEY");
  if (variable == nullptr || (*variable == '\0' && allow_no_key)) return "";
  return only_key_in(variable, "TINYLM_API_KEY");
}

inline Blocklist read_blocklist(const std::string& file) {
  Blocklist blocklist(read_text_file(file));
  if (blocklist.is_empty()) throw ConfigError(file, " holds no phrase to block");
  return blocklist;
}

}  // namespace tinylm::serve
