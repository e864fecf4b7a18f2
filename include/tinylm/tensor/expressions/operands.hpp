// What may stand in an expression, and what the compiler says about operands that cannot go together.
#pragma once

#include <concepts>
#include <type_traits>

#include "tinylm/tensor/shape.hpp"

namespace tinylm {

template <class Scalar>
class Tensor;

namespace detail {

template <class Operand>
concept MatrixOperand =
    requires(const Operand& operand) { []<class Derived>(const Eigen::MatrixBase<Derived>&) {}(operand); };

template <class Operand>
concept ArrayOperand =
    requires(const Operand& operand) { []<class Derived>(const Eigen::ArrayBase<Derived>&) {}(operand); };

template <class Operand>
concept DenseOperand = MatrixOperand<Operand> || ArrayOperand<Operand>;

template <class Operand>
concept NumberOperand = std::is_arithmetic_v<Operand>;

template <class Operand>
using ScalarOf = std::remove_cvref_t<Operand>::Scalar;

/// For the type of an `Operand&&`: a tensor that ends with its statement, so no expression may refer to it.
template <class Operand>
concept Temporary = std::same_as<std::remove_const_t<Operand>, Tensor<ScalarOf<Operand>>>;

/// An Eigen expression is computed only when it is assigned, which is too late if an operand is temporary.
template <class... Operands, class Expression>
auto computed_if_temporary(const Expression& expression) {
  if constexpr ((Temporary<Operands> || ...)) {
    return Tensor<ScalarOf<Expression>>(expression);
  } else {
    return expression;
  }
}

// Each of these stops the build with one sentence. Its caller then skips the code on which Eigen would fail
// for pages.

template <class Scalar, class Other>
constexpr bool have_one_scalar() {
  static_assert(std::is_same_v<Scalar, Other>,
                "tinylm: the scalar types differ; convert one side, as in b.cast<float>()");
  return std::is_same_v<Scalar, Other>;
}

template <bool is_left_an_array, bool is_right_an_array>
constexpr bool are_of_one_kind() {
  static_assert(is_left_an_array == is_right_an_array,
                "tinylm: a matrix meets an array; write .array() on both sides, or on neither");
  return is_left_an_array == is_right_an_array;
}

template <bool is_writable>
constexpr bool can_be_written() {
  static_assert(is_writable, "tinylm: this is a part of a const tensor, which cannot be written");
  return is_writable;
}

template <class Left, class Right>
constexpr bool go_together() {
  return have_one_scalar<ScalarOf<Left>, ScalarOf<Right>>() &&
         are_of_one_kind<ArrayOperand<Left>, ArrayOperand<Right>>();
}

}  // namespace detail
}  // namespace tinylm
