// The activation layer: y = x · gate(x), and dx = dy · (gate(x) + x · gate'(x)).
#pragma once

#include "tinylm/tensor/formulas/gates.hpp"
#include "tinylm/tensor/rows.hpp"

namespace tinylm {

enum class ActivationKind {
  gelu,
  gelu_tanh,
  swiglu,  // the input is two halves [a, b], and the output is silu(a) · b
};

template <class Scalar>
class Activation {
 public:
  explicit Activation(ActivationKind kind) : kind_(kind) {}

  /// How many input columns make one output column.
  Index fan_in() const { return is_gated() ? 2 : 1; }

  void forward(ConstView<Scalar> x, View<Scalar> y) const {
    const Index size = y.cols();
    check_shape("activation", x, {y.rows(), fan_in() * size});
    for_each_row_with_function(y, [&](auto function, Index row) {
      const auto a = row_part(x, row, 0, size);
      row_of(y, row) = a * function.gate(a);
      if (is_gated()) row_of(y, row) *= row_part(x, row, size, size);
    });
  }

  /// `dx` may be the memory of `x`.
  void backward(ConstView<Scalar> x, ConstView<Scalar> dy, View<Scalar> dx) const {
    const Index size = dy.cols();
    check_shape("activation", x, {dy.rows(), fan_in() * size});
    check_shape("activation", dx, shape_of(x));
    for_each_row_with_function(dy, [&](auto function, Index row) {
      auto scratch = Tensor<Scalar>::scratch(2, size);
      auto gate = row_of(scratch, 0);
      auto d_a = row_of(scratch, 1);
      const auto a = row_part(x, row, 0, size);
      gate = function.gate(a);
      d_a = row_of(dy, row) * (gate + a * function.gate_slope(a, gate));
      if (is_gated()) {
        d_a *= row_part(x, row, size, size);
        row_part(dx, row, size, size) = row_of(dy, row) * a * gate;
      }
      row_part(dx, row, 0, size) = d_a;
    });
  }

 private:
  bool is_gated() const { return kind_ == ActivationKind::swiglu; }

  template <class AnyMatrix, class Visit>
  void for_each_row_with_function(const AnyMatrix& matrix, const Visit& visit) const {
    const Timed timed("activations");
    for_each_row(matrix, [&](Index row) {
      if (kind_ == ActivationKind::gelu) return visit(Gelu<Scalar>(), row);
      if (kind_ == ActivationKind::gelu_tanh) return visit(TanhGelu<Scalar>(), row);
      return visit(Silu<Scalar>(), row);
    });
  }

  ActivationKind kind_;
};

}  // namespace tinylm
