// Attention as the paper writes it, for one head and any mask. It stores all weights, which is good for
// reading and plotting; the model computes the same thing in tiles (flash_attention/tiles.hpp).
#pragma once

#include <cmath>
#include <cstdlib>
#include <limits>

#include "tinylm/tensor/rows.hpp"

namespace tinylm {

/// mask(i, j) says whether query i may look at key j. Unaligned, it is allocated alike under any -march.
using Mask = Eigen::Array<bool, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor | Eigen::DontAlign>;

/// Each query sees the keys up to its own position. The queries are the last ones of the sequence.
inline Mask causal_mask(Index queries, Index keys) {
  return Mask::NullaryExpr(queries, keys, [=](Index i, Index j) { return j <= i + keys - queries; });
}

/// The mask of a whole sequence in an `Attention` with these options.
inline Mask attention_mask(Index tokens, bool causal, Index window = 0) {
  return Mask::NullaryExpr(tokens, tokens, [=](Index i, Index j) {
    return (!causal || j <= i) && (window == 0 || std::abs(i - j) < window);
  });
}

template <class Scalar>
struct AttentionResult {
  Tensor<Scalar> output;   // [queries, value size]
  Tensor<Scalar> weights;  // [queries, keys]; a row sums to 1, or is zero if its query may see nothing
};

/// softmax(Q·Kᵀ / √size) · V
template <class Scalar>
AttentionResult<Scalar> scaled_dot_product_attention(ConstView<Scalar> queries, ConstView<Scalar> keys,
                                                     ConstView<Scalar> values, const Mask& mask) {
  check_shape("attention's keys", keys, {keys.rows(), queries.cols()});
  check_shape("attention's values", values, {keys.rows(), values.cols()});
  check_shape("attention's mask", mask, {queries.rows(), keys.rows()});

  Tensor<Scalar> weights(queries.lazyProduct(keys.transpose()) /
                         std::sqrt(static_cast<Scalar>(queries.cols())));
  for (Index i = 0; i < weights.rows(); ++i) {
    auto row = row_of(weights, i);
    const auto visible = mask.row(i);
    if (!visible.any()) {
      row.setZero();
      continue;
    }
    const Scalar largest = visible.select(row, std::numeric_limits<Scalar>::lowest()).maxCoeff();
    row = visible.select((row - largest).min(Scalar{0}).exp(), Scalar{0});
    row /= row.sum();
  }
  return {Tensor<Scalar>(weights.lazyProduct(values)), std::move(weights)};
}

}  // namespace tinylm
