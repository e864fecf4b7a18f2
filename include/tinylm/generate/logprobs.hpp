// Log-probabilities: log p(id) = logits[id] - log_sum_exp(logits).
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "tinylm/generate/sampling/selection.hpp"
#include "tinylm/generate/sampling/softmax.hpp"
#include "tinylm/text/tokenizer.hpp"

namespace tinylm {

struct TokenLogprob {
  TokenId id;
  float logprob;
};

/// log(sum(exp(logits))) without overflow. Throws NumericError for a NaN, InputError if every id is banned.
inline float log_sum_exp(std::span<const float> logits) {
  detail::refuse_nan(logits);
  const float largest = detail::largest_logit(logits);
  double total = 0;
  detail::for_each_block(
      logits, [&](Index, const auto& block) { total += detail::softmax_weights(block, largest, 1).sum(); });
  return largest + static_cast<float>(std::log(total));
}

/// The `count` likeliest tokens that are not banned: likeliest first, and the lower id first on a tie.
inline std::vector<TokenLogprob> top_logprobs(std::span<const float> logits, Index count) {
  if (count < 0) throw ConfigError("the count of log-probabilities must be at least 0, not ", count);
  if (count == 0) return {};
  const float log_total = log_sum_exp(logits);
  detail::TopK top_k;
  std::vector<TokenLogprob> top;
  for (const TokenId id : top_k.find(logits, count).ids) top.push_back({id, logits[id] - log_total});
  count = std::min(count, std::ssize(top));
  std::partial_sort(top.begin(), top.begin() + count, top.end(), [&](TokenLogprob a, TokenLogprob b) {
    return logits[a.id] != logits[b.id] ? logits[a.id] > logits[b.id] : a.id < b.id;
  });
  top.resize(count);
  return top;
}

}  // namespace tinylm
