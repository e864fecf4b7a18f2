// The left side of an assignment: a tensor, or a row, a column, the transpose or the array of one.
#pragma once

#include <algorithm>
#include <concepts>
#include <string_view>
#include <utility>

#include "tinylm/tensor/expressions/operators.hpp"

namespace tinylm::detail {

inline void check_inside(std::string_view operation, Index row, Index col, Shape part, Shape whole) {
  if (std::min({row, col, part.rows, part.cols}) < 0 || part.rows > whole.rows - row ||
      part.cols > whole.cols - col) {
    throw ShapeError(std::string(operation), ": shape ", part, " at ", Shape{row, col},
                     " lies outside shape ", whole);
  }
}

/// As in Eigen, a vector on its side stands for one that is upright, and the reverse.
template <int rows, int cols, class Values>
decltype(auto) turned_to_fit(const Eigen::DenseBase<Values>& values) {
  if constexpr (rows != cols && ((rows == 1 && Values::ColsAtCompileTime == 1) ||
                                 (cols == 1 && Values::RowsAtCompileTime == 1))) {
    return values.transpose();
  } else {
    return values.derived();
  }
}

template <class Target, int direction>
class Lines;

/// The Eigen expression `Target`, with assignments that check shapes, in release builds too, and compute all
/// of the right side before they write, since it may read the target. `noalias()` is the way around both.
template <class Target>
class Assignable : public Target, public CheckedOperators {
  using Value = Target::Scalar;

 public:
  explicit Assignable(const Target& target) : Target(target) {}
  Assignable(const Assignable&) = default;

  /// Assignments copy values.
  Assignable& operator=(const Assignable& values) {
    if (this != &values) assign(values);
    return *this;
  }

  template <class Values>
  Assignable& operator=(const Eigen::DenseBase<Values>& values) {
    return assign(fitted(values));
  }

  template <NumberOperand Number>
  Assignable& operator=(Number number) {
    constexpr bool is_array = ArrayOperand<Target>;
    static_assert(is_array, "tinylm: to set every element to a number, write a.fill(number)");
    this->fill(static_cast<Value>(number));
    return *this;
  }

  template <class Values>
  Assignable& operator+=(const Eigen::DenseBase<Values>& values) {
    return assign(*this + fitted(values));
  }

  template <class Values>
  Assignable& operator-=(const Eigen::DenseBase<Values>& values) {
    return assign(*this - fitted(values));
  }

  template <class Values>
  Assignable& operator*=(const Eigen::DenseBase<Values>& values) {
    return assign(*this * values.derived());
  }

  template <class Values>
  Assignable& operator/=(const Eigen::DenseBase<Values>& values) {
    return assign(*this / values.derived());
  }

  /// The number comes by value, since it may be an element of the target.
  Assignable& operator+=(Value number) {
    this->derived().array() += number;
    return *this;
  }

  Assignable& operator-=(Value number) {
    this->derived().array() -= number;
    return *this;
  }

  Assignable& operator*=(Value number) {
    this->derived() *= number;
    return *this;
  }

  Assignable& operator/=(Value number) {
    this->derived() /= number;
    return *this;
  }

  // Eigen's parts under its names, but as safe as the whole. Those of a const target are const.

  auto row(std::integral auto i) { return assignable(this->derived().row(checked_row(i))); }
  auto row(std::integral auto i) const { return assignable(this->derived().row(checked_row(i))); }
  auto col(std::integral auto j) { return assignable(this->derived().col(checked_col(j))); }
  auto col(std::integral auto j) const { return assignable(this->derived().col(checked_col(j))); }
  auto array() { return assignable(this->derived().array()); }
  auto array() const { return assignable(this->derived().array()); }
  auto rowwise() { return Lines<Target, Eigen::Horizontal>(*this); }
  auto rowwise() const { return Lines<const Target, Eigen::Horizontal>(*this); }
  auto colwise() { return Lines<Target, Eigen::Vertical>(*this); }
  auto colwise() const { return Lines<const Target, Eigen::Vertical>(*this); }

  template <class = void>  // a template like the others, for Tensor to pass on
  auto transpose() {
    return assignable(this->derived().transpose());
  }
  template <class = void>
  auto transpose() const {
    return assignable(this->derived().transpose());
  }

  using Target::segment, Target::head, Target::tail;
  auto segment(Index first, std::integral auto count) {
    check_inside("segment", 0, first, {1, Index(count)}, {1, this->size()});
    return assignable(this->derived().segment(first, Index(count)));
  }
  auto head(std::integral auto count) { return segment(0, count); }
  auto tail(std::integral auto count) { return segment(this->size() - Index(count), count); }

  // NOLINTBEGIN(readability-identifier-naming)
  template <DenseOperand Other>
  auto cwiseProduct(Other&& other) const {
    return elementwise<Eigen::internal::scalar_product_op>("multiply element by element", *this,
                                                           std::forward<Other>(other));
  }

