// Python's str.strip, by which chat templates trim their own text and that of messages.
#pragma once

#include <string_view>

#include "tinylm/text/unicode/lines.hpp"

namespace tinylm::detail {

/// Python counts the four separators 1C to 1F as white space too.
inline bool is_python_space(std::string_view character) {
  return (character[0] >= 0x1C && character[0] <= 0x1F) || is_blank(character);
}

inline std::string_view strip_left(std::string_view text) {
  while (!text.empty()) {
    std::size_t size = 1;
    while (size < text.size() && is_continuation_byte(text[size])) ++size;
    if (!is_python_space(text.substr(0, size))) break;
    text.remove_prefix(size);
  }
  return text;
}

inline std::string_view strip_right(std::string_view text) {
  while (!text.empty()) {
    const std::size_t last = character_start(text, text.size() - 1);
    if (!is_python_space(text.substr(last))) break;
    text = text.substr(0, last);
  }
  return text;
}

inline std::string_view strip_left_newlines(std::string_view text) {
  while (text.starts_with('\n')) text.remove_prefix(1);
  return text;
}

inline std::string_view strip_right_newlines(std::string_view text) {
  while (text.ends_with('\n')) text.remove_suffix(1);
  return text;
}

}  // namespace tinylm::detail
