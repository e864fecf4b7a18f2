// Attention as the paper writes it, for one head and any mask. It stores all weights, which is good for
// reading and plotting; the model computes the same thing in tiles (flash_attention/tiles.hpp).
#pragma once

#include <cmath>
#include <cstdlib>
#include <limits>

#include "tinylm/tensor/functions.hpp"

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

  const Tensor<Scalar> scores = matmul(queries, keys.transpose()) / std::sqrt(queries.cols());
  Tensor<Scalar> weights = softmax(mask.select(scores, std::numeric_limits<Scalar>::lowest()));
  for (Index i = 0; i < weights.rows(); ++i) {
    if (!mask.row(i).any()) row_of(weights, i).setZero();
  }
  return {matmul(weights, values), std::move(weights)};
}

}  // namespace tinylm
