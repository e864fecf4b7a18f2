// The matrix product's inner loops, for every format and instruction set.

/// A tile of `rows` × `vectors` sums stays in registers for the whole depth. Each step broadcasts one cell of
/// each left row against a vector of columns, so no sum runs across lanes, and the order in which an output
/// is summed is the same in every tile size. On AVX-512, 6 × 4 sums, 4 columns and 1 cell take 29 registers.
template <class F, int rows, int vectors>
void multiply_tile(const ProductJob& job, Index row, Index column) {
  const float* left = job.left + row * job.left_stride;
  const float* right[vectors];
  TINYLM_UNROLL
  for (int v = 0; v < vectors; ++v) {
    const auto first = static_cast<std::size_t>(column + v * lanes);
    right[v] = job.right + first / strip_lines * job.strip_stride + first % strip_lines;
  }
  const Index left_stride = job.left_stride;
  const Index out_stride = job.out_stride;
  float* out = job.out + row * out_stride + column;

  Floats sum[rows][vectors];
  TINYLM_UNROLL
  for (int r = 0; r < rows; ++r) {
    TINYLM_UNROLL
    for (int v = 0; v < vectors; ++v) {
      sum[r][v] = Floats{};
      __builtin_prefetch(out + r * out_stride + v * lanes, 1);
    }
  }

  for (Index cell = 0, end = job.cells; cell < end; ++cell) {
    Cells columns[vectors];
    TINYLM_UNROLL
    for (int v = 0; v < vectors; ++v) columns[v] = load<Cells>(right[v] + cell * strip_lines);
    TINYLM_UNROLL
    for (int r = 0; r < rows; ++r) {
      const Cells activation = broadcast(left + r * left_stride + cell);
      TINYLM_UNROLL
      for (int v = 0; v < vectors; ++v) sum[r][v] = F::multiply_add(activation, columns[v], sum[r][v]);
    }
  }

  const Index count = vectors == 1 ? job.columns - column : lanes;  // only the last vector can be partial
  const float* bias = job.bias;
  const bool accumulate = job.accumulate;
  TINYLM_UNROLL
  for (int v = 0; v < vectors; ++v) {
    const Floats offset = bias == nullptr ? Floats{} : load(bias + column + v * lanes, count);
    TINYLM_UNROLL
    for (int r = 0; r < rows; ++r) {
      float* target = out + r * out_stride + v * lanes;
      store(sum[r][v] + (accumulate ? load(target, count) : offset), target, count);
    }
  }
}

/// Covers the columns [first, end) of `rows` rows with the widest tiles that the registers hold.
template <class F, int rows>
void multiply_rows(const ProductJob& job, Index row, Index first, Index end) {
  Index column = first;
  if constexpr (registers >= 32 || rows == 1) {
    for (; column + 4 * lanes <= end; column += 4 * lanes) multiply_tile<F, rows, 4>(job, row, column);
  }
  for (; column + 2 * lanes <= end; column += 2 * lanes) multiply_tile<F, rows, 2>(job, row, column);
  for (; column < end; column += lanes) multiply_tile<F, rows, 1>(job, row, column);
}

/// Covers all rows from `row` on: tall tiles first, then lower ones for what is left.
template <class F, int rows>
void multiply_columns(const ProductJob& job, Index row, Index first, Index end) {
  for (; row + rows <= job.rows; row += rows) multiply_rows<F, rows>(job, row, first, end);
  if constexpr (rows > 1) multiply_columns<F, rows == 6 ? 4 : rows / 2>(job, row, first, end);
}

/// All rows pass over one block of columns while it is in the cache.
template <class F>
void multiply(const ProductJob& job) {
  constexpr Index block_cells = 32768;  // 128 KB
  const Index block = round_up(ceil_div(block_cells, job.cells), 64);
  for (Index first = 0; first < job.columns; first += block) {
    multiply_columns<F, F::tile_rows>(job, 0, first,
                                      first + block < job.columns ? first + block : job.columns);
  }
}

template <class F>
inline constexpr Kernels kernels = {pack<F>, multiply<F>};
