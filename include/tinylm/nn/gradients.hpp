#pragma once

#include <vector>

#include "tinylm/nn/parameter_table.hpp"

namespace tinylm {

/// Each parameter's `.grad`: d(loss)/d(weight). Backward passes add to it, so several batches accumulate.
template <class Scalar>
class Gradients {
 public:
  explicit Gradients(const ParameterTable<Scalar>& table) : tensors_(table.size()) {
    table.check_trainable("computing gradients");
    for (Index id = 0; id < table.size(); ++id) {
      if (!table[id].is_frozen()) tensors_[id].resize(table[id].shape.rows, table[id].shape.cols);
    }
  }

  /// Empty for a frozen parameter.
  Tensor<Scalar>& operator[](Index id) { return tensors_.at(id); }
  const Tensor<Scalar>& operator[](Index id) const { return tensors_.at(id); }

  Tensor<Scalar>& of(const Parameter<Scalar>* parameter) {
    if (parameter->is_frozen()) {
      throw ConfigError("'", parameter->name, "' is frozen and has no gradient: its layer's `backward` must ",
                        "skip it if `is_frozen()`");
    }
    if (parameter->id >= std::ssize(tensors_))
      throw ConfigError("'", parameter->name, "' was added to its table after these gradients were made");
    return tensors_[parameter->id];
  }

  void set_zero() {
    for (Tensor<Scalar>& tensor : tensors_) tensor.setZero();
  }

 private:
  std::vector<Tensor<Scalar>> tensors_;
};

}  // namespace tinylm
