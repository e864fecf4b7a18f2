// The loss of a classifier or a language model, as torch.nn.functional.cross_entropy computes it.
#pragma once

#include <cmath>
#include <initializer_list>
#include <span>
#include <type_traits>
#include <utility>

#include "tinylm/tensor/kernel/row_softmax.hpp"
#include "tinylm/tensor/rows.hpp"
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

  friend std::ostream& operator<<(std::ostream& out, const Loss& loss) { return out << loss.mean(); }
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

/// The same for targets in braces, which no span takes.
template <detail::MatrixOperand Logits, class... Gradient>
Loss cross_entropy(const Logits& logits, std::initializer_list<TokenId> targets, Gradient&&... d_logits) {
  return cross_entropy(logits, std::span(targets), std::forward<Gradient>(d_logits)...);
}

}  // namespace tinylm
