// Replaces characters one for one, such as traditional ones by simplified.
#pragma once

#include <string>
#include <string_view>

#include "tinylm/core/error.hpp"
#include "tinylm/text/unicode/code_points.hpp"
#include "tinylm/text/utf8.hpp"

namespace tinylm {

class CharacterTable {
 public:
  CharacterTable() = default;

  /// The n-th character of `from` becomes the n-th of `to`.
  CharacterTable(std::string_view from, std::string_view to) {
    if (find_invalid_utf8(from) || find_invalid_utf8(to) || count_code_points(from) != count_code_points(to))
      throw ConfigError("a character table needs two UTF-8 texts with the same number of characters");
    const std::u32string sources = to_code_points(from), targets = to_code_points(to);
    for (std::size_t i = 0; i < sources.size(); ++i) {
      if (sources[i] == targets[i]) continue;
      while (replacements_.size() <= sources[i]) replacements_ += static_cast<char32_t>(replacements_.size());
      replacements_[sources[i]] = targets[i];
    }
  }

  char32_t operator[](char32_t character) const {
    return character < replacements_.size() ? replacements_[character] : character;
  }

  bool empty() const { return replacements_.empty(); }
  bool operator==(const CharacterTable&) const = default;

  /// The characters that change, and what they become.
  std::string from() const {
    std::u32string changed;
    for (char32_t character = 0; character < replacements_.size(); ++character) {
      if (replacements_[character] != character) changed += character;
    }
    return to_utf8(changed);
  }
  std::string to() const {
    std::u32string characters = to_code_points(from());
    for (char32_t& character : characters) character = replacements_[character];
    return to_utf8(characters);
  }

 private:
  std::u32string replacements_;  // by code point
};

}  // namespace tinylm
