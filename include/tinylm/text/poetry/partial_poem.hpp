// The beginning of a poem, and what follows from it for the rest.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tinylm/text/poetry/rhyme.hpp"
#include "tinylm/text/poetry/tone_choices.hpp"

namespace tinylm {

/// What a further word must have in order to rhyme: one of these rhymes, and one of these finals.
struct Rhyme {
  ClassicalRhymes classical = ClassicalRhymes().set();
  Finals finals = Finals().set();
  std::u32string words = {};  // that have it already
  bool is_users = true;       // the model has written none of them
  bool is_broken = false;     // the last of them rhymes with the others by neither table

  /// A user's words may rhyme by one table only. The other then allows what any of them has.
  void add(char32_t word, const ClassicalRhymes& own_classical) {
    const Finals own_finals = mandarin_readings_of(word).finals;
    const bool by_book = (classical & own_classical).any(), by_ear = (finals & own_finals).any();
    is_broken = !by_book && !by_ear;
    if (is_broken) classical.set(), finals.set();
    if (own_classical.any())
      classical = by_book || is_broken ? classical & own_classical : classical | own_classical;
    if (own_finals.any()) finals = by_ear || is_broken ? finals & own_finals : finals | own_finals;
    words += word;
  }
};

/// The pattern must outlive it.
class PartialPoem {
 public:
  /// `given` is the user's and is held only to the layout. `written` is the model's, and fits.
  PartialPoem(const PoemPattern& pattern, const ToneChoices& tones, std::u32string given,
              std::u32string_view written)
      : pattern_(pattern), text_(std::move(given)), given_size_(std::ssize(text_)) {
    std::map<Index, char32_t> users = pattern.dictated;
    for (Index place = 0; place < given_size_; ++place) {
      check_place(place);
      users[place] = text_[place];
    }
    alternatives_ = tones.suiting(users, pattern);
    if (pattern.optional_rhyme && *pattern.optional_rhyme < given_size_)
      rhymes_first_line_ = (alternatives_ & tones.admitting(*pattern.optional_rhyme, oblique_tone)).none();
    for (const char32_t character : written) {
      const Tones own = readings_of(character).usual_tones;
      if (pattern.is_free(size())) alternatives_ &= tones.admitting(size(), own);
      if (size() == pattern.optional_rhyme) rhymes_first_line_ = own == level_tone;
      text_ += character;
    }
  }

  const std::u32string& text() const { return text_; }
  /// Also the next place.
  Index size() const { return std::ssize(text_); }
  const Alternatives& alternatives() const { return alternatives_; }

  /// The next character, unless the model has a choice.
  char32_t next_dictated() const {
    if (const auto earlier = pattern_.repeats.find(size()); earlier != pattern_.repeats.end())
      return text_[earlier->second];
    const auto head = pattern_.dictated.find(size());
    return head != pattern_.dictated.end() ? head->second : pattern_.layout()[size()];
  }

  /// Of one list in the pattern's `rhymes`. With `is_strict`, throws InputError if the user's words break it.
  Rhyme rhyme_of(const std::vector<Index>& places, bool is_strict = false) const {
    Rhyme rhyme;
    for (const Index place : places) {
      if (place >= size()) break;
      const bool is_given = place < given_size_;
      if (place == pattern_.optional_rhyme && (!rhymes_first_line_ || borrows_a_rhyme(place, places[1])))
        continue;
      const Readings& readings = readings_of(text_[place]);
      const bool is_new = rhyme.words.find(text_[place]) == std::u32string::npos;
      rhyme.add(text_[place], in_book(pattern_.book, is_given ? readings.rhymes : readings.sure_rhymes));
      rhyme.is_users &= is_given;
      if (!is_strict || place == pattern_.optional_rhyme) continue;
      if (!is_new && pattern_.book == RhymeBook::pingshui) refuse(place, "a new rhyme word belongs");
      if (rhyme.is_broken && rhyme.words.size() == 1)
        refuse(place, "a rhyme belongs, and its reading is not known");
      if (rhyme.is_broken)
        refuse(place, "a rhyme for " + to_utf8(rhyme.words[0]) + " belongs, by Pingshui or in Mandarin");
    }
    if (pattern_.optional_rhyme && *pattern_.optional_rhyme < size())
      rhyme.words += text_[*pattern_.optional_rhyme];
    return rhyme;
  }

 private:
  /// A user's first line may end in a neighbouring rhyme, which the other lines then do not follow.
  bool borrows_a_rhyme(Index first, Index second) const {
    return second < given_size_ &&
           (readings_of(text_[first]).rhymes & readings_of(text_[second]).rhymes).none();
  }

  void check_place(Index place) const {
    if (place >= pattern_.size()) refuse(place, "the poem has ended");
    const char32_t character = text_[place], slot = pattern_.layout()[place];
    const auto head = pattern_.dictated.find(place);
    if (head != pattern_.dictated.end() && character != head->second)
      refuse(place, describe_character(head->second) + " belongs");
    if (is_slot(slot) && !is_chinese(character)) refuse(place, "a Chinese character belongs");
    if (!is_slot(slot) && !is_verse_punctuation(character))
      refuse(place, describe_character(slot) + " belongs");
  }

  [[noreturn]] void refuse(Index place, const std::string& reason) const {
    std::u32string blanks = pattern_.layout();
    std::ranges::replace_if(blanks, is_slot, U'□');
    for (const auto& [at, head] : pattern_.dictated) blanks[at] = head;
    throw InputError("the poem does not fit ", to_utf8(blanks), ": character ", place + 1, " is ",
                     describe_character(text_[place]), " where ", reason,
                     pattern_.book == RhymeBook::cilin
                         ? "; of a tune's layouts, the model learned only this commonest one"
                         : "");
  }

  const PoemPattern& pattern_;
  std::u32string text_;
  Index given_size_;
  Alternatives alternatives_;
  bool rhymes_first_line_ = false;
};

}  // namespace tinylm
