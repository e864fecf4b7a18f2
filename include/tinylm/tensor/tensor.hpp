// Matrices. Every activation is one: a row for each token and a column for each feature.
#pragma once

// g++ 12 takes the deliberately undefined registers in its own AVX-512 header for uninitialized variables.
#pragma GCC diagnostic push
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include <Eigen/Core>
#include <unsupported/Eigen/SpecialFunctions>
#pragma GCC diagnostic pop

#include <algorithm>
#include <new>
#include <string_view>
#include <type_traits>
#include <utility>

#include "tinylm/core/buffer.hpp"
#include "tinylm/core/error.hpp"
#include "tinylm/core/numbers.hpp"
#include "tinylm/core/thread_pool.hpp"

namespace tinylm {

template <class Scalar>
using Matrix = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// Rows and columns that belong to someone else: a Tensor, a Matrix, or a block of either.
template <class Scalar>
using View = Eigen::Ref<Matrix<Scalar>>;
template <class Scalar>
using ConstView = Eigen::Ref<const Matrix<Scalar>>;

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

/// Eigen's own checks vanish in release builds; this one stays.
template <class AnyMatrix>
void check_shape(std::string_view operation, const AnyMatrix& matrix, Shape expected) {
  if (shape_of(matrix) != expected) throw_shape_error(operation, shape_of(matrix), expected);
}

/// A matrix that owns its memory, and is an Eigen::Map in every other way.
///
/// Each row starts on a cache line. Eigen splits a loop by address, so this gives every row the same
/// arithmetic, and a token's result does not depend on which row of a batch it is in.
template <class Scalar>
class Tensor : public Eigen::Map<Matrix<Scalar>, Eigen::Unaligned, Eigen::OuterStride<>> {
  using Map = Eigen::Map<Matrix<Scalar>, Eigen::Unaligned, Eigen::OuterStride<>>;

 public:
  Tensor() : Map(nullptr, 0, 0, Eigen::OuterStride<>(0)) {}

  /// Zeros.
  Tensor(Index rows, Index cols) : Tensor() { resize(rows, cols); }

  template <class Expression>
  explicit Tensor(const Eigen::MatrixBase<Expression>& values) : Tensor(values.rows(), values.cols()) {
    Map::operator=(values);
  }

  Tensor(const Tensor& other) : Tensor(other.rows(), other.cols()) { Map::operator=(other); }
  Tensor(Tensor&& other) noexcept : Tensor() { swap(other); }

  /// Takes the other tensor's shape too.
  Tensor& operator=(Tensor other) noexcept {
    swap(other);
    return *this;
  }

  /// A local variable with arbitrary contents, which costs no allocation after the first time.
  static Tensor scratch(Index rows, Index cols) { return Tensor(Buffer<Scalar>::scratch(), rows, cols); }

  /// Allocates only to grow. Dropping rows keeps the others; any other change leaves arbitrary contents.
  void resize(Index rows, Index cols) {
    constexpr Index largest = (Index{1} << 30) - 1;
    if (rows < 0 || cols < 0 || rows > largest || cols > largest) {
      throw ShapeError("resize: no tensor can have shape ", Shape{rows, cols});
    }
    buffer_.reserve(rows * padded(cols));
    remap({rows, cols});
  }

  template <class Expression>
  Tensor& operator=(const Eigen::DenseBase<Expression>& values) {
    check_shape("assign", values, shape_of(*this));
    Map::operator=(values);
    return *this;
  }

  template <class Expression>
  Tensor& operator+=(const Eigen::MatrixBase<Expression>& values) {
    check_shape("add", values, shape_of(*this));
    Map::operator+=(values);
    return *this;
  }

  template <class Expression>
  Tensor& operator-=(const Eigen::MatrixBase<Expression>& values) {
    check_shape("subtract", values, shape_of(*this));
    Map::operator-=(values);
    return *this;
  }

