#pragma once

#include <vector>

#include "tinylm/nn/parameter_table.hpp"

namespace tinylm {

/// d(loss)/d(weight) for each parameter of a table. Backward passes add to it, so several batches accumulate.
template <class Scalar>
class Gradients {
 public:
  explicit Gradients(const ParameterTable<Scalar>& table) {
    table.check_trainable("computing gradients");
    for (Index id = 0; id < table.size(); ++id)
      tensors_.emplace_back(table[id].shape.rows, table[id].shape.cols);
  }

  Tensor<Scalar>& operator[](Index id) { return tensors_.at(id); }
  const Tensor<Scalar>& operator[](Index id) const { return tensors_.at(id); }
  Tensor<Scalar>& of(const Parameter<Scalar>* parameter) { return (*this)[parameter->id]; }

  void set_zero() {
    for (Tensor<Scalar>& tensor : tensors_) tensor.setZero();
  }

 private:
  std::vector<Tensor<Scalar>> tensors_;
};

}  // namespace tinylm
