// How tinylm-train and tinylm-eval read text, and what they say about cleaning it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdio>
#include <optional>
#include <string>
#include <vector>

#include "model_flags.hpp"

namespace tinylm {

struct ReadingFlags {
  std::optional<Documents> documents;
  std::string encoding = "UTF-8";
  std::string field;

  void add_to(CLI::App& app, const std::string& usual_documents) {
    add_choice(app, "--documents", documents, document_kinds,
               message("What one document is (default: ", usual_documents, ")"));
    app.add_option("--field", field, "The field of a JSON record that holds its text");
    app.add_option("--encoding", encoding, "Encoding of the files, as iconv names it");
  }

  Corpus read_training_text(const std::vector<std::string>& paths, Documents usual) const {
    return read_corpus(std::vector<std::filesystem::path>(paths.begin(), paths.end()),
                       {documents.value_or(usual), encoding, field});
  }

  /// It gains no last newline, so its tokens are those of the file.
  Corpus read_scored_text(const std::string& path, Documents usual) const {
    return read_corpus(path, {documents.value_or(usual), encoding, field, false});
  }
};

template <>
inline constexpr auto enum_names<DropReason> =
    std::array{"only_marks", "has_gaps", "too_short", "too_long", "duplicate", "in_validation"};

inline const char* explanation(DropReason reason) {
  constexpr std::array phrases = {"held nothing but notes",         "had lost characters or an open bracket",
                                  "were shorter than --min-length", "were longer than --max-length",
                                  "repeated an earlier one",        "are in the validation text too"};
  return phrases[static_cast<std::size_t>(reason)];
}

/// The start of a document, without control characters, which a terminal would obey.
inline std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 16;
  std::u32string start = to_code_points(text);
  if (start.size() > longest) start.replace(longest, start.npos, U"…");
  std::ranges::replace_if(
      start, [](char32_t c) { return c < 0x20 || (c >= 0x7F && c < 0xA0); }, U' ');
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
