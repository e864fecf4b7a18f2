// The caches of finished sequences, kept for prompts that begin the same way.
#pragma once

#include <algorithm>
#include <list>
#include <span>
#include <utility>
#include <vector>

#include "tinylm/nn/kv_cache.hpp"
#include "tinylm/text/tokenizer.hpp"

namespace tinylm {

/// The oldest go first.
class KeptCaches {
 public:
  struct Entry {
    std::vector<TokenId> tokens;
    KvCache<float> cache;
  };

  explicit KeptCaches(Index most) : most_(most) {}

  const std::list<Entry>& entries() const { return entries_; }

  Index bytes() const {
    Index bytes = 0;
    for (const Entry& entry : entries_) bytes += entry.cache.bytes();
    return bytes;
  }

  /// `cache` holds the first of `tokens`.
  void keep(std::span<const TokenId> tokens, KvCache<float> cache) {
    if (cache.size() == 0) return;
    tokens = tokens.first(cache.size());
    // A conversation's latest turn holds all the earlier ones.
    entries_.remove_if([&](const Entry& entry) {
      return entry.cache.layout() == cache.layout() && entry.tokens.size() <= tokens.size() &&
             std::equal(entry.tokens.begin(), entry.tokens.end(), tokens.begin());
    });
    entries_.push_back({{tokens.begin(), tokens.end()}, std::move(cache)});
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
