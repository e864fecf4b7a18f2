// The rhymes that a poem may take, and that have enough characters left to finish it.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "tinylm/generate/poetry/vocabulary.hpp"
#include "tinylm/text/poetry/partial_poem.hpp"

namespace tinylm::detail {

class OpenRhymes {
 public:
  using Word = VerseVocabulary::Word;

  /// `needed` counts the level and the oblique words still to come. After a user's word, such as 斜, few
  /// others may rhyme by both tables; one of the two must then do.
  OpenRhymes(const VerseVocabulary& vocabulary, const Rhyme& rhyme, std::array<Index, 2> needed,
             std::span<const TokenId> banned_ids)
      : used_(rhyme.words) {
    const Rhyme any;
    Index spare = rhyme.is_users && !rhyme.words.empty() ? 3 : 0;  // so that the model has a choice
    for (const auto& [classical, finals] : {std::pair(rhyme.classical, rhyme.finals),
                                            {rhyme.classical, any.finals},
                                            {any.classical, rhyme.finals}}) {
      for (const auto& [key, members] : vocabulary.rhyme_classes()) {
        if (!classical[members.classical] || !finals[members.final]) continue;
        if (has_enough(members, needed, spare, banned_ids)) by_final_[members.final].set(members.classical);
      }
      if (!is_empty() || rhyme.words.empty()) break;
      spare = 0;
    }
  }

  bool is_empty() const { return std::ranges::all_of(by_final_, &ClassicalRhymes::none); }

  bool admits(const Word& word, Tones tone) const {
    return (word.rhymes(tone) & by_final_[word.final]).any() && is_new(word);
  }

 private:
  bool is_new(const Word& word) const { return used_.find(word.last) == std::u32string::npos; }

  /// Where a rhyme has both tones, a character with both may go to either, so each must have enough for all.
  bool has_enough(const VerseVocabulary::RhymeClass& members, std::array<Index, 2> needed, Index spare,
                  std::span<const TokenId> banned_ids) const {
    for (int tone = 0; tone < 2; ++tone) {
      Index missing = needed[tone] > 0 ? needed[0] + needed[1] + spare : 0;
      for (auto word = members.by_tone[tone].begin(); missing > 0; ++word) {
        if (word == members.by_tone[tone].end()) return false;
        if (is_new(*word) && std::ranges::count(banned_ids, word->id) == 0) --missing;
      }
    }
    return true;
  }

  std::u32string used_;
  std::array<ClassicalRhymes, final_count> by_final_ = {};
};

}  // namespace tinylm::detail
