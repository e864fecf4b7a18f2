// Changes to the logits that come before any filter: bias, penalties for repeating, and banned n-grams.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "tinylm/core/error.hpp"
#include "tinylm/generate/sampling/softmax.hpp"
#include "tinylm/generate/sampling_options.hpp"

namespace tinylm {

/// Its time goes with the length of the history, not with the size of the vocabulary.
class Penalties {
 public:
  /// `history` is the prompt followed by the output so far. A banned id stays banned.
  void apply(const SamplingOptions& options, std::span<float> logits, std::span<const TokenId> history,
             Index prompt_length) {
    for (const auto& [id, bias] : options.logit_bias) {
      check_id(id, logits, "logit_bias");
      if (logits[id] > banned_logit) logits[id] = bias > banned_logit ? logits[id] + bias : banned_logit;
    }
    if (!options.penalizes_repeats()) return;
    if (prompt_length < 0 || prompt_length > std::ssize(history)) {
      throw InputError("prompt_length is ", prompt_length, " but the history has ", history.size(),
                       " tokens");
    }
    for (const TokenId id : history) check_id(id, logits, "the history");
    penalize_repeats(options, logits, history, prompt_length);
    if (options.no_repeat_ngram > 0) ban_repeated_ngrams(options.no_repeat_ngram, logits, history);
  }

 private:
  static constexpr std::int32_t unseen = -1;

  static void check_id(TokenId id, std::span<const float> logits, const char* source) {
    if (id < 0 || id >= std::ssize(logits)) {
      throw InputError(source, " has id ", id, ", outside the vocabulary of ", logits.size());
    }
  }

  void penalize_repeats(const SamplingOptions& options, std::span<float> logits,
                        std::span<const TokenId> history, Index prompt_length) {
    times_written_.resize(logits.size(), unseen);
    for (const TokenId id : history) times_written_[id] = 0;
    for (const TokenId id : history.subspan(prompt_length)) ++times_written_[id];
    for (const TokenId id : history) {
      // Clearing the count at an id's first visit keeps the penalty from compounding.
      const std::int32_t times = std::exchange(times_written_[id], unseen);
      float& logit = logits[id];
      if (times == unseen || logit <= banned_logit) continue;
      logit = logit < 0 ? logit * options.repetition_penalty : logit / options.repetition_penalty;
      if (times > 0)
        logit -= static_cast<float>(times) * options.frequency_penalty + options.presence_penalty;
    }
  }

  /// Wherever the last n - 1 tokens occurred before, bans the token that followed them.
  static void ban_repeated_ngrams(Index n, std::span<float> logits, std::span<const TokenId> history) {
    if (n > std::ssize(history)) return;
    const std::span<const TokenId> tail = history.last(n - 1);
    for (Index start = 0; start + n <= std::ssize(history); ++start) {
      if (std::ranges::equal(tail, history.subspan(start, n - 1), std::equal_to<>()))
        logits[history[start + n - 1]] = banned_logit;
    }
  }

  std::vector<std::int32_t> times_written_;  // By id; all `unseen` between calls.
};

}  // namespace tinylm
