// The forms of Tang verse, and a poem that is filled in one character at a time.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "tinylm/core/error.hpp"
#include "tinylm/text/poetry/rhyme.hpp"
#include "tinylm/text/unicode/code_points.hpp"
#include "tinylm/text/utf8.hpp"

namespace tinylm {

/// Five (wu) or seven (qi) characters a line, in four lines (jue) or eight (lv).
enum class Form { wujue, qijue, wulv, qilv };

inline const std::map<std::string, Form> forms_by_name = {
    {"wujue", Form::wujue}, {"qijue", Form::qijue}, {"wulv", Form::wulv}, {"qilv", Form::qilv}};

struct PoemOptions {
  std::optional<Form> form = {};  // by default wujue, or wulv if the acrostic needs the lines
  std::string acrostic = {};      // the first character of each line, or of the first few
  bool rhyme = false;             // the even lines end in one rhyme, on different characters
  bool after_prompt = false;      // the prompt is a title or a request, and not the poem's beginning

  bool asks_for_a_poem() const { return form || !acrostic.empty() || rhyme || after_prompt; }
};

/// In a pattern, the places that are still to be filled. Any other character stands for itself.
inline constexpr char32_t any_slot = U'□', rhyme_slot = U'△';

constexpr bool is_slot(char32_t place) { return place == any_slot || place == rhyme_slot; }

/// Such as 春□□□□，江□□□△。花□□□□，月□□□△。
inline std::u32string poem_pattern(const PoemOptions& options) {
  if (find_invalid_utf8(options.acrostic)) throw ConfigError("the acrostic is not valid UTF-8");
  std::u32string heads;
  for_each_character(options.acrostic, [&](char32_t head) {
    if (!is_chinese(head)) {
      throw ConfigError("the acrostic holds ", describe_character(head), ", which is no Chinese character");
    }
    heads += head;
  });
  const Form form = options.form.value_or(heads.size() <= 4 ? Form::wujue : Form::wulv);
  const std::size_t lines = form == Form::wujue || form == Form::qijue ? 4 : 8;
  const std::size_t line_length = form == Form::wujue || form == Form::wulv ? 5 : 7;
  if (heads.size() > lines) {
    throw ConfigError("the acrostic has ", heads.size(), " characters, and the form only ", lines, " lines");
  }
  heads.resize(lines, any_slot);

  std::u32string pattern;
  for (std::size_t line = 0; line < lines; ++line) {
    const bool ends_couplet = line % 2 == 1;
    pattern += heads[line];
    pattern.append(line_length - 2, any_slot);
    pattern += ends_couplet && options.rhyme ? rhyme_slot : any_slot;
    pattern += ends_couplet ? U'。' : U'，';
  }
  return pattern;
}

/// The beginning of a poem. Its pattern must outlive it.
class PartialPoem {
 public:
  explicit PartialPoem(std::u32string_view pattern) : pattern_(pattern), rest_(pattern) {}

  /// The part of the pattern that is still to be written.
  std::u32string_view rest() const { return rest_; }

  /// The rhymes that all rhyme words so far have in common.
  RhymeSet rhymes() const { return rhymes_; }

  bool has_rhymed_on(char32_t character) const {
    return std::find(rhyme_words_.begin(), rhyme_words_.end(), character) != rhyme_words_.end();
  }

  /// Fills the next place. Throws InputError if the character does not fit there.
  void add(char32_t character) {
    if (rest_.empty()) refuse(character, "the poem has ended");
    const char32_t place = rest_.front();
    if (!is_slot(place) && character != place) refuse(character, describe_character(place) + " belongs");
    if (is_slot(place) && !is_chinese(character)) refuse(character, "a Chinese character belongs");
    if (place == rhyme_slot) add_rhyme_word(character);
    rest_.remove_prefix(1);
  }

 private:
  void add_rhyme_word(char32_t character) {
    const RhymeSet own = rhymes_of(character);
    if (own.none()) refuse(character, "a rhyme belongs, and its reading is not known");
    if (has_rhymed_on(character)) refuse(character, "a new rhyme word belongs");
    if ((rhymes_ & own).none()) {
      refuse(character, "a rhyme in " + rhyme_names(rhymes_) + " belongs, not " + rhyme_names(own));
    }
    rhymes_ &= own;
    rhyme_words_.at(rhyme_word_count_++) = character;
  }

  [[noreturn]] void refuse(char32_t character, const std::string& reason) const {
    throw InputError("the poem does not fit ", to_utf8(pattern_), ": character ",
                     pattern_.size() - rest_.size() + 1, " is ", describe_character(character), " where ",
                     reason);
  }

  std::u32string_view pattern_;
  std::u32string_view rest_;
  RhymeSet rhymes_ = RhymeSet().set();
  std::array<char32_t, 4> rhyme_words_ = {};
  std::size_t rhyme_word_count_ = 0;
};

}  // namespace tinylm
