// The packed layout, and the jobs that a kernel takes. No vector type crosses this boundary.
//
// A 32-bit *cell* holds one f32 or two bf16 values that are neighbours along the sum, which is what the
// dot-product instructions read. In C = A·B, a *line* is a row of A or a column of B, and *depth* runs along
// the sum. A is stored line after line. B is stored in *strips* of 16 lines, as [strip][cell][line], so one
// cache line holds the same cell of 16 columns.
#pragma once

#include <cstdint>
#include <cstring>
#include <utility>

#include "tinylm/core/numbers.hpp"

namespace tinylm {

/// How the operands of a matrix product are stored. Sums are always f32.
enum class Format { f32, bf16 };

constexpr const char* name_of(Format format) { return format == Format::f32 ? "f32" : "bf16"; }
constexpr Index values_per_cell(Format format) { return format == Format::f32 ? 1 : 2; }

namespace kernel {

inline constexpr Index strip_lines = 16;

/// Storage is padded to whole squares of 16 lines by 16 cells, the unit of packing.
constexpr Index padded_cells(Format format, Index depth) {
  return round_up(ceil_div(depth, values_per_cell(format)), strip_lines);
}

/// Turn f32 values into cells. One of the source's two strides is 1.
struct PackJob {
  const float* source;
  Index line_stride;
  Index depth_stride;
  Index lines;
  Index depth;
  float* cells;
  Index stride;  // from one strip to the next, or from one line to the next
  bool into_strips;
};

/// out = left·right, plus `bias` on each row if there is one, plus the old `out` if `accumulate`.
struct ProductJob {
  const float* left;
  Index left_stride;
  const float* right;
  Index strip_stride;
  Index rows;
  Index columns;
  Index cells;
  float* out;
  Index out_stride;
  const float* bias;
  bool accumulate;
};

/// One format's kernels in one instruction set.
struct Kernels {
  void (*pack)(const PackJob&);
  void (*multiply)(const ProductJob&);
};

}  // namespace kernel
}  // namespace tinylm
