// Normalization form C, which Qwen's tokenizers apply. Define TINYLM_WITH_UTF8PROC and link utf8proc for it.
#pragma once

#include <string>
#include <string_view>

#include "tinylm/core/error.hpp"

#ifdef TINYLM_WITH_UTF8PROC
#include <utf8.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <vector>

#include "tinylm/text/unicode/classes.hpp"

namespace tinylm {
namespace detail {

/// Decomposes, orders the marks and composes. utf8proc_NFC would do all three, but it orders the marks by
/// swapping neighbours, which takes hours on a few megabytes of them.
inline void append_composed(std::string_view run, std::string& text) {
  constexpr auto options = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE);
  std::vector<std::int32_t> characters;
  for (auto at = run.begin(); at != run.end();) {
    std::array<std::int32_t, 4> parts{};  // the longest canonical decomposition
    const auto character = static_cast<std::int32_t>(utf8::unchecked::next(at));
    const auto count = utf8proc_decompose_char(character, parts.data(), parts.size(), options, nullptr);
    characters.insert(characters.end(), parts.begin(), parts.begin() + count);
  }
  const auto mark_class = [](std::int32_t mark) { return utf8proc_get_property(mark)->combining_class; };
  for (auto last = characters.begin(); last != characters.end();) {
    const auto first = std::find_if(last, characters.end(), mark_class);
    last = std::find_if_not(first, characters.end(), mark_class);
    std::stable_sort(first, last, [&](auto a, auto b) { return mark_class(a) < mark_class(b); });
  }
  characters.resize(utf8proc_normalize_utf32(characters.data(), std::ssize(characters), options));
  utf8::unchecked::utf32to8(characters.begin(), characters.end(), std::back_inserter(text));
}

}  // namespace detail

/// The NFC of valid UTF-8. Only runs that can change go to utf8proc, which is fast and also keeps the result
/// at Unicode 9, like the `tokenizers` library's, whichever version utf8proc knows.
inline std::string to_nfc(std::string_view text) {
  using Classes = detail::UnicodeClasses;
  const Classes& classes = Classes::table();
  std::string normalized;
  auto copied = text.begin();
  for (auto at = text.begin(); at != text.end();) {
    const auto start = at;
    const Classes::Flags flags = classes[utf8::unchecked::next(at)];
    if ((flags & (Classes::nfc_base | Classes::nfc_unstable)) == 0) continue;
    bool can_change = (flags & Classes::nfc_unstable) != 0;
    while (at != text.end() && (classes[utf8::unchecked::peek_next(at)] & Classes::nfc_unstable) != 0) {
      utf8::unchecked::next(at);
      can_change = true;
    }
    if (!can_change) continue;
    normalized.append(copied, start);
    detail::append_composed({start, at}, normalized);
    copied = at;
  }
  return normalized.append(copied, text.end());
}

}  // namespace tinylm
#else
namespace tinylm {

inline std::string to_nfc(std::string_view /*text*/) {
  throw ConfigError("the NFC normalizer needs utf8proc: define TINYLM_WITH_UTF8PROC and link it");
}

}  // namespace tinylm
#endif