  /// `block` with a check of the bounds.
  View<Scalar> view(Index first_row, Index first_col, Shape shape) {
    if (std::min({first_row, first_col, shape.rows, shape.cols}) < 0 ||
        shape.rows > this->rows() - first_row || shape.cols > this->cols() - first_col) {
      throw ShapeError("view: shape ", shape, " at ", Shape{first_row, first_col}, " lies outside shape ",
                       shape_of(*this));
    }
    return this->block(first_row, first_col, shape.rows, shape.cols);
  }

 private:
  Tensor(Buffer<Scalar> buffer, Index rows, Index cols)
      : Map(nullptr, 0, 0, Eigen::OuterStride<>(0)), buffer_(std::move(buffer)) {
    resize(rows, cols);
  }

  static Index padded(Index cols) { return round_up(cols, cache_line_bytes / Index{sizeof(Scalar)}); }

  /// Placement new is Eigen's documented way to point a Map elsewhere.
  void remap(Shape shape) {
    new (static_cast<Map*>(this))
        Map(buffer_.data(), shape.rows, shape.cols, Eigen::OuterStride<>(padded(shape.cols)));
  }

  void swap(Tensor& other) noexcept {
    const Shape own_shape = shape_of(*this);
    std::swap(buffer_, other.buffer_);
    remap(shape_of(other));
    other.remap(own_shape);
  }

  Buffer<Scalar> buffer_;
};

/// `count` values of one row as an Eigen array, whose operators work element by element.
template <class AnyMatrix>
auto row_part(AnyMatrix& matrix, Index row, Index first_col, Index count) {
  auto* first = matrix.data() + row * matrix.outerStride() + first_col;
  using Value = std::remove_reference_t<decltype(*first)>;
  using Array = Eigen::Array<std::remove_const_t<Value>, 1, Eigen::Dynamic>;
  return Eigen::Map<std::conditional_t<std::is_const_v<Value>, const Array, Array>>(first, count);
}

template <class AnyMatrix>
auto row_of(AnyMatrix& matrix, Index row) {
  return row_part(matrix, row, 0, matrix.cols());
}

/// Calls visit(row) for each row of `matrix`, on several threads if it is large.
template <class AnyMatrix, class Visit>
void for_each_row(const AnyMatrix& matrix, const Visit& visit) {
  for_each_index(matrix.rows(), matrix.rows() * matrix.cols() / 16, visit);
}

/// target = source
template <class Scalar>
void copy_to(View<Scalar> target, ConstView<Scalar> source) {
  check_shape("copy", source, shape_of(target));
  for_each_row(target, [&](Index row) { row_of(target, row) = row_of(source, row); });
}

/// total += addend
template <class Scalar>
void add_to(View<Scalar> total, ConstView<Scalar> addend) {
  check_shape("add", addend, shape_of(total));
  for_each_row(total, [&](Index row) { row_of(total, row) += row_of(addend, row); });
}

/// sums[0][j] += Σᵢ terms[i][j], which is how a gradient reaches a vector that all rows use.
/// Threads take columns, so the order of a sum is fixed.
template <class Scalar, class Terms>
void add_column_sums(const Terms& terms, View<Scalar> sums) {
  check_shape("column sums", sums, {1, terms.cols()});
  constexpr int run = 32;
  const Index runs = terms.cols() / run;
  for_each_index(runs, terms.size() / 8, [&](Index i) {
    Eigen::Matrix<Scalar, 1, run> sum = sums.template block<1, run>(0, i * run);
    for (Index row = 0; row < terms.rows(); ++row) sum += terms.template block<1, run>(row, i * run);
    sums.template block<1, run>(0, i * run) = sum;
  });
  const Index rest = terms.cols() % run;
  for (Index row = 0; rest > 0 && row < terms.rows(); ++row)
    sums.row(0).tail(rest) += terms.row(row).tail(rest);
}

}  // namespace tinylm
