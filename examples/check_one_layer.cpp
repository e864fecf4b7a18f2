// One layer on its own: run it forward and backward, and check the gradients against finite differences.
#include <iostream>
#include <tinylm/nn/feed_forward.hpp>
#include <tinylm/nn/initialize.hpp>
#include <tinylm/train/gradient_check.hpp>

int main() {
  using namespace tinylm;
  ParameterTable<double> table;
  const FeedForward<double> layer(table, "layer", {.width = 4, .hidden = 16});
  initialize(table, {.seed = 1});

  Tensor<double> x(Matrix<double>::Random(3, 4));  // three tokens of four features
  Tensor<double> y(3, 4);
  FeedForward<double>::Activations saved;
  const auto loss = [&] {
    layer.forward(x, saved, y);
    return y.squaredNorm() / 2;  // so d(loss)/dy is y
  };

  Gradients<double> gradients(table);
  Tensor<double> dx(3, 4);
  std::cout << "loss " << loss() << "\n";
  layer.backward(x, saved, y, dx, gradients);

  GradientCheck check = check_gradients(table, gradients, loss);
  check.include(check_gradient("x", x, dx, loss));
  std::cout << "largest relative error " << check.relative_error << ", in " << check.worst << "\n";
  return check.relative_error < 1e-5 ? 0 : 1;
}
