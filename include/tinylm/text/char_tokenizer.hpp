// One token for each Unicode code point of the training text.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "tinylm/core/error.hpp"
#include "tinylm/text/bpe/added_tokens.hpp"
#include "tinylm/text/tokenizer.hpp"
#include "tinylm/text/unicode/code_points.hpp"
#include "tinylm/text/utf8.hpp"

namespace tinylm {

class CharTokenizer : public Tokenizer {
 public:
  static constexpr TokenId pad_id = 0;
  static constexpr TokenId bos_id = 1;
  static constexpr TokenId eos_id = 2;
  static constexpr TokenId unk_id = 3;
  static constexpr std::array<std::string_view, 4> special_names = {"<pad>", "<bos>", "<eos>", "<unk>"};

  /// The special tokens, then the characters of `training_text` in the order of their code points.
  explicit CharTokenizer(std::string_view training_text) { add_new_characters(training_text); }

  /// The special tokens, then `characters` in the order given: a vocabulary that was saved.
  static CharTokenizer from_characters(std::string_view characters) {
    require_utf8(characters);
    CharTokenizer tokenizer;
    for_each_character(characters, [&](char32_t character) { tokenizer.add(character); });
    return tokenizer;
  }

  /// This vocabulary with every id kept, followed by the characters that are new in `text`.
  CharTokenizer extended(std::string_view text) const {
    CharTokenizer larger = *this;
    larger.add_new_characters(text);
    return larger;
  }

  static std::vector<AddedToken> added_tokens() {
    std::vector<AddedToken> tokens;
    for (TokenId id = pad_id; id <= unk_id; ++id) tokens.push_back({id, std::string(special_names[id])});
    return tokens;
  }

  Index size() const override { return std::ssize(tokens_); }

  /// Throws InputError, and leaves `ids` as it was, for invalid UTF-8 or an unknown character.
  void append_ids(std::string_view text, EncodeOptions options, std::vector<TokenId>& ids) const override {
    require_utf8(text);
    const std::size_t old_size = ids.size();
    if (ids.empty()) ids.reserve(count_code_points(text));
    specials_.split(text, options.parse_special, ids, [&](std::string_view between) {
      const std::size_t first = ids.size();
      ids.resize(first + count_code_points(between));
      TokenId* next = ids.data() + first;
      for_each_character(between, [&](char32_t character) { *next++ = id_of(character); });
      if (!options.allow_unknown && std::find(ids.data() + first, next, unk_id) != next) {
        ids.resize(old_size);
        throw InputError(describe_unknown(text, options));
      }
    });
  }

  std::string_view token_bytes(TokenId id) const override {
    require_id(id);
    return tokens_[id];
  }

  bool is_special(TokenId id) const override { return id >= pad_id && id <= unk_id; }

  std::optional<TokenId> find_special(std::string_view name) const override {
    const auto found = std::find(special_names.begin(), special_names.end(), name);
    if (found == special_names.end()) return std::nullopt;
    return static_cast<TokenId>(found - special_names.begin());
  }

  std::optional<TokenId> unknown_id() const override { return unk_id; }

 private:
  CharTokenizer() = default;

  static void require_utf8(std::string_view text) {
    if (const auto offset = find_invalid_utf8(text)) {
      throw InputError("the text is not valid UTF-8 at byte ", *offset);
    }
  }

  TokenId id_of(char32_t character) const { return character < ids_.size() ? ids_[character] : unk_id; }

  void add(char32_t character) {
    if (id_of(character) != unk_id)
      throw ConfigError("the vocabulary lists ", describe_character(character), " twice");
    if (character >= ids_.size()) ids_.resize(character + 1, unk_id);
    ids_[character] = static_cast<TokenId>(tokens_.size());
    tokens_.push_back(to_utf8(character));
  }

  void add_new_characters(std::string_view text) {
    require_utf8(text);
    std::vector<char> occurs(0x110000);
    for_each_character(text, [&](char32_t character) { occurs[character] = 1; });
    for (char32_t character = 0; character < occurs.size(); ++character) {
      if (occurs[character] != 0 && id_of(character) == unk_id) add(character);
    }
  }

  /// Names the first few distinct unknown characters, each where it first occurs, counting from 1.
  std::string describe_unknown(std::string_view text, EncodeOptions options) const {
    constexpr std::size_t most_named = 8;
    std::u32string listed;
    std::string list;
    Index unlisted = 0;
    std::vector<TokenId> ignored;
    specials_.split(text, options.parse_special, ignored, [&](std::string_view between) {
      for (auto at = between.begin(); at != between.end();) {
        const char32_t character = utf8::unchecked::next(at);
        if (id_of(character) != unk_id || listed.find(character) != std::u32string::npos) continue;
        if (listed.size() == most_named) {
          ++unlisted;
          continue;
        }
        const Index position = count_code_points(text.substr(0, std::to_address(at) - text.data()));
        list += message(listed.empty() ? "" : ", ", describe_character(character), " at position ", position);
        listed += character;
      }
    });
    if (unlisted > 0) list += message(" and ", unlisted, " more");
    if (std::any_of(listed.begin(), listed.end(), is_chinese) && knows_chinese()) {
      list += script_hint;
    }
    return "characters outside the vocabulary: " + list;
  }

  bool knows_chinese() const {
    return std::any_of(tokens_.begin(), tokens_.end(), [](const std::string& token) {
      return is_chinese(utf8::unchecked::peek_next(token.begin()));
    });
  }

  std::vector<std::string> tokens_{special_names.begin(), special_names.end()};
  std::vector<TokenId> ids_;  // by code point
  AddedTokenMatcher specials_{added_tokens()};
};

}  // namespace tinylm
