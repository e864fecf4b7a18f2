// GPT-2's spelling of bytes as visible characters, in which vocabulary files hold byte-level tokens.
#pragma once

#include <utf8.h>

#include <array>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>

namespace tinylm::detail {

/// A visible Latin-1 byte is its own character. The other 68 take U+0100 onward, so a space is 'Ġ'.
struct ByteAlphabet {
  static constexpr int no_byte = -1;
  std::array<char32_t, 256> character_of{};
  std::array<int, 256 + 68> byte_of{};

  constexpr ByteAlphabet() {
    byte_of.fill(no_byte);
    char32_t spare = 256;
    for (int byte = 0; byte < 256; ++byte) {
      const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
      character_of[byte] = visible ? byte : spare++;
      byte_of[character_of[byte]] = byte;
    }
  }

  std::string spell(std::string_view bytes) const {
    std::string spelling;
    for (const unsigned char byte : bytes) utf8::append(character_of[byte], std::back_inserter(spelling));
    return spelling;
  }

  /// The inverse of `spell`; nothing if a character is outside the alphabet.
  std::optional<std::string> read(std::string_view spelling) const {
    std::string bytes;
    for (auto at = spelling.begin(); at != spelling.end();) {
      const char32_t character = utf8::next(at, spelling.end());
      if (character >= byte_of.size() || byte_of[character] == no_byte) return std::nullopt;
      bytes += static_cast<char>(byte_of[character]);
    }
    return bytes;
  }
};

inline constexpr ByteAlphabet byte_alphabet;

}  // namespace tinylm::detail
