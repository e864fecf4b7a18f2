// Working on a matrix a row at a time, on all threads if it is large.
#pragma once

#include <functional>
#include <type_traits>

#include "tinylm/core/profile.hpp"
#include "tinylm/core/thread_pool.hpp"
#include "tinylm/tensor/tensor.hpp"

namespace tinylm {

/// Gives the i-th block of the rows of a matrix that is too large to hold.
using BlockSource = FunctionRef<Tensor<float>(Index)>;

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

/// Whether the stretches of memory that they lie in meet.
template <class First, class Second>
bool may_overlap(const First& first, const Second& second) {
  if (first.size() == 0 || second.size() == 0) return false;
  const auto last = [](const auto& matrix) {
    return matrix.data() + (matrix.rows() - 1) * matrix.rowStride() +
           (matrix.cols() - 1) * matrix.colStride();
  };
  return !std::less<>()(last(first), second.data()) && !std::less<>()(last(second), first.data());
}

/// Calls visit(row of target, row of source), with all rows of the source as they were before the first call.
template <class Scalar, class Visit>
void for_each_row_pair(View<Scalar> target, ConstView<Scalar> source, const Visit& visit) {
  if (may_overlap(target, source)) return for_each_row_pair<Scalar>(target, Tensor<Scalar>(source), visit);
  for_each_row(target, [&](Index row) { visit(row_of(target, row), row_of(source, row)); });
}

/// target = source
template <class Scalar>
void copy_to(View<Scalar> target, ConstView<Scalar> source) {
  check_shape("copy", source, shape_of(target));
  for_each_row_pair<Scalar>(target, source, [](auto to, auto from) { to = from; });
}

/// total += addend
template <class Scalar>
void add_to(View<Scalar> total, ConstView<Scalar> addend) {
  check_shape("add", addend, shape_of(total));
  for_each_row_pair<Scalar>(total, addend, [](auto to, auto from) { to += from; });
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
