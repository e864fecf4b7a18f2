// Vectors of `lanes` 32-bit numbers, in the notation that g++ and clang share.
// Included once in each instruction set's namespace, after `lanes`, `registers` and `fused_multiply_add`.

using Floats = float __attribute__((vector_size(lanes * 4)));
using Cells = std::uint32_t __attribute__((vector_size(lanes * 4)));

/// Reads `count` numbers if that is fewer than a vector, and leaves the other lanes zero.
template <class Vector = Floats>
TINYLM_INLINE Vector load(const float* from, Index count = lanes) {
  if (count >= lanes) {
    Vector whole;
    std::memcpy(&whole, from, sizeof whole);
    return whole;
  }
  Vector part = {};
  if (count > 0) std::memcpy(&part, from, count * sizeof(float));
  return part;
}

template <class Vector>
TINYLM_INLINE void store(Vector vector, float* to, Index count = lanes) {
  if (count >= lanes) {
    std::memcpy(to, &vector, sizeof vector);
  } else {
    const Vector part = vector;
    std::memcpy(to, &part, count * sizeof(float));
  }
}

TINYLM_INLINE Cells broadcast(const float* cell) {
  std::uint32_t bits;
  std::memcpy(&bits, cell, sizeof bits);
  return Cells{} + bits;
}

/// The even (0) or odd (1) lanes of a, then those of b.
template <int parity, class Vector, int... lane>
TINYLM_INLINE Vector unzip(Vector a, Vector b, std::integer_sequence<int, lane...>) {
  return __builtin_shufflevector(a, b, (2 * lane + parity)...);
}

template <int parity, class Vector>
TINYLM_INLINE Vector unzip(Vector a, Vector b) {
  return unzip<parity>(a, b, std::make_integer_sequence<int, lanes>());
}

/// Unzipping rotates the bits of an element's index by one, so log2(lanes) rounds swap row and column.
TINYLM_INLINE void transpose(Cells (&square)[lanes]) {
  TINYLM_UNROLL
  for (int round = 0; round < __builtin_ctz(lanes); ++round) {
    Cells next[lanes];
    TINYLM_UNROLL
    for (int i = 0; i < lanes / 2; ++i) {
      next[i] = unzip<0>(square[2 * i], square[2 * i + 1]);
      next[i + lanes / 2] = unzip<1>(square[2 * i], square[2 * i + 1]);
    }
    TINYLM_UNROLL
    for (int i = 0; i < lanes; ++i) square[i] = next[i];
  }
}
