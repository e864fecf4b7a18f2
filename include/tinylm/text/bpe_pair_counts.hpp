// How often each pair of neighbouring tokens occurs in a text, kept up to date as pairs merge.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <queue>
#include <span>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "tinylm/core/error.hpp"
#include "tinylm/text/bpe_merges.hpp"
#include "tinylm/text/pre_tokenizer.hpp"
#include "tinylm/text/string_index.hpp"
#include "tinylm/text/utf8.hpp"

namespace tinylm::detail {

struct CountedPiece {
  std::string_view bytes;
  Index count = 0;
};

/// The distinct pieces of the texts, in the order of their first occurrence.
inline std::vector<CountedPiece> count_pieces(std::span<const std::string_view> texts,
                                              const PreTokenizer& pre_tokenizer) {
  std::vector<CountedPiece> pieces;
  StringIndex places;
  const auto count_piece = [&](std::string_view piece) {
    const Index place = places.insert(piece, std::ssize(pieces));
    if (place == std::ssize(pieces)) pieces.push_back({piece});
    ++pieces[place].count;
  };
  const auto count_valid = [&](std::string_view valid) { pre_tokenizer.split(valid, count_piece); };
  for (const std::string_view text : texts) split_at_invalid_utf8(text, count_valid, count_piece);
  return pieces;
}

/// The distinct pieces as linked lists of tokens, and for each pair of neighbours its count and its places.
/// A merge visits only the places of its pair, so all merges together take time linear in the pieces' bytes.
class PairCounts {
 public:
  PairCounts(std::span<const CountedPiece> pieces, const std::array<TokenId, 256>& byte_ids,
             TokenId token_count)
      : newest_pair_before_(token_count, none), newest_pair_after_(token_count, none) {
    std::size_t total_bytes = 0;
    for (const CountedPiece& piece : pieces) total_bytes += piece.bytes.size();
    if (total_bytes > most_bytes) {
      throw InputError("the distinct words of the corpus take ", total_bytes, " bytes and the limit is ",
                       most_bytes, ": train the tokenizer on a part of it");
    }
    cells_.reserve(total_bytes);
    std::vector<Place> byte_pairs(token_count * token_count, none);
    for (const auto& [bytes, count] : pieces) {
      for (std::size_t i = 0; i < bytes.size(); ++i) {
        const auto at = static_cast<Place>(cells_.size());
        const TokenId token = byte_ids[static_cast<unsigned char>(bytes[i])];
        cells_.push_back({count, token, i > 0 ? at - 1 : none, i + 1 < bytes.size() ? at + 1 : none});
        if (i > 0) count_pair_at(at - 1, byte_pairs[cells_[at - 1].token * token_count + token]);
      }
    }
    enqueue_new_pairs();
  }

  /// Replaces the most frequent pair by the next token id, and returns that pair; nothing if none is left.
  std::optional<Merge> merge_most_frequent() {
    const Place pair = pop_most_frequent();
    if (pair == none) return std::nullopt;
    const auto token = static_cast<TokenId>(newest_pair_before_.size());
    newest_pair_before_.push_back(none);
    newest_pair_after_.push_back(none);
    // Places were listed from left to right, which is also how the encoder resolves overlaps such as "aaa".
    for (const Place at : std::exchange(pairs_[pair].places, {})) {
      if (cells_[at].pair == pair) merge_at(at, token);
    }
    enqueue_new_pairs();
    return pairs_[pair].tokens;
  }

 private:
  /// An index into `cells_` or `pairs_`.
  using Place = std::uint32_t;
  static constexpr Place none = std::numeric_limits<Place>::max();
  static constexpr std::size_t most_bytes = none / 3;  // a byte starts one pair, and its merge two more

  struct Cell {
    Index weight;  // how often its piece occurs
    TokenId token;
    Place previous;
    Place next;
    Place pair = none;  // the one that it forms with the next cell
  };

  struct Pair {
    Merge tokens;
    Index count = 0;
    std::vector<Place> places{};  // where it ever began; later merges may have taken some
  };

  struct Contender {
    Index count;
    Merge tokens;
    Place pair;

    /// Of equally frequent pairs the one with the smallest ids wins.
    bool operator<(const Contender& other) const {
      return std::tie(count, other.tokens.left, other.tokens.right) <
             std::tie(other.count, tokens.left, tokens.right);
    }
  };

  void merge_at(Place at, TokenId token) {
    Cell& cell = cells_[at];
    uncount_pair_at(at);
    uncount_pair_at(cell.next);
    cell.token = token;
    cell.next = cells_[cell.next].next;
    if (cell.previous != none) {
      uncount_pair_at(cell.previous);
      count_pair_at(cell.previous, newest_pair_before_[cells_[cell.previous].token]);
    }
    if (cell.next != none) {
      cells_[cell.next].previous = at;
      count_pair_at(at, newest_pair_after_[cells_[cell.next].token]);
    }
  }

  /// Counts the pair that begins at `at`. `pair` remembers it, unless it dates from an earlier merge.
  void count_pair_at(Place at, Place& pair) {
    Cell& cell = cells_[at];
    const Merge tokens{cell.token, cells_[cell.next].token};
    if (pair == none || pair < enqueued_) {
      pair = static_cast<Place>(pairs_.size());
      pairs_.push_back({tokens});
    }
    cell.pair = pair;
    pairs_[pair].count += cell.weight;
    pairs_[pair].places.push_back(at);
  }

  void uncount_pair_at(Place at) {
    Cell& cell = cells_[at];
    if (cell.pair != none) pairs_[std::exchange(cell.pair, none)].count -= cell.weight;
  }

  void enqueue(Place pair) {
    if (pairs_[pair].count > 0) queue_.push({pairs_[pair].count, pairs_[pair].tokens, pair});
  }

  void enqueue_new_pairs() {
    while (enqueued_ < pairs_.size()) enqueue(enqueued_++);
  }

  /// A queued count can only be too high, so it is corrected when it reaches the top.
  Place pop_most_frequent() {
    while (!queue_.empty()) {
      const Contender top = queue_.top();
      queue_.pop();
      if (top.count == pairs_[top.pair].count) return top.pair;
      enqueue(top.pair);
    }
    return none;
  }

  std::vector<Cell> cells_;
  std::vector<Pair> pairs_;
  Place enqueued_ = 0;  // pairs from here on were made by the current merge
  std::priority_queue<Contender> queue_;
  // Every pair that a merge makes holds the new token, so the other token finds it without a hash table.
  std::vector<Place> newest_pair_before_;
  std::vector<Place> newest_pair_after_;
};

}  // namespace tinylm::detail
