// Vectors of `lanes` 32-bit numbers, in the notation that g++ and clang share. They are copied by the
// builtin, because a fortified memcpy cannot be inlined into every target.

using LaneNumbers = std::make_integer_sequence<int, lanes>;

template <class Vector = Floats>
TINYLM_INLINE Vector load(const float* from) {
  Vector vector;
  __builtin_memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class Vector>
TINYLM_INLINE void store(Vector vector, float* to) {
  __builtin_memcpy(to, &vector, sizeof vector);
}

template <int... lane>
TINYLM_INLINE Ints lanes_below(Index count, std::integer_sequence<int, lane...>) {
  return Ints{lane...} < static_cast<int>(count);
}

/// All ones in the first `count` lanes, and zeros in the rest.
TINYLM_INLINE Ints lanes_below(Index count) { return lanes_below(count, LaneNumbers()); }

/// Reads `count` numbers if that is fewer than a vector, and leaves the other lanes zero.
TINYLM_INLINE Floats load(const float* from, Index count) {
  return count >= lanes ? load(from) : masked_load(from, lanes_below(count));
}

TINYLM_INLINE void store(Floats vector, float* to, Index count) {
  return count >= lanes ? store(vector, to) : masked_store(vector, to, lanes_below(count));
}

TINYLM_INLINE Cells broadcast(const float* cell) {
  std::uint32_t bits;
  __builtin_memcpy(&bits, cell, sizeof bits);
  return Cells{} + bits;
}

TINYLM_INLINE Floats splat(float value) { return Floats(broadcast(&value)); }

template <int distance, class Vector, int... lane>
TINYLM_INLINE Vector swap_lanes(Vector vector, std::integer_sequence<int, lane...>) {
  return __builtin_shufflevector(vector, vector, (lane ^ distance)...);
}

/// Each lane becomes the sum of all lanes.
template <int distance = lanes / 2, class Vector>
TINYLM_INLINE Vector sum_of_lanes(Vector vector) {
  vector += swap_lanes<distance>(vector, LaneNumbers());
  if constexpr (distance > 1) return sum_of_lanes<distance / 2>(vector);
  return vector;
}

TINYLM_INLINE Ints maximum(Ints a, Ints b) { return a > b ? a : b; }

template <int distance = lanes / 2, class Vector>
TINYLM_INLINE Vector maximum_of_lanes(Vector vector) {
  vector = maximum(vector, swap_lanes<distance>(vector, LaneNumbers()));
  if constexpr (distance > 1) return maximum_of_lanes<distance / 2>(vector);
  return vector;
}

/// The even (0) or odd (1) lanes of a, then those of b.
template <int parity, class Vector, int... lane>
TINYLM_INLINE Vector unzip(Vector a, Vector b, std::integer_sequence<int, lane...>) {
  return __builtin_shufflevector(a, b, (2 * lane + parity)...);
}

/// Deals the elements of `count` vectors out to them in turn, like cards. For `lanes` vectors that is a
/// transposition. Each round of unzipping rotates the bits of an element's index by one.
template <class Vector, int count>
TINYLM_INLINE void deal(Vector (&vectors)[count]) {
  TINYLM_FOR(round, __builtin_ctz(count)) {
    Vector next[count];
    TINYLM_FOR(i, count / 2) {
      next[i] = unzip<0>(vectors[2 * i], vectors[2 * i + 1], LaneNumbers());
      next[i + count / 2] = unzip<1>(vectors[2 * i], vectors[2 * i + 1], LaneNumbers());
    }
    TINYLM_FOR(i, count) vectors[i] = next[i];
  }
}

/// Adding this to a small number rounds it to an integer, which appears in the low bits of the sum.
inline constexpr float rounding_shift = 0x1.8p23F;
inline constexpr std::uint32_t rounding_shift_bits = 0x4B400000;
