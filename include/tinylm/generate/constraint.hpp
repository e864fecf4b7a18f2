// A rule that generated text must obey. Before each token is drawn, it bans those that would break the rule.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>

#include "tinylm/generate/sampling/softmax.hpp"
#include "tinylm/text/tokenizer.hpp"

namespace tinylm {

/// A text that is being written, as a constraint sees it. The views last for one call.
struct Draft {
  const Tokenizer& tokenizer;
  std::string_view prompt;              // without control tokens and conditions
  std::string_view output;              // without control tokens; it may end inside a character
  std::span<const TokenId> output_ids;  // control tokens too
  Index tokens_left;                    // until max_tokens or the end of the context
  std::span<const TokenId> banned_ids;  // never drawn, whatever the constraint allows
  std::span<const std::string> stop;    // strings that would end the text
};

/// It keeps no state of its own, so one serves any number of sequences and threads.
class Constraint {
 public:
  virtual ~Constraint() = default;

  /// Called once, before any work is done. Throws if the rule cannot be met.
  virtual void check(const Draft&) const {}

  /// Writes `banned_logit` over each token that may not come next, and must leave one that may.
  virtual void mask(const Draft& draft, std::span<float> logits) const = 0;

  /// Asked after each token. True ends the text, with the reason `stop`.
  virtual bool is_complete(const Draft&) const { return false; }
};

/// Bans every other token.
inline void allow_only(TokenId id, std::span<float> logits) {
  const float logit = logits[id];
  std::fill(logits.begin(), logits.end(), banned_logit);
  logits[id] = logit;
}

}  // namespace tinylm
