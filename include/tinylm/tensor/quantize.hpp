// Symmetric int8: a weight is stored as a whole number of steps from −127 to 127, beside the size of a step.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "tinylm/core/parts/float_scan.hpp"
#include "tinylm/tensor/packed.hpp"

namespace tinylm {

enum class Granularity {
  per_channel,  // each row, which is an output channel, has its own step
  per_tensor,   // all share one, so a large weight anywhere coarsens every row
};

struct QuantizedMatrix {
  Tensor<std::int8_t> steps;  // [rows, columns]
  Tensor<float> scales;       // [1, rows]
};

namespace detail {

/// The step of a row is its largest magnitude, or `least_magnitude` if that is more, over 127.
inline QuantizedMatrix quantize_rows(ConstView<float> weights, float least_magnitude, std::string_view name) {
  QuantizedMatrix result = {Tensor<std::int8_t>::scratch(weights.rows(), weights.cols()),
                            {1, weights.rows()}};
  auto rounded = Tensor<float>::scratch(1, weights.cols());
  for (Index row = 0; row < weights.rows(); ++row) {
    const auto values = row_of(weights, row);
    if (!all_finite(std::span(values.data(), values.size()))) {
      throw NumericError("cannot quantize ", name, ": row ", row, " holds a NaN or an infinity");
    }
    constexpr float tiny = 1e-30F;  // keeps the step of a row of zeros, and its inverse, finite
    const float scale = result.scales(0, row) =
        std::max({values.abs().maxCoeff(), least_magnitude, tiny}) / 127;
    row_of(rounded, 0) = (values * (1 / scale)).rint();
    row_of(result.steps, row) = row_of(rounded, 0).cast<std::int8_t>();
  }
  return result;
}

}  // namespace detail

/// No weight moves by more than half a step. `name` is for the error about a NaN.
inline QuantizedMatrix quantize(ConstView<float> weights, Granularity granularity = Granularity::per_channel,
                                std::string_view name = "the matrix") {
  if (weights.size() == 0) throw ShapeError("quantize: shape ", shape_of(weights), " has no weights");
  const float shared = granularity == Granularity::per_tensor ? weights.cwiseAbs().maxCoeff() : 0;
  const QuantizedMatrix scratch = detail::quantize_rows(weights, shared, name);
  return {scratch.steps, scratch.scales};
}

inline Tensor<float> dequantize(const QuantizedMatrix& matrix) {
  check_shape("dequantize", matrix.scales, {1, matrix.steps.rows()});
  Tensor<float> weights(matrix.steps.rows(), matrix.steps.cols());
  for (Index row = 0; row < weights.rows(); ++row) {
    for (Index col = 0; col < weights.cols(); ++col)
      weights(row, col) = matrix.scales(0, row) * static_cast<float>(matrix.steps(row, col));
  }
  return weights;
}

/// Packs Wᵀ for a matrix W that is too large to hold in f32: block(i) gives its i-th `block_rows` rows.
inline void quantize_into(const PackedView<float>& transpose, Index blocks, Index block_rows,
                          BlockSource block, Granularity granularity, std::string_view name) {
  std::vector<float> magnitudes(blocks);
  if (granularity == Granularity::per_tensor) {
    parallel_for(blocks, [&](Index i) { magnitudes[i] = block(i).cwiseAbs().maxCoeff(); });
  }
  const float shared = *std::max_element(magnitudes.begin(), magnitudes.end());
  parallel_for(blocks, [&](Index i) {
    const QuantizedMatrix rows = detail::quantize_rows(block(i), shared, name);
    transpose.write_quantized(rows.steps, rows.scales, i * block_rows);
  });
}

}  // namespace tinylm
