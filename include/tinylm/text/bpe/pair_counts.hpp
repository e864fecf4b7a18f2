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
#include "tinylm/core/parts/large_arrays.hpp"
#include "tinylm/text/bpe/merges.hpp"
#include "tinylm/text/bpe/pre_tokenizer.hpp"
#include "tinylm/text/bpe/string_index.hpp"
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

/// The distinct pieces as one row of tokens, and for each pair of neighbours its count and its places.
/// A merge visits only the places of its pair, so all merges together take time linear in the pieces' bytes.
class PairCounts {
 public:
  PairCounts(std::vector<CountedPiece> pieces, const std::array<TokenId, 256>& byte_ids, TokenId token_count)
      : lengths_(token_count, 1),
        newest_pair_before_(token_count, none),
        newest_pair_after_(token_count, none) {
    lay_out(std::move(pieces), byte_ids);
    std::vector<Place> byte_pairs(token_count * token_count, none);
    for (Place at = 1; at + 1 < cells_.size(); ++at) {
      const Merge pair = {cells_[at].token, cells_[at + 1].token};
      if (pair.left == no_token || pair.right == no_token) continue;
      count_pair_at(at, pair, weight_at(at), byte_pairs[pair.left * token_count + pair.right]);
    }
    list_new_pairs();
  }

  /// Replaces the most frequent pair by the next token id, and returns that pair; nothing if none is left.
  std::optional<Merge> merge_most_frequent() {
    const Place best = pop_most_frequent();
    if (best == none) return std::nullopt;
    const Pair pair = pairs_[best];
    const auto token = static_cast<TokenId>(lengths_.size());
    lengths_.push_back(lengths_[pair.tokens.left] + lengths_[pair.tokens.right]);
    newest_pair_before_.push_back(none);
    newest_pair_after_.push_back(none);
    // Places were listed from left to right, which is also how the encoder resolves overlaps such as "aaa".
    for (Place i = pair.first; i < pair.first + pair.place_count; ++i) {
      if (cells_[places_[i]].pair == best) merge_at(places_[i], token);
    }
    list_new_pairs();
    return pair.tokens;
  }

 private:
  /// An index into `cells_`, `pairs_` or `places_`.
  using Place = std::uint32_t;
  static constexpr Place none = std::numeric_limits<Place>::max();
  static constexpr std::size_t most_bytes = none / 3;  // a byte starts one pair, and its merge two more

  /// One for each byte, and an empty one between pieces. A token is noted at its first byte and at its last,
  /// so its length leads to both of its neighbours.
  struct Cell {
    TokenId token = no_token;
    Place pair = none;  // the one that begins here
  };

  /// The cells of all the pieces that occur `weight` times.
  struct Stretch {
    Place end;
    Index weight;
  };

  struct Pair {
    Merge tokens;
    Index count = 0;
    Place first = 0, place_count = 0;  // in `places_`; later merges may have taken some of them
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

  void lay_out(std::vector<CountedPiece> pieces, const std::array<TokenId, 256>& byte_ids) {
    std::size_t total_bytes = 0;
    for (const CountedPiece& piece : pieces) total_bytes += piece.bytes.size();
    if (total_bytes > most_bytes) {
      throw InputError("the distinct words of the corpus take ", total_bytes, " bytes and the limit is ",
                       most_bytes, ": train the tokenizer on a part of it");
    }
    cells_.reserve(total_bytes + pieces.size() + 1);
    cells_.emplace_back();
    std::ranges::stable_sort(pieces, {}, &CountedPiece::count);
    for (const auto& [bytes, count] : pieces) {
      for (const unsigned char byte : bytes) cells_.push_back({byte_ids[byte]});
      cells_.emplace_back();
      if (stretches_.empty() || stretches_.back().weight != count) stretches_.push_back({0, count});
      stretches_.back().end = static_cast<Place>(cells_.size());
    }
  }

  Index weight_at(Place at) const {
    if (at < stretches_[0].end) return stretches_[0].weight;  // most pieces are rare
    return std::ranges::upper_bound(stretches_, at, {}, &Stretch::end)->weight;
  }

  void merge_at(Place at, TokenId token) {
    const Index weight = weight_at(at);
    const Place after = at + lengths_[token];
    uncount_pair_at(at, weight);
    uncount_pair_at(at + lengths_[cells_[at].token], weight);
    cells_[at].token = cells_[after - 1].token = token;
    if (const TokenId left = cells_[at - 1].token; left != no_token) {
      uncount_pair_at(at - lengths_[left], weight);
      count_pair_at(at - lengths_[left], {left, token}, weight, newest_pair_before_[left]);
    }
    if (const TokenId right = cells_[after].token; right != no_token) {
      count_pair_at(at, {token, right}, weight, newest_pair_after_[right]);
    }
  }

  /// `pair` remembers the pair of these tokens, unless it dates from an earlier merge.
  void count_pair_at(Place at, Merge tokens, Index weight, Place& pair) {
    if (pair == none || pair < listed_pairs_) {
      pair = static_cast<Place>(pairs_.size());
      make_room(pairs_, 1);
      pairs_.push_back({tokens});
    }
    cells_[at].pair = pair;
    pairs_[pair].count += weight;
    if (new_places_.empty() || new_places_.back() != at) new_places_.push_back(at);
  }

  void uncount_pair_at(Place at, Index weight) {
    if (cells_[at].pair != none) pairs_[std::exchange(cells_[at].pair, none)].count -= weight;
  }

  /// A pair gets all its places in the merge that makes it, so they can lie side by side: a counting sort.
  void list_new_pairs() {
    const std::vector<Place> places = std::exchange(new_places_, {});
    for (const Place at : places) ++pairs_[cells_[at].pair].place_count;
    auto next = static_cast<Place>(places_.size());
    for (; listed_pairs_ < pairs_.size(); ++listed_pairs_) {
      pairs_[listed_pairs_].first = next;
      next += std::exchange(pairs_[listed_pairs_].place_count, 0);
      enqueue(listed_pairs_);
    }
    make_room(places_, places.size());
    places_.resize(next);
    for (const Place at : places) {
      Pair& pair = pairs_[cells_[at].pair];
      places_[pair.first + pair.place_count++] = at;
    }
  }

  void enqueue(Place pair) {
    if (pairs_[pair].count >= least_count_) queue_.push({pairs_[pair].count, pairs_[pair].tokens, pair});
  }

  /// A queued count can only be too high, so it is corrected when it reaches the top.
  Place pop_most_frequent() {
    while (!queue_.empty()) {
      const Contender top = queue_.top();
      queue_.pop();
      if (top.count == pairs_[top.pair].count) return top.pair;
      enqueue(top.pair);
    }
    if (std::exchange(least_count_, 1) == 1) return none;
    for (Place pair = 0; pair < pairs_.size(); ++pair) enqueue(pair);
    return pop_most_frequent();
  }

  std::vector<Cell> cells_;
  std::vector<Stretch> stretches_;
  std::vector<Place> lengths_;  // of each token, in bytes
  std::vector<Pair> pairs_;
  std::vector<Place> places_;
  Place listed_pairs_ = 0;         // pairs from here on were made by the current merge,
  std::vector<Place> new_places_;  // and begin at these places
  std::priority_queue<Contender> queue_;
  Index least_count_ = 4;  // most pairs are rarer, and stay out of the queue until it is empty
  // Every pair that a merge makes holds the new token, so the other token finds it without a hash table.
  std::vector<Place> newest_pair_before_;
  std::vector<Place> newest_pair_after_;
};

}  // namespace tinylm::detail
