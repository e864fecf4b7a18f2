// A seam lies between two bytes that no merge ever joins. A vocabulary with little Chinese, such as GPT-2's,
// has one after nearly every Chinese character.
#pragma once

#include <array>
#include <bitset>
#include <span>
#include <string_view>

#include "tinylm/text/bpe/merges.hpp"

namespace tinylm::detail {

class Seams {
 public:
  Seams() = default;

  /// `tokens` holds the bytes of each id, and `byte_ids` the id of each byte or `no_token`.
  Seams(std::span<const std::string_view> tokens, const std::array<TokenId, 256>& byte_ids,
        std::span<const Merge> merges) {
    for (const auto [left, right] : merges) {
      if (!tokens[left].empty() && !tokens[right].empty())
        joins_.set(pair(tokens[left].back(), tokens[right][0]));
    }
    // A byte without a token is dropped, and then its neighbours meet.
    for (int dropped = 0; dropped < 256; ++dropped) {
      if (byte_ids[dropped] != no_token) continue;
      for (int other = 0; other < 256; ++other) joins_.set(pair(dropped, other)).set(pair(other, dropped));
    }
  }

  /// `bytes` up to its first seam, or all of it.
  std::string_view before_first(std::string_view bytes) const {
    std::size_t end = 1;
    while (end < bytes.size() && joins_[pair(bytes[end - 1], bytes[end])]) ++end;
    return bytes.substr(0, end);
  }

 private:
  static std::size_t pair(unsigned char left, unsigned char right) { return 256 * left + right; }

  std::bitset<256 * 256> joins_;
};

}  // namespace tinylm::detail
