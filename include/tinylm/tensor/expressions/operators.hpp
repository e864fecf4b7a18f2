// +, −, × and / for every Eigen expression that has a tensor anywhere in it.
#pragma once

#include <string_view>
#include <utility>

#include "tinylm/tensor/expressions/evaluators.hpp"
#include "tinylm/tensor/expressions/product.hpp"

namespace tinylm {
namespace detail {

/// `Operation` on each pair of elements. A side of one row serves all rows of the other.
template <template <class, class> class Operation, class Left, class Right>
auto elementwise(std::string_view name, Left&& left, Right&& right) {
  using Scalar = ScalarOf<Left>;
  if constexpr (go_together<Left, Right>()) {
    const Index rows = left.rows() == 1 ? right.rows() : left.rows();
    if (left.cols() != right.cols() || (right.rows() != rows && right.rows() != 1))
      throw_shape_error(name, shape_of(right), shape_of(left));
    const auto apply = [](const auto& first, const auto& second) {
      return first.binaryExpr(second, Operation<Scalar, Scalar>());
    };
    if constexpr (std::decay_t<Left>::RowsAtCompileTime == 1 && std::decay_t<Right>::RowsAtCompileTime == 1) {
      return computed_if_temporary<Left, Right>(apply(left, right));  // still a vector to Eigen
    } else {
      return computed_if_temporary<Left, Right>(apply(broadcast(left, rows), broadcast(right, rows)));
    }
  } else {
    return Tensor<Scalar>();
  }
}

/// Where the values of `operand` are. Unless it lies in memory as a kernel needs it, they go into `copy`.
template <class Operand, class Scalar>
Strided<const Scalar> strided(const Operand& operand, Tensor<Scalar>& copy) {
  if constexpr ((Operand::Flags & Eigen::DirectAccessBit) != 0 && Operand::InnerStrideAtCompileTime == 1) {
    return {operand.data(), operand.rowStride(), operand.colStride()};
  } else {
    copy = operand;
    return {copy.data(), copy.outerStride(), 1};
  }
}

/// Computed at once, so that either operand may be assigned the result.
template <class Left, class Right>
Tensor<ScalarOf<Left>> product(const Left& left, const Right& right) {
  using Scalar = ScalarOf<Left>;
  check_product(shape_of(left), shape_of(right));
  Tensor<Scalar> result(left.rows(), right.cols()), left_copy, right_copy;
  if constexpr (go_together<Left, Right>()) {
    add_product<Scalar>(strided(left, left_copy), strided(right, right_copy),
                        {result.data(), result.outerStride(), 1}, shape_of(result), left.cols());
  }
  return result;
}

/// `number` in the shape of `matrix`.
template <class AnyMatrix>
auto constant_like(const AnyMatrix& matrix, NumberOperand auto number) {
  return AnyMatrix::Constant(matrix.rows(), matrix.cols(), static_cast<ScalarOf<AnyMatrix>>(number));
}

/// C++ looks for an operator among the friends of its operands' template arguments. A tensor has this class
/// in its stride, and so has each expression that is built from it.
struct CheckedOperators {
  friend void holds_tensor(const void*) {}

  template <DenseOperand Left, DenseOperand Right>
  friend auto operator+(Left&& left, Right&& right) {
    return elementwise<Eigen::internal::scalar_sum_op>("add", std::forward<Left>(left),
                                                       std::forward<Right>(right));
  }

  template <DenseOperand Left, DenseOperand Right>
  friend auto operator-(Left&& left, Right&& right) {
    return elementwise<Eigen::internal::scalar_difference_op>("subtract", std::forward<Left>(left),
                                                              std::forward<Right>(right));
  }

  /// The matrix product; of arrays, that of each pair of elements.
  template <DenseOperand Left, DenseOperand Right>
  friend auto operator*(Left&& left, Right&& right) {
    if constexpr (ArrayOperand<Left>) {
      return elementwise<Eigen::internal::scalar_product_op>("multiply element by element", left, right);
    } else {
      return product(left, right);
    }
  }

  template <class Left, DenseOperand Right>
    requires DenseOperand<Left> || MatrixOperand<Right>
  friend auto operator/(Left&& left, Right&& right) {
    constexpr bool is_array = ArrayOperand<Right>;
    static_assert(is_array, "tinylm: to divide by each element, write a.array() / b.array()");
    if constexpr (is_array) {
      return elementwise<Eigen::internal::scalar_quotient_op>("divide", left, right);
    } else {
      return Tensor<ScalarOf<Right>>();
    }
  }

  // Eigen adds a number only to an array.

  template <MatrixOperand Left>
  friend auto operator+(Left&& left, NumberOperand auto number) {
    return computed_if_temporary<Left>(left.operator+(constant_like(left, number)));
  }

  template <MatrixOperand Right>
  friend auto operator+(NumberOperand auto number, Right&& right) {
    return std::forward<Right>(right) + number;
  }

  template <MatrixOperand Left>
  friend auto operator-(Left&& left, NumberOperand auto number) {
    return computed_if_temporary<Left>(left.operator-(constant_like(left, number)));
  }

  template <MatrixOperand Right>
  friend auto operator-(NumberOperand auto number, Right&& right) {
    return computed_if_temporary<Right>(constant_like(right, number).operator-(right));
  }

  // Eigen has these, but its results would outlive a temporary tensor.

  template <class Scalar>
  friend Tensor<Scalar> operator*(Tensor<Scalar>&& tensor, NumberOperand auto number) {
    tensor *= number;
    return std::move(tensor);
  }

  template <class Scalar>
  friend Tensor<Scalar> operator*(NumberOperand auto number, Tensor<Scalar>&& tensor) {
    return std::move(tensor) * number;
  }

  template <class Scalar>
  friend Tensor<Scalar> operator/(Tensor<Scalar>&& tensor, NumberOperand auto number) {
    tensor /= number;
    return std::move(tensor);
  }

  template <class Scalar>
  friend Tensor<Scalar> operator-(Tensor<Scalar>&& tensor) {
    return std::move(tensor) * -1;
  }
};

}  // namespace detail

/// The distance from one row of a tensor to the next.
struct RowStride : Eigen::OuterStride<>, detail::CheckedOperators {
  using Eigen::OuterStride<>::OuterStride;
};

}  // namespace tinylm
