// Matrices. Every activation is one: a row for each token and a column for each feature.
#pragma once

#include <algorithm>
#include <concepts>
#include <initializer_list>
#include <new>
#include <utility>

#include "tinylm/core/parts/buffer.hpp"
#include "tinylm/tensor/expressions/assignable.hpp"

namespace tinylm {

template <class Scalar>
using Matrix = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// Rows and columns that belong to someone else: a Tensor, a Matrix, or a block of either.
template <class Scalar>
using View = Eigen::Ref<Matrix<Scalar>>;
template <class Scalar>
using ConstView = Eigen::Ref<const Matrix<Scalar>>;

/// A tensor or a slice of one: an Eigen::Map whose operators and assignments check shapes, and may read what
/// they write.
template <class Scalar>
class TensorView : public detail::Assignable<Eigen::Map<Matrix<Scalar>, Eigen::Unaligned, RowStride>> {
  using Map = Eigen::Map<Matrix<Scalar>, Eigen::Unaligned, RowStride>;

 public:
  TensorView(Scalar* data, Shape shape, Index row_stride)
      : detail::Assignable<Map>(Map(data, shape.rows, shape.cols, RowStride(row_stride))) {}

  using detail::Assignable<Map>::operator=;

  TensorView view(Index first_row, Index first_col, Shape shape) {
    detail::check_inside("view", first_row, first_col, shape, shape_of(*this));
    return {this->data() + first_row * this->outerStride() + first_col, shape, this->outerStride()};
  }

  auto view(Index first_row, Index first_col, Shape shape) const {
    detail::check_inside("view", first_row, first_col, shape, shape_of(*this));
    return detail::Assignable(Map::block(first_row, first_col, shape.rows, shape.cols));
  }

  using Map::diagonal;
  auto diagonal() { return detail::Assignable(Map::diagonal()); }

  // NOLINTBEGIN(readability-identifier-naming): Eigen's blocks under its names, but as safe as the whole
  using Map::block, Map::topRows, Map::middleRows, Map::bottomRows, Map::leftCols, Map::middleCols,
      Map::rightCols;
  auto block(Index row, Index col, std::integral auto rows, std::integral auto cols) {
    return view(row, col, {Index(rows), Index(cols)});
  }
  auto middleRows(Index first, std::integral auto count) { return block(first, 0, count, this->cols()); }
  auto middleCols(Index first, std::integral auto count) { return block(0, first, this->rows(), count); }
  auto topRows(std::integral auto count) { return middleRows(0, count); }
  auto bottomRows(std::integral auto count) { return middleRows(this->rows() - count, count); }
  auto leftCols(std::integral auto count) { return middleCols(0, count); }
  auto rightCols(std::integral auto count) { return middleCols(this->cols() - count, count); }

  auto block(Index row, Index col, std::integral auto rows, std::integral auto cols) const {
    return view(row, col, {Index(rows), Index(cols)});
  }
  auto middleRows(Index first, std::integral auto count) const {
    return block(first, 0, count, this->cols());
  }
  auto middleCols(Index first, std::integral auto count) const {
    return block(0, first, this->rows(), count);
  }
  auto topRows(std::integral auto count) const { return middleRows(0, count); }
  auto bottomRows(std::integral auto count) const { return middleRows(this->rows() - count, count); }
  auto leftCols(std::integral auto count) const { return middleCols(0, count); }
  auto rightCols(std::integral auto count) const { return middleCols(this->cols() - count, count); }
  // NOLINTEND(readability-identifier-naming)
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

  /// Row by row: {{1, 2}, {3, 4}}.
  Tensor(std::initializer_list<std::initializer_list<Scalar>> rows)
      : Tensor(std::ssize(rows), std::empty(rows) ? 0 : std::ssize(*rows.begin())) {
    for (Index i = 0; const auto& values : rows) {
      if (std::ssize(values) != this->cols())
        throw ShapeError("tensor: row ", i, " has ", values.size(), " values, and row 0 has ", this->cols());
      std::copy(values.begin(), values.end(), this->data() + i++ * this->outerStride());
    }
  }

  /// The values of any Eigen matrix, array or expression.
  template <class Expression>
  Tensor(const Eigen::DenseBase<Expression>& values) : Tensor(values.rows(), values.cols()) {
    if constexpr (detail::have_one_scalar<Scalar, typename Expression::Scalar>()) {
      check_operands(values.derived());
      this->derived() = values;
    }
  }

  Tensor(const Tensor& other) : Tensor(other.derived()) {}
  Tensor(Tensor&& other) noexcept : Tensor() { swap(other); }

  /// Takes the other tensor's shape too. If that is no change, views of this one stay valid.
  Tensor& operator=(Tensor other) noexcept {
    if (this->size() > 0 && shape_of(other) == shape_of(*this)) {
      this->derived() = other.derived();
    } else {
      swap(other);
    }
    return *this;
  }

  /// An empty tensor takes the expression's shape. Any other must have it.
  template <class Expression>
  Tensor& operator=(const Eigen::DenseBase<Expression>& values) {
    if (this->size() == 0) return *this = Tensor(values);
    Base::operator=(values);
    return *this;
  }

  template <detail::NumberOperand Number>
  Tensor& operator=(Number number) {
    Base::operator=(number);
    return *this;
  }

  // A part of a temporary tensor is a copy, so that `auto last = (x * w).bottomRows(1)` has its values.
  // NOLINTBEGIN(bugprone-macro-parentheses): the argument is the name of a function
#define TINYLM_PART(name)                             \
  template <int... sizes>                             \
  auto name(auto... numbers) & {                      \
    return Base::template name<sizes...>(numbers...); \
  }                                                   \
  template <int... sizes>                             \
  auto name(auto... numbers) const& {                 \
    return Base::template name<sizes...>(numbers...); \
  }                                                   \
  template <int... sizes>                             \
  Tensor name(auto... numbers) && {                   \
    return Base::template name<sizes...>(numbers...); \
  }
  // NOLINTEND(bugprone-macro-parentheses)
  // NOLINTBEGIN(readability-identifier-naming): Eigen's names
  TINYLM_PART(transpose)
  TINYLM_PART(row)
  TINYLM_PART(col)
  TINYLM_PART(block)
  TINYLM_PART(topRows)
  TINYLM_PART(middleRows)
  TINYLM_PART(bottomRows)
  TINYLM_PART(leftCols)
  TINYLM_PART(middleCols)
  TINYLM_PART(rightCols)
  // NOLINTEND(readability-identifier-naming)
#undef TINYLM_PART

  auto view(Index first_row, Index first_col, Shape shape) & {
    return Base::view(first_row, first_col, shape);
  }
  auto view(Index first_row, Index first_col, Shape shape) const& {
    return Base::view(first_row, first_col, shape);
  }
  Tensor view(Index first_row, Index first_col, Shape shape) && {
    return Base::view(first_row, first_col, shape);
  }

  // NOLINTBEGIN(readability-identifier-naming)
  template <class Other>
  auto cwiseProduct(Other&& other) const& {
    return Base::cwiseProduct(std::forward<Other>(other));
  }
  Tensor cwiseProduct(const auto& other) && { return Base::cwiseProduct(other); }
  template <class Other>
  auto cwiseQuotient(Other&& other) const& {
    return Base::cwiseQuotient(std::forward<Other>(other));
  }
  Tensor cwiseQuotient(const auto& other) && { return Base::cwiseQuotient(other); }
  void transposeInPlace() { *this = Tensor(transpose()); }
  // NOLINTEND(readability-identifier-naming)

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
