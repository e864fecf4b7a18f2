// Activation functions. Each is x · gate(x) for a gate that rises from 0 to 1, so its slope is
// gate(x) + x · gate'(x). They take Eigen arrays and return expressions.
#pragma once

#include <numbers>

#include "tinylm/tensor/shape.hpp"

namespace tinylm {

/// The gate is the normal distribution function Φ.
template <class Scalar>
struct Gelu {
  static constexpr Scalar half = 0.5;
  static constexpr Scalar inverse_sqrt2 = 1 / std::numbers::sqrt2_v<Scalar>;
  static constexpr Scalar peak_density = inverse_sqrt2 * std::numbers::inv_sqrtpi_v<Scalar>;

  static auto gate(const auto& x) { return half + half * (x * inverse_sqrt2).erf(); }
  static auto gate_slope(const auto& x, const auto& /*gate*/) {
    return peak_density * (-half * x.square()).exp();
  }
};

/// GPT-2's approximation of it: ½ + ½ tanh(√(2/π) · (x + 0.044715 x³)).
template <class Scalar>
struct TanhGelu {
  static constexpr Scalar half = 0.5;
  static constexpr Scalar linear = std::numbers::sqrt2_v<Scalar> * std::numbers::inv_sqrtpi_v<Scalar>;
  static constexpr Scalar cubic = linear * static_cast<Scalar>(0.044715);

  static auto gate(const auto& x) { return half + half * (x * (linear + cubic * x.square())).tanh(); }
  static auto gate_slope(const auto& x, const auto& gate) {
    // Past ±5 the gate is flat, but on Arm it stops a rounding error short of 0 and 1, which x² would
    // magnify.
    return gate * (Scalar{1} - gate) * (2 * linear + 6 * cubic * x.square().min(Scalar{25}));
  }
};

/// The gate is the logistic function, written with tanh so that it cannot overflow.
template <class Scalar>
struct Silu {
  static constexpr Scalar half = 0.5;

  static auto gate(const auto& x) { return half + half * (half * x).tanh(); }
  static auto gate_slope(const auto& /*x*/, const auto& gate) { return gate * (Scalar{1} - gate); }
};

}  // namespace tinylm
