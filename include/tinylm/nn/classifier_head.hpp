#pragma once

#include <string>

#include "tinylm/nn/linear.hpp"
#include "tinylm/nn/segments.hpp"

namespace tinylm {

/// A sequence-classification head: mean pooling over each sequence's tokens, then a linear layer.
template <class Scalar>
class ClassifierHead {
 public:
  struct Activations {
    Tensor<Scalar> pooled;  // [sequences, width]
  };

  ClassifierHead(ParameterTable<Scalar>& table, const std::string& name, Index width, Index classes)
      : linear_(table, name, width, classes) {}

  /// x [rows, width] → logits [sequences, classes]
  void forward(ConstView<Scalar> x, const Segments<Scalar>& segments, Activations& saved,
               View<Scalar> logits) const {
    check_shape("classifier head", x, {segments.rows(), linear_.inputs()});
    saved.pooled.resize(segments.size(), x.cols());
    for (Index i = 0; const Segment<Scalar>& sequence : segments) {
      auto mean = row_of(saved.pooled, i++);
      mean.setZero();
      for (Index row = 0; row < sequence.rows; ++row) mean += row_of(x, sequence.first_row + row);
      mean /= static_cast<Scalar>(sequence.rows);
    }
    linear_.forward(saved.pooled, logits);
  }

  /// Each token gets an equal share of its sequence's gradient. `dx` may be the memory of `x`.
  void backward(const Segments<Scalar>& segments, Activations& saved, ConstView<Scalar> d_logits,
                View<Scalar> dx, Gradients<Scalar>& gradients) const {
    check_shape("classifier head", dx, {segments.rows(), linear_.inputs()});
    check_shape("classifier head", saved.pooled, {segments.size(), linear_.inputs()});
    Tensor<Scalar>& d_pooled = saved.pooled;
    linear_.backward(saved.pooled, d_logits, d_pooled, gradients);
    for (Index i = 0; const Segment<Scalar>& sequence : segments) {
      const auto share = row_of(d_pooled, i++) / static_cast<Scalar>(sequence.rows);
      for (Index row = 0; row < sequence.rows; ++row) row_of(dx, sequence.first_row + row) = share;
    }
  }

 private:
  Linear<Scalar> linear_;
};

}  // namespace tinylm
