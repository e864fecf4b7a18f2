// The matrix product's inner loops, for every format and instruction set.

/// A tile of `rows` × `vectors` sums stays in registers. Each step broadcasts one cell of each left row
/// against a vector of columns, so no sum runs across lanes, and the order in which an output is summed is
/// the same in every tile size. On AVX-512, 6 × 4 sums, 4 vectors of columns and 1 cell take 29 of the 32
/// registers.
template <class F, int rows, int vectors>
void multiply_tile(const ProductJob& job, Index row, Index column, Lookahead lookahead) {
  using Sum = F::Sum;
  const Index left_stride = job.left_stride;
  const Index out_stride = job.out_stride;
  const Index cells = job.cells;
  const float* left = job.left + row * left_stride;
  const float* group_numbers = left + round_up(cells, group_cells);
  float* out = job.out + row * out_stride + column;
  const float* right[vectors];
  TINYLM_FOR(v, vectors) {
    const auto first = static_cast<std::size_t>(column + v * lanes);
    right[v] = job.right + first / strip_lines * job.strip_stride + first % strip_lines;
    TINYLM_FOR(r, rows) __builtin_prefetch(out + r * out_stride + v * lanes, 1);
  }

  Floats total[rows][vectors];
  TINYLM_FOR(r, rows) TINYLM_FOR(v, vectors) total[r][v] = Floats{};
  for (Index first = 0; first < cells; first += F::run_cells) {
    // Where sums and totals cannot both stay in registers, g++ would keep some totals and spill the columns.
    if constexpr (F::sums_each_run && 2 * rows * vectors >= registers) asm("" : "+m"(total));
    for (Index line = 0; line < lookahead.lines_per_run; ++line, lookahead.offset += strip_lines) {
      TINYLM_FOR(v, vectors) __builtin_prefetch(right[v] + lookahead.offset, 0, 2);
    }

    Sum sum[rows][vectors];
    TINYLM_FOR(r, rows) TINYLM_FOR(v, vectors) {
      if constexpr (is_quantized<F>) {
        sum[r][v] = F::sums_the_offset ? Sum(broadcast(group_numbers + r * left_stride + 1)) : Sum{};
      } else {
        sum[r][v] = F::sums_each_run ? Sum{} : total[r][v];
      }
    }
    const Index end = is_quantized<F> || first + F::run_cells < cells ? first + F::run_cells : cells;
    TINYLM_PRAGMA(GCC unroll 1)
    for (Index cell = first; cell < end; ++cell) {
      Cells columns[vectors];
      TINYLM_FOR(v, vectors) columns[v] = load<Cells>(right[v] + cell * strip_lines);
      TINYLM_FOR(r, rows) {
        const Cells activation = broadcast(left + r * left_stride + cell);
        TINYLM_FOR(v, vectors) sum[r][v] = F::multiply_add(activation, columns[v], sum[r][v]);
      }
    }
    TINYLM_FOR(r, rows) TINYLM_FOR(v, vectors) {
      if constexpr (is_quantized<F>) {
        const auto scale = Floats(broadcast(group_numbers + r * left_stride));
        total[r][v] = fused_multiply_add(__builtin_convertvector(sum[r][v], Floats), scale, total[r][v]);
      } else {
        total[r][v] = F::sums_each_run ? total[r][v] + sum[r][v] : sum[r][v];
      }
    }
    group_numbers += 2;
  }

  const float* bias = job.bias;
  const bool accumulate = job.accumulate;
  TINYLM_FOR(v, vectors) {
    const Index count =
        v + 1 < vectors ? lanes : job.columns - column - v * lanes;  // the last may be partial
    const Floats offset = bias == nullptr ? Floats{} : load(bias + column + v * lanes, count);
    const Floats scale = is_quantized<F> ? load(job.column_scales + column + v * lanes) : Floats{};
    TINYLM_FOR(r, rows) {
      float* target = out + r * out_stride + v * lanes;
      const Floats addend = accumulate ? load(target, count) : offset;
      store(is_quantized<F> ? fused_multiply_add(total[r][v], scale, addend) : total[r][v] + addend, target,
            count);
    }
  }
}

/// Covers the columns [first, end) from `row` down: tall tiles first, then lower ones for the rows left over,
/// each as wide as the registers allow.
template <class F, int rows>
void multiply_block(const ProductJob& job, Index row, Index first, Index end, Lookahead lookahead) {
  for (; row + rows <= job.rows; row += rows, lookahead = lookahead.next(ceil_div(job.cells, F::run_cells))) {
    Index column = first;
    if constexpr (registers >= 32 || rows == 1) {
      for (; column + 3 * lanes < end; column += 4 * lanes)
        multiply_tile<F, rows, 4>(job, row, column, lookahead);
    }
    for (; column + lanes < end; column += 2 * lanes) multiply_tile<F, rows, 2>(job, row, column, lookahead);
    if (column < end) multiply_tile<F, rows, 1>(job, row, column, lookahead);
  }
  if constexpr (rows > 1) multiply_block<F, rows == 6 ? 4 : rows / 2>(job, row, first, end, lookahead);
}

/// All rows pass over one block of columns while it is in the cache, and meanwhile fetch the next block.
template <class F>
void multiply(const ProductJob& job) {
  // With many rows, a block of 128 KB gives long runs of output. With few, waiting for the first block
  // matters.
  const Index block = job.rows >= 48 ? round_up(ceil_div(32768, job.cells), 64) : 64;
  const Index next_block = block / strip_lines * job.strip_stride;
  // One row reads without a pause, and the CPU's own prefetcher does better.
  const Index lines_per_run = job.rows == 1 ? 0 : ceil_div(F::run_cells, ceil_div(job.rows, F::tile_rows));
  for (Index first = 0; first < job.columns; first += block) {
    const bool is_last = first + block >= job.columns;
    multiply_block<F, F::tile_rows>(
        job, 0, first, is_last ? job.columns : first + block,
        {next_block, next_block + job.cells * strip_lines, is_last ? 0 : lines_per_run});
  }
}

template <class F>
inline constexpr Kernels kernels = {pack<F>, multiply<F>};
