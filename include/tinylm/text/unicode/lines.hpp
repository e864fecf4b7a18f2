// Cutting UTF-8 into lines, and a long text into pieces that can be handled one at a time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

#include "tinylm/core/parts/large_arrays.hpp"
#include "tinylm/text/unicode/classes.hpp"
#include "tinylm/text/utf8.hpp"

namespace tinylm::detail {

/// Whether `text` holds only Unicode white space, such as the ideographic space that indents Chinese.
inline bool is_blank(std::string_view text) {
  const UnicodeClasses& classes = UnicodeClasses::table();
  for (auto next = text.begin(); next != text.end();) {
    if (find_invalid_utf8(std::string_view(next, text.end()).substr(0, 4)) == 0) return false;
    if ((classes[utf8::unchecked::next(next)] & UnicodeClasses::space) == 0) return false;
  }
  return true;
}

/// Calls `visit` with each line, without its LF, CR LF or lone CR.
template <class Visit>
void for_each_line(std::string_view text, Visit visit) {
  while (!text.empty()) {
    const auto end =
        std::find_if(text.begin(), text.end(), [](char byte) { return byte == '\n' || byte == '\r'; });
    const std::string_view line(text.begin(), end);
    visit(line);
    text.remove_prefix(line.size());
    if (text.starts_with('\r')) text.remove_prefix(1);
    if (text.starts_with('\n')) text.remove_prefix(1);
  }
}

/// Where the character that holds the byte at `place` begins.
inline std::size_t character_start(std::string_view text, std::size_t place) {
  for (int steps = 0; steps < 3 && place > 0 && is_continuation_byte(text[place]); ++steps) --place;
  return place;
}

/// A start of `text` that ends with a word. No pre-tokenizer joins a word to the space or the stop after it,
/// so pieces give the ids of the whole. Only megabytes without any of those are cut elsewhere.
inline std::string_view first_words(std::string_view text) {
  if (text.size() <= piece_bytes) return text;
  for (std::size_t end = piece_bytes; end > 0; --end) {
    const std::string_view rest = text.substr(end);
    if (rest[0] != ' ' && rest[0] != '\n' && !rest.starts_with("，") && !rest.starts_with("。")) continue;
    const std::size_t last = character_start(text, end - 1);
    if (find_invalid_utf8(text.substr(last, end - last))) continue;
    const auto kind = UnicodeClasses::table()[utf8::unchecked::peek_next(text.begin() + last)];
    if ((kind & (UnicodeClasses::letter | UnicodeClasses::number)) != 0) return text.substr(0, end);
  }
  return text.substr(0, character_start(text, piece_bytes));
}

/// As `first_words`, but it ends with a line if it can.
inline std::string_view first_lines(std::string_view text) {
  const std::size_t newline = text.size() <= piece_bytes ? text.npos : text.rfind('\n', piece_bytes);
  return newline == text.npos ? first_words(text) : text.substr(0, newline + 1);
}

}  // namespace tinylm::detail
