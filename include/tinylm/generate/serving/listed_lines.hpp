// The entries of a list that someone typed, one a line.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "tinylm/text/unicode/classes.hpp"
#include "tinylm/text/unicode/code_points.hpp"
#include "tinylm/text/utf8.hpp"

namespace tinylm {

/// Drops empty lines, and what cannot be seen around an entry. `text` is valid UTF-8.
inline std::vector<std::string> listed_lines(std::string_view text) {
  // Where two files were joined and the first had no last line end, only the second's byte-order mark is
  // left between them. Windows' `copy` also appends a Ctrl-Z.
  constexpr std::u32string_view line_ends = U"\n\r\x85\u2028\u2029\uFEFF\x1A";
  const auto is_visible = [](char32_t character) {
    constexpr std::u32string_view of_no_width = U"\u200B\u200E\u200F\u2060";
    using Classes = detail::UnicodeClasses;
    return (Classes::table()[character] & Classes::space) == 0 &&
           of_no_width.find(character) == of_no_width.npos;
  };
  const std::u32string characters = to_code_points(text);
  std::vector<std::string> lines;
  for (std::u32string_view rest = characters; !rest.empty();) {
    std::u32string_view line = rest.substr(0, rest.find_first_of(line_ends));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    while (!line.empty() && !is_visible(line.front())) line.remove_prefix(1);
    while (!line.empty() && !is_visible(line.back())) line.remove_suffix(1);
    if (!line.empty()) lines.push_back(to_utf8(line));
  }
  return lines;
}

}  // namespace tinylm
