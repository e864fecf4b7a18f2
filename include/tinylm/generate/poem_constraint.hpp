// Holds a model to a form of classical Chinese verse.
//
// The model fills the slots of the pattern with words: tokens that consist of whole Chinese characters.
// Punctuation, an acrostic and a refrain are dictated, in as many tokens as the tokenizer spells them with.
// Single characters can fill any slot, so a poem that passes `check` can always be finished.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tinylm/generate/constraint.hpp"
#include "tinylm/generate/poetry/open_rhymes.hpp"
#include "tinylm/model/language_model.hpp"
#include "tinylm/text/poem_form.hpp"

namespace tinylm {

class PoemConstraint : public Constraint {
 public:
  /// The model must outlive it. The acrostic and the tune are rewritten as the model's prompts are. Only a
  /// couplet needs its `first_line`.
  PoemConstraint(LanguageModelView model, PoemOptions options, std::string_view first_line = {})
      : owner_(model.tokenizer),
        tokenizer_(*owner_),
        options_(rewritten(std::move(options), model.text.cleaning)),
        pattern_(poem_pattern(options_, model.text.tunes, first_line)),
        tones_(pattern_),
        vocabulary_(detail::shared_vocabulary(tokenizer_, pattern_.book, pattern_.avoided.empty())) {
    if (vocabulary_->words_of_length(1).empty())
      throw ConfigError("this model cannot write a poem: none of its tokens is a whole Chinese character");
    for (Index place = 0; place < pattern_.size(); ++place) most_tokens_at(place);  // which may refuse
  }

  const PoemPattern& pattern() const { return pattern_; }

  /// That the poem may need from this place on.
  Index most_tokens(Index place = 0) const {
    Index tokens = 0;
    for (; place < pattern_.size(); ++place) tokens += most_tokens_at(place);
    return tokens;
  }

  void check(const Draft& draft) const override {
    if (&draft.tokenizer != &tokenizer_)
      throw ConfigError("the poem's constraint was made for another model");
    if (options_.continues_prompt() && find_invalid_utf8(draft.prompt))
      throw InputError("the prompt is not valid UTF-8");
    const PartialPoem poem = read(draft);
    if (poem.size() == pattern_.size()) throw InputError("the prompt is a whole poem already");
    check_stop_strings(draft);
    check_characters(draft, poem);
    check_rhymes(draft, poem);
    if (most_tokens(poem.size()) > draft.tokens_left) {
      throw ConfigError("the poem needs room for ", most_tokens(poem.size()),
                        " tokens, and max-tokens and the context leave only ", draft.tokens_left);
    }
  }

  void mask(const Draft& draft, std::span<float> logits) const override {
    const PartialPoem poem = read(draft);
    if (!pattern_.is_free(poem.size()))
      return allow_only(next_piece(poem.next_dictated(), draft.output), logits);
    Index room = 1;
    while (pattern_.is_free(poem.size() + room)) ++room;
    discourage_repeats(poem, room, logits);
    mask_by_tones(poem, room, logits);
    if (const auto* places = pattern_.rhyme_at(poem.size() + room - 1))
      mask_by_rhyme(draft, poem, *places, room, logits);
  }

  bool is_complete(const Draft& draft) const override {
    return std::ssize(given(draft)) + count_code_points(whole_characters(draft.output)) == pattern_.size();
  }

 private:
  using Word = detail::VerseVocabulary::Word;

  static PoemOptions rewritten(PoemOptions options, const Cleaning& cleaning) {
    options.acrostic = cleaning.rewrite(options.acrostic);
    options.tune = cleaning.rewrite(options.tune);
    return options;
  }

  std::u32string given(const Draft& draft) const {
    return options_.continues_prompt() ? without_blanks(draft.prompt) : U"";
  }

  /// A poem is short, so reading it afresh for each token costs little beside the model.
  PartialPoem read(const Draft& draft) const {
    return {pattern_, tones_, given(draft), to_code_points(whole_characters(draft.output))};
  }

  static std::string_view whole_characters(std::string_view output) {
    return output.substr(0, find_invalid_utf8(output).value_or(output.size()));
  }

