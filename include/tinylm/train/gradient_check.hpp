// Checks a backward pass against central differences: (f(w + h) − f(w − h)) / 2h. It needs `double`.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>

#include "tinylm/nn/gradients.hpp"

namespace tinylm {

struct GradientCheck {
  double relative_error = 0;  // ‖analytic − numeric‖ / (‖analytic‖ + ‖numeric‖) of the worst tensor
  std::string worst = {};     // that tensor's name

  void include(const GradientCheck& other) {
    if (other.relative_error >= relative_error) *this = other;
  }
};

/// Compares `analytic` with the slope of loss() along each element of `values`, which loss() must read.
template <class LossFunction>
GradientCheck check_gradient(const std::string& name, View<double> values, ConstView<double> analytic,
                             const LossFunction& loss, double step = 1e-5) {
  check_shape("gradient check of " + name, analytic, shape_of(values));
  Tensor<double> numeric(values.rows(), values.cols());
  for (Index row = 0; row < values.rows(); ++row) {
    for (Index col = 0; col < values.cols(); ++col) {
      const double original = values(row, col);
      values(row, col) = original + step;
      const double above = loss();
      values(row, col) = original - step;
      const double below = loss();
      values(row, col) = original;
      numeric(row, col) = (above - below) / (2 * step);
    }
  }
  // Where the true gradient is zero, the differences are rounding noise and a ratio would mean nothing.
  const double error = (analytic - numeric).norm() / std::max(analytic.norm() + numeric.norm(), step * 100);
  return {is_finite(error) ? error : std::numeric_limits<double>::max(), name};
}

/// The same for every parameter of a table that is not frozen.
template <class LossFunction>
GradientCheck check_gradients(ParameterTable<double>& table, const Gradients<double>& analytic,
                              const LossFunction& loss, double step = 1e-5) {
  GradientCheck result;
  for (Index id = 0; id < table.size(); ++id) {
    Parameter<double>& parameter = table[id];
    if (parameter.is_frozen()) continue;
    const auto repacked_loss = [&] {
      parameter.repack();
      return loss();
    };
    result.include(check_gradient(parameter.name, parameter.value, analytic[id], repacked_loss, step));
    parameter.repack();
  }
  return result;
}

}  // namespace tinylm
