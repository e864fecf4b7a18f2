#pragma once

#include <string>

#include "tinylm/nn/activation.hpp"
#include "tinylm/nn/linear.hpp"

namespace tinylm {

struct FeedForwardOptions {
  Index width = 0;
  Index hidden = 0;
  ActivationKind activation = ActivationKind::gelu;
  bool has_bias = true;
};

/// y = down(activation(up(x))): the part of a block that works on each token alone.
template <class Scalar>
class FeedForward {
 public:
  struct Activations {
    Tensor<Scalar> widened;    // [rows, hidden], or twice that for SwiGLU
    Tensor<Scalar> activated;  // [rows, hidden]
  };

  FeedForward(ParameterTable<Scalar>& table, const std::string& name, const FeedForwardOptions& options)
      : activation_(options.activation),
        up_(table, name + ".up", options.width, options.hidden * activation_.fan_in(), options.has_bias),
        down_(Linear<Scalar>::ending_a_branch(table, name + ".down", options.hidden, options.width,
                                              options.has_bias)) {}

  /// x [rows, width] → y [rows, width]
  void forward(ConstView<Scalar> x, Activations& saved, View<Scalar> y) const {
    saved.widened.resize(x.rows(), up_.outputs());
    saved.activated.resize(x.rows(), down_.inputs());
    up_.forward(x, saved.widened);
    activation_.forward(saved.widened, saved.activated);
    down_.forward(saved.activated, y);
  }

  /// Each activation is overwritten by its own gradient, which keeps the pass in the cache.
  void backward(ConstView<Scalar> x, Activations& saved, ConstView<Scalar> dy, View<Scalar> dx,
                Gradients<Scalar>& gradients) const {
    Tensor<Scalar>& d_activated = saved.activated;
    Tensor<Scalar>& d_widened = saved.widened;
    down_.backward(saved.activated, dy, d_activated, gradients);
    activation_.backward(saved.widened, d_activated, d_widened);
    up_.backward(x, d_widened, dx, gradients);
  }

 private:
  Activation<Scalar> activation_;
  Linear<Scalar> up_;
  Linear<Scalar> down_;
};

}  // namespace tinylm
