// The Walsh-Hadamard transform, for tensor/formats/hadamard_rotation.hpp.

/// Replaces each pair of lanes `distance` apart by their sum and their difference, then does half the
/// distance.
template <int distance = lanes / 2, int... lane>
TINYLM_INLINE Floats mix_lanes(Floats x, std::integer_sequence<int, lane...> numbers) {
  x = fused_multiply_add(x, Floats{((lane & distance) == 0 ? 1.0F : -1.0F)...},
                         swap_lanes<distance>(x, numbers));
  if constexpr (distance > 1) return mix_lanes<distance / 2>(x, numbers);
  return x;
}

/// The 64 values of one int8 group.
inline constexpr int group_vectors = 64 / lanes;

TINYLM_INLINE void rotate_group(Floats (&x)[group_vectors]) {
  TINYLM_FOR(round, __builtin_ctz(group_vectors)) TINYLM_FOR(v, group_vectors) {
    const int partner = v | 1 << round;
    if (partner == v) continue;
    const Floats sum = x[v] + x[partner];
    x[partner] = x[v] - x[partner];
    x[v] = sum;
  }
  TINYLM_FOR(v, group_vectors) x[v] = mix_lanes(x[v], LaneNumbers()) * 0.125F;  // 1/√64 keeps lengths
}

inline void rotate(float* values, Index count) {
  for (Index first = 0; first + 64 <= count; first += 64) {
    Floats x[group_vectors];
    TINYLM_FOR(v, group_vectors) x[v] = load(values + first + v * lanes);
    rotate_group(x);
    TINYLM_FOR(v, group_vectors) store(x[v], values + first + v * lanes);
  }
}
