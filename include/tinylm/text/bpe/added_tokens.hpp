// Tokens such as <eos> that are found in the text by name, before any other step of encoding.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/core/parts/checks.hpp"
#include "tinylm/text/tokenizer.hpp"

namespace tinylm {

struct AddedToken {
  TokenId id = 0;
  std::string content;
  /// A control token: decoding skips it, and encoding finds it only under `parse_special`.
  bool special = true;
  /// Whether it is looked for after normalization instead of before.
  bool normalized = false;
};

/// Cuts added tokens out of a text. The leftmost match wins, and of those the longest.
class AddedTokenMatcher {
 public:
  AddedTokenMatcher() = default;

  explicit AddedTokenMatcher(std::vector<AddedToken> tokens) : tokens_(std::move(tokens)) {
    std::ranges::stable_sort(tokens_, {}, &AddedToken::content);
    for (const AddedToken& token : tokens_) {
      if (token.content.empty()) throw ConfigError("added token ", token.id, " is empty");
      check_count("the bytes of an added token", std::ssize(token.content), 1, longest_token);
      begins_token_[static_cast<unsigned char>(token.content[0])] = true;
      all_special_ = all_special_ && token.special;
    }
  }

  /// Appends the id of each match to `ids`, and calls `encode_between` on the text around the matches.
  template <class Encode>
  void split(std::string_view text, bool parse_special, std::vector<TokenId>& ids,
             Encode encode_between) const {
    const bool can_match = parse_special ? !tokens_.empty() : !all_special_;
    std::size_t done = 0;
    for (std::size_t at = 0; can_match && at < text.size();) {
      const AddedToken* token = longest_at_start(text.substr(at));
      const std::size_t after = at + (token != nullptr ? token->content.size() : 1);
      if (token != nullptr && (parse_special || !token->special)) {
        encode_between(text.substr(done, at - done));
        ids.push_back(token->id);
        done = after;
      }
      at = after;
    }
    encode_between(text.substr(done));
  }

 private:
  static constexpr Index longest_token = 1024;  // each place in a text may be compared this far

  /// Each byte narrows the range of tokens that begin like `text`. One that ends there sorts first.
  const AddedToken* longest_at_start(std::string_view text) const {
    if (!begins_token_[static_cast<unsigned char>(text[0])]) return nullptr;
    const AddedToken* longest = nullptr;
    std::span<const AddedToken> alike = tokens_;
    for (std::size_t at = 0; at < text.size() && !alike.empty(); ++at) {
      const auto byte_of = [at](const AddedToken& token) {
        return std::string_view(token.content).substr(at, 1);
      };
      alike = {std::ranges::lower_bound(alike, text.substr(at, 1), {}, byte_of),
               std::ranges::upper_bound(alike, text.substr(at, 1), {}, byte_of)};
      if (!alike.empty() && alike[0].content.size() == at + 1) longest = alike.data();
    }
    return longest;
  }

  std::vector<AddedToken> tokens_;  // sorted
  std::array<bool, 256> begins_token_{};
  bool all_special_ = true;
};

}  // namespace tinylm
