// The row of tokens that merging starts from: one for each byte or, where that cannot change the result,
// one for a whole character. On Chinese text this saves most of the merges.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "tinylm/text/bpe/merges.hpp"
#include "tinylm/text/utf8.hpp"

namespace tinylm::detail {

class Seeds {
 public:
  Seeds() = default;

  /// `tokens` holds the bytes of each id, and `byte_ids` the id of each byte or `no_token`.
  Seeds(std::span<const std::string_view> tokens, const std::array<TokenId, 256>& byte_ids,
        std::span<const Merge> merges, const MergeTable& table)
      : byte_ids_(byte_ids) {
    // A dropped byte would let its neighbours meet in the middle of a character.
    if (std::find(byte_ids.begin(), byte_ids.end(), no_token) != byte_ids.end()) return;
    std::vector<Crossings> crossings(tokens.size());
    for (Rank rank = merges.size(); rank-- > 0;) {
      const auto [left, right] = merges[rank];
      if (tokens[right].empty() || is_continuation_byte(tokens[right][0])) continue;
      crossings[left].to_the_right = crossings[right].to_the_left = rank;
    }
    for (const std::string_view token : tokens) {
      if (token.size() > 3 || find_invalid_utf8(token) || count_code_points(token) != 1) continue;
      const char32_t character = utf8::unchecked::peek_next(token.begin());
      if (character >= character_ids_.size()) character_ids_.resize(character + 1, no_token);
      character_ids_[character] = certain_token(token, crossings, table);
    }
  }

  /// `bytes` is one byte or a stretch of valid UTF-8, which may begin and end inside a character.
  void append(std::string_view bytes, std::vector<TokenId>& row) const {
    const char* const end = bytes.data() + bytes.size();
    for (const char* at = bytes.data(); at != end;) {
      const auto byte = static_cast<unsigned char>(*at);
      if (byte >= 0xC0 && byte < 0xF0 && end - at >= (byte < 0xE0 ? 2 : 3)) {
        const char* after = at;
        const char32_t character = utf8::unchecked::next(after);
        if (character < character_ids_.size() && character_ids_[character] != no_token) {
          row.push_back(character_ids_[character]);
          at = after;
          continue;
        }
      }
      // The `tokenizers` library drops a byte that has no token. SmolLM2 lacks 21.
      if (byte_ids_[byte] != no_token) row.push_back(byte_ids_[byte]);
      ++at;
    }
  }

 private:
  using Rank = MergeTable::Rank;

  /// The lowest rank at which a token joins a neighbour across the boundary between two characters.
  struct Crossings {
    Rank to_the_left = MergeTable::no_rank;
    Rank to_the_right = MergeTable::no_rank;
  };

  /// The token that a character's bytes merge into whatever surrounds them, or `no_token`. It is certain if
  /// each merge inside the character outranks every merge that could take a token from its edges.
  TokenId certain_token(std::string_view character, std::span<const Crossings> crossings,
                        const MergeTable& table) const {
    std::vector<TokenId> row;
    for (const unsigned char byte : character) row.push_back(byte_ids_[byte]);
    const auto first_crossing = [&] {
      return std::min(crossings[row.front()].to_the_left, crossings[row.back()].to_the_right);
    };
    const auto rank_at = [&](std::size_t at) { return table.rank({row[at], row[at + 1]}); };
    Rank highest = 0;
    while (row.size() > 1) {
      const std::size_t at = row.size() == 3 && rank_at(1) < rank_at(0) ? 1 : 0;
      const Rank rank = rank_at(at);
      if (rank >= first_crossing()) return no_token;
      highest = std::max(highest, rank);
      row[at] = table.result(rank);
      row.erase(row.begin() + at + 1);
    }
    // Being whole from the start must not let it merge onward any sooner.
    return highest < first_crossing() ? row[0] : no_token;
  }

  std::array<TokenId, 256> byte_ids_{};
  std::vector<TokenId> character_ids_;  // by code point, for characters of up to three bytes
};

}  // namespace tinylm::detail
