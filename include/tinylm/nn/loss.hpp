#pragma once

#include <cmath>
#include <span>
#include <type_traits>
#include <utility>

#include "tinylm/nn/linear.hpp"
#include "tinylm/tensor/kernel/row_softmax.hpp"
#include "tinylm/text/tokenizer.hpp"

namespace tinylm {

/// A target that counts for nothing: padding, or the prompt of an instruction.
inline constexpr TokenId ignored_target = -100;

/// Losses stay sums until the end, so that batches with different numbers of targets combine exactly.
struct Loss {
  double sum = 0;  // nats
  Index targets = 0;

  double mean() const { return targets == 0 ? 0 : sum / static_cast<double>(targets); }
  double perplexity() const { return std::exp(mean()); }

  Loss& operator+=(const Loss& other) {
    sum += other.sum;
    targets += other.targets;
    return *this;
  }
};

inline TokenId checked_target(TokenId target, Index vocab_size) {
  if (target < 0 || target >= vocab_size)
    throw InputError("cross-entropy: target ", target, " is outside the vocabulary of ", vocab_size);
  return target;
}

/// Σ −log softmax(logits)[target] over the rows of logits [rows, vocabulary], which serve as its scratch.
/// With `with_gradient` they become the sum's gradient, softmax(logits) − one_hot(target).
template <class Scalar>
Loss cross_entropy_in_place(View<Scalar> logits, std::span<const TokenId> targets, bool with_gradient) {
  const Timed timed("cross-entropy");
  check_shape("cross-entropy", logits, {std::ssize(targets), logits.cols()});
  auto losses = Tensor<Scalar>::scratch(1, logits.rows());
  for_each_row(logits, [&](Index row) {
    auto values = row_of(logits, row);
    const TokenId target = targets[row];
    if (target == ignored_target) {
      values.setZero();
      return;
    }
    checked_target(target, values.size());
    const Scalar maximum = largest(values.data(), values.size());
    const Scalar margin = maximum - values[target];
    const Scalar sum = exponentiate(values.data(), values.size(), maximum);
    losses(0, row) = margin + std::log(sum);
    if (with_gradient) {
      values *= 1 / sum;
      values[target] -= 1;
    }
  });

  Loss total;
  for (Index row = 0; row < logits.rows(); ++row) {
    if (targets[row] != ignored_target) total += {losses(0, row), 1};
  }
  return total;
}

/// The loss, and in `d_logits` [rows, vocabulary] the gradient of its sum, where a backward pass starts.
template <class Scalar>
Loss cross_entropy(std::type_identity_t<ConstView<Scalar>> logits, std::span<const TokenId> targets,
                   std::type_identity_t<View<Scalar>> d_logits) {
  copy_to<Scalar>(d_logits, logits);
  return cross_entropy_in_place<Scalar>(d_logits, targets, true);
}

template <class Scalar>
Loss cross_entropy(std::type_identity_t<ConstView<Scalar>> logits, std::span<const TokenId> targets) {
  Tensor<Scalar> copy(logits);
  return cross_entropy_in_place<Scalar>(copy, targets, false);
}

/// Either of them for a Tensor or any other matrix, from which C++ cannot deduce the scalar of a view.
template <detail::MatrixOperand Logits, class... Gradient>
Loss cross_entropy(const Logits& logits, std::span<const TokenId> targets, Gradient&&... d_logits) {
  return cross_entropy<typename Logits::Scalar>(logits, targets, std::forward<Gradient>(d_logits)...);
}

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
