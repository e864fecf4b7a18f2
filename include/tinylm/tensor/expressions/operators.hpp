// +, − and × for every Eigen expression that has a tensor anywhere in it. They check shapes, and then are
// Eigen's.
#pragma once

#include <concepts>
#include <memory>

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

/// Two matrices, or two arrays.
template <class Left, class Right>
concept Alike = (MatrixOperand<Left> && MatrixOperand<Right>) || (ArrayOperand<Left> && ArrayOperand<Right>);

template <class Scalar>
struct SharedValues;

/// C++ looks for an operator among the friends of its operands' template arguments. A tensor has this class
/// in its stride, and so has each expression that is built from it.
struct CheckedOperators {
  template <class Left, Alike<Left> Right>
  friend auto operator+(const Left& left, const Right& right) {
    check_shape("add", right, shape_of(left));
    return left.operator+(right);
  }

  template <class Left, Alike<Left> Right>
  friend auto operator-(const Left& left, const Right& right) {
    check_shape("subtract", right, shape_of(left));
    return left.operator-(right);
  }

  template <ArrayOperand Left, ArrayOperand Right>
  friend auto operator*(const Left& left, const Right& right) {
    check_shape("multiply element by element", right, shape_of(left));
    return left.operator*(right);
  }

  template <ArrayOperand Left, ArrayOperand Right>
  friend auto operator/(const Left& left, const Right& right) {
    check_shape("divide", right, shape_of(left));
    return left.operator/(right);
  }

  /// Computed at once, so that either operand may be assigned the result, which owns its values.
  template <MatrixOperand Left, MatrixOperand Right>
  friend auto operator*(const Left& left, const Right& right) {
    using Scalar = typename Left::Scalar;
    using Result = Eigen::Matrix<Scalar, Left::RowsAtCompileTime == 1 ? 1 : Eigen::Dynamic,
                                 Right::ColsAtCompileTime == 1 ? 1 : Eigen::Dynamic>;
    check_product(shape_of(left), shape_of(right));
    const Tensor<Scalar> a(left), b(right);
    const auto product = std::make_shared<Tensor<Scalar>>(a.rows(), b.cols());
    for (Index row = 0; row < a.rows(); ++row) {
      for (Index k = 0; k < a.cols(); ++k) product->row(row) += a(row, k) * b.row(k);
    }
    return Result::NullaryExpr(a.rows(), b.cols(), SharedValues<Scalar>{{}, product});
  }
};

template <class Scalar>
struct SharedValues : CheckedOperators {
  std::shared_ptr<const Tensor<Scalar>> values;

  Scalar operator()(Index row, Index col) const { return (*values)(row, col); }
};

}  // namespace detail

/// The distance from one row of a tensor to the next.
struct RowStride : Eigen::OuterStride<>, detail::CheckedOperators {
  using Eigen::OuterStride<>::OuterStride;
};

}  // namespace tinylm
