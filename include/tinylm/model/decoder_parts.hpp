// The two ends of the Transformer. A class with the same members can take the place of either.
#pragma once

#include <optional>

#include "tinylm/model/batch.hpp"
#include "tinylm/model/config.hpp"
#include "tinylm/nn/embedding.hpp"
#include "tinylm/nn/loss.hpp"

namespace tinylm {

/// The input embedding: a row of a table for each token.
template <class Scalar>
class TokenEmbedding {
 public:
  TokenEmbedding(ParameterTable<Scalar>& table, const Config& config)
      : table_(table, "embedding", config.vocab_size, config.width,
               config.tied_head ? Role::head : Role::embedding) {}

  /// [vocabulary, width], for a tied head
  const Parameter<Scalar>& weight() const { return table_.weight(); }

  /// → x [rows, width]
  void forward(const Batch<Scalar>& batch, View<Scalar> x) const { table_.forward(batch.tokens, x); }

  void backward(const Batch<Scalar>& batch, ConstView<Scalar> dx, Gradients<Scalar>& gradients) const {
    table_.backward(batch.tokens, dx, gradients);
  }

 private:
  Embedding<Scalar> table_;
};

/// The language-modelling head, with its loss.
template <class Scalar>
class LanguageHead {
 public:
  LanguageHead(ParameterTable<Scalar>& table, const Config& config, const Parameter<Scalar>& embedding)
      : head_(config.tied_head
                  ? embedding
                  : table.add("head.weight", Role::head, {config.vocab_size, config.width}, config.width)) {}

  /// x [rows, width] → logits [rows, vocabulary]
  void forward(ConstView<Scalar> x, View<Scalar> logits) const { head_.forward(x, logits); }

  Loss loss(const Batch<Scalar>& batch, ConstView<Scalar> x) const { return head_.loss(x, batch.targets); }

  /// `dx` may be the memory of `x`.
  Loss loss_and_backward(const Batch<Scalar>& batch, ConstView<Scalar> x, View<Scalar> dx,
                         Gradients<Scalar>& gradients) const {
    const SoftmaxLoss<Scalar> exact;
    const HeadLoss<Scalar>& loss = batch.loss != nullptr ? *batch.loss : exact;
    return loss.loss_and_backward(head_, x, batch.targets, batch.seed.value_or(0), dx, gradients);
  }

 private:
  OutputHead<Scalar> head_;
};

/// Sinusoidal or learned positions, added to the embedding. Rotary ones act inside attention instead.
template <class Scalar>
class AbsolutePositions {
 public:
  AbsolutePositions(ParameterTable<Scalar>& table, const Config& config) {
    if (config.positions == PositionKind::sinusoidal) sinusoidal_.emplace(config.width);
    if (config.positions == PositionKind::learned)
      learned_.emplace(table, "positions", config.context, config.width, Role::positions);
  }

  void add_to(const Segments<Scalar>& segments, View<Scalar> x) const {
    if (sinusoidal_) sinusoidal_->add_to(segments.positions(), x);
    if (!learned_) return;
    auto positions = Tensor<Scalar>::scratch(x.rows(), x.cols());
    learned_->forward(segments.positions(), positions);
    tinylm::add_to<Scalar>(x, positions);
  }

  void backward(const Segments<Scalar>& segments, ConstView<Scalar> dx, Gradients<Scalar>& gradients) const {
    if (learned_) learned_->backward(segments.positions(), dx, gradients);
  }

 private:
  std::optional<SinusoidalPositions<Scalar>> sinusoidal_;
  std::optional<Embedding<Scalar>> learned_;
};

}  // namespace tinylm
