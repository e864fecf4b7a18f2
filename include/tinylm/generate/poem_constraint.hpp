// Holds a model to a form of Tang verse.
//
// The model fills the slots of the pattern with words: tokens that consist of whole Chinese characters. The
// punctuation and the acrostic are dictated, in as many tokens as the tokenizer spells them with. A word of
// one character fits any slot, so a poem can always be finished, and its greatest length is known at the
// start.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tinylm/generate/constraint.hpp"
#include "tinylm/model/language_model.hpp"
#include "tinylm/text/poem_form.hpp"
#include "tinylm/text/unicode/lines.hpp"

namespace tinylm {

namespace detail {

inline std::string without_blanks(std::string_view text) {
  std::string rest;
  for_each_character(text, [&](char32_t character) {
    if (!is_blank(to_utf8(character))) rest += to_utf8(character);
  });
  return rest;
}

}  // namespace detail

/// A prompt that begins a poem loses its white space, which a vocabulary of poems may not even have.
inline std::string prompt_for(std::string_view prompt, const PoemOptions& poem) {
  if (!poem.asks_for_a_poem() || poem.after_prompt || find_invalid_utf8(prompt)) return std::string(prompt);
  return detail::without_blanks(prompt);
}

class PoemConstraint : public Constraint {
 public:
  /// The model must outlive it. The acrostic is rewritten as the model's prompts are.
  PoemConstraint(LanguageModelView model, PoemOptions options)
      : tokenizer_(*model.tokenizer), after_prompt_(options.after_prompt) {
    options.acrostic = model.text.cleaning.rewrite(options.acrostic);
    pattern_ = poem_pattern(options);
    for (TokenId id = 0; id < tokenizer_.size(); ++id) index_word(id);
    if (words_by_length_[1].empty()) {
      throw ConfigError("this model cannot write a poem: none of its tokens is a whole Chinese character");
    }
    for (const char32_t place : pattern_) {
      if (!is_slot(place)) spellings_[place] = spell(place);
    }
  }

  void check(const Draft& draft) const override {
    if (&draft.tokenizer != &tokenizer_)
      throw ConfigError("the poem's constraint was made for another model");
    if (!after_prompt_ && find_invalid_utf8(draft.prompt)) throw InputError("the prompt is not valid UTF-8");
    const PartialPoem poem = read(draft);
    if (poem.rest().empty()) throw InputError("the prompt is a whole poem already");
    check_stop_strings(draft);
    check_vocabulary(draft, poem);
    Index most_tokens = 0;
    for (const char32_t place : poem.rest())
      most_tokens += is_slot(place) ? 1 : std::ssize(spellings_.at(place));
    if (most_tokens > draft.tokens_left) {
      throw ConfigError("the poem needs room for ", most_tokens,
                        " tokens, and max-tokens and the context leave only ", draft.tokens_left);
    }
  }

  void mask(const Draft& draft, std::span<float> logits) const override {
    const PartialPoem poem = read(draft);
    const std::u32string_view rest = poem.rest();
    if (!is_slot(rest.front())) return allow_only(next_piece(rest.front(), draft.output), logits);

    const auto room = static_cast<std::int32_t>(std::ranges::find_if_not(rest, is_slot) - rest.begin());
    for (std::size_t id = 0; id < logits.size(); ++id)
      logits[id] = lengths_[id] <= room ? logits[id] : banned_logit;
    if (rest[room - 1] != rhyme_slot || words_by_length_[room].empty()) return;

    const RhymeSet open = open_rhymes(draft, poem);
    for (const Word& word : words_by_length_[room]) {  // those that would end the line
      if ((word.rhyme & open).none() || poem.has_rhymed_on(word.last)) logits[word.id] = banned_logit;
    }
  }

  bool is_complete(const Draft& draft) const override { return read(draft).rest().empty(); }

 private:
  static constexpr std::int32_t longest_line = 7;

  struct Word {
    TokenId id;
    char32_t last;
    RhymeSet rhyme;  // of its last character; empty if a reader could be in doubt about it
  };

