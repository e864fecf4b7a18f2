// What every tokenizer does: text to ids and back.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tinylm/core/error.hpp"
#include "tinylm/core/parts/numbers.hpp"

namespace tinylm {

using TokenId = std::int32_t;

struct TokenRoles;

struct EncodeOptions {
  /// Read text such as "<eos>" as that control token. Off, so that a user's text stays text.
  bool parse_special = false;
  /// Encode a character outside the vocabulary as the unknown token instead of refusing it.
  bool allow_unknown = false;
};

/// Immutable once built, so one tokenizer serves many threads.
class Tokenizer {
 public:
  virtual ~Tokenizer() = default;

  /// The number of ids, special ones included.
  virtual Index size() const = 0;

  /// The ids of `text` alone: no begin or end token is added.
  std::vector<TokenId> encode(std::string_view text, EncodeOptions options = {}) const {
    std::vector<TokenId> ids;
    append_ids(text, options, ids);
    return ids;
  }

  /// As `encode`, onto the end of `ids`.
  virtual void append_ids(std::string_view text, EncodeOptions options, std::vector<TokenId>& ids) const = 0;

  /// The bytes of the ids, without the special ones unless asked. Throws InputError for an id outside the
  /// vocabulary.
  std::string decode(std::span<const TokenId> ids, bool with_special = false) const {
    std::string text;
    for (const TokenId id : ids) {
      if (with_special || !is_special(id)) text += token_bytes(id);
    }
    return text;
  }

  /// What one id stands for, which may be part of a character; for a special token, its name.
  /// Throws InputError for an id outside the vocabulary.
  virtual std::string_view token_bytes(TokenId id) const = 0;

  /// Whether `id` is a control token such as <eos>. False for an id outside the vocabulary.
  virtual bool is_special(TokenId id) const = 0;

  /// The id of the special token with this name.
  virtual std::optional<TokenId> find_special(std::string_view name) const = 0;

  /// The id that stands for text outside the vocabulary.
  virtual std::optional<TokenId> unknown_id() const { return std::nullopt; }

  /// The ids that the tokenizer's own template puts before every text, such as Llama 3's begin token.
  virtual std::span<const TokenId> template_prefix() const { return {}; }

  /// What the files beside its own say about its tokens. Null for one that tinylm made, or without such
  /// files.
  virtual const TokenRoles* roles() const { return nullptr; }

 protected:
  bool contains(TokenId id) const { return id >= 0 && id < size(); }

  void require_id(TokenId id) const {
    if (!contains(id)) throw InputError("token id ", id, " is outside the vocabulary of ", size(), " tokens");
  }
};

}  // namespace tinylm
