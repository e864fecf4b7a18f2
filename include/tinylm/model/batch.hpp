#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "tinylm/core/parts/digest.hpp"
#include "tinylm/nn/dropout.hpp"
#include "tinylm/nn/loss.hpp"
#include "tinylm/nn/segments.hpp"
#include "tinylm/text/tokenizer.hpp"

namespace tinylm {

/// The sequences of one pass through the model, of any lengths.
template <class Scalar>
struct Batch {
  std::vector<TokenId> tokens;
  std::vector<TokenId> targets;  // for a loss: one for each token
  Segments<Scalar> segments;
  /// Of training's random choices; give each batch its own. Without one, nothing is dropped or sampled.
  DropoutSeed seed;
  const HeadLoss<Scalar>* loss = nullptr;  // to train on, in place of the exact one

  /// Tokens to predict from. With a cache they continue what it holds, and the pass appends them to it.
  Batch& add(std::span<const TokenId> ids, KvCache<Scalar>* cache = nullptr) {
    segments.add(std::ssize(ids), cache);
    tokens.insert(tokens.end(), ids.begin(), ids.end());
    return *this;
  }

  /// Tokens to score, each with the token that should follow it, or `ignored_target`.
  Batch& add_example(std::span<const TokenId> ids, std::span<const TokenId> next_ids) {
    if (ids.size() != next_ids.size()) {
      throw ShapeError("batch: ", ids.size(), " tokens cannot have ", next_ids.size(), " targets");
    }
    add(ids);
    targets.insert(targets.end(), next_ids.begin(), next_ids.end());
    return *this;
  }

  /// Of all that a forward pass reads.
  std::uint64_t digest() const {
    const auto bytes = [](auto values) {
      return std::string_view(reinterpret_cast<const char*>(values.data()), values.size_bytes());
    };
    return derive_seed(Digest().add(bytes(std::span(tokens))).add(bytes(segments.positions())).value(),
                       seed ? *seed + 1 : 0);
  }

  void clear() {
    tokens.clear();
    targets.clear();
    segments.clear();
    seed.reset();
    loss = nullptr;
  }
};

/// Moves each sequence's last row of `rows` to the top, and returns those.
template <class Scalar>
View<Scalar> keep_last_rows(const Segments<Scalar>& segments, View<Scalar> rows) {
  for (Index i = 0; i < segments.size(); ++i)
    row_of(rows, i) = row_of(rows, segments[i].first_row + segments[i].rows - 1);
  return rows.topRows(segments.size());
}

}  // namespace tinylm
