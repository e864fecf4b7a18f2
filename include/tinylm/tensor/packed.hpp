// The right-hand side of a matrix product, stored in the order in which the kernel reads it.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "tinylm/tensor/instruction_set.hpp"
#include "tinylm/tensor/rows.hpp"

namespace tinylm {

/// Any matrix in memory, or its `.transpose()`, reduced to a pointer and two strides.
template <class Scalar>
struct Operand {
  const Scalar* data;
  Shape shape;
  Index row_stride;
  Index col_stride;

  template <class Expression>
  Operand(const Eigen::MatrixBase<Expression>& matrix)  // implicit, so that callers pass Eigen's types
      : data(matrix.derived().data()),
        shape(shape_of(matrix)),
        row_stride(matrix.derived().rowStride()),
        col_stride(matrix.derived().colStride()) {
    static_assert(Expression::InnerStrideAtCompileTime == 1, "rows or columns must be contiguous");
  }

  auto map() const {
    using Strides = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
    return Eigen::Map<const Matrix<Scalar>, Eigen::Unaligned, Strides>(data, shape.rows, shape.cols,
                                                                       Strides(row_stride, col_stride));
  }

  Operand block(Index first_row, Index first_col, Shape size) const {
    Operand part = *this;
    part.data += first_row * row_stride + first_col * col_stride;
    part.shape = size;
    return part;
  }
};

/// A matrix in strips of 16 columns (see kernel/jobs.hpp), in memory that belongs to someone else.
/// With `double`, which serves gradient checks, a cell is one unrounded value.
template <class Scalar>
class PackedView {
 public:
  PackedView() = default;
  PackedView(Scalar* cells, Format format, Shape shape)
      : cells_(cells),
        format_(format),
        shape_(shape),
        strip_stride_(kernel::padded_cells(format, shape.rows) * kernel::strip_lines),
        scales_(cells + strip_stride_ * ceil_div(shape.cols, kernel::strip_lines)) {
    if (!has_kernels && format != Format::f32)
      throw ConfigError("only float can be packed as ", name_of(format));
  }

  static Index cells_needed(Format format, Shape shape) {
    const Index depth = kernel::padded_cells(format, shape.rows);
    const Index columns = round_up(shape.cols, kernel::strip_lines);
    return depth * columns + (format == Format::int8 ? columns : 0);
  }

  static constexpr bool has_kernels = std::is_same_v<Scalar, float>;

  Index rows() const { return shape_.rows; }
  Index cols() const { return shape_.cols; }
  Format format() const { return format_; }
  Index strip_stride() const { return strip_stride_; }
  Index bytes() const { return cells_needed(format_, shape_) * Index{sizeof(Scalar)}; }

  /// The cell that holds the value at (row, col).
  Scalar* cell(std::size_t row, std::size_t col) const {
    const std::size_t depth = row >> log2_values_per_cell(format_);
    return cells_ + col / kernel::strip_lines * strip_stride_ + depth * kernel::strip_lines +
           col % kernel::strip_lines;
  }

  /// In int8, a weight is its quantized value times its column's scale.
  Scalar* column_scales() const { return scales_; }

  PackedView top_left(Shape size) const {
    check_fits("packed view", 0, 0, size);
    PackedView corner = *this;
    corner.shape_ = size;
    return corner;
  }

  /// Stores `values` with their corner at (first_row, first_col). Fill a matrix in order, or in blocks of
  /// 32 × 16: values after a ragged block may be overwritten with zeros.
  void write(Operand<Scalar> values, Index first_row = 0, Index first_col = 0) const {
    check_fits("pack", first_row, first_col, values.shape);
    if (format_ == Format::int8) throw ConfigError("pack: int8 takes values that are already quantized");
    if constexpr (has_kernels) {
      if (first_col % kernel::strip_lines == 0 && first_row % (16 * values_per_cell(format_)) == 0) {
        return write_strips(values, format_, first_row, first_col);
      }
    }
    write_singly(values, first_row, first_col);
  }

  /// Stores whole columns of an int8 matrix from `first_col` on, which is a multiple of 16. Each is given as
  /// a row of `values`, with its scale.
  void write_quantized(ConstView<std::int8_t> values, ConstView<float> scales, Index first_col = 0) const
    requires has_kernels
  {
    check_shape("pack", values, {values.rows(), rows()});
    check_shape("pack's scales", scales, {1, values.rows()});
    check_fits("pack", 0, first_col, {rows(), values.rows()});
    if (format_ != Format::int8 || first_col % kernel::strip_lines != 0)
      throw ConfigError("pack: needs an int8 strip");
    // Four neighbouring bytes are a cell already, so the f32 packer can move them.
    auto cells = Tensor<float>::scratch(values.rows(), kernel::cells_for(format_, rows()));
    for (Index line = 0; line < values.rows(); ++line) {
      auto* bytes = reinterpret_cast<std::uint8_t*>(&cells(line, 0));
      const std::int8_t* source = values.row(line).data();
      for (Index k = 0, end = rows(); k < end; ++k) bytes[k] = source[k] + kernel::int8_offset;
    }
    write_strips(cells.transpose(), Format::f32, 0, first_col);
    std::copy_n(scales.data(), scales.cols(), column_scales() + first_col);
  }

