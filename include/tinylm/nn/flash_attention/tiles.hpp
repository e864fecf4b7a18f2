// Causal attention for one key/value head, a tile of queries against a tile of keys at a time, so that memory
// grows with the length and not with its square.
//
// The query heads that share a key/value head are stacked: row r of a tile is head r % group of token
// r / group. They then share one pass over the keys, and the backward pass sums over them for free.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "tinylm/nn/kv_cache.hpp"
#include "tinylm/tensor/kernel/row_softmax.hpp"
#include "tinylm/tensor/matmul.hpp"

namespace tinylm {

template <class Scalar>
class TiledAttention {
 public:
  TiledAttention(Index group, Index head_size)
      : group_(group), head_size_(head_size), scale_(1 / std::sqrt(static_cast<Scalar>(head_size))) {}

  /// The most tokens that `forward` should take at once.
  Index tile_tokens() const { return std::max<Index>(1, query_tile / group_); }

  /// One head's keys and values.
  struct Memory {
    const KvCache<Scalar>& cache;
    Index layer;
    Index head;
  };

  /// queries [tokens, group × size], the first at position `start` → mixed, of the same shape, and
  /// log_sums [tokens, group], the logarithm of each softmax's denominator.
  ///
  /// The softmax is online: each row keeps its largest score so far, and when a tile brings a larger one,
  /// what was summed before shrinks to match.
  void forward(ConstView<Scalar> queries, Index start, const Memory& memory, View<Scalar> mixed,
               View<Scalar> log_sums) const {
    const Index rows = queries.rows() * group_;
    const Index end = start + queries.rows();
    const Tensor<Scalar> scaled_queries = stack(queries, scale_);
    auto weights = Tensor<Scalar>::scratch(rows, key_tile);
    auto weighted_values = Tensor<Scalar>::scratch(rows, head_size_);
    auto running = Tensor<Scalar>::scratch(2, rows);
    auto maximum = row_of(running, 0);
    auto sum = row_of(running, 1);

    for (Index first_key = 0; first_key < end; first_key += key_tile) {
      const Index keys = std::min(key_tile, end - first_key);
      const auto for_each_page = [&](auto visit) {
        for (Index key = 0; key < keys; key += page_size) {
          visit((first_key + key) / page_size, weights.middleCols(key, std::min(page_size, keys - key)));
        }
      };

      for_each_page([&](Index page, View<Scalar> scores) {
        const auto page_keys = memory.cache.keys(memory.layer, memory.head, page);
        multiply(scaled_queries, page_keys.top_left({head_size_, scores.cols()}), scores);
      });

      for (Index row = 0; row < rows; ++row) {
        Scalar* scores = &weights(row, 0);
        const Index visible = std::clamp<Index>(start + row / group_ + 1 - first_key, 0, keys);
        if (first_key == 0) {
          maximum[row] = largest(scores, visible);
          sum[row] = exponentiate(scores, visible, maximum[row]);
        } else if (visible > 0) {
          const Scalar new_maximum = std::max(maximum[row], largest(scores, visible));
          const Scalar shrink = std::exp(maximum[row] - new_maximum);
          maximum[row] = new_maximum;
          sum[row] = sum[row] * shrink + exponentiate(scores, visible, new_maximum);
          row_of(weighted_values, row) *= shrink;
        }
        std::fill(scores + visible, scores + keys, Scalar{0});
      }

      for_each_page([&](Index page, View<Scalar> page_weights) {
        const auto page_values = memory.cache.values(memory.layer, memory.head, page);
        multiply(page_weights, page_values.top_left({page_weights.cols(), head_size_}), weighted_values,
                 {.accumulate = page > 0});
      });
    }

    for (Index row = 0; row < rows; ++row) {
      head_of(mixed, row) = row_of(weighted_values, row) * (1 / sum[row]);
      log_sums(row / group_, row % group_) = maximum[row] + std::log(sum[row]);
    }
  }

  /// One head's part of a whole sequence. `backward` replaces each of the three by its gradient.
  struct Inputs {
    View<Scalar> queries;  // [tokens, group × size]
    View<Scalar> keys;     // [tokens, size]
    View<Scalar> values;   // [tokens, size]
  };

