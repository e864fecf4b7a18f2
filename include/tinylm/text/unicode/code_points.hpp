// Single characters: reading them from text, writing them back, and naming them in messages.
#pragma once

#include <utf8.h>

#include <cstdint>
#include <iomanip>
#include <iterator>
#include <string>
#include <string_view>

#include "tinylm/core/error.hpp"

namespace tinylm {

template <class Visit>
void for_each_character(std::string_view valid_text, Visit visit) {
  for (auto at = valid_text.begin(); at != valid_text.end();) visit(utf8::unchecked::next(at));
}

inline std::string to_utf8(std::u32string_view characters) {
  std::string bytes(4 * characters.size(), 0);
  bytes.resize(utf8::unchecked::utf32to8(characters.begin(), characters.end(), bytes.data()) - bytes.data());
  return bytes;
}

inline std::string to_utf8(char32_t character) { return to_utf8({&character, 1}); }

/// Such as "'风' (U+98CE)". A control character would garble the message, so it shows only its number.
inline std::string describe_character(char32_t character) {
  const std::string number = message("U+", std::hex, std::uppercase, std::setfill('0'), std::setw(4),
                                     static_cast<std::uint32_t>(character));
  const bool is_control = character < 0x20 || (character >= 0x7F && character < 0xA0);
  return is_control ? number : message("'", to_utf8(character), "' (", number, ")");
}

/// An ideograph in either script; not punctuation.
constexpr bool is_chinese(char32_t character) {
  return (character >= 0x3400 && character <= 0x4DBF) || (character >= 0x4E00 && character <= 0x9FFF) ||
         (character >= 0xF900 && character <= 0xFAFF) || (character >= 0x20000 && character <= 0x3FFFF);
}

/// For the end of a message about a Chinese character that a model lacks.
inline constexpr const char* script_hint =
    "; check whether the training text was in simplified or traditional script";

}  // namespace tinylm
