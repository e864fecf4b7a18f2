// Sampled softmax. With a large vocabulary the head is most of a training step, and nearly all of that work
// goes to tokens whose probability is tiny. So a step scores a shortlist: the targets, the common tokens, and
// a sample of the rare ones. A token that had a chance q of being listed stands in for 1/q like it, which is
// a bias of −log q on its logit.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "tinylm/core/random.hpp"
#include "tinylm/nn/loss.hpp"

namespace tinylm {

/// How likely each token is to be drawn.
struct SamplingOdds {
  std::vector<float> frequency;  // its share of the text
  std::vector<float> chance;

  /// `counts` of each token in the training text. About `size` tokens are drawn.
  SamplingOdds(std::span<const Index> counts, Index size) {
    const auto total = static_cast<double>(std::reduce(counts.begin(), counts.end(), std::ssize(counts)));
    for (const Index count : counts) frequency.push_back(static_cast<float>((count + 1.0) / total));
    // Chances follow the frequency to the power ¾, up to 1. Bisection finds the factor that gives `size`.
    for (const float share : frequency) chance.push_back(std::pow(share, 0.75F));
    auto powers = Eigen::Array<float, 1, Eigen::Dynamic>::Map(chance.data(), std::ssize(chance));
    float low = 0;
    float high = 1 / powers.minCoeff();
    for (int round = 0; round < 40; ++round) {
      const float middle = (low + high) / 2;
      ((middle * powers).min(1).sum() < static_cast<float>(size) ? low : high) = middle;
    }
    powers = (high * powers).min(1);
  }
};

/// An estimate of the SoftmaxLoss, for training only.
template <class Scalar>
class SampledSoftmax : public HeadLoss<Scalar> {
 public:
  SampledSoftmax(std::span<const Index> counts, Index size) : odds_(counts, size) {}

  Loss loss_and_backward(const OutputHead<Scalar>& head, ConstView<Scalar> x,
                         std::span<const TokenId> targets, std::uint64_t seed, View<Scalar> dx,
                         Gradients<Scalar>& gradients) const override {
    const Parameter<Scalar>& weight = head.weight();
    check_shape("sampled softmax", x, {std::ssize(targets), weight.shape.cols});
    check_shape("sampled softmax", dx, shape_of(x));
    if (std::ssize(odds_.chance) != weight.shape.rows)
      throw ShapeError("sampled softmax: the counts are of another vocabulary");
    static thread_local List list;  // so that a step allocates nothing
    Loss total;
    for (Index first = 0; first < x.rows(); first += chunk_rows) {
      const Index rows = std::min(chunk_rows, x.rows() - first);
      draw(odds_, targets.subspan(first, rows), Random(derive_seed(seed, first)), list);
      total += score(weight, x.middleRows(first, rows), list, dx.middleRows(first, rows), gradients);
    }
    return total;
  }

 private:
  static constexpr Index chunk_rows = 512;

  struct List {
    std::vector<TokenId> ids;
    std::vector<Scalar> biases;
    std::vector<TokenId> places;   // of each token of the vocabulary in `ids`
    std::vector<TokenId> targets;  // as places
  };

  static void draw(const SamplingOdds& odds, std::span<const TokenId> targets, Random random, List& list) {
    const Index vocab_size = std::ssize(odds.chance);
    constexpr TokenId unlisted = -1;
    list.places.assign(vocab_size, unlisted);
    for (const TokenId target : targets) {
      if (target != ignored_target) list.places[checked_target(target, vocab_size)] = 0;
    }
    const auto scored = static_cast<float>(std::ssize(targets) - std::ranges::count(targets, ignored_target));
    list.ids.reserve(vocab_size);
    list.biases.reserve(vocab_size);
    list.ids.clear();
    list.biases.clear();
    for (TokenId id = 0; id < vocab_size; ++id) {
      if (random.uniform() >= odds.chance[id] && list.places[id] == unlisted) continue;
      // It could have been drawn, or been a target.
      const float missed = (1 - odds.chance[id]) * std::exp(-odds.frequency[id] * scored);
      list.places[id] = static_cast<TokenId>(list.ids.size());
      list.ids.push_back(id);
      list.biases.push_back(-std::log1p(-missed));
    }
    list.targets.clear();
    for (const TokenId target : targets)
      list.targets.push_back(target == ignored_target ? target : list.places[target]);
  }

  /// The listed rows of the weight act as a small head.
  static Loss score(const Parameter<Scalar>& weight, ConstView<Scalar> x, const List& list, View<Scalar> dx,
                    Gradients<Scalar>& gradients) {
    const Timed timed("head products");
    const Packer<Scalar> pack = {activation_format(weight.storage().format)};
    auto listed = Tensor<Scalar>::scratch(std::ssize(list.ids), x.cols());
    auto logits = Tensor<Scalar>::scratch(x.rows(), listed.rows());
    for_each_row(listed, [&](Index i) { weight.read_row(list.ids[i], &listed(i, 0)); });
    multiply(x, pack(listed.transpose()), logits, {.bias = list.biases.data()});
    // A row's own target was sure to be listed.
    for (Index row = 0; row < x.rows(); ++row) {
      if (const TokenId target = list.targets[row]; target != ignored_target)
        logits(row, target) -= list.biases[target];
    }
    const Loss loss = cross_entropy_in_place<Scalar>(logits, list.targets, true);

    if (!weight.is_frozen()) {
      auto d_listed = Tensor<Scalar>::scratch(listed.rows(), listed.cols());
      multiply(logits.transpose(), pack(x), d_listed);
      Tensor<Scalar>& d_weight = gradients.of(&weight);
      for_each_row(listed, [&](Index i) { row_of(d_weight, list.ids[i]) += row_of(d_listed, i); });
    }
    multiply(logits, pack(listed), dx);
    return loss;
  }

  SamplingOdds odds_;
};

}  // namespace tinylm
