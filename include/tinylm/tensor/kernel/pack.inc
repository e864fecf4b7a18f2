// Packing: f32 values to cells, a square of lanes × lanes cells at a time.

/// Successive cells of one line, from a source that is contiguous along the depth.
template <class F>
TINYLM_INLINE Cells cells_of_one_line(const float* source, Index depth) {
  Floats value[F::values];
  TINYLM_FOR(i, F::values) value[i] = load(source + i * lanes, depth - i * lanes);
  deal(value);
  return F::encode(value);
}

/// One cell of successive lines, from a source that is contiguous along the lines.
template <class F>
TINYLM_INLINE Cells one_cell_of_lines(const float* source, Index depth_stride, Index lines, Index depth) {
  Floats value[F::values];
  TINYLM_FOR(i, F::values) value[i] = load(source + i * depth_stride, i < depth ? lines : 0);
  return F::encode(value);
}

/// The i-th vector of a square, of which the source has `lines` × `depth` values.
template <class F, bool along_depth>
TINYLM_INLINE Cells vector_of_square(const PackJob& job, const float* source, int i, Index lines,
                                     Index depth) {
  if constexpr (along_depth) return cells_of_one_line<F>(source + i * job.line_stride, i < lines ? depth : 0);
  return one_cell_of_lines<F>(source + i * F::values * job.depth_stride, job.depth_stride, lines,
                              depth - i * F::values);
}

/// Packs the square whose corner is (line, cell). A whole one gets constant bounds, and so code without
/// tests.
template <class F, bool along_depth>
TINYLM_INLINE void pack_square(const PackJob& job, Index line, Index cell) {
  const float* source = job.source + line * job.line_stride + cell * F::values * job.depth_stride;
  const Index lines = job.lines - line;
  const Index depth = job.depth - cell * F::values;
  Cells square[lanes];
  if (lines >= lanes && depth >= lanes * F::values) {
    TINYLM_FOR(i, lanes)
    square[i] = vector_of_square<F, along_depth>(job, source, i, lanes, lanes * F::values);
  } else {
    Cells ragged[lanes];
    TINYLM_PRAGMA(GCC unroll 1)
    for (int i = 0; i < lanes; ++i)
      ragged[i] = vector_of_square<F, along_depth>(job, source, i, lines, depth);
    TINYLM_FOR(i, lanes) square[i] = ragged[i];
  }
  if (along_depth == job.into_strips) deal(square);
  float* corner = job.into_strips
                      ? job.cells + line / strip_lines * job.stride + cell * strip_lines + line % strip_lines
                      : job.cells + line * job.stride + cell;
  const Index step = job.into_strips ? strip_lines : job.stride;
  TINYLM_FOR(i, lanes) store(square[i], corner + i * step);
}

/// Visits the squares in the source's order.
template <class F, bool along_depth>
void pack_squares(const PackJob job) {
  const Index line_squares = ceil_div(job.lines, lanes);
  const Index depth_squares = ceil_div(job.depth, lanes * F::values);
  for (Index outer = 0; outer < (along_depth ? line_squares : depth_squares); ++outer) {
    for (Index inner = 0; inner < (along_depth ? depth_squares : line_squares); ++inner) {
      const Index line = (along_depth ? outer : inner) * lanes;
      const Index cell = (along_depth ? inner : outer) * lanes;
      pack_square<F, along_depth>(job, line, cell);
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

/// Scales each group of a line so that its largest magnitude is 127, and rounds. A scale for the whole line
/// would let one outlier, which real models have, erase all other values.
template <class F>
void quantize_lines(const PackJob job) {
  const Index cells = padded_cells(Format::int8, job.depth);
  for (Index line = 0; line < job.lines; ++line) {
    float* out = job.cells + line * job.stride;
    float* group_numbers = out + cells;
    for (Index cell = 0; cell < cells; cell += group_cells, group_numbers += 2) {
      const float* source = job.source + line * job.line_stride + cell * F::values;
      const Index count = job.depth - cell * F::values;
      Floats x[group_vectors];
      if (count >= group_vectors * lanes) {
        TINYLM_FOR(v, group_vectors) x[v] = load(source + v * lanes);
        if (job.rotate) rotate_group(x);
      } else {
        TINYLM_FOR(v, group_vectors) x[v] = load(source + v * lanes, count - v * lanes);
      }

      // Magnitudes compare like their bits, and so a NaN wins. A group of zeros needs a scale too.
      auto magnitude = Ints(splat(1e-30F));
      TINYLM_FOR(v, group_vectors) magnitude = maximum(magnitude, Ints(x[v]) & 0x7FFFFFFF);
      const float scale = Floats(maximum_of_lanes(magnitude))[0] * (1.0F / 127);
      Cells sum = {};
      TINYLM_FOR(v, group_vectors / F::values) {
        Floats quantized[F::values];
        TINYLM_FOR(i, F::values) {
          quantized[i] = fused_multiply_add(x[v * F::values + i], splat(1 / scale), splat(rounding_shift));
          sum += Cells(quantized[i]) - rounding_shift_bits;
        }
        deal(quantized);
        store(F::encode(quantized), out + cell + v * lanes);
      }
      const std::uint32_t correction = 0 - int8_offset * sum_of_lanes(sum)[0];
      group_numbers[0] = scale;
      __builtin_memcpy(group_numbers + 1, &correction, sizeof correction);
    }
  }
}

template <class F>
void pack(const PackJob& job) {
  if constexpr (is_quantized<F>) {
    quantize_lines<F>(job);
  } else if (job.depth_stride != 1) {
    pack_squares<F, false>(job);
  } else if (job.into_strips) {
    pack_squares<F, true>(job);
  } else {
    pack_lines<F>(job);
  }
}