  void index_word(TokenId id) {
    const std::string_view bytes = tokenizer_.token_bytes(id);
    std::int32_t& length = lengths_.emplace_back(longest_line + 1);
    if (tokenizer_.is_special(id) || find_invalid_utf8(bytes)) return;
    const std::u32string characters = to_code_points(bytes);
    if (characters.empty() || characters.size() > longest_line ||
        !std::ranges::all_of(characters, is_chinese))
      return;
    length = static_cast<std::int32_t>(characters.size());
    const RhymeSet rhymes = rhymes_of(characters.back());
    const Word word = {id, characters.back(), have_one_final(rhymes) ? rhymes : RhymeSet()};
    words_by_length_[length].push_back(word);
    for (std::size_t rhyme = 0; rhyme < rhyme_count; ++rhyme) {
      if (length == 1 && word.rhyme[rhyme]) characters_by_rhyme_[rhyme].push_back(word);
    }
  }

  std::vector<TokenId> spell(char32_t character) const {
    std::vector<TokenId> ids = tokenizer_.encode(to_utf8(character), {.allow_unknown = true});
    if (tokenizer_.decode(ids) != to_utf8(character)) {
      throw ConfigError("the poem needs ", describe_character(character), ", which is outside the vocabulary",
                        is_chinese(character) ? script_hint : "");
    }
    return ids;
  }

  /// A poem has at most 64 characters, so reading it afresh for each token costs next to nothing.
  PartialPoem read(const Draft& draft) const {
    PartialPoem poem(pattern_);
    const auto add = [&](char32_t character) { poem.add(character); };
    if (!after_prompt_) for_each_character(detail::without_blanks(draft.prompt), add);
    for_each_character(whole_characters(draft.output), add);
    return poem;
  }

  static std::string_view whole_characters(std::string_view output) {
    return output.substr(0, find_invalid_utf8(output).value_or(output.size()));
  }

  /// The token of `character` that follows those of its bytes that `output` ends with.
  TokenId next_piece(char32_t character, std::string_view output) const {
    auto piece = spellings_.at(character).begin();
    for (std::size_t end = whole_characters(output).size(); end < output.size(); ++piece) {
      end += tokenizer_.token_bytes(*piece).size();
    }
    return *piece;
  }

  /// The rhymes that the poem may take, and that have enough characters left to finish it.
  RhymeSet open_rhymes(const Draft& draft, const PartialPoem& poem) const {
    RhymeSet open;
    for (std::size_t rhyme = 0; rhyme < rhyme_count; ++rhyme) {
      Index missing = std::ranges::count(poem.rest(), rhyme_slot);
      for (const Word& word : characters_by_rhyme_[rhyme]) {
        if (missing == 0) break;
        if (!is_banned(draft, word.id) && !poem.has_rhymed_on(word.last)) --missing;
      }
      open[rhyme] = missing == 0;
    }
    return open & poem.rhymes();
  }

  static bool is_banned(const Draft& draft, TokenId id) {
    return std::ranges::count(draft.banned_ids, id) > 0;
  }

  void check_vocabulary(const Draft& draft, const PartialPoem& poem) const {
    for (const char32_t place : poem.rest()) {
      if (is_slot(place)) continue;
      if (std::ranges::any_of(spellings_.at(place), [&](TokenId id) { return is_banned(draft, id); })) {
        throw ConfigError("the poem needs ", describe_character(place), ", which logit_bias bans");
      }
    }
    if (std::ranges::all_of(words_by_length_[1],
                            [&](const Word& word) { return is_banned(draft, word.id); })) {
      throw ConfigError("logit_bias bans every Chinese character");
    }
    if (open_rhymes(draft, poem).none()) {
      throw ConfigError("the vocabulary has too few characters in ",
                        poem.rhymes().all() ? "any one rhyme" : "the rhyme " + rhyme_names(poem.rhymes()),
                        ": the poem needs ", std::ranges::count(poem.rest(), rhyme_slot), " more");
    }
  }

  void check_stop_strings(const Draft& draft) const {
    const auto may_occur = [&](char32_t character) {
      return is_chinese(character) || spellings_.contains(character);
    };
    for (const std::string& stop : draft.stop) {
      if (std::ranges::all_of(to_code_points(stop), may_occur)) {
        throw ConfigError("the stop string '", stop, "' could cut the poem short");
      }
    }
  }

  const Tokenizer& tokenizer_;
  std::u32string pattern_;
  bool after_prompt_;
  // By id, in characters. A token that is no word is too long for any line.
  std::vector<std::int32_t> lengths_;
  std::array<std::vector<Word>, longest_line + 1> words_by_length_;
  std::array<std::vector<Word>, rhyme_count> characters_by_rhyme_;
  std::map<char32_t, std::vector<TokenId>> spellings_;  // of what the pattern dictates
};

}  // namespace tinylm
