// FlashAttention for one key/value head: a tile of queries against a tile of keys at a time, so that memory
// grows with the length and not with its square. Tiles that lie outside the mask are never visited.
//
// The query heads that share a key/value head are stacked: row r of a tile is head r % group of token
// r / group. They then share one pass over the keys, and the backward pass sums over them for free.
#pragma once

#include <algorithm>
#include <cmath>

#include "tinylm/nn/cache/kv_view.hpp"
#include "tinylm/nn/flash_attention/mask.hpp"
#include "tinylm/tensor/kernel/row_softmax.hpp"
#include "tinylm/tensor/matmul.hpp"

namespace tinylm {

template <class Scalar>
class TiledAttention {
 public:
  TiledAttention(Index group, Index head_size, BandMask mask)
      : group_(group),
        head_size_(head_size),
        scale_(1 / std::sqrt(static_cast<Scalar>(head_size))),
        mask_(mask) {}

  /// queries [tokens, group × size], the first at position `start` of a sequence of `length` → output, of the
  /// same shape, and log_sum_exp [tokens, group], the logarithm of each softmax's denominator.
  ///
  /// The softmax is online: each row keeps its largest score so far, and when a tile brings a larger one,
  /// what was summed before shrinks to match.
  void forward(ConstView<Scalar> queries, Index start, const KvView<Scalar>& kv, Index length,
               View<Scalar> output, View<Scalar> log_sum_exp) const {
    const Index rows = queries.rows() * group_;
    const Interval seen = mask_.keys_seen_by({start, start + queries.rows()}, length);
    const Index first_page = seen.begin / page_size;
    const Tensor<Scalar> scaled_queries = stack(queries, scale_);
    auto scores = Tensor<Scalar>::scratch(rows, key_tile);  // then the probabilities, not yet normalized
    auto weighted_values = Tensor<Scalar>::scratch(rows, head_size_);
    auto running = Tensor<Scalar>::scratch(2, rows);
    auto maximum = row_of(running, 0);
    auto sum = row_of(running, 1);

    for (Index first_key = seen.begin / key_tile * key_tile; first_key < seen.end; first_key += key_tile) {
      const Interval keys = {std::max(first_key, first_page * page_size),
                             std::min(first_key + key_tile, seen.end)};
      const auto for_each_page = [&](auto visit) {
        for (Index key = keys.begin; key < keys.end; key += page_size) {
          visit(key / page_size, scores.middleCols(key - keys.begin, std::min(page_size, keys.end - key)));
        }
      };

      for_each_page([&](Index page, View<Scalar> page_scores) {
        multiply(scaled_queries, kv.keys(page).top_left({head_size_, page_scores.cols()}), page_scores);
      });

      for (Index row = 0; row < rows; ++row) {
        const Interval row_keys = mask_.keys_seen_by(start + row / group_, length);
        const Interval visible = row_keys.within(keys);
        Scalar* x = hide_all_but(visible, &scores(row, 0), keys.size());
        if (visible.size() == 0) continue;
        if (row_keys.begin >= keys.begin) {  // its first tile
          maximum[row] = largest(x, visible.size());
          sum[row] = exponentiate(x, visible.size(), maximum[row]);
        } else {
          const Scalar new_maximum = std::max(maximum[row], largest(x, visible.size()));
          const Scalar shrink = std::exp(maximum[row] - new_maximum);
          maximum[row] = new_maximum;
          sum[row] = sum[row] * shrink + exponentiate(x, visible.size(), new_maximum);
          row_of(weighted_values, row) *= shrink;
        }
      }

      for_each_page([&](Index page, View<Scalar> probabilities) {
        multiply(probabilities, kv.values(page).top_left({probabilities.cols(), head_size_}), weighted_values,
                 {.accumulate = page > first_page});
      });
    }

    for (Index row = 0; row < rows; ++row) {
      head_of(output, row) = row_of(weighted_values, row) * (1 / sum[row]);
      log_sum_exp(row / group_, row % group_) = maximum[row] + std::log(sum[row]);
    }
  }

  /// One head's part of a whole sequence. `backward` replaces each of the three by its gradient.
  struct Inputs {
    View<Scalar> queries;  // [tokens, group × size]
    View<Scalar> keys;     // [tokens, size]
    View<Scalar> values;   // [tokens, size]
  };