  /// With weights P = softmax(S) and O = P·V:
  ///   dV = Pᵀ·dO,  dP = dO·Vᵀ,  dS = P ∘ (dP − Σ dO ∘ O),  dQ = dS·K,  dK = dSᵀ·Q.
  /// P is not stored: a tile of it is exp(S − log_sums).
  void backward(Inputs inputs, ConstView<Scalar> mixed, ConstView<Scalar> log_sums, ConstView<Scalar> d_mixed,
                Format format) const {
    const Packer<Scalar> pack = {format};
    const Index tokens = mixed.rows();
    const Tensor<Scalar> queries = stack(inputs.queries, scale_);
    const Tensor<Scalar> d_outputs = stack(d_mixed, 1);
    auto d_queries = Tensor<Scalar>::scratch(queries.rows(), head_size_);
    auto expected_d = Tensor<Scalar>::scratch(1, queries.rows());
    for (Index row = 0; row < queries.rows(); ++row) {
      expected_d(0, row) = (row_of(d_outputs, row) * head_of(mixed, row)).sum();
    }

    for (Index first_key = 0; first_key < tokens; first_key += key_tile) {
      auto keys = inputs.keys.middleRows(first_key, std::min(key_tile, tokens - first_key));
      auto values = inputs.values.middleRows(first_key, keys.rows());
      const auto packed_keys = pack(keys);
      const auto keys_transposed = pack(keys.transpose());
      const auto values_transposed = pack(values.transpose());
      auto& d_keys = keys.setZero();
      auto& d_values = values.setZero();

      for (Index first_row = first_key * group_; first_row < queries.rows(); first_row += backward_tile) {
        const Index rows = std::min(backward_tile, queries.rows() - first_row);
        const auto keys_visible_to = [&](Index row) {
          return std::min(keys.rows(), row / group_ + 1 - first_key);
        };
        const Index seen = keys_visible_to(first_row + rows - 1);
        const auto query_rows = queries.middleRows(first_row, rows);
        const auto d_output_rows = d_outputs.middleRows(first_row, rows);
        auto weights = Tensor<Scalar>::scratch(rows, seen);
        auto d_scores = Tensor<Scalar>::scratch(rows, seen);

        multiply(query_rows, keys_transposed.top_left({head_size_, seen}), weights);
        multiply(d_output_rows, values_transposed.top_left({head_size_, seen}), d_scores);
        for (Index i = 0, row = first_row; i < rows; ++i, ++row) {
          const Index visible = keys_visible_to(row);
          exponentiate(&weights(i, 0), visible, log_sums(row / group_, row % group_));
          row_of(weights, i).tail(seen - visible).setZero();
          row_of(d_scores, i) = row_of(weights, i) * (row_of(d_scores, i) - expected_d(0, row));
        }
        multiply(weights.transpose(), pack(d_output_rows), d_values.topRows(seen), accumulate<Scalar>);
        multiply(d_scores.transpose(), pack(query_rows), d_keys.topRows(seen), accumulate<Scalar>);
        multiply(d_scores, packed_keys.top_left({seen, head_size_}), d_queries.middleRows(first_row, rows),
                 {.accumulate = first_key > 0});
      }
    }
    for (Index row = 0; row < queries.rows(); ++row)
      head_of(inputs.queries, row) = row_of(d_queries, row) * scale_;
  }

 private:
  static constexpr Index page_size = KvCache<Scalar>::page_size;
  // Key tiles start at fixed positions, so a token's result is the same however its sequence was cut up.
  static constexpr Index key_tile = 4 * page_size;
  static constexpr Index query_tile = 48;
  static constexpr Index backward_tile = 64;

  /// The head of `tokens` [tokens, group × size] that is row `row` when they are stacked.
  template <class AnyMatrix>
  auto head_of(AnyMatrix& tokens, Index row) const {
    return row_part(tokens, row / group_, row % group_ * head_size_, head_size_);
  }

  Tensor<Scalar> stack(ConstView<Scalar> tokens, Scalar factor) const {
    auto stacked = Tensor<Scalar>::scratch(tokens.rows() * group_, head_size_);
    for (Index row = 0; row < stacked.rows(); ++row) row_of(stacked, row) = head_of(tokens, row) * factor;
    return stacked;
  }

  Index group_;
  Index head_size_;
  Scalar scale_;
};

}  // namespace tinylm
