// How well one could predict a text without looking at the context.
#pragma once

#include <cmath>
#include <numeric>
#include <vector>

#include "tinylm/model/token_stream.hpp"

namespace tinylm {

/// How often each token occurs outside the prompts.
inline std::vector<Index> count_tokens(const TokenStream& text, Index vocab_size) {
  std::vector<Index> counts(vocab_size);
  for (Index i = 0; i < text.size(); ++i)
    counts[checked_target(text.ids[i], vocab_size)] += text.is_scored(i) ? 1 : 0;
  return counts;
}

/// The loss on `valid` of guessing each token by its frequency in `train`. Counts start at 1, so that a token
/// that training never saw has a finite loss.
inline Loss frequency_baseline(const TokenStream& train, const TokenStream& valid, Index vocab_size) {
  const std::vector<Index> counts = count_tokens(train, vocab_size);
  const double total = static_cast<double>(std::reduce(counts.begin(), counts.end(), vocab_size));
  Loss loss;
  for (Index i = 1; i < valid.size(); ++i) {
    if (valid.is_scored(i)) loss += {-std::log(static_cast<double>(counts.at(valid.ids[i]) + 1) / total), 1};
  }
  return loss;
}

}  // namespace tinylm
