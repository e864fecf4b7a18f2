// Checking UTF-8, and turning a stream of bytes into whole characters.
#pragma once

#include <utf8.h>

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include "tinylm/core/parts/numbers.hpp"

namespace tinylm {

/// The offset of the first byte that is not part of a valid character.
inline std::optional<Index> find_invalid_utf8(std::string_view text) {
  const auto invalid = utf8::find_invalid(text.begin(), text.end());
  if (invalid == text.end()) return std::nullopt;
  return invalid - text.begin();
}

constexpr bool is_continuation_byte(char byte) { return (byte & 0xC0) == 0x80; }

/// Editors put one at the start of a file, and it is no part of the text.
inline std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  while (text.starts_with(mark)) text.remove_prefix(mark.size());
  return text;
}

/// The same in every locale.
inline std::string ascii_lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter += letter >= 'A' && letter <= 'Z' ? 'a' - 'A' : 0;
  return lower;
}

/// The number of characters in valid UTF-8: every byte but a continuation byte begins one.
inline Index count_code_points(std::string_view text) {
  return std::count_if(text.begin(), text.end(), [](char byte) { return !is_continuation_byte(byte); });
}

inline std::u32string to_code_points(std::string_view valid_text) {
  std::u32string characters(count_code_points(valid_text), 0);
  utf8::unchecked::utf8to32(valid_text.begin(), valid_text.end(), characters.begin());
  return characters;
}

/// Calls `on_valid` with each run of valid UTF-8 and `on_invalid` with each single byte between the runs.
template <class OnValid, class OnInvalid>
void split_at_invalid_utf8(std::string_view text, OnValid on_valid, OnInvalid on_invalid) {
  while (const auto invalid = find_invalid_utf8(text)) {
    on_valid(text.substr(0, *invalid));
    on_invalid(text.substr(*invalid, 1));
    text.remove_prefix(*invalid + 1);
  }
  on_valid(text);
}

/// Turns bytes that arrive in arbitrary chunks into valid UTF-8. The joined output does not depend on where
/// the chunks were cut.
class Utf8Stream {
 public:
  /// The text that `bytes` completes. An unfinished character is held back; invalid bytes become U+FFFD.
  std::string push(std::string_view bytes) {
    held_ += bytes;
    std::string text;
    std::string_view rest = held_;
    while (!rest.empty()) {
      const std::size_t valid = find_invalid_utf8(rest).value_or(rest.size());
      text += rest.substr(0, valid);
      rest.remove_prefix(valid);
      const std::size_t unfinished = unfinished_length(rest);
      if (unfinished == rest.size()) break;
      text += replacement;
      rest.remove_prefix(std::max<std::size_t>(unfinished, 1));
    }
    held_.erase(0, held_.size() - rest.size());
    return text;
  }

  /// Ends the stream: one U+FFFD if it stopped inside a character, otherwise nothing.
  std::string finish() {
    const bool cut = !held_.empty();
    held_.clear();
    return std::string(cut ? replacement : "");
  }

 private:
  static constexpr std::string_view replacement = "\xEF\xBF\xBD";

  /// How many leading bytes of `invalid` could still have become a character.
  static std::size_t unfinished_length(std::string_view invalid) {
    for (std::size_t length = std::min<std::size_t>(invalid.size(), 3); length > 0; --length) {
      // Whatever a lead byte allows next includes the lowest or the highest continuation byte.
      for (const char* ending : {"\x80\x80\x80", "\xBF\xBF\xBF"}) {
        if (find_invalid_utf8(std::string(invalid.substr(0, length)) + ending) != 0) return length;
      }
    }
    return 0;
  }

  std::string held_;
};

}  // namespace tinylm