  /// Copies the quantized values of one column of an int8 matrix to `out`, which has room for rows() of them.
  void read_quantized(Index col, std::int8_t* out) const {
    read_column_as<std::uint8_t>(
        col, out, [](int byte) { return static_cast<std::int8_t>(byte - kernel::int8_offset); });
  }

  /// Copies the values of one column to `out`, which has room for rows() of them.
  void read_column(Index col, Scalar* out) const {
    if (format_ == Format::f32) return read_column_as<Scalar>(col, out, [](Scalar value) { return value; });
    if (format_ == Format::bf16)
      return read_column_as<std::uint16_t>(
          col, out, [](std::uint32_t half) { return std::bit_cast<float>(half << 16); });
    read_column_as<std::uint8_t>(col, out,
                                 [&](int byte) { return (byte - kernel::int8_offset) * scales_[col]; });
  }

 private:
  void check_fits(const char* operation, Index first_row, Index first_col, Shape size) const {
    if (first_row < 0 || first_col < 0 || first_row + size.rows > rows() || first_col + size.cols > cols()) {
      throw ShapeError(operation, ": shape ", size, " at ", Shape{first_row, first_col},
                       " lies outside shape ", shape_);
    }
  }

  void write_strips(Operand<float> values, Format packer, Index first_row, Index first_col) const {
    const auto [depth, columns] = values.shape;
    const Index parts = useful_parts(depth * columns / 16);
    const Index part_columns = round_up(ceil_div(columns, parts), kernel::strip_lines);
    parallel_for(parts, [&, depth = depth, columns = columns](Index part) {
      const Index first = part * part_columns;
      if (first >= columns) return;
      instruction_set().kernels(packer).pack({.source = values.data + first * values.col_stride,
                                              .line_stride = values.col_stride,
                                              .depth_stride = values.row_stride,
                                              .lines = std::min(part_columns, columns - first),
                                              .depth = depth,
                                              .cells = cell(first_row, first_col + first),
                                              .stride = strip_stride_,
                                              .into_strips = true});
    });
  }

  /// Each `Stored` number of a column goes through `decode`.
  template <class Stored>
  void read_column_as(Index col, auto* out, const auto& decode) const {
    check_fits("unpack", 0, col, {rows(), 1});
    constexpr Index per_cell = Index{sizeof(Scalar)} / Index{sizeof(Stored)};
    const Scalar* source = cell(0, col);
    for (Index row = 0, end = rows(); row < end; row += per_cell, source += kernel::strip_lines) {
      const auto stored = std::bit_cast<std::array<Stored, per_cell>>(*source);
      for (Index i = 0; i < per_cell && row + i < end; ++i) out[row + i] = decode(stored[i]);
    }
  }

  /// For blocks that start inside a strip or a cell, as one new token's key and value do.
  void write_singly(Operand<Scalar> values, Index first_row, Index first_col) const {
    const PackedView self = *this;  // a copy that the stores below cannot change stays in registers
    for (Index row = 0; row < values.shape.rows; ++row) {
      for (Index col = 0; col < values.shape.cols; ++col)
        self.set(first_row + row, first_col + col,
                 values.data[row * values.row_stride + col * values.col_stride]);
    }
  }

  /// The first of a cell's two bf16 values clears the second.
  void set(std::size_t row, std::size_t col, Scalar value) const {
    Scalar* target = cell(row, col);
    if (format_ == Format::f32) {
      *target = value;
      return;
    }
    const std::uint32_t rounded =
        Eigen::numext::bit_cast<std::uint16_t>(Eigen::bfloat16(static_cast<float>(value)));
    if (row % 2 == 0) {
      std::memcpy(target, &rounded, 4);
    } else {
      std::memcpy(reinterpret_cast<char*>(target) + 2, &rounded, 2);
    }
  }

  Scalar* cells_ = nullptr;
  Format format_ = Format::f32;
  Shape shape_;
  Index strip_stride_ = 0;
  Scalar* scales_ = nullptr;
};

/// A packed matrix that owns its memory.
template <class Scalar>
class PackedMatrix : public PackedView<Scalar> {
 public:
  PackedMatrix() = default;

  /// Zeros.
  PackedMatrix(Format format, Shape shape) : PackedMatrix({}, format, shape) {}

  PackedMatrix(Format format, Operand<Scalar> values) : PackedMatrix(format, values.shape) {
    this->write(values);
  }

  /// A local variable that costs no allocation after the first time.
  static PackedMatrix scratch(Format format, Operand<Scalar> values) {
    PackedMatrix packed = scratch(format, values.shape);
    packed.write(values);
    return packed;
  }
  /// The same with arbitrary contents.
  static PackedMatrix scratch(Format format, Shape shape) {
    return {Buffer<Scalar>::scratch(), format, shape};
  }

 private:
  PackedMatrix(Buffer<Scalar> buffer, Format format, Shape shape) : buffer_(std::move(buffer)) {
    buffer_.reserve(this->cells_needed(format, shape));
    PackedView<Scalar>::operator=({buffer_.data(), format, shape});
  }

  Buffer<Scalar> buffer_;
};

/// `pack(values)` is a scratch PackedMatrix, for formulas that make their right-hand sides as they go.
template <class Scalar>
struct Packer {
  Format format;
  PackedMatrix<Scalar> operator()(Operand<Scalar> values) const {
    return PackedMatrix<Scalar>::scratch(format, values);
  }
};

}  // namespace tinylm
