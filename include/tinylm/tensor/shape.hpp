// Shapes, and checks on them that stay in release builds, where Eigen's own vanish.
#pragma once

#include <Eigen/Core>
#include <string_view>
#include <unsupported/Eigen/SpecialFunctions>

#include "tinylm/core/error.hpp"
#include "tinylm/core/parts/numbers.hpp"

namespace tinylm {

struct Shape {
  Index rows = 0;
  Index cols = 0;

  bool operator==(const Shape&) const = default;
  friend std::ostream& operator<<(std::ostream& out, const Shape& shape) {
    return out << '[' << shape.rows << ", " << shape.cols << ']';
  }
};

template <class AnyMatrix>
Shape shape_of(const AnyMatrix& matrix) {
  return {matrix.rows(), matrix.cols()};
}

[[noreturn]] inline void throw_shape_error(std::string_view operation, Shape found, Shape expected) {
  throw ShapeError(std::string(operation), ": found shape ", found, " where ", expected, " is needed");
}

template <class AnyMatrix>
void check_shape(std::string_view operation, const AnyMatrix& matrix, Shape expected) {
  if (shape_of(matrix) != expected) throw_shape_error(operation, shape_of(matrix), expected);
}

inline void check_product(Shape left, Shape right) {
  if (left.cols != right.rows)
    throw ShapeError("multiply: cannot multiply shape ", left, " by shape ", right);
}

/// Checks each operation of an Eigen expression, which is a tree that nothing has evaluated yet.
template <class Expression>
void check_operands(const Expression& expression) {
  if constexpr (requires { expression.lhs(), expression.rhs(); }) {
    check_operands(expression.lhs());
    check_operands(expression.rhs());
    if constexpr (requires { expression.functor(); }) {
      check_shape("element by element", expression.rhs(), shape_of(expression.lhs()));
    } else {
      check_product(shape_of(expression.lhs()), shape_of(expression.rhs()));
    }
  } else if constexpr (requires { expression.nestedExpression(); }) {
    check_operands(expression.nestedExpression());
  }
}

}  // namespace tinylm
