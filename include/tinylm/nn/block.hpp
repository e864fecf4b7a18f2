#pragma once

#include <string>

#include "tinylm/nn/attention.hpp"
#include "tinylm/nn/dropout.hpp"
#include "tinylm/nn/feed_forward.hpp"
#include "tinylm/nn/norm.hpp"

namespace tinylm {

struct BlockOptions {
  AttentionOptions attention;
  FeedForwardOptions feed_forward;
  NormKind norm = NormKind::layer;
  double dropout = 0;
};

/// A Pre-LN transformer block. Two branches each read a normalized copy of x, and add their result to it:
///   x += dropout(attention(norm(x)))
///   x += dropout(feed_forward(norm(x)))
template <class Scalar>
class Block {
 public:
  struct Activations {
    Norm<Scalar>::Activations attention_norm;
    Tensor<Scalar> attention_input;
    Attention<Scalar>::Activations attention;
    Norm<Scalar>::Activations feed_forward_norm;
    Tensor<Scalar> feed_forward_input;
    FeedForward<Scalar>::Activations feed_forward;
  };

  Block(ParameterTable<Scalar>& table, const std::string& name, const BlockOptions& options)
      : attention_norm_(make_norm(table, name + ".attention_norm", options)),
        attention_(table, name + ".attention", options.attention),
        attention_dropout_(options.dropout, 2 * attention_.layer() + 1),
        feed_forward_norm_(make_norm(table, name + ".feed_forward_norm", options)),
        feed_forward_(table, name + ".feed_forward", options.feed_forward),
        feed_forward_dropout_(options.dropout, 2 * attention_.layer() + 2) {}

  const Attention<Scalar>& attention() const { return attention_; }

  /// x [rows, width], in place
  void forward(View<Scalar> x, const Segments<Scalar>& segments, Activations& saved,
               DropoutSeed seed = {}) const {
    add_attention(x, segments, saved, seed);
    add_feed_forward(x, saved, seed);
  }

  void add_attention(View<Scalar> x, const Segments<Scalar>& segments, Activations& saved,
                     DropoutSeed seed = {}) const {
    auto branch = Tensor<Scalar>::scratch(x.rows(), x.cols());
    saved.attention_input.resize(x.rows(), x.cols());
    attention_norm_.forward(x, saved.attention_norm, saved.attention_input);
    attention_.forward(saved.attention_input, segments, saved.attention, branch);
    attention_dropout_.forward(branch, seed);
    add_to<Scalar>(x, branch);
  }

  void add_feed_forward(View<Scalar> x, Activations& saved, DropoutSeed seed = {}) const {
    auto branch = Tensor<Scalar>::scratch(x.rows(), x.cols());
    saved.feed_forward_input.resize(x.rows(), x.cols());
    feed_forward_norm_.forward(x, saved.feed_forward_norm, saved.feed_forward_input);
    feed_forward_.forward(saved.feed_forward_input, saved.feed_forward, branch);
    feed_forward_dropout_.forward(branch, seed);
    add_to<Scalar>(x, branch);
  }

  /// Turns the gradient of the output into that of the input, in place. It passes through each addition
  /// unchanged, and each branch adds its own share. `saved` is used up.
  void backward(View<Scalar> dx, const Segments<Scalar>& segments, Activations& saved,
                Gradients<Scalar>& gradients, DropoutSeed seed = {}) const {
    auto d_branch = Tensor<Scalar>::scratch(dx.rows(), dx.cols());

    copy_to<Scalar>(d_branch, dx);
    feed_forward_dropout_.backward(d_branch, seed);
    feed_forward_.backward(saved.feed_forward_input, saved.feed_forward, d_branch, d_branch, gradients);
    feed_forward_norm_.backward(saved.feed_forward_norm, d_branch, d_branch, gradients);
    add_to<Scalar>(dx, d_branch);

    copy_to<Scalar>(d_branch, dx);
    attention_dropout_.backward(d_branch, seed);
    attention_.backward(saved.attention_input, segments, saved.attention, d_branch, d_branch, gradients);
    attention_norm_.backward(saved.attention_norm, d_branch, d_branch, gradients);
    add_to<Scalar>(dx, d_branch);
  }

 private:
  static Norm<Scalar> make_norm(ParameterTable<Scalar>& table, const std::string& name,
                                const BlockOptions& options) {
    return {table, name, options.attention.width, options.norm, options.attention.norm_epsilon};
  }

  Norm<Scalar> attention_norm_;
  Attention<Scalar> attention_;
  Dropout<Scalar> attention_dropout_;
  Norm<Scalar> feed_forward_norm_;
  FeedForward<Scalar> feed_forward_;
  Dropout<Scalar> feed_forward_dropout_;
};

}  // namespace tinylm
