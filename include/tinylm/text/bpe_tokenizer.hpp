// Byte-level BPE, as in GPT-2, SmolLM2, Llama 3 and Qwen.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/core/error.hpp"
#include "tinylm/text/bpe/added_tokens.hpp"
#include "tinylm/text/bpe/merges.hpp"
#include "tinylm/text/bpe/pre_tokenizer.hpp"
#include "tinylm/text/bpe/seams.hpp"
#include "tinylm/text/bpe/seeds.hpp"
#include "tinylm/text/bpe/string_index.hpp"
#include "tinylm/text/tokenizer.hpp"
#include "tinylm/text/unicode/nfc.hpp"
#include "tinylm/text/utf8.hpp"

namespace tinylm {

/// Everything that a tokenizer.json says about a byte-level BPE.
struct BpeDefinition {
  /// The bytes of each id.
  std::vector<std::string> tokens;
  /// Ids that no piece encodes to, since their file does not spell them as bytes.
  std::set<TokenId> unspelled;
  std::vector<Merge> merges;
  /// Each has an id of `tokens`, or the next one after them.
  std::vector<AddedToken> added_tokens;
  std::vector<TokenId> template_prefix;
  PreTokenizer pre_tokenizer;
  bool normalize_nfc = false;
  /// A piece that is a token is emitted whole, even where the merges would not build it.
  bool ignore_merges = false;
};

class BpeTokenizer : public Tokenizer {
 public:
  /// Throws ConfigError if the parts of `definition` do not fit together.
  explicit BpeTokenizer(BpeDefinition definition)
      : definition_(std::move(definition)),
        ids_(definition_.tokens.size()),
        merges_(definition_.merges.size()),
        whole_(definition_.tokens.size()) {
    if (definition_.normalize_nfc) to_nfc("");  // a build without NFC refuses now, not at the first text
    index_tokens();
    index_merges();
    index_added_tokens();
    for (const TokenId id : definition_.template_prefix) require_id(id);
  }

  // The indexes are views into the definition: they survive a move, and a copy builds its own.
  BpeTokenizer(const BpeTokenizer& other) : BpeTokenizer(other.definition_) {}
  BpeTokenizer(BpeTokenizer&&) = default;

  const BpeDefinition& definition() const { return definition_; }

  Index size() const override { return std::ssize(bytes_); }

  /// Takes any bytes. Each byte that is not valid UTF-8 is a piece of its own.
  void append_ids(std::string_view text, EncodeOptions options, std::vector<TokenId>& ids) const override {
    detail::Merger merger(merges_);
    const auto encode_piece = [&](std::string_view piece) { append_piece(piece, merger, ids); };
    const auto encode_plain = [&](std::string_view plain) {
      definition_.pre_tokenizer.split(plain, encode_piece);
    };
    const auto encode_valid = [&](std::string_view valid) {
      std::string normalized;
      if (definition_.normalize_nfc) valid = normalized = to_nfc(valid);
      added_after_normalizing_.split(valid, options.parse_special, ids, encode_plain);
    };
    added_before_normalizing_.split(text, options.parse_special, ids, [&](std::string_view between) {
      split_at_invalid_utf8(between, encode_valid, encode_piece);
    });
  }

  std::string_view token_bytes(TokenId id) const override {
    require_id(id);
    return bytes_[id];
  }

  bool is_special(TokenId id) const override { return contains(id) && is_special_[id]; }

  std::optional<TokenId> find_special(std::string_view name) const override {
    for (const AddedToken& token : definition_.added_tokens) {
      if (token.special && token.content == name) return token.id;
    }
    return std::nullopt;
  }

  std::span<const TokenId> template_prefix() const override { return definition_.template_prefix; }

 private:
  void index_tokens() {
    if (std::max(definition_.tokens.size(), definition_.merges.size()) > detail::MergeTable::capacity) {
      throw ConfigError("a vocabulary holds at most ", detail::MergeTable::capacity, " tokens and merges");
    }
    bytes_.assign(definition_.tokens.begin(), definition_.tokens.end());
    for (TokenId id = 0; contains(id); ++id) {
      if (!definition_.unspelled.contains(id) && ids_.insert(bytes_[id], id) != id) {
        throw ConfigError("token ", id, " repeats token ", ids_.find(bytes_[id]));
      }
    }
  }

