// The rule of byte-pair encoding: while any two neighbours can merge, merge the pair of the lowest rank,
// and of equal pairs the leftmost.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "tinylm/text/bpe/string_index.hpp"
#include "tinylm/text/tokenizer.hpp"

namespace tinylm {

/// Two tokens that join into a third. Its rank is its place in the list of merges.
struct Merge {
  TokenId left = 0;
  TokenId right = 0;
  bool operator==(const Merge&) const = default;
};

namespace detail {

inline constexpr TokenId no_token = -1;

/// The rank and the result of each merge. A pair and its rank share one 64-bit slot, which keeps the table
/// of a usual vocabulary in the second-level cache.
class MergeTable {
 public:
  using Rank = std::uint64_t;
  static constexpr int field_bits = 21;
  static constexpr Rank no_rank = (1 << field_bits) - 1;
  /// The most tokens, and the most merges, that the fields can number.
  static constexpr Index capacity = no_rank;

  explicit MergeTable(std::size_t merge_count)
      : slots_(std::bit_ceil(4 * merge_count + 2), free_slot), shift_(64 - std::countr_zero(slots_.size())) {}

  /// Gives the pair the next rank, even if it had one.
  void add(Merge pair, TokenId result) {
    slots_[slot_of(key_of(pair))] = key_of(pair) << field_bits | results_.size();
    results_.push_back(result);
  }

  Rank rank(Merge pair) const { return slots_[slot_of(key_of(pair))] & no_rank; }
  TokenId result(Rank rank) const { return results_[rank]; }

 private:
  static constexpr std::uint64_t free_slot = ~std::uint64_t{0};  // reads as no_rank

  static std::uint64_t key_of(Merge pair) { return std::uint64_t(pair.left) << field_bits | pair.right; }

  std::size_t slot_of(std::uint64_t key) const {
    std::size_t i = scatter(key) >> shift_;
    // Stop at the key or at a free slot. Which of the two is a coin toss, so they share one branch.
    while (std::min((slots_[i] >> field_bits) ^ key, ~slots_[i]) != 0) i = (i + 1) & (slots_.size() - 1);
    return i;
  }

  std::vector<std::uint64_t> slots_;
  int shift_;
  std::vector<TokenId> results_;
};

/// Applies the rule to a row of tokens in O(n log n). It keeps its buffers between rows.
class Merger {
 public:
  explicit Merger(const MergeTable& table) : table_(table) {}

  /// Merges `row` in place and returns its new length.
  std::size_t merge(std::span<TokenId> row) {
    const Index size = std::ssize(row);
    if (size < 2) return size;
    // With all leaves at one depth, the processor predicts how long each climb takes.
    const auto leaves = static_cast<Index>(std::bit_ceil(row.size()));
    if (std::ssize(links_) <= leaves) {
      links_.resize(leaves + 1);
      tree_.resize(2 * leaves);
    }
    for (Index at = 0; at < leaves; ++at) {
      links_[at] = {at - 1, at + 1};
      tree_[leaves + at] = candidate(row, at);
    }
    for (Index node = leaves - 1; node > 0; --node) {
      tree_[node] = std::min(tree_[2 * node], tree_[2 * node + 1]);
    }

    while (tree_[1] < no_candidate) {
      const auto left = static_cast<Index>(tree_[1] & position_mask);
      const Index before = links_[left].previous;
      const Index right = links_[left].next;
      const Index after = links_[right].next;
      row[left] = table_.result(tree_[1] >> position_bits);
      links_[left].next = after;
      links_[after].previous = left;
      replay(leaves + right, no_candidate);
      replay(leaves + left, candidate(row, left));
      if (before >= 0) replay(leaves + before, candidate(row, before));
    }

    std::size_t length = 0;
    for (Index at = 0; at < size; at = links_[at].next) row[length++] = row[at];
    return length;
  }

 private:
  /// A rank above a position, so that the smallest candidate is the next merge.
  using Candidate = std::uint64_t;
  static constexpr int position_bits = 64 - MergeTable::field_bits;
  static constexpr Candidate position_mask = (Candidate{1} << position_bits) - 1;
  static constexpr Candidate no_candidate = MergeTable::no_rank << position_bits;

  struct Link {
    Index previous;
    Index next;
  };

  Candidate candidate(std::span<const TokenId> row, Index at) const {
    const Index next = links_[at].next;
    return next < std::ssize(row) ? table_.rank({row[at], row[next]}) << position_bits | at : no_candidate;
  }

  /// Changes a leaf and replays its matches up to the root.
  void replay(Index node, Candidate winner) {
    for (; node > 1; node /= 2) {
      tree_[node] = winner;
      winner = std::min(winner, tree_[node ^ 1]);
    }
    tree_[1] = winner;
  }

  const MergeTable& table_;
  std::vector<Link> links_;      // between the positions that still hold a token
  std::vector<Candidate> tree_;  // a tournament: a leaf for each position, and each node the least below it
};

}  // namespace detail
}  // namespace tinylm
