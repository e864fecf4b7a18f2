// What the programs say about cleaning a text.
#pragma once

#include <algorithm>
#include <array>
#include <cstdio>
#include <string>

#include "tinylm/tinylm.hpp"

namespace tinylm {

template <>
inline constexpr auto enum_names<DropReason> =
    std::array{"only_marks", "has_gaps", "too_short", "too_long", "duplicate", "in_validation"};

inline const char* explanation(DropReason reason) {
  constexpr std::array phrases = {
      "held nothing but notes",         "had lost or stray characters, or an open bracket",
      "were shorter than --min-length", "were longer than --max-length",
      "repeated an earlier one",        "are in the validation text too"};
  return phrases[static_cast<std::size_t>(reason)];
}

/// The start of a document, without control characters, which a terminal would obey.
inline std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 16;
  std::u32string start = to_code_points(text);
  if (start.size() > longest) start.replace(longest, start.npos, U"…");
  std::ranges::replace_if(start, [](char32_t c) { return c < 0x20 || (c >= 0x7F && c < 0xA0); }, U' ');
  return to_utf8(start);
}

/// Prints what cleaning did to a text, and refuses one of which nothing is left.
inline void account_for(const CleaningReport& report, const Corpus& kept, const char* name) {
  if (kept.cleaning.rewrites()) {
    std::fprintf(stderr,
                 "%s: replaced %td characters and %td punctuation marks, removed %td editors' marks\n", name,
                 report.rewritten.characters, report.rewritten.punctuation, report.rewritten.marks);
  }
  Index all = kept.size();
  for (const auto& [reason, dropped] : report.dropped) all += dropped.count;
  if (kept.wrapped() && kept.cleaning != Cleaning())
    std::fprintf(stderr, "%s: kept %td of %td documents\n", name, kept.size(), all);
  for (const auto& [reason, dropped] : report.dropped) {
    std::fprintf(stderr, "  dropped %td that %s, such as %s\n", dropped.count, explanation(reason),
                 excerpt(dropped.first).c_str());
  }
  if (kept.size() == 0) throw InputError("cleaning left nothing of the ", name);
}

inline nlohmann::json dropped_counts(const CleaningReport& report) {
  nlohmann::json counts = nlohmann::json::object();
  for (const auto& [reason, dropped] : report.dropped) counts[enum_name(reason)] = dropped.count;
  return counts;
}

}  // namespace tinylm
