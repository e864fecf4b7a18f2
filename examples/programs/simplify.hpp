// The table for --simplify. It is saved with the model, so no other program needs OpenCC.
#pragma once

#include <string>

#include "tinylm/text/unicode/character_table.hpp"
#include "tinylm/text/unicode/code_points.hpp"

#ifdef TINYLM_WITH_OPENCC
#include <opencc/opencc.h>
#endif

namespace tinylm {

/// What OpenCC makes of each Chinese character on its own.
inline CharacterTable traditional_to_simplified() {
#ifdef TINYLM_WITH_OPENCC
  std::u32string characters;
  for (char32_t character = 0; character < 0x40000; ++character) {
    // 乾 is 干 only where it means "dry". In 乾坤 and many names it is simplified script too.
    if (is_chinese(character) && character != U'乾')
      characters += {character, U'\n'};  // so that no two are taken for a word
  }
  const std::string traditional = to_utf8(characters);
  return {traditional, opencc::SimpleConverter("t2s.json").Convert(traditional)};
#else
  throw ConfigError("--simplify needs OpenCC: install libopencc-dev, then configure and build again");
#endif
}

}  // namespace tinylm