  template <DenseOperand Other>
  auto cwiseQuotient(Other&& other) const {
    return elementwise<Eigen::internal::scalar_quotient_op>("divide", *this, std::forward<Other>(other));
  }
  void transposeInPlace() { *this = this->derived().transpose(); }
  // NOLINTEND(readability-identifier-naming)

  /// The same values in another shape. As in Eigen, they are read and laid out column by column, unless
  /// `order` is Eigen::RowMajor.
  template <int order = Eigen::ColMajor>
  auto reshaped(std::integral auto rows, std::integral auto cols) {
    return this->derived().template reshaped<order>(checked_rows_for(rows, cols), Index(cols));
  }
  template <int order = Eigen::ColMajor>
  auto reshaped(std::integral auto rows, std::integral auto cols) const {
    return this->derived().template reshaped<order>(checked_rows_for(rows, cols), Index(cols));
  }

  template <int order = Eigen::ColMajor>
  auto reshaped() const {
    return this->derived().template reshaped<order>();
  }

  /// The sum of the products of all pairs of elements.
  template <class Other>
  Value dot(const Eigen::MatrixBase<Other>& other) const {
    check_shape("dot", fitted(other), shape_of(*this));
    return cwiseProduct(fitted(other)).sum();
  }

 private:
  template <class Part>
  static Assignable<Part> assignable(const Part& part) {
    return Assignable<Part>(part);
  }

  template <class Values>
  static decltype(auto) fitted(const Eigen::DenseBase<Values>& values) {
    return turned_to_fit<Target::RowsAtCompileTime, Target::ColsAtCompileTime>(values);
  }

  Index checked_rows_for(Index rows, Index cols) const {
    if (rows < 0 || cols < 0 || rows * cols != this->size())
      throw ShapeError("reshaped: shape ", shape_of(*this), " cannot become ", Shape{rows, cols});
    return rows;
  }

  Index checked_row(Index i) const {
    check_inside("row", i, 0, {1, this->cols()}, shape_of(*this));
    return i;
  }

  Index checked_col(Index j) const {
    check_inside("col", 0, j, {this->rows(), 1}, shape_of(*this));
    return j;
  }

  template <class Values>
  Assignable& assign(const Values& values) {
    if constexpr (have_one_scalar<Value, ScalarOf<Values>>() &&
                  can_be_written<(Target::Flags & Eigen::LvalueBit) != 0>()) {
      check_shape("assign", values, shape_of(*this));
      check_operands(values.derived());
      // A thread keeps its scratch memory, so a large result gets its own.
      auto result = this->size() <= 1 << 20 ? Tensor<Value>::scratch(0, 0) : Tensor<Value>();
      result.resize(this->rows(), this->cols());
      result.derived() = values;
      this->derived() = result.derived();
    }
    return *this;
  }
};

/// What rowwise() and colwise() give: Eigen's reductions, and arithmetic between each line and one other.
template <class Target, int direction>
class Lines : public Eigen::VectorwiseOp<Target, direction> {
 public:
  using Eigen::VectorwiseOp<Target, direction>::VectorwiseOp;

  Lines(const Lines&) = default;
  void operator=(const Lines&) = delete;

  void operator=(const DenseOperand auto& line) { target() = repeated(line); }
  void operator+=(const DenseOperand auto& line) { target() += repeated(line); }
  void operator-=(const DenseOperand auto& line) { target() -= repeated(line); }
  void operator*=(const DenseOperand auto& line) { target().array() *= repeated(line).array(); }
  void operator/=(const DenseOperand auto& line) { target().array() /= repeated(line).array(); }

  template <DenseOperand Line>
  auto operator+(Line&& line) const {
    return computed_if_temporary<Line>(whole() + repeated(line));
  }

  template <DenseOperand Line>
  auto operator-(Line&& line) const {
    return computed_if_temporary<Line>(whole() - repeated(line));
  }

  template <DenseOperand Line>
  auto operator*(Line&& line) const {
    return computed_if_temporary<Line>(whole().cwiseProduct(repeated(line)));
  }

  template <DenseOperand Line>
  auto operator/(Line&& line) const {
    return computed_if_temporary<Line>(whole().cwiseQuotient(repeated(line)));
  }

 private:
  auto whole() const { return Assignable<std::remove_const_t<Target>>(this->_expression()); }

  auto target() {
    can_be_written<!std::is_const_v<Target>>();
    return whole();
  }

  template <class Line>
  auto repeated(const Line& line) const {
    const auto [rows, cols] = shape_of(this->_expression());
    if constexpr (direction == Eigen::Horizontal) {
      check_shape("rowwise", line, {1, cols});
      return broadcast(line.derived().row(0), rows);
    } else {
      check_shape("colwise", line, {rows, 1});
      return line.derived().col(0).rowwise().replicate(cols);
    }
  }
};

}  // namespace tinylm::detail
