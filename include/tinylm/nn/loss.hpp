#pragma once

#include <algorithm>
#include <span>

#include "tinylm/nn/linear.hpp"
#include "tinylm/tensor/cross_entropy.hpp"

namespace tinylm {

/// The last layer: a score for each token of the vocabulary.
///
/// All logits of a batch would be its largest tensor by far, so the loss takes a few hundred rows at a time
/// from the product through the softmax and back.
template <class Scalar>
class OutputHead {
 public:
  /// `weight` [vocabulary, width] has Role::head, and may be the token embedding's.
  explicit OutputHead(const Parameter<Scalar>& weight) : projection_(weight) {}

  const Parameter<Scalar>& weight() const { return projection_.weight(); }

  /// x [rows, width] → logits [rows, vocabulary]
  void forward(ConstView<Scalar> x, View<Scalar> logits) const { projection_.forward(x, logits); }

  Loss loss(ConstView<Scalar> x, std::span<const TokenId> targets) const {
    return in_chunks(x, targets, false, [](Index, ConstView<Scalar>) {});
  }

  /// Also the gradients of loss.sum. `dx` may be the memory of `x`.
  Loss loss_and_backward(ConstView<Scalar> x, std::span<const TokenId> targets, View<Scalar> dx,
                         Gradients<Scalar>& gradients) const {
    check_shape("output head", dx, shape_of(x));
    return in_chunks(x, targets, true, [&](Index first, ConstView<Scalar> d_logits) {
      const Index rows = d_logits.rows();
      projection_.backward(x.middleRows(first, rows), d_logits, dx.middleRows(first, rows), gradients);
    });
  }

 private:
  template <class Backward>
  Loss in_chunks(ConstView<Scalar> x, std::span<const TokenId> targets, bool with_gradient,
                 const Backward& backward) const {
    check_shape("output head", x, {std::ssize(targets), x.cols()});
    // Each chunk reads the whole weight, so its logits may take about as much room as that, up to 64 MB.
    Index chunk_rows = std::clamp<Index>(x.cols(), 128, 512);
    while (chunk_rows >= 256 && chunk_rows * projection_.outputs() > 1 << 24) chunk_rows /= 2;
    Loss total;
    for (Index first = 0; first < x.rows(); first += chunk_rows) {
      const Index rows = std::min(chunk_rows, x.rows() - first);
      auto logits = Tensor<Scalar>::scratch(rows, projection_.outputs());
      forward(x.middleRows(first, rows), logits);
      total += cross_entropy_in_place<Scalar>(logits, targets.subspan(first, rows), with_gradient);
      backward(first, logits);
    }
    return total;
  }

  Linear<Scalar> projection_;
};

/// What a head is trained on. One object serves all threads.
template <class Scalar>
class HeadLoss {
 public:
  virtual ~HeadLoss() = default;

  /// As OutputHead::loss_and_backward. `seed` is for a loss that draws lots.
  virtual Loss loss_and_backward(const OutputHead<Scalar>& head, ConstView<Scalar> x,
                                 std::span<const TokenId> targets, std::uint64_t seed, View<Scalar> dx,
                                 Gradients<Scalar>& gradients) const = 0;
};

/// The cross-entropy over the whole vocabulary.
template <class Scalar>
class SoftmaxLoss : public HeadLoss<Scalar> {
 public:
  Loss loss_and_backward(const OutputHead<Scalar>& head, ConstView<Scalar> x,
                         std::span<const TokenId> targets, std::uint64_t, View<Scalar> dx,
                         Gradients<Scalar>& gradients) const override {
    return head.loss_and_backward(x, targets, dx, gradients);
  }
};

}  // namespace tinylm