  /// Leaves the words that fit into `room` places in some alternative. A character with both tones is risky
  /// where one is fixed: 相 in 相思 is level, whatever the place wants.
  void mask_by_tones(const PartialPoem& poem, Index room, std::span<float> logits) const {
    constexpr float ambiguity_cost = 3;
    std::vector<float> costs, ceilings;  // by melody
    for (const std::vector<Tones>& melody : vocabulary_->melodies()) {
      const bool has_room = !melody.empty() && std::ssize(melody) <= room;
      Alternatives left = has_room ? poem.alternatives() : Alternatives(), safe = left;
      for (Index i = 0; has_room && i < std::ssize(melody); ++i) {
        left &= tones_.admitting(poem.size() + i, melody[i]);
        safe &= tones_.admitting(poem.size() + i, melody[i] == either_tone ? no_tone : melody[i]);
      }
      costs.push_back(safe.any() ? 0 : ambiguity_cost);
      ceilings.push_back(left.any() ? -banned_logit : banned_logit);
    }
    const std::span melody_ids = vocabulary_->melody_ids();
    for (std::size_t id = 0; id < logits.size(); ++id)
      logits[id] = std::min(logits[id] - costs[melody_ids[id]], ceilings[melody_ids[id]]);
  }

  /// Of the words that would end the line. A first line that ends in a plain oblique tone does not rhyme.
  void mask_by_rhyme(const Draft& draft, const PartialPoem& poem, const std::vector<Index>& places,
                     Index room, std::span<float> logits) const {
    if (room > Index{detail::VerseVocabulary::longest_word} || vocabulary_->words_of_length(room).empty())
      return;
    const Index place = poem.size() + room - 1;
    const detail::OpenRhymes open = open_rhymes(draft, poem, places);
    const Tones tone = rhyme_tone(poem, place);
    for (const Word& word : vocabulary_->words_of_length(room)) {
      bool fits = open.admits(word, tone);
      if (place == pattern_.optional_rhyme) {
        const Readings& readings = readings_of(word.last);
        fits = readings.tones == oblique_tone || (fits && readings.usual_tones == level_tone);
      }
      if (!fits) logits[word.id] = banned_logit;
    }
  }

  Tones rhyme_tone(const PartialPoem& poem, Index place) const {
    const bool is_level = (poem.alternatives() & tones_.admitting(place, level_tone)).any();
    return is_level || place == pattern_.optional_rhyme ? level_tone : oblique_tone;
  }

  detail::OpenRhymes open_rhymes(const Draft& draft, const PartialPoem& poem,
                                 const std::vector<Index>& places) const {
    std::array<Index, 2> needed = {};
    for (const Index place : places)
      needed[rhyme_tone(poem, place) - level_tone] += place >= poem.size() ? 1 : 0;
    return {*vocabulary_, poem.rhyme_of(places), needed, draft.banned_ids};
  }