  /// With probabilities P = softmax(S), output O = P·V and delta = Σ dO ∘ O:
  ///   dV = Pᵀ·dO,  dP = dO·Vᵀ,  dS = P ∘ (dP − delta),  dQ = dS·K,  dK = dSᵀ·Q.
  /// P is not stored: a tile of it is exp(S − log_sum_exp).
  void backward(Inputs inputs, ConstView<Scalar> output, ConstView<Scalar> log_sum_exp,
                ConstView<Scalar> d_output, Format format) const {
    const Packer<Scalar> pack = {format};
    const Index length = output.rows();
    const Tensor<Scalar> queries = stack(inputs.queries, scale_);
    const Tensor<Scalar> d_outputs = stack(d_output, 1);
    auto d_queries = Tensor<Scalar>::scratch(queries.rows(), head_size_);
    auto delta = Tensor<Scalar>::scratch(1, queries.rows());
    std::fill_n(d_queries.data(), d_queries.rows() * d_queries.outerStride(), Scalar{0});
    for (Index row = 0; row < queries.rows(); ++row) {
      delta(0, row) = (row_of(d_outputs, row) * head_of(output, row)).sum();
    }

    for (Index first_key = 0; first_key < length; first_key += key_tile) {
      const Interval tile = {first_key, std::min(first_key + key_tile, length)};
      auto keys = inputs.keys.middleRows(first_key, tile.size());
      auto values = inputs.values.middleRows(first_key, tile.size());
      const auto packed_keys = pack(keys);
      const auto keys_transposed = pack(keys.transpose());
      const auto values_transposed = pack(values.transpose());
      auto& d_keys = keys.setZero();
      auto& d_values = values.setZero();
      const auto visible_to = [&](Index row) {
        return mask_.keys_seen_by(row / group_, length).within(tile);
      };

      const Interval readers = mask_.queries_that_see(tile, length);
      const Index end_row = readers.end * group_;
      for (Index first_row = readers.begin * group_; first_row < end_row; first_row += backward_tile) {
        const Index rows = std::min(backward_tile, end_row - first_row);
        const Index seen = visible_to(first_row + rows - 1).end;
        const auto query_rows = queries.middleRows(first_row, rows);
        const auto d_output_rows = d_outputs.middleRows(first_row, rows);
        auto probabilities = Tensor<Scalar>::scratch(rows, seen);
        auto d_scores = Tensor<Scalar>::scratch(rows, seen);

        multiply(query_rows, keys_transposed.top_left({head_size_, seen}), probabilities);
        multiply(d_output_rows, values_transposed.top_left({head_size_, seen}), d_scores);
        for (Index i = 0, row = first_row; i < rows; ++i, ++row) {
          const Interval visible = visible_to(row);
          Scalar* x = hide_all_but(visible, &probabilities(i, 0), seen);
          exponentiate(x, visible.size(), log_sum_exp(row / group_, row % group_));
          row_of(d_scores, i) = row_of(probabilities, i) * (row_of(d_scores, i) - delta(0, row));
        }
        multiply(probabilities.transpose(), pack(d_output_rows), d_values.topRows(seen), accumulate<Scalar>);
        multiply(d_scores.transpose(), pack(query_rows), d_keys.topRows(seen), accumulate<Scalar>);
        multiply(d_scores, packed_keys.top_left({seen, head_size_}), d_queries.middleRows(first_row, rows),
                 accumulate<Scalar>);
      }
    }
    for (Index row = 0; row < queries.rows(); ++row)
      head_of(inputs.queries, row) = row_of(d_queries, row) * scale_;
  }

 private:
  static constexpr Index page_size = KvView<Scalar>::page_size;
  // Key tiles are cut at fixed positions, so a token's result is the same however its sequence was cut up.
  static constexpr Index key_tile = 4 * page_size;
  static constexpr Index backward_tile = 64;

  /// Gives a row's masked keys a probability of zero. Returns the first of its visible scores.
  static Scalar* hide_all_but(Interval visible, Scalar* scores, Index count) {
    std::fill(scores, scores + visible.begin, Scalar{0});
    std::fill(scores + visible.end, scores + count, Scalar{0});
    return scores + visible.begin;
  }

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
  BandMask mask_;
};

}  // namespace tinylm
