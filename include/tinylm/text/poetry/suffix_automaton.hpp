// Finds which substrings of one text occur in others, in time linear in all their lengths.
#pragma once

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/core/parts/numbers.hpp"
#include "tinylm/text/unicode/code_points.hpp"

namespace tinylm::detail {

/// A state stands for the substrings that end at the same places in the text. They are the suffixes of its
/// longest one, down to the longest of the state that it links to. There are at most two states a character.
class SuffixAutomaton {
 public:
  explicit SuffixAutomaton(std::u32string_view text) {
    for (const char32_t character : text) append(character);
  }

  /// Reads another text, which must be valid UTF-8, and notes what it shares with ours.
  void scan(std::string_view other) {
    Index state = root;
    Index length = 0;  // of the longest suffix of what was read that our text contains
    for_each_character(other, [&](char32_t character) {
      const Index* next = nullptr;
      while ((next = edge(state, character)) == nullptr && state != root) {
        state = states_[state].link;
        length = states_[state].length;
      }
      if (next == nullptr) return;
      state = *next;
      states_[state].matched = std::max(states_[state].matched, ++length);
    });
  }

  /// For each character of our text, the length of the longest span that ends with it and was scanned.
  std::vector<Index> match_lengths() {
    // Links form a tree; this order has each state after the one that it links to.
    std::vector<std::vector<Index>> children(states_.size());
    for (Index state = 1; state < std::ssize(states_); ++state)
      children[states_[state].link].push_back(state);
    std::vector<Index> order = {root};
    for (std::size_t i = 0; i < order.size(); ++i) {
      order.insert(order.end(), children[order[i]].begin(), children[order[i]].end());
    }
    for (auto state = order.rbegin(); *state != root; ++state) {  // the suffixes of a match are matches
      State& shorter = states_[states_[*state].link];
      if (states_[*state].matched > 0) shorter.matched = shorter.length;
    }
    for (const Index state : order) {  // a state with no match of its own ends with that of its link
      if (state != root && states_[state].matched == 0)
        states_[state].matched = states_[states_[state].link].matched;
    }
    std::vector<Index> lengths(prefixes_.size());
    std::ranges::transform(prefixes_, lengths.begin(), [&](Index state) { return states_[state].matched; });
    return lengths;
  }

 private:
  static constexpr Index root = 0, none = -1;
  using Edge = std::pair<char32_t, Index>;

  struct State {
    Index length = 0;  // of its longest substring
    Index link = none;
    std::vector<Edge> edges = {};  // sorted
    Index matched = 0;             // the length of the longest of its substrings that was scanned
  };

  std::vector<Edge>::iterator place_of(Index state, char32_t character) {
    return std::ranges::lower_bound(states_[state].edges, character, {}, &Edge::first);
  }

  /// The state that `character` leads to, or null.
  Index* edge(Index state, char32_t character) {
    const auto place = place_of(state, character);
    return place != states_[state].edges.end() && place->first == character ? &place->second : nullptr;
  }

  Index add(State state) {
    states_.push_back(std::move(state));
    return std::ssize(states_) - 1;
  }

  void append(char32_t character) {
    Index suffix = prefixes_.empty() ? root : prefixes_.back();
    const Index whole = prefixes_.emplace_back(add({states_[suffix].length + 1, root}));
    for (; suffix != none && edge(suffix, character) == nullptr; suffix = states_[suffix].link) {
      states_[suffix].edges.emplace(place_of(suffix, character), character, whole);
    }
    if (suffix == none) return;

    // The longest suffix that occurred before. If its state holds longer strings too, it now ends at more
    // places than they do, and moves to a state of its own.
    const Index seen = states_[whole].link = *edge(suffix, character);
    if (states_[seen].length == states_[suffix].length + 1) return;
    const Index split = add({states_[suffix].length + 1, states_[seen].link, states_[seen].edges});
    states_[seen].link = states_[whole].link = split;
    for (; suffix != none && *edge(suffix, character) == seen; suffix = states_[suffix].link) {
      *edge(suffix, character) = split;
    }
  }

  std::vector<State> states_{1};
  std::vector<Index> prefixes_;  // the state of each prefix of the text
};

}  // namespace tinylm::detail
