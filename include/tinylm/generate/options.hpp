// What to generate, and what comes back.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tinylm/core/random.hpp"
#include "tinylm/generate/constraint.hpp"
#include "tinylm/generate/logprobs.hpp"
#include "tinylm/tensor/kernel/jobs.hpp"
#include "tinylm/text/conditions.hpp"

namespace tinylm {

struct GenerateOptions {
  Index max_tokens = 200;
  std::optional<std::uint64_t> seed = {};   // by default a fresh one, which the result reports
  std::vector<std::string> stop = {};       // strings that end the text, and are left out of it
  bool ignore_eos = false;                  // go on after an end token
  Index context = 0;                        // 0: the model's; sinusoidal and rotary positions allow more
  bool slide = false;                       // at the end of the context, forget its older half and go on
  bool use_cache = true;                    // off, each token recomputes all before it, with the same result
  std::optional<Format> cache_format = {};  // by default f32 with f32 weights, and otherwise bf16
  std::optional<Index> logprobs = {};       // report log-probabilities, with this many alternatives
  EncodeOptions prompt = {};
  std::shared_ptr<const Constraint> constraint = {};  // a rule for the text, such as a PoemConstraint
  /// Receives the text as it grows, in whole characters.
  std::function<void(std::string_view)> on_text = {};
  bool score_prompt = false;  // also report the prompt's log-probabilities, with `logprobs` alternatives
  /// Who is asking. Only sequences of one scope share caches, since a reused prefix gives away how another
  /// prompt began.
  std::string cache_scope = {};
  Conditions conditions = {};  // such as {{"title", "咏梅"}}, for a prompt that is given as text
};

/// The seed for one of several samples of a seeded request. The first is the request's own.
inline std::uint64_t sample_seed(std::uint64_t seed, Index sample) {
  return sample == 0 ? seed : derive_seed(seed, sample);
}

enum class FinishReason { stop, length, cancelled };

constexpr const char* name_of(FinishReason reason) {
  return reason == FinishReason::stop ? "stop" : reason == FinishReason::length ? "length" : "cancelled";
}

/// By the model's own distribution, before any penalty, temperature or filter.
struct StepLogprobs {
  TokenLogprob chosen;
  std::vector<TokenLogprob> alternatives;
};

/// The continuation, without the prompt.
struct Completion {
  std::string text;
  std::vector<TokenId> ids;  // every sampled token, an end token included
  std::optional<FinishReason> finish_reason;
  std::uint64_t seed = 0;
  std::vector<StepLogprobs> logprobs;
  Index reused_tokens = 0;  // of the prompt, whose keys and values another sequence had computed
  std::vector<StepLogprobs> prompt_logprobs = {};  // under `score_prompt`, for each token but the first
};

}  // namespace tinylm
