// The packed layout, and the jobs that a kernel takes. No vector type crosses this boundary.
//
// A 32-bit *cell* holds one f32, two bf16 or four int8 values that are neighbours along the sum, which is
// what the dot-product instructions read. In C = A·B, a *line* is a row of A or a column of B, and *depth*
// runs along the sum. A is stored line after line. B is stored in *strips* of 16 lines, as
// [strip][cell][line], so one cache line holds the same cell of 16 columns.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "tinylm/core/parts/numbers.hpp"

namespace tinylm {

/// How the operands of a matrix product are stored. Results are always f32.
enum class Format { f32, bf16, int8 };

constexpr const char* name_of(Format format) {
  return format == Format::f32 ? "f32" : format == Format::bf16 ? "bf16" : "int8";
}

constexpr int log2_values_per_cell(Format format) { return static_cast<int>(format); }
constexpr Index values_per_cell(Format format) { return Index{1} << log2_values_per_cell(format); }

namespace kernel {

inline constexpr Index strip_lines = 16;

/// In int8, each group of this many cells of a left line has a scale of its own.
inline constexpr Index group_cells = 16;

/// x86's int8 instructions want one side unsigned, so the right side is stored with this added.
inline constexpr int int8_offset = 128;

constexpr Index cells_for(Format format, Index depth) {
  return (depth + values_per_cell(format) - 1) >> log2_values_per_cell(format);
}

/// Storage is padded to whole groups and strips.
constexpr Index padded_cells(Format format, Index depth) {
  return round_up(cells_for(format, depth), group_cells);
}

/// A left line in int8 is followed by two numbers for each group: its scale, and what undoes the offset.
constexpr Index left_stride(Format format, Index depth) {
  const Index cells = padded_cells(format, depth);
  return format == Format::int8 ? round_up(cells + 2 * cells / group_cells, group_cells) : cells;
}

/// Turn f32 values into cells. One of the source's two strides is 1. int8 goes only from lines to lines.
struct PackJob {
  const float* source;
  Index line_stride;
  Index depth_stride;
  Index lines;
  Index depth;
  float* cells;
  Index stride;  // from one strip to the next, or from one line to the next
  bool into_strips;
  bool rotate = false;  // int8: first rotate each whole group
};

/// out = left·right, plus `bias` on each row if there is one, or plus the old `out` if `accumulate`.
struct ProductJob {
  const float* left;
  Index left_stride;
  const float* right;
  Index strip_stride;
  const float* column_scales;  // int8
  Index rows;
  Index columns;
  Index cells;
  float* out;
  Index out_stride;
  const float* bias;
  bool accumulate;
};

/// A tile's share in fetching the next block of columns from memory. Spreading that evenly over all tiles of
/// this block lets the waiting overlap the arithmetic.
struct Lookahead {
  Index offset;  // from the tile's own columns
  Index end;
  Index lines_per_run;

  /// For the tile below, after this one has made `runs` runs.
  Lookahead next(Index runs) const {
    const Index reached = offset + lines_per_run * runs * strip_lines;
    return {reached, end, reached < end ? lines_per_run : 0};
  }
};

/// One format's kernels in one instruction set.
struct Kernels {
  void (*pack)(const PackJob&);
  void (*multiply)(const ProductJob&);
};

/// Passes over one row: see tensor/kernel/row_softmax.hpp and tensor/formats/conditioning.hpp.
struct RowKernels {
  float (*largest)(const float* values, Index count);
  float (*exponentiate)(float* values, Index count, float shift);
  void (*rotate)(float* values, Index count);
};

}  // namespace kernel
}  // namespace tinylm
