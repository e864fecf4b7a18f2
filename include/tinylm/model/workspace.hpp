#pragma once

#include <any>

#include "tinylm/tensor/tensor.hpp"

namespace tinylm {

/// The memory of a pass. Each thread that uses a model brings its own, and reuses it to allocate nothing.
template <class Scalar>
class Workspace {
 public:
  Tensor<Scalar> hidden;  // [rows, width], the residual stream
  Tensor<Scalar> logits;  // [rows, vocabulary]

  /// What a model keeps between its forward and its backward pass, in a structure of its own.
  template <class Activations>
  Activations& activations() {
    auto* kept = std::any_cast<Activations>(&activations_);
    return kept != nullptr ? *kept : activations_.template emplace<Activations>();
  }

 private:
  std::any activations_;
};

}  // namespace tinylm
