// A vocabulary as a poet sees it. Its *words* are the tokens that consist of whole Chinese characters.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "tinylm/text/poetry/pattern.hpp"
#include "tinylm/text/poetry/rhyme.hpp"
#include "tinylm/text/tokenizer.hpp"
#include "tinylm/text/utf8.hpp"

namespace tinylm::detail {

class VerseVocabulary {
 public:
  static constexpr std::size_t longest_word = 7;

  struct Word {
    TokenId id;
    char32_t last;
    /// The rhymes of its last character in each tone. Empty if a reader could be in doubt about them.
    std::array<ClassicalRhymes, 2> rhymes_by_tone = {};
    int final = 0;

    const ClassicalRhymes& rhymes(Tones tone) const { return rhymes_by_tone[tone - level_tone]; }
  };

  /// Single characters that rhyme by the book and in Mandarin.
  struct RhymeClass {
    std::size_t classical;
    int final;
    std::array<std::vector<Word>, 2> by_tone = {};
  };

  /// With `has_doubles`, words such as 萧萧 count. None does that repeats a character otherwise.
  VerseVocabulary(const Tokenizer& tokenizer, RhymeBook book, bool has_doubles) {
    for (TokenId id = 0; id < tokenizer.size(); ++id) {
      const std::u32string characters = characters_of(tokenizer, id, has_doubles);
      melody_ids_.push_back(melody_id(characters));
      if (!characters.empty()) add(id, characters, book);
    }
  }

  /// A *melody* is the tones of a word's characters. The first is empty, and is that of all other tokens.
  const std::vector<std::vector<Tones>>& melodies() const { return melodies_; }
  std::span<const std::int32_t> melody_ids() const { return melody_ids_; }

  const std::vector<Word>& words_of_length(std::size_t length) const { return by_length_[length]; }
  const std::map<std::pair<std::size_t, int>, RhymeClass>& rhyme_classes() const { return rhyme_classes_; }

  std::span<const TokenId> words_with(char32_t character) const {
    const auto found = by_character_.find(character);
    return found == by_character_.end() ? std::span<const TokenId>() : found->second;
  }

 private:
  /// Empty for a token that is no word.
  static std::u32string characters_of(const Tokenizer& tokenizer, TokenId id, bool has_doubles) {
    if (tokenizer.is_special(id) || find_invalid_utf8(tokenizer.token_bytes(id))) return {};
    std::u32string characters = to_code_points(tokenizer.token_bytes(id));
    if (characters.size() > longest_word || !std::ranges::all_of(characters, is_chinese)) return {};
    for (std::size_t i = 0; i < characters.size(); ++i) {
      if (characters.find(characters[i]) + (has_doubles ? 1 : 0) < i) return {};
    }
    return characters;
  }

  std::int32_t melody_id(const std::u32string& characters) {
    std::vector<Tones> melody;
    for (const char32_t character : characters) melody.push_back(readings_of(character).usual_tones);
    const auto [entry, is_new] = known_melodies_.try_emplace(melody, melodies_.size());
    if (is_new) melodies_.push_back(melody);
    return entry->second;
  }

  void add(TokenId id, const std::u32string& characters, RhymeBook book) {
    Word word = {id, characters.back()};
    const Readings& readings = readings_of(word.last);
    const MandarinReadings mandarin = mandarin_readings_of(word.last);
    if (std::has_single_bit(mandarin.finals)) {
      word.final = std::countr_zero(mandarin.finals);
      if (mandarin.level_finals != 0)
        word.rhymes_by_tone[0] = in_book(book, readings.sure_rhymes, readings.usual_tones & level_tone);
      word.rhymes_by_tone[1] = in_book(book, readings.sure_rhymes, readings.usual_tones & oblique_tone);
    }
    by_length_[characters.size()].push_back(word);
    for (const char32_t character : characters) by_character_[character].push_back(id);
    for (int tone = 0; tone < 2 && characters.size() == 1; ++tone) {
      for (std::size_t rhyme = 0, left = word.rhymes_by_tone[tone].count(); left > 0; ++rhyme) {
        if (!word.rhymes_by_tone[tone][rhyme]) continue;
        --left;
        const auto entry =
            rhyme_classes_.try_emplace({rhyme, word.final}, RhymeClass{rhyme, word.final}).first;
        entry->second.by_tone[tone].push_back(word);
      }
    }
  }

  std::vector<std::vector<Tones>> melodies_{1};
  std::map<std::vector<Tones>, std::int32_t> known_melodies_ = {{{}, 0}};
  std::vector<std::int32_t> melody_ids_;  // by token
  std::array<std::vector<Word>, longest_word + 1> by_length_;
  std::unordered_map<char32_t, std::vector<TokenId>> by_character_;
  std::map<std::pair<std::size_t, int>, RhymeClass> rhyme_classes_;
};

/// It takes megabytes, so the constraints that exist at one time share it.
/// Each holds its tokenizer, so no other can come to have that address.
inline std::shared_ptr<const VerseVocabulary> shared_vocabulary(const Tokenizer& tokenizer, RhymeBook book,
                                                                bool has_doubles) {
  static std::mutex mutex;
  static std::map<std::tuple<const Tokenizer*, RhymeBook, bool>, std::weak_ptr<const VerseVocabulary>> in_use;
  const std::lock_guard lock(mutex);
  std::erase_if(in_use, [](const auto& entry) { return entry.second.expired(); });
  auto& known = in_use[{&tokenizer, book, has_doubles}];
  std::shared_ptr<const VerseVocabulary> vocabulary = known.lock();
  if (!vocabulary) known = vocabulary = std::make_shared<VerseVocabulary>(tokenizer, book, has_doubles);
  return vocabulary;
}

}  // namespace tinylm::detail