  /// A repeat loses to any other character but stays possible, except in a couplet. Small models double any
  /// character, so only those that poets double come cheap, and only where a foot or the line ends.
  void discourage_repeats(const PartialPoem& poem, Index room, std::span<float> logits) const {
    constexpr float repeat_cost = 50, double_cost = 1, odd_double_cost = 8;
    const auto next = pattern_.repeats.find(poem.size() + 1);
    if (next != pattern_.repeats.end() && next->second == poem.size()) {  // the form will double this one
      for (const Word& word : vocabulary_->words_of_length(1))
        logits[word.id] -= readings_of(word.last).is_often_doubled ? 0 : odd_double_cost;
    }
    const bool is_couplet = !pattern_.avoided.empty();
    if (options_.allow_repeats && !is_couplet) return;
    std::u32string used = poem.text() + pattern_.avoided;
    for (const auto& [place, head] : pattern_.dictated) {
      if (place >= poem.size()) used += head;
    }
    const auto line_start = std::find_if_not(poem.text().rbegin(), poem.text().rend(), is_chinese);
    const bool may_double = (line_start - poem.text().rbegin()) % 2 == 1 || room == 1;
    for (Index i = 0; i < std::ssize(used); ++i) {
      const bool is_double = may_double && i == poem.size() - 1;
      const float cost = !is_double                              ? repeat_cost
                         : readings_of(used[i]).is_often_doubled ? double_cost
                                                                 : odd_double_cost;
      for (const TokenId id : vocabulary_->words_with(used[i]))
        logits[id] = is_couplet ? banned_logit : logits[id] - cost;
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

  /// What is dictated there before any of the poem is known; 0 for none.
  char32_t fixed_at(Index place) const {
    const auto head = pattern_.dictated.find(place);
    return head != pattern_.dictated.end()     ? head->second
           : is_slot(pattern_.layout()[place]) ? 0
                                               : pattern_.layout()[place];
  }

  /// A refrain may repeat a character that the vocabulary has only in bytes.
  Index most_tokens_at(Index place) const {
    if (fixed_at(place) != 0) return std::ssize(spell(fixed_at(place)));
    return pattern_.repeats.contains(place) && !tokenizer_.unknown_id() ? 4 : 1;
  }

  /// The token of `character` that follows those of its bytes that `output` ends with.
  TokenId next_piece(char32_t character, std::string_view output) const {
    const std::vector<TokenId> pieces = spell(character);
    auto piece = pieces.begin();
    for (std::size_t end = whole_characters(output).size(); end < output.size(); ++piece)
      end += tokenizer_.token_bytes(*piece).size();
    return *piece;
  }

  void check_characters(const Draft& draft, const PartialPoem& poem) const {
    const auto is_banned = [&](TokenId id) { return std::ranges::count(draft.banned_ids, id) > 0; };
    for (Index place = poem.size(); place < pattern_.size(); ++place) {
      const auto earlier = pattern_.repeats.find(place);
      const bool repeats_prompt = earlier != pattern_.repeats.end() && earlier->second < poem.size();
      const char32_t needed = repeats_prompt ? poem.text()[earlier->second] : fixed_at(place);
      if (needed != 0 && std::ranges::any_of(spell(needed), is_banned))
        throw ConfigError("the poem needs ", describe_character(needed), ", which logit_bias bans");
    }
    const auto has_enough = [&](Tones tone) {
      Index missing = pattern_.avoided.empty() ? 1 : pattern_.size();
      for (const Word& word : vocabulary_->words_of_length(1)) {
        const bool fits = tone == no_tone || readings_of(word.last).tones == tone;
        if (fits && !is_banned(word.id) && pattern_.avoided.find(word.last) == std::u32string::npos &&
            --missing == 0)
          return true;
      }
      return false;
    };
    if (!has_enough(no_tone))
      throw ConfigError("the vocabulary and logit_bias leave too few Chinese characters");
    if (!options_.free_tones && !(has_enough(level_tone) && has_enough(oblique_tone)))
      throw ConfigError("the vocabulary has too few characters in each tone; `free_tones` needs none");
  }

  void check_rhymes(const Draft& draft, const PartialPoem& poem) const {
    for (const std::vector<Index>& places : pattern_.rhymes) {
      const Rhyme rhyme = poem.rhyme_of(places, options_.rhyme);
      const auto needed = std::ranges::count_if(places, [&](Index place) { return place >= poem.size(); });
      if (needed == 0 || !open_rhymes(draft, poem, places).is_empty()) continue;
      throw ConfigError(
          "the vocabulary has too few characters ",
          rhyme.words.empty() ? "in any one rhyme" : "that rhyme with " + to_utf8(rhyme.words[0]),
          ": the poem needs ", needed, " more", options_.rhyme ? "" : "; `free_tones` needs none");
    }
  }

  void check_stop_strings(const Draft& draft) const {
    const auto may_occur = [&](char32_t character) {
      return is_chinese(character) || pattern_.layout().find(character) != std::u32string::npos;
    };
    for (const std::string& stop : draft.stop) {
      if (std::ranges::all_of(to_code_points(stop), may_occur))
        throw ConfigError("the stop string '", stop, "' could cut the poem short");
    }
  }

  std::shared_ptr<const Tokenizer> owner_;
  const Tokenizer& tokenizer_;
  PoemOptions options_;
  PoemPattern pattern_;
  ToneChoices tones_;
  std::shared_ptr<const detail::VerseVocabulary> vocabulary_;
};

}  // namespace tinylm
