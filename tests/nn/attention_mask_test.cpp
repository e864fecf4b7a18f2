// Causal, bidirectional and windowed attention, against the plain formula and central differences.
#include "numeric_support.hpp"
#include "tinylm/nn/attention.hpp"
#include "tinylm/nn/initialize.hpp"

namespace tinylm::test::attention_masks {

/// Windows on both sides of a page (64) and of a tile of keys (256).
template <class Check>
void for_each_mask(const Check& check) {
  for (const bool causal : {true, false}) {
    for (const Index window : {0, 1, 2, 64, 65, 257, 300}) {
      INFO("causal ", causal, ", window ", window);
      check(causal, window);
    }
  }
}

/// Four query heads on two key/value heads, without the projections around them.
template <class Scalar>
struct Heads {
  static constexpr Index size = 5;

  Heads(bool causal, Index window) : flash(4, {2, size, window}, causal, 0) {}

  static FlashAttention<Scalar>::Inputs split(Tensor<Scalar>& qkv) {
    return {qkv.leftCols(4 * size), qkv.middleCols(4 * size, 2 * size), qkv.rightCols(2 * size)};
  }

  const Tensor<Scalar>& forward(Tensor<Scalar>& qkv, const Segments<Scalar>& segments) {
    flash.forward(split(qkv), segments, Format::f32, saved);
    return saved.output;
  }

  FlashAttention<Scalar> flash;
  FlashAttention<Scalar>::Activations saved;
};

TEST_CASE("a window counts the token itself, and reaches both ways unless it is causal") {
  Mask causal(4, 4), both_ways(4, 4);
  causal << true, false, false, false, true, true, false, false, false, true, true, false, false, false, true,
      true;
  both_ways = causal || causal.transpose();
  CHECK((attention_mask(4, true, 2) == causal).all());
  CHECK((attention_mask(4, false, 2) == both_ways).all());
  CHECK((attention_mask(4, true) == causal_mask(4, 4)).all());
  CHECK(attention_mask(4, false).all());
}

TEST_CASE("tiled attention equals the plain formula under every mask, in a ragged batch") {
  constexpr Index size = Heads<double>::size;
  Random random(1);
  const Segments<double> segments = {65, 1, 530};
  Tensor<float> rounded(2 * random_tensor(segments.rows(), 8 * size, random));
  Tensor<double> qkv(rounded.cast<double>());
  for_each_mask([&](bool causal, Index window) {
    Heads<double> heads(causal, window);
    const Tensor<double>& output = heads.forward(qkv, segments);
    for (const Segment<double>& segment : segments) {
      const auto of = [&](const Tensor<double>& all, Index head) {
        return Tensor<double>(all.block(segment.first_row, head * size, segment.rows, size));
      };
      for (const Index head : {1, 2}) {
        const auto plain =
            scaled_dot_product_attention<double>(of(qkv, head), of(qkv, 4 + head / 2), of(qkv, 6 + head / 2),
                                                 attention_mask(segment.rows, causal, window));
        CHECK(distance(of(output, head), plain.output) < 1e-12);
      }
    }
    for_each_instruction_set(
        [&] { CHECK(distance(Heads<float>(causal, window).forward(rounded, {65, 1, 530}), output) < 5e-5); });
  });
}

TEST_CASE("gradient: tiled attention under every mask, along random directions") {
  constexpr Index size = Heads<double>::size;
  Random random(2);
  const Segments<double> segments = {3, 530, 1};
  const Index rows = segments.rows();
  Tensor<double> qkv = random_tensor<double>(rows, 8 * size, random);
  Tensor<double> d_output = random_tensor<double>(rows, 4 * size, random);
  for_each_mask([&](bool causal, Index window) {
    Heads<double> heads(causal, window);
    Tensor<double> gradient = qkv;
    heads.forward(gradient, segments);
    heads.flash.backward(heads.split(gradient), segments, heads.saved, d_output, Format::f32);

    const Tensor<double> direction = random_tensor<double>(rows, 8 * size, random);
    const auto loss_at = [&](double step) {
      Tensor<double> moved(qkv + step * direction);
      return heads.forward(moved, segments).cwiseProduct(d_output).sum();
    };
    const double slope = (loss_at(1e-5) - loss_at(-1e-5)) / 2e-5;
    CHECK(std::abs(gradient.cwiseProduct(direction).sum() - slope) < 1e-6);

    Heads<float> quick(causal, window);
    Tensor<float> quick_gradient(qkv.cast<float>()), quick_d_output(d_output.cast<float>());
    const Segments<float> same = {3, 530, 1};
    quick.forward(quick_gradient, same);
    quick.flash.backward(quick.split(quick_gradient), same, quick.saved, quick_d_output, Format::f32);
    CHECK(distance(quick_gradient, gradient) < 5e-5);
  });
}

TEST_CASE("an attention layer's weights follow its mask") {
  Random random(3);
  for_each_mask([&](bool causal, Index window) {
    ParameterTable<float> table;
    const Attention<float> attention(table, "attention", {.width = 4, .causal = causal, .window = window});
    initialize(table);
    Attention<float>::Activations saved;
    Tensor<float> y(70, 4);
    attention.forward(random_tensor(70, 4, random), {70}, saved, y);
    const Tensor<float> weights = attention.weights(saved, 0);
    CHECK(((weights.array() > 0) == attention_mask(70, causal, window)).all());
    CHECK(distance(weights.lazyProduct(saved.qkv.rightCols(4)), saved.heads.output) < 1e-5);
  });
}

TEST_CASE("bidirectional attention fills an empty cache, and refuses to continue one") {
  ParameterTable<float> table;
  const Attention<float> attention(table, "attention", {.width = 4, .causal = false});
  initialize(table);
  Random random(4);
  const Tensor<float> x = random_tensor(3, 4, random);
  Tensor<float> y(3, 4), expected(3, 4);
  Attention<float>::Activations saved;
  attention.forward(x, {3}, saved, expected);
  KvCache<float> cache = table.make_cache();
  const auto feed = [&] {
    Segments<float> segments;
    segments.add(3, &cache);
    attention.forward(x, segments, saved, y);
  };
  feed();
  CHECK(distance(y, expected) == 0);
  check_error<InputError>(feed, {"`causal`", "cache"});
  CHECK(cache.size() == 3);
  check_error<ConfigError>([&] { Attention<float>(table, "a", {.width = 4, .window = -1}); }, {"`window`"});
}

}  // namespace tinylm::test::attention_masks
