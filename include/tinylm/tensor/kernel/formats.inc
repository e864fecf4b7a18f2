// What differs between formats: how values become cells, and the multiply-accumulate step.
// An instruction set that has a dot-product instruction derives from these and replaces that step.

struct F32 {
  using Sum = Floats;
  static constexpr int values = 1;
  static constexpr int tile_rows = tallest_tile;
  static constexpr Index run_cells = 64;  // the kernel's inner loop
  // One long sum would round away too much of GPT-2's large logits.
  static constexpr bool sums_each_run = true;

  static TINYLM_INLINE Cells encode(const Floats (&value)[values]) { return Cells(value[0]); }

  static TINYLM_INLINE Sum multiply_add(Cells a, Cells b, Sum sum) {
    return fused_multiply_add(Floats(a), Floats(b), sum);
  }
};

/// A bf16 is the upper half of an f32. The earlier of a cell's two values is in its lower half.
struct Bf16 {
  using Sum = Floats;
  static constexpr int values = 2;
  static constexpr int tile_rows = 4;  // the widened operands need registers too
  static constexpr Index run_cells = 16;
  static constexpr bool sums_each_run = false;
  static constexpr std::uint32_t upper = 0xFFFF0000;

  static TINYLM_INLINE Cells round_to_nearest_even(Cells bits) { return bits + 0x7FFF + (bits >> 16 & 1); }

  static TINYLM_INLINE Cells encode(const Floats (&value)[values]) {
    return round_to_nearest_even(Cells(value[0])) >> 16 | (round_to_nearest_even(Cells(value[1])) & upper);
  }

  static TINYLM_INLINE Sum multiply_add(Cells a, Cells b, Sum sum) {
    sum = fused_multiply_add(Floats(a & upper), Floats(b & upper), sum);
    return fused_multiply_add(Floats(a << 16), Floats(b << 16), sum);
  }
};

/// Signed bytes on the left and unsigned ones on the right, summed exactly in 32 bits.
struct Int8 {
  using Sum = Ints;
  static constexpr int values = 4;
  static constexpr int tile_rows = 4;
  static constexpr Index run_cells = group_cells;
  static constexpr bool sums_each_run = true;    // each has its own scale
  static constexpr bool sums_the_offset = true;  // so a sum starts from what undoes it

  /// The values have `rounding_shift` added.
  static TINYLM_INLINE Cells encode(const Floats (&value)[values]) {
    return (Cells(value[0]) & 0xFF) | (Cells(value[1]) & 0xFF) << 8 | (Cells(value[2]) & 0xFF) << 16 |
           Cells(value[3]) << 24;
  }

  /// Widens the even and the odd bytes to 16 bits. AVX2's instruction for bytes would saturate.
  static TINYLM_INLINE Sum multiply_add(Cells a, Cells b, Sum sum) {
    constexpr std::uint32_t even = 0x00FF00FF;
    return sum + multiply_pairs(Shorts(a << 8) >> 8, Shorts(b & even)) +
           multiply_pairs(Shorts(a) >> 8, Shorts(b >> 8 & even));
  }
};

template <class F>
// NOLINTNEXTLINE(readability-redundant-typename): a template argument needs it
inline constexpr bool is_quantized = std::is_same_v<typename F::Sum, Ints>;
