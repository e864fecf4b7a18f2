// The product of two matrices as they lie in memory. `multiply` is for a right side that is packed once and
// used often; here each block of it is packed, used while it is in the cache, and forgotten.
#pragma once

#include <algorithm>
#include <type_traits>

#include "tinylm/core/parts/buffer.hpp"
#include "tinylm/tensor/instruction_set.hpp"
#include "tinylm/tensor/shape.hpp"

namespace tinylm::detail {

/// A matrix of which either the rows or the columns are contiguous.
template <class Value>
struct Strided {
  Value* data;
  Index row_stride;
  Index col_stride;

  Value& operator()(Index row, Index col) const { return data[row * row_stride + col * col_stride]; }
  Strided from(Index row, Index col) const { return {&(*this)(row, col), row_stride, col_stride}; }
};

/// out [size] += left [size.rows, depth] · right [depth, size.cols]
template <std::same_as<float> Scalar>
void add_block_product(Strided<const Scalar> left, Strided<const Scalar> right, Strided<Scalar> out,
                       Shape size, Index depth) {
  const kernel::Kernels& kernels = instruction_set().kernels(Format::f32);
  const Index cells = kernel::padded_cells(Format::f32, depth);
  auto lines = Buffer<Scalar>::scratch(), strips = Buffer<Scalar>::scratch();
  if (left.col_stride != 1) {
    lines.reserve(round_up(size.rows, kernel::strip_lines) * cells);
    kernels.pack({left.data, left.row_stride, left.col_stride, size.rows, depth, lines.data(), cells, false});
    left = {lines.data(), cells, 1};
  }
  const Index strip_stride = cells * kernel::strip_lines;
  strips.reserve(round_up(size.cols, kernel::strip_lines) * cells);
  kernels.pack(
      {right.data, right.col_stride, right.row_stride, size.cols, depth, strips.data(), strip_stride, true});
  kernels.multiply({.left = left.data,
                    .left_stride = left.row_stride,
                    .right = strips.data(),
                    .strip_stride = strip_stride,
                    .column_scales = nullptr,
                    .rows = size.rows,
                    .columns = size.cols,
                    .cells = depth,
                    .out = out.data,
                    .out_stride = out.row_stride,
                    .bias = nullptr,
                    .accumulate = true});
}

/// The same for a scalar without a kernel, in tiles of 4 × 8 sums that stay in registers. Eigen's own
/// product would start OpenMP threads in a host that has them.
template <class Scalar>
void add_block_product(Strided<const Scalar> left, Strided<const Scalar> right, Strided<Scalar> out,
                       Shape size, Index depth) {
  constexpr Index height = 4, width = 8;
  using Line = Eigen::Array<Scalar, width, 1>;
  auto buffer = Buffer<Scalar>::scratch();
  buffer.reserve(depth * width);
  const Strided<Scalar> strip = {buffer.data(), width, 1};
  for (Index col = 0; col < size.cols; col += width) {
    const Index cols = std::min(width, size.cols - col);
    for (Index k = 0; k < depth; ++k) {
      for (Index j = 0; j < width; ++j) strip(k, j) = j < cols ? right(k, col + j) : Scalar{0};
    }
    for (Index row = 0; row < size.rows; row += height) {
      const Index rows = std::min(height, size.rows - row);
      Line sums[height] = {Line::Zero(), Line::Zero(), Line::Zero(), Line::Zero()};
      for (Index k = 0; k < depth; ++k) {
#pragma GCC unroll 4
        for (Index i = 0; i < height; ++i)
          sums[i] += left(row + std::min(i, rows - 1), k) * Line::Map(&strip(k, 0));
      }
      for (Index i = 0; i < rows; ++i) {
        for (Index j = 0; j < cols; ++j) out(row + i, col + j) += sums[i][j];
      }
    }
  }
}

/// The same at any size. Threads take blocks of `out`, so the order of a sum is fixed.
template <class Scalar>
void add_product(Strided<const Scalar> left, Strided<const Scalar> right, Strided<Scalar> out, Shape size,
                 Index depth) {
  if (size.rows == 0 || size.cols == 0) return;
  constexpr Index most_rows = 528, most_cols = 256, most_depth = 2048 / sizeof(Scalar);
  const Index nanoseconds = (size.rows + 16) * size.cols * depth / 128;
  const Index col_blocks = ceil_div(size.cols, most_cols);
  const Index row_blocks =
      std::max(ceil_div(size.rows, most_rows), ceil_div(useful_parts(nanoseconds), col_blocks));
  const Index rows = round_up(ceil_div(size.rows, row_blocks), 12);
  for_each_index(ceil_div(size.rows, rows) * col_blocks, nanoseconds, [&](Index block) {
    const Index row = block / col_blocks * rows, col = block % col_blocks * most_cols;
    const Shape part = {std::min(rows, size.rows - row), std::min(most_cols, size.cols - col)};
    for (Index k = 0; k < depth; k += most_depth) {
      add_block_product(left.from(row, k), right.from(k, col), out.from(row, col), part,
                        std::min(most_depth, depth - k));
    }
  });
}

}  // namespace tinylm::detail
