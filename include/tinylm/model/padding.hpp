// For callers who hold padded batches. The model itself needs no padding, so a padded row is simply stripped.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "tinylm/core/parts/checks.hpp"
#include "tinylm/nn/dot_product_attention.hpp"
#include "tinylm/text/tokenizer.hpp"

namespace tinylm {

/// A real token sees the real tokens up to itself; padding sees nothing and is seen by nothing.
/// `is_real` is what transformers calls attention_mask.
inline Mask padding_and_causal_mask(const std::vector<bool>& is_real) {
  const Index size = std::ssize(is_real);
  return Mask::NullaryExpr(size, size, [&](Index i, Index j) { return j <= i && is_real[i] && is_real[j]; });
}

/// The real tokens of a row, whichever side it was padded on, ready for Batch::add.
inline std::vector<TokenId> without_padding(std::span<const TokenId> ids, const std::vector<bool>& is_real) {
  if (ids.size() != is_real.size())
    throw ShapeError("padding: ", ids.size(), " ids cannot have ", is_real.size(), " flags");
  std::vector<TokenId> real;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (is_real[i]) real.push_back(ids[i]);
  }
  return real;
}

/// Groups the indices of sequences into batches of similar length, shortest first, so that little is padded.
inline std::vector<std::vector<Index>> bucket_by_length(std::span<const Index> lengths, Index batch_size) {
  check_count("batch size", batch_size, 1);
  std::vector<Index> order(lengths.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](Index a, Index b) { return std::pair(lengths[a], a) < std::pair(lengths[b], b); });
  std::vector<std::vector<Index>> buckets(ceil_div(std::ssize(order), batch_size));
  for (Index i = 0; i < std::ssize(order); ++i) buckets[i / batch_size].push_back(order[i]);
  return buckets;
}

}  // namespace tinylm
