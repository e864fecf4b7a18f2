// The matrix product: cuts a product into blocks that fit the cache, and gives them to threads and kernels.
#pragma once

#include <algorithm>
#include <type_traits>

#include "tinylm/tensor/packed.hpp"

namespace tinylm {

template <class Scalar>
struct ProductOptions {
  const Scalar* bias = nullptr;  // a row to add to each row of the product
  bool accumulate = false;       // or else add the product to what the output holds
  bool rotate_left = false;      // int8 only: see formats/hadamard_rotation.hpp
};

template <class Scalar>
inline constexpr ProductOptions<Scalar> accumulate = {.accumulate = true};

namespace detail {

// A block of the left side, 264 rows × 512 cells, takes half of a 1 MB second-level cache.
inline constexpr Index block_rows = 264;
inline constexpr Index block_cells = 512;
// From this many rows a thread, each does better on the rows that it wrote itself than on half the columns.
inline constexpr Index least_rows = 48;

/// One thread's part: all rows of `left` times the columns of `right` from `first_col` on.
inline void multiply_block(Operand<float> left, const PackedView<float>& right, Index first_col,
                           View<float> out, ProductOptions<float> options) {
  const Format format = right.format();
  const kernel::Kernels& kernels = instruction_set().kernels(format);
  const Index block_depth = block_cells * values_per_cell(format);
  const bool is_already_cells = format == Format::f32 && left.col_stride == 1;
  auto packed_left = Buffer<float>::scratch();

  for (Index k = 0; k < right.rows(); k += block_depth) {
    const Index depth = std::min(block_depth, right.rows() - k);
    const float* source = left.data + k * left.col_stride;
    const Index stride = kernel::left_stride(format, depth);
    if (!is_already_cells) {
      packed_left.reserve(round_up(out.rows(), kernel::strip_lines) * stride);
      kernels.pack({source, left.row_stride, left.col_stride, out.rows(), depth, packed_left.data(), stride,
                    false, options.rotate_left});
    }
    kernels.multiply({.left = is_already_cells ? source : packed_left.data(),
                      .left_stride = is_already_cells ? left.row_stride : stride,
                      .right = right.cell(k, first_col),
                      .strip_stride = right.strip_stride(),
                      .column_scales = format == Format::int8 ? right.column_scales() + first_col : nullptr,
                      .rows = out.rows(),
                      .columns = out.cols(),
                      .cells = kernel::cells_for(format, depth),
                      .out = out.data(),
                      .out_stride = out.outerStride(),
                      .bias = options.bias == nullptr ? nullptr : options.bias + first_col,
                      .accumulate = options.accumulate || k > 0});
  }
}

/// Threads take blocks of rows. With too few rows for all, as in decoding, they split the columns too.
template <class = CompiledIfUsed>
void multiply_in_blocks(Operand<float> left, const PackedView<float>& right, View<float> out,
                        ProductOptions<float> options) {
  // One row costs about as much as four, since it waits for the weights to arrive.
  const Index threads = useful_parts((out.rows() + 4) * right.bytes() / 512);
  if (threads == 1 && out.rows() <= block_rows) return multiply_block(left, right, 0, out, options);
  Index row_parts = std::max(ceil_div(out.rows(), block_rows), std::min(threads, out.rows() / least_rows));
  if (row_parts > threads) row_parts = round_up(row_parts, threads);
  const Index col_parts = ceil_div(threads, row_parts);
  const Index rows = round_up(ceil_div(out.rows(), row_parts), 2);
  const Index cols = round_up(ceil_div(out.cols(), col_parts), 2 * kernel::strip_lines);

  // By value, so that another core finds all that it needs in a few adjacent cache lines.
  parallel_for(row_parts * col_parts, [=](Index part) {
    const Index row = part / col_parts * rows;
    const Index col = part % col_parts * cols;
    const Shape size = {std::min(rows, out.rows() - row), std::min(cols, out.cols() - col)};
    if (size.rows <= 0 || size.cols <= 0) return;
    multiply_block(left.block(row, 0, {size.rows, left.shape.cols}), right, col,
                   View<float>(out).block(row, col, size.rows, size.cols), options);
  });
}

/// Scalars without a kernel use Eigen's product, a strip at a time.
template <class Scalar>
void multiply_with_eigen(Operand<Scalar> left, const PackedView<Scalar>& right, View<Scalar> out,
                         ProductOptions<Scalar> options) {
  using Strides = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
  using Strided = Eigen::Map<const Matrix<Scalar>, Eigen::Unaligned, Strides>;
  if (!options.accumulate) out.setZero();
  if (options.bias != nullptr) out += Strided(options.bias, out.rows(), out.cols(), Strides(0, 1));
  for (Index col = 0; col < out.cols(); col += kernel::strip_lines) {
    const Index cols = std::min(kernel::strip_lines, out.cols() - col);
    const Strided strip(right.cell(0, col), right.rows(), cols, Strides(kernel::strip_lines, 1));
    out.middleCols(col, cols) += left.map().lazyProduct(strip);
  }
}

}  // namespace detail

/// out [M, N] = left [M, K] · right [K, N]. `left` is rounded to the format of `right`, and may be `out`.
/// A row of `out` has the same bits whatever the other rows and the number of threads are.
template <class Scalar>
void multiply(std::type_identity_t<Operand<Scalar>> left, const PackedView<Scalar>& right,
              std::type_identity_t<View<Scalar>> out, ProductOptions<Scalar> options = {}) {
  if (left.shape.cols != right.rows() || right.rows() == 0) {
    throw ShapeError("multiply: cannot multiply shape ", left.shape, " by shape ", shape_of(right));
  }
  check_shape("multiply's output", out, {left.shape.rows, right.cols()});
  if (options.bias != nullptr && options.accumulate) throw ConfigError("multiply: give a bias or accumulate");
  if (right.format() == Format::int8 && left.col_stride != 1)
    throw ConfigError("multiply: int8 cannot transpose");
  if (out.size() == 0) return;
  if (may_overlap(left.map(), out)) return multiply<Scalar>(Tensor<Scalar>(left.map()), right, out, options);
  if constexpr (PackedView<Scalar>::has_kernels) {
    detail::multiply_in_blocks(left, right, out, options);
  } else {
    detail::multiply_with_eigen(left, right, out, options);
  }
}

}  // namespace tinylm