  void index_merges() {
    std::string joined;
    for (const Merge& merge : definition_.merges) {
      const TokenId result = find(joined.assign(token_bytes(merge.left)).append(token_bytes(merge.right)));
      if (result == detail::no_token) {
        throw ConfigError("the merge of tokens ", merge.left, " and ", merge.right,
                          " gives a token that is not in the vocabulary");
      }
      merges_.add(merge, result);
    }
    std::array<TokenId, 256> byte_ids{};
    for (int byte = 0; byte < 256; ++byte) byte_ids[byte] = find(std::string(1, static_cast<char>(byte)));
    seams_ = detail::Seams(bytes_, byte_ids, definition_.merges);
    seeds_ = detail::Seeds(bytes_, byte_ids, definition_.merges, merges_);
  }

  void index_added_tokens() {
    std::vector<AddedToken> before;
    std::vector<AddedToken> after;
    is_special_.resize(bytes_.size() + definition_.added_tokens.size());
    for (const AddedToken& token : definition_.added_tokens) {
      if (token.id == size()) bytes_.emplace_back(token.content);
      require_id(token.id);
      is_special_[token.id] = token.special;
      (token.normalized ? after : before).push_back(token);
      if (token.normalized && definition_.normalize_nfc) after.back().content = to_nfc(token.content);
    }
    added_before_normalizing_ = AddedTokenMatcher(std::move(before));
    added_after_normalizing_ = AddedTokenMatcher(std::move(after));
  }

  TokenId find(std::string_view bytes) const { return static_cast<TokenId>(ids_.find(bytes)); }

  /// Most pieces are one token. The first time that the merges confirm it for a token, it is noted, and from
  /// then on that piece costs one look-up. Threads can only note the same fact, so they need no lock.
  void append_piece(std::string_view piece, detail::Merger& merger, std::vector<TokenId>& ids) const {
    const TokenId id = find(piece);
    const bool is_token = id != detail::no_token;
    if (is_token && (definition_.ignore_merges || whole_[id].load(std::memory_order_relaxed))) {
      ids.push_back(id);
      return;
    }
    const std::size_t first = ids.size();
    append_in_windows(piece, merger, ids);
    if (is_token && ids.size() == first + 1 && ids.back() == id) {
      whole_[id].store(true, std::memory_order_relaxed);
    }
  }

  /// Encodes a piece of any length in linear time, a window at a time. A row of tokens is the right encoding
  /// exactly when every two neighbours are the right encoding of their own bytes. So each window reopens the
  /// last token before it, and if that token comes out unchanged, all the earlier ones stand. If not, the
  /// window reopens twice as many.
  void append_in_windows(std::string_view piece, detail::Merger& merger, std::vector<TokenId>& ids) const {
    constexpr std::size_t least_window_bytes = 128;
    const std::size_t first = ids.size();
    std::size_t window_bytes = least_window_bytes;
    while (!piece.empty()) {
      std::string_view window = piece.substr(0, window_bytes);
      piece.remove_prefix(window.size());
      std::size_t start = ids.size();
      std::string widened;
      for (std::size_t reopened = 1;; reopened *= 2) {
        const std::size_t new_start = start - std::min(reopened, start - first);
        const TokenId expected = new_start > first ? ids[new_start] : detail::no_token;
        if (new_start < start) window = widened = joined_bytes(ids, new_start, start).append(window);
        start = new_start;
        ids.resize(start);
        append_merged(window, merger, ids);
        if (start == first || ids[start] == expected) break;
      }
      // However long the tokens are, a window is at least as long as the token that it reopens.
      if (ids.size() > first) window_bytes = std::max(least_window_bytes, bytes_[ids.back()].size());
    }
  }

  std::string joined_bytes(const std::vector<TokenId>& ids, std::size_t begin, std::size_t end) const {
    std::string bytes;
    for (std::size_t i = begin; i < end; ++i) bytes += bytes_[ids[i]];
    return bytes;
  }

  /// The two sides of a seam merge apart, and short rows merge fast.
  void append_merged(std::string_view bytes, detail::Merger& merger, std::vector<TokenId>& ids) const {
    while (!bytes.empty()) {
      const std::string_view part = seams_.before_first(bytes);
      bytes.remove_prefix(part.size());
      const std::size_t start = ids.size();
      seeds_.append(part, ids);
      ids.resize(start + merger.merge(std::span(ids).subspan(start)));
    }
  }

  BpeDefinition definition_;
  std::vector<std::string_view> bytes_;  // by id, added tokens included
  std::vector<bool> is_special_;
  detail::StringIndex ids_;
  detail::Seams seams_;
  detail::Seeds seeds_;
  detail::MergeTable merges_;
  AddedTokenMatcher added_before_normalizing_;
  AddedTokenMatcher added_after_normalizing_;
  mutable std::vector<std::atomic<bool>> whole_;
};

}  // namespace tinylm
