// The forms of classical Chinese verse, and how a user asks for one.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "tinylm/core/error.hpp"
#include "tinylm/text/poetry/couplet.hpp"
#include "tinylm/text/poetry/regulated_verse.hpp"
#include "tinylm/text/poetry/tunes.hpp"

namespace tinylm {

/// Five (wu) or seven (qi) characters a line, in four lines (jue) or eight (lv); or a couplet's second line.
enum class Form { wujue, qijue, wulv, qilv, couplet };

inline const std::map<std::string, Form> forms_by_name = {
    {"wujue", Form::wujue}, {"五绝", Form::wujue}, {"五絕", Form::wujue},      {"qijue", Form::qijue},
    {"七绝", Form::qijue},  {"七絕", Form::qijue}, {"wulv", Form::wulv},       {"五律", Form::wulv},
    {"qilv", Form::qilv},   {"七律", Form::qilv},  {"couplet", Form::couplet}, {"对联", Form::couplet},
    {"對聯", Form::couplet}};

struct PoemOptions {
  std::optional<Form> form = {};      // by default wujue, unless the acrostic or the prompt needs more
  std::string acrostic = {};          // the first character of each line, or of the first few
  bool rhyme = false;                 // rhyme under `free_tones` too, and refuse a prompt that does not
  bool after_prompt = false;          // the prompt is a request, and not the poem's beginning
  std::string tune = {};              // in place of a form: one that the model has learned
  bool free_tones = false;            // only the lengths of the lines are fixed
  bool allow_repeats = false;         // a character may come twice, and not only doubled as in 萧萧
  std::optional<Index> best_of = {};  // drafts of each line; by default what a moment affords

  bool asks_for_a_poem() const {
    return form || !acrostic.empty() || rhyme || after_prompt || !tune.empty() || free_tones || allow_repeats;
  }
  /// Whether the prompt is the poem's beginning.
  bool continues_prompt() const { return !after_prompt && form != Form::couplet; }
};

constexpr VerseShape shape_of(Form form) {
  return {form == Form::wujue || form == Form::qijue ? 4 : 8,
          form == Form::wujue || form == Form::wulv ? 5 : 7};
}

/// One character, as the value of the condition that tells a model the form.
inline std::string form_mark(Form form) {
  return to_utf8(static_cast<char32_t>(U'a' + static_cast<int>(form)));
}

/// The one of the four forms whose layout `text` has.
inline std::optional<Form> form_of(std::u32string_view text) {
  const std::vector<Index> lengths = line_lengths(text);
  for (const Form form : {Form::wujue, Form::qijue, Form::wulv, Form::qilv}) {
    const auto [lines, line_length] = shape_of(form);
    if (std::ssize(lengths) == lines && std::ranges::count(lengths, line_length) == lines) return form;
  }
  return std::nullopt;
}

namespace detail {

inline void add_acrostic(const std::u32string& heads, PoemPattern& pattern) {
  std::size_t lines = 0;
  for (Index place = 0; place < pattern.size(); ++place) {
    if (place > 0 && !ends_a_line(pattern.layout()[place - 1])) continue;
    if (lines++ >= heads.size()) continue;
    const char32_t head = heads[lines - 1];
    if (!is_chinese(head))
      throw ConfigError("the acrostic holds ", describe_character(head), ", which is no Chinese character");
    if (pattern.avoided.find(head) != std::u32string::npos || pattern.repeats.contains(place))
      throw ConfigError("the acrostic's ", describe_character(head), " cannot begin line ", lines,
                        " of this form");
    pattern.dictated[place] = head;
  }
  if (heads.size() > lines)
    throw ConfigError("the acrostic has ", heads.size(), " characters, and the form only ", lines, " lines");
}

inline PoemPattern tune_pattern(const PoemOptions& options, const Tunes& tunes) {
  if (options.form) throw ConfigError("a `tune` has lines of its own, so it takes no `form`");
  PoemPattern pattern = tunes.at(find_tune(tunes, options.tune)).pattern;
  if (options.free_tones && !options.rhyme) pattern.rhymes.clear();
  for (Index place = 0; options.free_tones && place < pattern.size(); ++place) {
    char32_t& slot = pattern.alternatives[0][place];
    if (is_slot(slot) && pattern.rhyme_at(place) == nullptr) slot = any_slot;
  }
  if (pattern.rhymes.empty() || pattern.layout()[pattern.rhymes[0][0]] != level_slot) return pattern;
  // Many such tunes are also sung to an oblique rhyme, which a user may have begun.
  std::u32string oblique = pattern.layout();
  for (const Index place : pattern.rhymes[0])
    oblique[place] = place == pattern.rhymes[0][0] ? licence_slot : oblique_slot;
  pattern.alternatives.push_back(oblique);
  return pattern;
}

}  // namespace detail

/// The form that is meant if none is named: as short as the acrostic and a `start`'s first line allow.
inline Form default_form(const PoemOptions& options, std::string_view start = {}) {
  const std::u32string text = find_invalid_utf8(start) ? U"" : to_code_points(start);
  const bool is_long = std::ranges::find_if_not(text, is_chinese) - text.begin() > 5;
  const bool has_many_lines =
      !find_invalid_utf8(options.acrostic) && without_blanks(options.acrostic).size() > 4;
  return has_many_lines ? (is_long ? Form::qilv : Form::wulv) : is_long ? Form::qijue : Form::wujue;
}

/// `first_line` is that of a couplet, without its last mark.
inline PoemPattern poem_pattern(const PoemOptions& options, const Tunes& tunes = {},
                                std::string_view first_line = {}) {
  if (find_invalid_utf8(options.acrostic)) throw ConfigError("the acrostic is not valid UTF-8");
  if (find_invalid_utf8(options.tune)) throw ConfigError("the tune is not valid UTF-8");
  const std::u32string heads = without_blanks(options.acrostic);
  const Form form = options.form.value_or(default_form(options));
  const bool keeps_tones = !options.free_tones;
  PoemPattern pattern = !options.tune.empty() ? detail::tune_pattern(options, tunes)
                        : form == Form::couplet
                            ? couplet_pattern(to_code_points(first_line), keeps_tones)
                            : verse_pattern(shape_of(form), keeps_tones, keeps_tones || options.rhyme);
  detail::add_acrostic(heads, pattern);
  return pattern;
}

}  // namespace tinylm
