// The two passes of a softmax. Masks give a ragged end the same arithmetic as the rest.

inline float largest(const float* values, Index count) {
  const Floats first = splat(values[0]);
  Floats even = first;
  Floats odd = first;
  Index i = 0;
  for (; i + 2 * lanes <= count; i += 2 * lanes) {
    even = maximum(even, load(values + i));
    odd = maximum(odd, load(values + i + lanes));
  }
  for (; i < count; i += lanes)
    even = maximum(even, lanes_below(count - i) ? load(values + i, count - i) : first);
  return maximum_of_lanes(maximum(even, odd))[0];
}

/// eˣ = 2ⁿ · 2ᶠ, where n is the integer nearest x·log₂e and a polynomial gives 2ᶠ for |f| ≤ ½. A NaN stays
/// one.
TINYLM_INLINE Floats exponential(Floats x) {
  constexpr float log2_e = 1.44269504F;
  constexpr float coefficients[] = {0.00132647269F, 0.00967151266F, 0.0555073374F,
                                    0.240222421F,   0.693146978F,   1};
  x = maximum(splat(-60), x);  // anything less is nothing, and would lead to slow subnormal products
  const Cells n = Cells(fused_multiply_add(x, splat(log2_e), splat(rounding_shift))) - rounding_shift_bits;
  const Floats f = fused_multiply_add(x, splat(log2_e), -__builtin_convertvector(Ints(n), Floats));
  Floats power = splat(coefficients[0]);
  TINYLM_UNROLL
  for (int i = 1; i < 6; ++i) power = fused_multiply_add(power, f, splat(coefficients[i]));
  return power * Floats((n + 127) << 23);
}

inline float exponentiate(float* values, Index count, float shift) {
  Floats sum = {};
  Index i = 0;
  for (; i + lanes <= count; i += lanes) {
    __builtin_prefetch(values + count + i, 1, 2);  // the next row, which a loss finds far from the core
    const Floats result = exponential(load(values + i) - shift);
    store(result, values + i);
    sum += result;
  }
  if (i < count) {
    const Floats result = exponential(load(values + i, count - i) - shift);
    store(result, values + i, count - i);
    sum += Floats(Ints(result) & lanes_below(count - i));
  }
  return sum_of_lanes(sum)[0];
}
