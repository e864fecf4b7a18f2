// What one sequence has computed, and how much of it another may take over.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>

#include "tinylm/generate/options.hpp"
#include "tinylm/nn/kv_cache.hpp"

namespace tinylm {

/// A view of a running sequence, or of what is kept of a finished one.
struct Prefix {
  const std::string& scope;
  std::span<const TokenId> tokens;
  const KvCache<float>& cache;           // of the first tokens
  std::span<const StepLogprobs> scores;  // of the first tokens after the very first
  std::optional<Index> alternatives;     // in each score; none if these tokens are not scored

  bool may_share_with(const Prefix& other) const {
    return scope == other.scope && cache.layout() == other.cache.layout();
  }

  Index common_length(const Prefix& other) const {
    return std::ranges::mismatch(tokens, other.tokens).in1 - tokens.begin();
  }

  /// The positions that `taker` can skip once all of these tokens are computed. None if a window has already
  /// moved past them.
  Index promised_to(const Prefix& taker) const {
    const Index length = useful_to(taker);
    return length > cache.size() || cache.can_truncate(length) ? length : 0;
  }

  /// Those of them that are computed now.
  Index ready_for(const Prefix& taker) const {
    Index length = std::min(useful_to(taker), cache.size());
    if (taker.alternatives) length = std::min(length, std::ssize(scores));
    return cache.can_truncate(length) ? length : 0;
  }

 private:
  /// A taker runs its last token itself, for the logits. If it scores its prompt, it can skip a position only
  /// with the next one's score.
  Index useful_to(const Prefix& taker) const {
    if (!may_share_with(taker)) return 0;
    if (!taker.alternatives) return std::min(common_length(taker), std::ssize(taker.tokens) - 1);
    return alternatives == taker.alternatives ? std::max<Index>(common_length(taker) - 1, 0) : 0;
  }
};

}  // namespace tinylm
