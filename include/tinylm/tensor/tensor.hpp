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

/// An Eigen::Map that checks shapes in release builds too: in assignments, in `view`, and in +, − and × with
/// another of its kind. Eigen's other operations keep Eigen's own checks, which NDEBUG removes.
template <class Scalar>
class TensorView : public Eigen::Map<Matrix<Scalar>, Eigen::Unaligned, Eigen::OuterStride<>> {
  using Map = Eigen::Map<Matrix<Scalar>, Eigen::Unaligned, Eigen::OuterStride<>>;

 public:
  TensorView(Scalar* data, Shape shape, Index row_stride)
      : Map(data, shape.rows, shape.cols, Eigen::OuterStride<>(row_stride)) {}
  TensorView(const TensorView&) = default;

  /// Assignments copy values.
  TensorView& operator=(const TensorView& values) {
    if (this != &values) Map::operator=(values.checked("assign", shape_of(*this)));
    return *this;
  }

  template <class Expression>
  TensorView& operator=(const Eigen::DenseBase<Expression>& values) {
    check_shape("assign", values, shape_of(*this));
    Map::operator=(values);
    return *this;
  }

  template <class Expression>
  TensorView& operator+=(const Eigen::MatrixBase<Expression>& values) {
    check_shape("add", values, shape_of(*this));
    Map::operator+=(values);
    return *this;
  }

  template <class Expression>
  TensorView& operator-=(const Eigen::MatrixBase<Expression>& values) {
    check_shape("subtract", values, shape_of(*this));
    Map::operator-=(values);
    return *this;
  }

  friend auto operator+(const TensorView& a, const TensorView& b) {
    return a.map() + b.checked("add", shape_of(a));
  }
  friend auto operator-(const TensorView& a, const TensorView& b) {
    return a.map() - b.checked("subtract", shape_of(a));
  }
  friend auto operator*(const TensorView& a, const TensorView& b) {
    if (a.cols() != b.rows())
      throw ShapeError("multiply: cannot multiply shape ", shape_of(a), " by shape ", shape_of(b));
    return a.map().lazyProduct(b.map());
  }

  TensorView view(Index first_row, Index first_col, Shape shape) {
    if (std::min({first_row, first_col, shape.rows, shape.cols}) < 0 ||
        shape.rows > this->rows() - first_row || shape.cols > this->cols() - first_col) {
      throw ShapeError("view: shape ", shape, " at ", Shape{first_row, first_col}, " lies outside shape ",
                       shape_of(*this));
    }
    return {this->data() + first_row * this->outerStride() + first_col, shape, this->outerStride()};
  }

 private:
  const Map& map() const { return *this; }
  const Map& checked(std::string_view operation, Shape expected) const {
    check_shape(operation, *this, expected);
    return *this;
  }
};

/// A matrix that owns its memory.
///
/// Each row starts on a cache line. Eigen splits a loop by address, so this gives every row the same
/// arithmetic, and a token's result does not depend on which row of a batch it is in.
template <class Scalar>
class Tensor : public TensorView<Scalar> {
  using Base = TensorView<Scalar>;

 public:
  Tensor() : Base(nullptr, {}, 0) {}

  /// Zeros.
  Tensor(Index rows, Index cols) : Tensor() { resize(rows, cols); }

  template <class Expression>
  explicit Tensor(const Eigen::MatrixBase<Expression>& values) : Tensor(values.rows(), values.cols()) {
    Base::operator=(values);
  }

  Tensor(const Tensor& other) : Tensor(other.rows(), other.cols()) { Base::operator=(other); }
  Tensor(Tensor&& other) noexcept : Tensor() { swap(other); }

  /// Takes the other tensor's shape too.
  Tensor& operator=(Tensor other) noexcept {
    swap(other);
    return *this;
  }

  template <class Expression>
  Tensor& operator=(const Eigen::DenseBase<Expression>& values) {
    Base::operator=(values);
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

 private:
  Tensor(Buffer<Scalar> buffer, Index rows, Index cols) : Base(nullptr, {}, 0), buffer_(std::move(buffer)) {
    resize(rows, cols);
  }

  static Index padded(Index cols) { return round_up(cols, cache_line_bytes / Index{sizeof(Scalar)}); }

  /// Placement new is Eigen's documented way to point a Map elsewhere.
  void remap(Shape shape) { new (static_cast<Base*>(this)) Base(buffer_.data(), shape, padded(shape.cols)); }

  void swap(Tensor& other) noexcept {
    const Shape own_shape = shape_of(*this);
    std::swap(buffer_, other.buffer_);
    remap(shape_of(other));
    other.remap(own_shape);
  }

  Buffer<Scalar> buffer_;
};

}  // namespace tinylm
