// Putting a user's text into a drawing.
#pragma once

#include <string>
#include <string_view>

#include "tinylm/text/unicode/code_points.hpp"
#include "tinylm/text/utf8.hpp"

namespace tinylm {

/// Any bytes as the content of an element or of a quoted attribute. XML cannot hold control characters, so
/// they become their pictures, such as ␊. Whatever else it cannot hold becomes U+FFFD.
inline std::string escape_svg(std::string_view text) {
  constexpr char32_t first_control_picture = 0x2400;
  Utf8Stream stream;
  std::string valid = stream.push(text);
  valid += stream.finish();
  std::string escaped;
  for_each_character(valid, [&](char32_t character) {
    if (std::u32string_view(U"<>&\"'").find(character) != std::u32string_view::npos) {
      escaped += "&#" + std::to_string(character) + ";";
    } else if (character == 0xFFFE || character == 0xFFFF) {
      escaped += "\uFFFD";
    } else {
      escaped += to_utf8(character < ' ' ? first_control_picture + character : character);
    }
  });
  return escaped;
}

}  // namespace tinylm
