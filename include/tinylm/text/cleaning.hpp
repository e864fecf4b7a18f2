// How a text is cleaned. A model keeps these settings, so that its prompts are treated as its corpus was.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tinylm/core/parts/checks.hpp"
#include "tinylm/text/poetry/chinese.hpp"
#include "tinylm/text/unicode/character_table.hpp"
#include "tinylm/text/utf8.hpp"

namespace tinylm {

struct RewriteCounts {
  Index characters = 0;
  Index punctuation = 0;
  Index marks = 0;
};

/// By default nothing changes.
struct Cleaning {
  CharacterTable characters = {};
  bool unify_punctuation = false;
  bool strip_marks = false;              // also drops a document that has gaps
  std::optional<Index> min_length = {};  // characters in a document, after rewriting
  std::optional<Index> max_length = {};
  bool drop_duplicates = false;

  bool operator==(const Cleaning&) const = default;
  bool rewrites() const { return !characters.empty() || unify_punctuation || strip_marks; }

  void validate() const {
    check_count("min-length", min_length.value_or(0), 0);
    if (max_length) check_count("max-length", *max_length, std::max<Index>(min_length.value_or(1), 1));
  }

  /// These settings, and the rewriting that `earlier` did: a fine-tuned model still reads the same script.
  Cleaning with_rewriting_of(const Cleaning& earlier) const {
    Cleaning both = *this;
    if (characters.empty()) both.characters = earlier.characters;
    both.unify_punctuation = unify_punctuation || earlier.unify_punctuation;
    both.strip_marks = strip_marks || earlier.strip_marks;
    return both;
  }

  /// Bytes that are not UTF-8 stay as they are.
  std::string rewrite(std::string_view text, RewriteCounts& counts, Edition edition = Edition::latest) const {
    if (!rewrites()) return std::string(text);
    std::string result;
    const auto rewrite_valid = [&](std::string_view valid) {
      std::u32string run = to_code_points(valid);
      for (char32_t& character : run) {
        counts.characters += characters[character] != character ? 1 : 0;
        character = characters[character];
      }
      if (unify_punctuation) counts.punctuation += tinylm::unify_punctuation(run, edition);
      if (strip_marks) counts.marks += strip_editors_marks(run, edition);
      result += to_utf8(run);
    };
    split_at_invalid_utf8(text, rewrite_valid, [&](std::string_view byte) { result += byte; });
    return result;
  }

  std::string rewrite(std::string_view text) const {
    RewriteCounts ignored;
    return rewrite(text, ignored);
  }
};

}  // namespace tinylm
