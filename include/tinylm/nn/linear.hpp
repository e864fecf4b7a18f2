#pragma once

#include <string>

#include "tinylm/nn/gradients.hpp"
#include "tinylm/tensor/matmul.hpp"

namespace tinylm {

/// torch.nn.Linear: y = x·Wᵀ + b
template <class Scalar>
class Linear {
 public:
  Linear(ParameterTable<Scalar>& table, const std::string& name, Index inputs, Index outputs,
         bool has_bias = true)
      : weight_(&table.add(name + ".weight", Role::matrix, {outputs, inputs}, inputs)),
        bias_(has_bias ? &table.add(name + ".bias", Role::bias, {1, outputs}, inputs) : nullptr) {}

  /// The layer whose result a block adds to its residual stream.
  static Linear ending_a_branch(ParameterTable<Scalar>& table, const std::string& name, Index inputs,
                                Index outputs, bool has_bias = true) {
    const Linear layer(table, name, inputs, outputs, has_bias);
    table[layer.weight().id].ends_a_branch = true;
    return layer;
  }

  /// A layer without a bias over a weight that is already registered.
  explicit Linear(const Parameter<Scalar>& weight) : weight_(&weight) {}

  const Parameter<Scalar>& weight() const { return *weight_; }
  Index inputs() const { return weight_->shape.cols; }
  Index outputs() const { return weight_->shape.rows; }
  /// f32 or bf16: of the products between activations that go with this layer.
  Format format() const { return activation_format(weight_->storage().format); }

  /// x [rows, inputs] → y [rows, outputs]
  void forward(ConstView<Scalar> x, View<Scalar> y) const {
    const Timed timed(operation());
    weight_->check_has_values();
    check_shape(weight_->name, x, {x.rows(), inputs()});
    weight_->packed().multiply(x, y, bias_ ? bias_->value.data() : nullptr);
  }

  /// dW += dyᵀ·x, db += Σ dy, dx = dy·W. `dx` comes last, so it may be the memory of `x`.
  void backward(ConstView<Scalar> x, ConstView<Scalar> dy, View<Scalar> dx,
                Gradients<Scalar>& gradients) const {
    const Timed timed(operation());
    weight_->check_has_values();
    check_shape(weight_->name, dy, {x.rows(), outputs()});
    if (!weight_->is_frozen()) {
      multiply(dy.transpose(), PackedMatrix<Scalar>::scratch(format(), x), gradients.of(weight_),
               accumulate<Scalar>);
    }
    if (bias_ && !bias_->is_frozen()) add_column_sums<Scalar>(dy, gradients.of(bias_));
    weight_->packed().multiply_backward(dy, dx);
  }

 private:
  const char* operation() const { return weight_->role == Role::head ? "head products" : "block products"; }

  const Parameter<Scalar>* weight_;
  const Parameter<Scalar>* bias_ = nullptr;
};

}  // namespace tinylm
