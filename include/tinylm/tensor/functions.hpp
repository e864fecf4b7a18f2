// Functions that take any matrix or expression and return a new tensor, named as in torch.nn.functional.
// Where those take a dimension, these work on each row.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>
#include <vector>

#include "tinylm/tensor/formulas/gates.hpp"
#include "tinylm/tensor/formulas/normalize.hpp"
#include "tinylm/tensor/kernel/row_softmax.hpp"
#include "tinylm/tensor/rows.hpp"

namespace tinylm {
namespace detail {

template <class Values>
using TensorOf = Tensor<ScalarOf<Values>>;

/// A copy of `x`, after change(row) on each of its rows.
template <class Values, class Change>
TensorOf<Values> with_each_row(Values&& x, const Change& change) {
  constexpr bool is_real = std::is_floating_point_v<ScalarOf<Values>>;
  static_assert(is_real, "tinylm: this function needs float or double; convert with x.cast<float>()");
  TensorOf<Values> y = std::forward<Values>(x);
  if constexpr (is_real) {
    if (y.size() > 0) for_each_row(y, [&](Index row) { change(row_of(y, row)); });
  }
  return y;
}

template <class Values>
TensorOf<Values> normalized_rows(Values&& x, bool is_centered, double epsilon) {
  check_not_negative("`epsilon`", epsilon);
  return with_each_row(std::forward<Values>(x), [&](auto row) {
    normalize(row, row, is_centered, static_cast<ScalarOf<Values>>(epsilon));
  });
}

}  // namespace detail

/// left [M, K] · right [K, N] → [M, N]. It is `left * right`, also where neither side is a tensor.
template <detail::DenseOperand Left, detail::DenseOperand Right>
detail::TensorOf<Left> matmul(const Left& left, const Right& right) {
  return detail::product(left.matrix().derived(), right.matrix().derived());
}

/// eˣ / Σ eˣ. In float, a share below 1e-26 of the largest becomes exactly 0.
template <detail::DenseOperand Values>
detail::TensorOf<Values> softmax(Values&& x) {
  using Scalar = detail::ScalarOf<Values>;
  return detail::with_each_row(std::forward<Values>(x), [](auto row) {
    // The exponential stops a little below this, but what is masked must count for nothing.
    constexpr auto floor = static_cast<Scalar>(std::is_same_v<Scalar, float> ? 1e-26 : 1e-300);
    const Scalar sum = exponentiate(row.data(), row.size(), largest(row.data(), row.size()));
    row = (row - floor).max(Scalar{0}) / sum;
  });
}

/// x − log Σ eˣ
template <detail::DenseOperand Values>
detail::TensorOf<Values> log_softmax(Values&& x) {
  using Scalar = detail::ScalarOf<Values>;
  return detail::with_each_row(std::forward<Values>(x), [](auto row) {
    auto scratch = Tensor<Scalar>::scratch(1, row.size());
    row_of(scratch, 0) = row;
    const Scalar maximum = largest(row.data(), row.size());
    row = (row - maximum) - std::log(exponentiate(scratch.data(), row.size(), maximum));
  });
}

/// (x − mean) / √(variance + ε)
template <detail::DenseOperand Values>
detail::TensorOf<Values> layer_norm(Values&& x, double epsilon = 1e-5) {
  return detail::normalized_rows(std::forward<Values>(x), true, epsilon);
}

/// The same, times `gain` and plus `bias`, which are [1, columns].
template <detail::DenseOperand Values, detail::MatrixOperand Gain, detail::MatrixOperand Bias>
detail::TensorOf<Values> layer_norm(const Values& x, const Gain& gain, const Bias& bias,
                                    double epsilon = 1e-5) {
  check_shape("layer_norm's gain", gain, {1, x.cols()});
  check_shape("layer_norm's bias", bias, {1, x.cols()});
  return layer_norm(x, epsilon).cwiseProduct(gain) + bias;
}

/// x / √(mean(x²) + ε)
template <detail::DenseOperand Values>
detail::TensorOf<Values> rms_norm(Values&& x, double epsilon = 1e-5) {
  return detail::normalized_rows(std::forward<Values>(x), false, epsilon);
}

/// The same, times `gain` [1, columns].
template <detail::DenseOperand Values, detail::MatrixOperand Gain>
detail::TensorOf<Values> rms_norm(const Values& x, const Gain& gain, double epsilon = 1e-5) {
  check_shape("rms_norm's gain", gain, {1, x.cols()});
  return rms_norm(x, epsilon).cwiseProduct(gain);
}

/// x · Φ(x), with the exact normal distribution function.
template <detail::DenseOperand Values>
detail::TensorOf<Values> gelu(Values&& x) {
  return detail::with_each_row(std::forward<Values>(x),
                               [](auto row) { row *= Gelu<detail::ScalarOf<decltype(row)>>::gate(row); });
}

/// The causal mask: scores [queries, keys] with −∞ wherever the key comes after the query, which softmax
/// turns into 0. The queries are the last ones of the sequence.
template <detail::DenseOperand Values>
detail::TensorOf<Values> mask_future(Values&& scores) {
  using Limits = std::numeric_limits<detail::ScalarOf<Values>>;
  detail::TensorOf<Values> masked = std::forward<Values>(scores);
  const auto [queries, keys] = shape_of(masked);
  if (queries > keys)
    throw ShapeError("mask_future: shape ", shape_of(masked), " has more queries than keys");
  // Under -ffast-math nothing may be infinite.
  constexpr auto hidden =
      Limits::has_infinity && !__FINITE_MATH_ONLY__ ? -Limits::infinity() : Limits::lowest();
  for (Index i = 0; i < queries; ++i) row_of(masked, i).tail(queries - 1 - i) = hidden;
  return masked;
}

/// x [rows, heads × size] → a tensor [rows, size] for each head.
template <detail::DenseOperand Values>
std::vector<detail::TensorOf<Values>> split_heads(const Values& x, Index heads) {
  if (heads <= 0 || x.cols() % heads != 0)
    throw ShapeError("split_heads: cannot split shape ", shape_of(x), " into ", heads, " heads");
  const Index size = x.cols() / heads;
  std::vector<detail::TensorOf<Values>> parts;
  parts.reserve(heads);
  for (Index head = 0; head < heads; ++head) parts.emplace_back(x.middleCols(head * size, size));
  return parts;
}

/// The reverse: the heads side by side.
template <class Scalar>
Tensor<Scalar> merge_heads(const std::vector<Tensor<Scalar>>& heads) {
  if (heads.empty()) throw ShapeError("merge_heads: there are no heads");
  const auto [rows, size] = shape_of(heads[0]);
  Tensor<Scalar> merged(rows, std::ssize(heads) * size);
  for (Index head = 0; head < std::ssize(heads); ++head) {
    check_shape("merge_heads", heads[head], {rows, size});
    merged.middleCols(head * size, size).noalias() = heads[head];
  }
  return merged;
}

}  // namespace tinylm
