// Rewrites y = x·Wᵀ so that int8 loses less of it. A scale is 1/127 of the largest value that shares
// it, so outliers are what cost precision, and real models have them in weights and activations alike.
//
//   W = center + W'·R·diag(spread),  so  x·Wᵀ = x·center + (R·(x ∘ spread))·W'ᵀ
//
// R is a Hadamard rotation of each whole run of 64 features, which shares an outlier out over the run. It is
// its own inverse. `center` and `spread` are each feature's mean and standard deviation over the rows, and
// only vocabulary tables have them: GPT-2's head meets huge activations with weights that barely differ
// between tokens, and those differences would be rounded away.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "tinylm/tensor/matmul.hpp"

namespace tinylm {

/// Hadamard rotation, as in QuaRot, and for a vocabulary table centring too.
class HadamardRotation {
 public:
  /// [2, features]: center, then spread. Empty if there is only the rotation.
  Tensor<float> statistics;

  /// Sets the statistics from some of W's rows: sample(i) gives a few of them for each i below `count`.
  void measure(Index features, Index count, BlockSource sample) {
    std::vector<double> sums(features), squares(features);
    double rows_seen = 0;
    for (Index i = 0; i < count; ++i) {
      const Tensor<float> rows = sample(i);
      for (Index row = 0; row < rows.rows(); ++row, ++rows_seen) {
        for (Index j = 0; j < features; ++j) {
          const double weight = rows(row, j);
          sums[j] += weight;
          squares[j] += weight * weight;
        }
      }
    }
    const auto mean = [&](Index j) { return sums[j] / rows_seen; };
    const auto variance = [&](Index j) { return std::max(squares[j] / rows_seen - mean(j) * mean(j), 0.0); };
    double usual_variance = 1e-30;
    for (Index j = 0; j < features; ++j) usual_variance += variance(j) / static_cast<double>(features);
    statistics.resize(2, features);
    for (Index j = 0; j < features; ++j) {
      statistics(0, j) = static_cast<float>(mean(j));
      // Relative, and with a floor, so that a feature that is constant in the sample stays harmless.
      statistics(1, j) = static_cast<float>(std::sqrt(std::max(variance(j) / usual_variance, 1e-4)));
    }
  }

  /// Rows of W become rows of W'.
  void apply_to_weights(View<float> rows) const {
    for (Index row = 0; row < rows.rows(); ++row) {
      auto weights = row_of(rows, row);
      if (has_statistics()) weights = (weights - center()) / spread();
      instruction_set().rows.rotate(weights.data(), weights.size());
    }
  }

  /// A row of W' becomes the row of W.
  void restore(float* row, Index features) const {
    instruction_set().rows.rotate(row, features);
    auto weights = Eigen::Array<float, 1, Eigen::Dynamic>::Map(row, features);
    if (has_statistics()) weights = weights * spread() + center();
  }

  /// y = x·Wᵀ + bias, given W'ᵀ. The product rotates each run of x as it quantizes it.
  void multiply(ConstView<float> x, const PackedView<float>& transpose, View<float> y,
                const float* bias) const {
    const ProductOptions<float> options = {.bias = bias, .rotate_left = true};
    if (!has_statistics()) return tinylm::multiply(x, transpose, y, options);
    auto inputs = Tensor<float>::scratch(x.rows(), x.cols());
    for_each_row(x, [&](Index row) { row_of(inputs, row) = row_of(x, row) * spread(); });
    tinylm::multiply(inputs, transpose, y, options);
    for_each_row(y, [&](Index row) { row_of(y, row) += (row_of(x, row) * center()).sum(); });
  }

 private:
  using Row = Eigen::Map<const Eigen::Array<float, 1, Eigen::Dynamic>>;

  bool has_statistics() const { return statistics.size() > 0; }
  Row center() const { return row_of(statistics, 0); }
  Row spread() const { return row_of(statistics, 1); }
};

}  // namespace tinylm
