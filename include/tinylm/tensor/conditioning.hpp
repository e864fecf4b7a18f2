// Rewrites y = x·Wᵀ so that int8 loses less of it. A step is 1/127 of the largest value that shares its
// scale, so outliers are what cost precision, and real models have them in weights and activations alike.
//
//   W = center + W'·R·diag(spread),  so  x·Wᵀ = x·center + (R·(x ∘ spread))·W'ᵀ
//
// R is a Hadamard rotation of each whole run of 64 features, which shares an outlier out over the run. It is
// its own inverse. `center` and `spread` are each feature's mean and standard deviation over the rows, and
// only vocabulary tables have them: GPT-2's head meets huge activations with weights that barely differ
// between tokens, and those differences would be rounded away.
#pragma once

#include "tinylm/tensor/matmul.hpp"

namespace tinylm {

class Conditioning {
 public:
  /// [2, features]: center, then spread. Empty if there is only the rotation.
  Tensor<float> statistics;

  /// Sets the statistics from some of W's rows: sample(i) gives a few of them for each i below `count`.
  template <class Sample>
  void measure(Index features, Index count, const Sample& sample) {
    Tensor<double> sums(2, features);
    double rows_seen = 0;
    for (Index i = 0; i < count; ++i) {
      const Tensor<float> rows = sample(i);
      for (Index row = 0; row < rows.rows(); ++row, ++rows_seen) {
        row_of(sums, 0) += row_of(rows, row).template cast<double>();
        row_of(sums, 1) += row_of(rows, row).template cast<double>().square();
      }
    }
    const auto mean = row_of(sums, 0) / rows_seen;
    const auto variance = (row_of(sums, 1) / rows_seen - mean.square()).max(0.0);
    statistics.resize(2, features);
    row_of(statistics, 0) = mean.cast<float>();
    // Relative, and with a floor, so that a feature that is constant in the sample stays harmless.
    row_of(statistics, 1) = (variance / (variance.mean() + 1e-30)).max(1e-4).sqrt().cast<float>();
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
