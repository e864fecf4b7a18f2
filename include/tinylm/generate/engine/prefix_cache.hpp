// The caches of finished sequences, kept for prompts that begin the same way.
#pragma once

#include <algorithm>
#include <list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tinylm/generate/engine/prefix.hpp"

namespace tinylm {

/// A prefix cache, in which the oldest entries go first.
class PrefixCache {
 public:
  struct Entry {
    std::string scope;
    std::vector<TokenId> tokens;
    KvCache<float> cache;
    std::vector<StepLogprobs> scores;
    std::optional<Index> alternatives;

    Prefix prefix() const { return {scope, tokens, cache, scores, alternatives}; }
  };

  explicit PrefixCache(Index most) : most_(most) {}

  const std::list<Entry>& entries() const { return entries_; }

  Index bytes() const {
    Index bytes = 0;
    for (const Entry& entry : entries_) bytes += entry.cache.bytes();
    return bytes;
  }

  void keep(const Prefix& finished) {
    if (finished.cache.size() == 0) return;
    // A conversation's latest turn holds all the earlier ones, unless a window has moved past them.
    entries_.remove_if([&](const Entry& entry) {
      return finished.may_share_with(entry.prefix()) &&
             finished.common_length(entry.prefix()) >= entry.cache.size() &&
             finished.cache.can_truncate(entry.cache.size());
    });
    entries_.push_back({finished.scope,
                        {finished.tokens.begin(), finished.tokens.end()},
                        finished.cache,
                        {finished.scores.begin(), finished.scores.end()},
                        finished.alternatives});
    if (std::ssize(entries_) > most_) entries_.pop_front();
  }

  /// Frees `bytes`, or all that there is.
  void evict(Index bytes) {
    for (; bytes > 0 && !entries_.empty(); entries_.pop_front()) bytes -= entries_.front().cache.bytes();
  }

 private:
  Index most_;
  std::list<Entry> entries_;
};

}  // namespace tinylm
