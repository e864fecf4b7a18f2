#pragma once

#include <string>

#include "tinylm/nn/gradients.hpp"
#include "tinylm/tensor/formulas/normalize.hpp"

namespace tinylm {

enum class NormKind {
  layer,  // y = (x − mean) / √(variance + ε) · gain + bias
  rms,    // y = x / √(mean(x²) + ε) · gain
};

/// Normalizes each run of `size` columns: a whole row, or each head of a row of queries.
template <class Scalar>
class Norm {
 public:
  /// What `backward` needs from `forward`.
  struct Activations {
    Tensor<Scalar> normalized;     // [rows, columns], before gain and bias
    Tensor<Scalar> inverse_scale;  // [rows, runs]
  };

  Norm(ParameterTable<Scalar>& table, const std::string& name, Index size, NormKind kind = NormKind::layer,
       double epsilon = 1e-5)
      : size_(size),
        epsilon_(static_cast<Scalar>(epsilon)),
        is_centered_(kind == NormKind::layer),
        gain_(&table.add(name + ".weight", Role::gain, {1, size})),
        bias_(is_centered_ ? &table.add(name + ".bias", Role::bias, {1, size}) : nullptr) {}

  /// `y` may be the memory of `x`.
  void forward(ConstView<Scalar> x, Activations& saved, View<Scalar> y) const {
    const Timed timed("norms");
    const Index runs = std::max<Index>(1, x.cols() / size_);
    check_shape(gain_->name, x, {x.rows(), runs * size_});
    check_shape(gain_->name, y, shape_of(x));
    gain_->check_has_values();
    saved.normalized.resize(x.rows(), x.cols());
    saved.inverse_scale.resize(x.rows(), runs);

    for_each_row(x, [&](Index row) {
      for (Index run = 0; run < runs; ++run) {
        auto normalized = part(saved.normalized, row, run);
        saved.inverse_scale(row, run) =
            detail::normalize(part(x, row, run), normalized, is_centered_, epsilon_);
        if (bias_) {
          part(y, row, run) = normalized * part(gain_->value) + part(bias_->value);
        } else {
          part(y, row, run) = normalized * part(gain_->value);
        }
      }
    });
  }

  /// With n the normalized input and dn = dy · gain: dx = (dn − mean(dn) − n · mean(dn · n)) / scale.
  /// RMSNorm lacks the middle term. `dx` may be the memory of `dy`.
  void backward(const Activations& saved, ConstView<Scalar> dy, View<Scalar> dx,
                Gradients<Scalar>& gradients) const {
    const Timed timed("norms");
    check_shape(gain_->name, dy, shape_of(saved.normalized));
    check_shape(gain_->name, dx, shape_of(dy));
    const Index runs = dy.cols() / size_;
    for (Index run = 0; run < runs; ++run) {
      const auto d_run = dy.middleCols(run * size_, size_);
      const auto normalized = saved.normalized.middleCols(run * size_, size_);
      if (!gain_->is_frozen()) add_column_sums<Scalar>(d_run.cwiseProduct(normalized), gradients.of(gain_));
      if (bias_ && !bias_->is_frozen()) add_column_sums<Scalar>(d_run, gradients.of(bias_));
    }

    for_each_row(dy, [&](Index row) {
      for (Index run = 0; run < runs; ++run) {
        const auto normalized = part(saved.normalized, row, run);
        const auto d_normalized = part(dy, row, run) * part(gain_->value);
        const Scalar shift = is_centered_ ? d_normalized.mean() : 0;
        const Scalar stretch = (d_normalized * normalized).mean();
        part(dx, row, run) = (d_normalized - shift - normalized * stretch) * saved.inverse_scale(row, run);
      }
    });
  }

 private:
  template <class AnyMatrix>
  auto part(AnyMatrix& matrix, Index row = 0, Index run = 0) const {
    return row_part(matrix, row, run * size_, size_);
  }

  Index size_;
  Scalar epsilon_;
  bool is_centered_;
  const Parameter<Scalar>* gain_;
  const Parameter<Scalar>* bias_;
};

}  // namespace tinylm
