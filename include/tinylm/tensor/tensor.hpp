// Matrices. Every activation is one: a row for each token and a column for each feature.
#pragma once

#include <algorithm>
#include <concepts>
#include <new>
#include <string_view>
#include <type_traits>
#include <utility>

#include "tinylm/core/parts/buffer.hpp"
#include "tinylm/tensor/expressions/operators.hpp"

namespace tinylm {

template <class Scalar>
using Matrix = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// Rows and columns that belong to someone else: a Tensor, a Matrix, or a block of either.
template <class Scalar>
using View = Eigen::Ref<Matrix<Scalar>>;
template <class Scalar>
using ConstView = Eigen::Ref<const Matrix<Scalar>>;

/// An Eigen::Map whose assignments check every shape in the expression, in release builds too, and compute
/// all of it before they write, since it may read the target. `noalias()` is Eigen's way around both.
template <class Scalar>
class TensorView : public Eigen::Map<Matrix<Scalar>, Eigen::Unaligned, RowStride>,
                   public detail::CheckedOperators {
  using Map = Eigen::Map<Matrix<Scalar>, Eigen::Unaligned, RowStride>;

 public:
  TensorView(Scalar* data, Shape shape, Index row_stride)
      : Map(data, shape.rows, shape.cols, RowStride(row_stride)) {}
  TensorView(const TensorView&) = default;

  /// Assignments copy values.
  TensorView& operator=(const TensorView& values) {
    if (this != &values) Map::operator=(computed("assign", values).map());
    return *this;
  }

  template <class Expression>
  TensorView& operator=(const Eigen::DenseBase<Expression>& values) {
    Map::operator=(computed("assign", values).map());
    return *this;
  }

  template <class Expression>
  TensorView& operator+=(const Eigen::MatrixBase<Expression>& values) {
    Map::operator+=(computed("add", values));
    return *this;
  }

  template <class Expression>
  TensorView& operator-=(const Eigen::MatrixBase<Expression>& values) {
    Map::operator-=(computed("subtract", values));
    return *this;
  }

  using Map::operator*=;  // by a number
  template <detail::MatrixOperand Expression>
  TensorView& operator*=(const Expression& values) {
    return *this = *this * values;
  }

  TensorView view(Index first_row, Index first_col, Shape shape) {
    if (std::min({first_row, first_col, shape.rows, shape.cols}) < 0 ||
        shape.rows > this->rows() - first_row || shape.cols > this->cols() - first_col) {
      throw ShapeError("view: shape ", shape, " at ", Shape{first_row, first_col}, " lies outside shape ",
                       shape_of(*this));
    }
    return {this->data() + first_row * this->outerStride() + first_col, shape, this->outerStride()};
  }

  // NOLINTBEGIN(readability-identifier-naming): Eigen's blocks under its names, but as safe as the whole
  using Map::block, Map::topRows, Map::middleRows, Map::bottomRows, Map::leftCols, Map::middleCols,
      Map::rightCols;
  TensorView block(Index row, Index col, std::integral auto rows, std::integral auto cols) {
    return view(row, col, {Index(rows), Index(cols)});
  }
  TensorView middleRows(Index first, std::integral auto count) {
    return block(first, 0, count, this->cols());
  }
  TensorView middleCols(Index first, std::integral auto count) {
    return block(0, first, this->rows(), count);
  }
  TensorView topRows(std::integral auto count) { return middleRows(0, count); }
  TensorView bottomRows(std::integral auto count) { return middleRows(this->rows() - count, count); }
  TensorView leftCols(std::integral auto count) { return middleCols(0, count); }
  TensorView rightCols(std::integral auto count) { return middleCols(this->cols() - count, count); }
  // NOLINTEND(readability-identifier-naming)

 protected:
  const Map& map() const { return *this; }

  /// For a target that the expression cannot read.
  template <class Expression>
  void write(const Eigen::DenseBase<Expression>& values) {
    check_operands(values.derived());
    Map::operator=(values);
  }

 private:
  template <class Expression>
  Tensor<Scalar> computed(std::string_view operation, const Eigen::DenseBase<Expression>& values) const {
    check_shape(operation, values, shape_of(*this));
    // A thread keeps its scratch memory, so a large result gets its own.
    auto result = this->size() <= 1 << 20 ? Tensor<Scalar>::scratch(0, 0) : Tensor<Scalar>();
    result.resize(this->rows(), this->cols());
    result.write(values);
    return result;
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
    Base::write(values);
  }

  Tensor(const Tensor& other) : Tensor(other.rows(), other.cols()) { Base::write(other); }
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
