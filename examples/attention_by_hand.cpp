// Attention as "Attention Is All You Need" writes it, beside the library's tiled layer with the same weights.
#include <cmath>
#include <iostream>
#include <tinylm/nn/attention.hpp>
#include <tinylm/nn/initialize.hpp>
#include <tinylm/tensor.hpp>

using namespace tinylm;
using T = Tensor<float>;

// x is [tokens, width], and each weight [width, width].
T attention(const T& x, const T& w_q, const T& w_k, const T& w_v, const T& w_o, int heads) {
  const auto q = split_heads(x * w_q, heads);  // for each head, [tokens, width / heads]
  const auto k = split_heads(x * w_k, heads);
  const auto v = split_heads(x * w_v, heads);
  std::vector<T> outputs(heads);
  for (int h = 0; h < heads; ++h) {
    const T scores = q[h] * k[h].transpose() / std::sqrt(k[h].cols());  // [tokens, tokens]
    outputs[h] = softmax(mask_future(scores)) * v[h];
  }
  return merge_heads(outputs) * w_o;
}

int main() {
  constexpr int tokens = 100, width = 32, heads = 4;
  const T x = randn(tokens, width, /*seed=*/1);

  ParameterTable<float> table;
  const Attention<float> layer(
      table, "layer", {.width = width, .heads = heads, .has_qkv_bias = false, .has_output_bias = false});
  initialize(table, {.seed = 2});
  Attention<float>::Activations saved;
  T from_layer(tokens, width);
  layer.forward(x, {tokens}, saved, from_layer);

  // As in PyTorch a weight is [outputs, inputs], and the layer keeps those of Q, K and V in one.
  const auto w = split_heads(table.find("layer.qkv.weight")->value.transpose(), 3);
  const T w_o = table.find("layer.output.weight")->value.transpose();
  const T by_hand = attention(x, w[0], w[1], w[2], w_o, heads);

  const float difference = (by_hand - from_layer).cwiseAbs().maxCoeff();
  std::cout << "by hand\n" << by_hand.block(0, 0, 3, 4) << "\nthe layer\n" << from_layer.block(0, 0, 3, 4);
  std::cout << "\nlargest difference " << difference << "\n";
  return by_hand.isApprox(from_layer, 1e-5F) ? 0 : 1;
}
