// Symmetric int8: a weight is a quantized value from −127 to 127, times a scale.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>

#include "tinylm/core/parts/float_scan.hpp"
#include "tinylm/tensor/packed.hpp"

namespace tinylm {

enum class Granularity {
  per_channel,  // each row, which is an output channel, has its own scale
  per_tensor,   // all share one, so a large weight anywhere coarsens every row
};

struct QuantizedMatrix {
  Tensor<std::int8_t> values;  // [rows, columns]
  Tensor<float> scales;        // [1, rows]
};

namespace detail {

/// The scale of a row is its largest magnitude, or `least_magnitude` if that is more, over 127.
template <class = CompiledIfUsed>
QuantizedMatrix quantize_rows(ConstView<float> weights, float least_magnitude, std::string_view name) {
  QuantizedMatrix result = {Tensor<std::int8_t>::scratch(weights.rows(), weights.cols()),
                            {1, weights.rows()}};
  auto rounded = Tensor<float>::scratch(1, weights.cols());
  for (Index row = 0; row < weights.rows(); ++row) {
    const auto values = row_of(weights, row);
    if (!all_finite(std::span(values.data(), values.size()))) {
      throw NumericError("cannot quantize ", name, ": row ", row, " holds a NaN or an infinity");
    }
    constexpr float tiny = 1e-30F;  // keeps the scale of a row of zeros, and its inverse, finite
    const float scale = result.scales(0, row) =
        std::max({values.abs().maxCoeff(), least_magnitude, tiny}) / 127;
    row_of(rounded, 0) = (values * (1 / scale)).rint();
    row_of(result.values, row) = row_of(rounded, 0).cast<std::int8_t>();
  }
  return result;
}

}  // namespace detail

/// No weight moves by more than half its scale. `name` is for the error about a NaN.
inline QuantizedMatrix quantize(ConstView<float> weights, Granularity granularity = Granularity::per_channel,
                                std::string_view name = "the matrix") {
  if (weights.size() == 0) throw ShapeError("quantize: shape ", shape_of(weights), " has no weights");
  const float shared = granularity == Granularity::per_tensor ? weights.cwiseAbs().maxCoeff() : 0;
  const QuantizedMatrix scratch = detail::quantize_rows(weights, shared, name);
  return {scratch.values, scratch.scales};
}

inline Tensor<float> dequantize(const QuantizedMatrix& matrix) {
  check_shape("dequantize", matrix.scales, {1, matrix.values.rows()});
  Tensor<float> weights(matrix.values.rows(), matrix.values.cols());
  for (Index row = 0; row < weights.rows(); ++row) {
    for (Index col = 0; col < weights.cols(); ++col)
      weights(row, col) = matrix.scales(0, row) * static_cast<float>(matrix.values(row, col));
  }
  return weights;
}

}  // namespace tinylm
