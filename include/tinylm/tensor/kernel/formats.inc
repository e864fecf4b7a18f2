// What differs between formats: how values become cells, and the multiply-accumulate step.
// An instruction set that has a dot-product instruction derives from these and replaces that step.

struct F32 {
  static constexpr int values = 1;
  static constexpr int tile_rows = 6;

  static TINYLM_INLINE Cells encode(const Floats (&value)[values]) { return Cells(value[0]); }

  static TINYLM_INLINE Floats multiply_add(Cells a, Cells b, Floats sum) {
    return fused_multiply_add(Floats(a), Floats(b), sum);
  }
};

/// A bf16 is the upper half of an f32. The earlier of a cell's two values is in its lower half.
struct Bf16 {
  static constexpr int values = 2;
  static constexpr int tile_rows = 4;  // the widened operands need registers too
  static constexpr std::uint32_t upper = 0xFFFF0000;

  static TINYLM_INLINE Cells round_to_nearest_even(Cells bits) { return bits + 0x7FFF + (bits >> 16 & 1); }

  static TINYLM_INLINE Cells encode(const Floats (&value)[values]) {
    return round_to_nearest_even(Cells(value[0])) >> 16 | (round_to_nearest_even(Cells(value[1])) & upper);
  }

  static TINYLM_INLINE Floats multiply_add(Cells a, Cells b, Floats sum) {
    sum = fused_multiply_add(Floats(a & upper), Floats(b & upper), sum);
    return fused_multiply_add(Floats(a << 16), Floats(b << 16), sum);
  }
};
