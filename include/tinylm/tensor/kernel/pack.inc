// Packing: f32 values to cells, a square of lanes × lanes cells at a time.

/// Successive cells of one line, from a source that is contiguous along the depth.
template <class F>
TINYLM_INLINE Cells cells_of_one_line(const float* source, Index depth) {
  if constexpr (F::values == 1) {
    return F::encode({load(source, depth)});
  } else {
    const Floats first = load(source, depth);
    const Floats second = load(source + lanes, depth - lanes);
    return F::encode({unzip<0>(first, second), unzip<1>(first, second)});
  }
}

/// One cell of successive lines, from a source that is contiguous along the lines.
template <class F>
TINYLM_INLINE Cells one_cell_of_lines(const float* source, Index depth_stride, Index lines, Index depth) {
  Floats value[F::values];
  TINYLM_UNROLL
  for (int i = 0; i < F::values; ++i) value[i] = load(source + i * depth_stride, i < depth ? lines : 0);
  return F::encode(value);
}

/// Packs the square whose corner is (line, cell), of which the source has `lines` × `depth` values.
template <class F, bool along_depth>
TINYLM_INLINE void pack_square(const PackJob& job, Index line, Index cell, Index lines, Index depth) {
  const float* source = job.source + line * job.line_stride + cell * F::values * job.depth_stride;
  Cells square[lanes];
  TINYLM_UNROLL
  for (int i = 0; i < lanes; ++i) {
    square[i] = along_depth ? cells_of_one_line<F>(source + i * job.line_stride, i < lines ? depth : 0)
                            : one_cell_of_lines<F>(source + i * F::values * job.depth_stride,
                                                   job.depth_stride, lines, depth - i * F::values);
  }
  if (along_depth == job.into_strips) transpose(square);
  float* corner = job.into_strips
                      ? job.cells + line / strip_lines * job.stride + cell * strip_lines + line % strip_lines
                      : job.cells + line * job.stride + cell;
  const Index step = job.into_strips ? strip_lines : job.stride;
  TINYLM_UNROLL
  for (int i = 0; i < lanes; ++i) store(square[i], corner + i * step);
}

/// Visits the squares in the source's order. Whole squares get constant bounds, and so code without tests.
template <class F, bool along_depth>
void pack_squares(const PackJob job) {
  constexpr Index square_depth = lanes * F::values;
  const Index line_squares = ceil_div(job.lines, lanes);
  const Index depth_squares = ceil_div(job.depth, square_depth);
  for (Index outer = 0; outer < (along_depth ? line_squares : depth_squares); ++outer) {
    for (Index inner = 0; inner < (along_depth ? depth_squares : line_squares); ++inner) {
      const Index line = (along_depth ? outer : inner) * lanes;
      const Index cell = (along_depth ? inner : outer) * lanes;
      const Index lines = job.lines - line;
      const Index depth = job.depth - cell * F::values;
      if (lines >= lanes && depth >= square_depth) {
        pack_square<F, along_depth>(job, line, cell, lanes, square_depth);
      } else {
        pack_square<F, along_depth>(job, line, cell, lines, depth);
      }
    }
  }
}

/// Lines that stay lines need no squares, which matters when there is only one.
template <class F>
void pack_lines(const PackJob job) {
  for (Index line = 0; line < job.lines; ++line) {
    const float* source = job.source + line * job.line_stride;
    for (Index k = 0; k < job.depth; k += lanes * F::values) {
      store(cells_of_one_line<F>(source + k, job.depth - k), job.cells + line * job.stride + k / F::values);
    }
  }
}

template <class F>
void pack(const PackJob& job) {
  if (job.depth_stride != 1) return pack_squares<F, false>(job);
  return job.into_strips ? pack_squares<F, true>(job) : pack_lines<F>(job);
}
