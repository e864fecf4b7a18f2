// What the layers compute, against their formulas.
#include "numeric_support.hpp"
#include "tinylm/tinylm.hpp"

namespace tinylm::test::layers {

TEST_CASE("LayerNorm uses the biased variance and an epsilon of 1e-5") {
  ParameterTable<float> table;
  const Norm<float> norm(table, "norm", 2);
  initialize(table);
  Tensor<float> x(1, 2);
  x << 1, 1.002F;
  Norm<float>::Activations saved;
  norm.forward(x, saved, x);
  CHECK(x(0, 1) == doctest::Approx(0.001 / std::sqrt(1e-6 + 1e-5)).epsilon(1e-3));
}

TEST_CASE("activations follow their formulas, and stay finite far from zero") {
  Tensor<float> x(1, 32), y(1, 32), dx(1, 32);
  x.row(0).setLinSpaced(-6, 6);
  x.leftCols(4) << -60, -12, 12, 60;
  const Tensor<float> ones(Matrix<float>::Ones(1, 32));
  for (const ActivationKind kind : {ActivationKind::gelu, ActivationKind::gelu_tanh}) {
    Activation<float>(kind).forward(x, y);
    Activation<float>(kind).backward(x, ones, dx);
    for (Index i = 0; i < 32; ++i) {
      const double value = x(0, i);
      const double sign = kind == ActivationKind::gelu
                              ? std::erf(value / std::sqrt(2))
                              : std::tanh(0.7978845608 * (value + 0.044715 * std::pow(value, 3)));
      CHECK(y(0, i) == doctest::Approx(value * (1 + sign) / 2).epsilon(3e-5));
      if (i < 4) CHECK(dx(0, i) == doctest::Approx(value > 0 ? 1 : 0).epsilon(1e-4));
    }
  }
}

TEST_CASE("sinusoidal positions interleave sines and cosines, at an odd width too") {
  Tensor<float> x(1, 5);
  SinusoidalPositions<float>(5).add_to(std::vector{200}, x);
  for (Index j = 0; j < 5; ++j) {
    const double angle = 200 / std::pow(10000, static_cast<double>(j - j % 2) / 5);
    CHECK(x(0, j) == doctest::Approx(j % 2 == 0 ? std::sin(angle) : std::cos(angle)).epsilon(1e-4));
  }
}

TEST_CASE("dropout drops its share, keeps the mean, and rests without a seed") {
  const Tensor<float> ones(Matrix<float>::Ones(200, 100));
  Tensor<float> x = ones, other_layer = ones;
  Dropout<float>(0.25).forward(x, {});
  CHECK(distance(x, ones) == 0);
  Dropout<float>(0.25).forward(x, 1);
  Dropout<float>(0.25, 1).forward(other_layer, 1);
  CHECK(std::abs((x.array() == 0).count() - 5000) < 250);
  CHECK(x.mean() == doctest::Approx(1).epsilon(0.01));
  CHECK(std::abs((x.array() == 0 && other_layer.array() == 0).count() - 1250) < 150);
}

TEST_CASE("cross-entropy is stable for huge logits, and skips ignored targets") {
  Tensor<float> logits(3, 3);
  logits << 1e4F, 0, -1e4F, 1, 2, 3, 5, 5, 5;
  const Loss loss = cross_entropy<float>(logits, std::vector{1, ignored_target, 0}, logits);
  CHECK(loss.targets == 2);
  CHECK(loss.sum == doctest::Approx(1e4 + std::log(3)).epsilon(1e-8));
  Tensor<float> gradient(3, 3);
  gradient << 1, -1, 0, 0, 0, 0, -2.0F / 3, 1.0F / 3, 1.0F / 3;
  CHECK(distance(logits, gradient) < 1e-6);
  check_error<InputError>([&] { cross_entropy<float>(logits, std::vector{0, 3, 0}); }, {"target 3"});
}

TEST_CASE("blocks with default options each get their own place in a cache, and their own dropout") {
  ParameterTable<float> table;
  const BlockOptions options = {{.width = 8}, {8, 16}, NormKind::layer, 0.5};
  const std::vector<Block<float>> blocks = {{table, "a", options}, {table, "b", options}};
  initialize(table);
  Random random(1);
  const Tensor<float> input = random_tensor(5, 8, random);
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): each is changed through a view
  Tensor<float> whole = input, stepwise = input;
  Block<float>::Activations saved;
  KvCache<float> cache = table.make_cache();
  for (const auto& block : blocks) block.forward(whole, {5}, saved);
  for (Index row = 0; row < 5; ++row) {
    Segments<float> next;
    next.add(1, &cache);
    for (const auto& block : blocks) block.forward(stepwise.middleRows(row, 1), next, saved);
  }
  CHECK(distance(stepwise, whole) < 1e-5);

  Tensor<float> first = input, second = input;  // a value stays only where the branch is dropped
  blocks[0].add_feed_forward(first, saved, 7);
  blocks[1].add_feed_forward(second, saved, 7);
  CHECK(((first.array() == input.array()) != (second.array() == input.array())).count() > 5);
}

TEST_CASE("only the ends of branches start silent, and a layer without values says so") {
  ParameterTable<float> table;
  const Linear<float> own(table, "adapter.down", 4, 4);
  const FeedForward<float> branch(table, "branch", {4, 8});
  const Norm<float> norm(table, "norm", 4);
  Tensor<float> x(1, 4);
  Norm<float>::Activations saved;
  check_error<ConfigError>([&] { own.forward(x, x); }, {"adapter.down.weight", "initialize"});
  check_error<ConfigError>([&] { norm.forward(x, saved, x); }, {"initialize"});
  check_error<ConfigError>([&] { table[1].assign(x); }, {"initialize"});
  initialize(table, {.silent_branches = true});
  CHECK_FALSE(own.weight().value.isZero(0));
  CHECK(table.find("branch.down.weight")->value.isZero(0));
}

TEST_CASE("an Intel CPU does not choose its slow bf16 instruction") {
  std::vector<InstructionSet> sets = {instruction_set(), instruction_set()};
  sets[0].name = "avx512_vnni";
  sets[1].name = "avx512_bf16";
  for (int times = 0; times < 2; ++times) {
    detail::rank_for_intel(sets);
    CHECK(sets.back().name == "avx512_vnni");
  }
}

TEST_CASE("scaled dot-product attention returns weights that obey the mask") {
  Tensor<float> queries(Matrix<float>::Ones(3, 4)), keys(2, 4), values(2, 1);
  keys.row(1).setConstant(std::log(3.0F) / 2);  // a score of 4 · log(3)/2 / √4
  values << 8, 4;
  Mask mask(3, 2);
  mask << true, true, true, false, false, false;
  const auto [output, weights] = scaled_dot_product_attention<float>(queries, keys, values, mask);
  CHECK(distance(weights, Eigen::Matrix<float, 3, 2>{{0.25F, 0.75F}, {1, 0}, {0, 0}}) < 1e-6);
  CHECK(distance(output, Eigen::Vector3f(5, 8, 0)) < 1e-5);
  check_error<ShapeError>(
      [&] { scaled_dot_product_attention<float>(queries, keys, values, causal_mask(2, 2)); },
      {"mask", "[2, 2]", "[3, 2]"});
}

TEST_CASE("padding, on either side and of any value, does not change attention") {
  Random random(2);
  const Tensor<float> real = random_tensor(3, 4, random);
  const auto alone = scaled_dot_product_attention<float>(real, real, real, causal_mask(3, 3));
  for (const Index left : {0, 4}) {
    Tensor<float> padded(1000 * random_tensor(7, 4, random));
    padded.middleRows(left, 3) = real;
    std::vector<bool> is_real(7);
    std::fill_n(is_real.begin() + left, 3, true);
    const auto result =
        scaled_dot_product_attention<float>(padded, padded, padded, padding_and_causal_mask(is_real));
    CHECK(distance(result.output.middleRows(left, 3), alone.output) < 1e-6);
    CHECK(result.output.allFinite());
    CHECK(without_padding(std::vector{0, 1, 2, 3, 4, 5, 6}, is_real) ==
          (left == 0 ? std::vector{0, 1, 2} : std::vector{4, 5, 6}));
  }
  CHECK(bucket_by_length(std::vector<Index>{9, 1, 8, 2, 5}, 2) ==
        std::vector<std::vector<Index>>{{1, 3}, {4, 2}, {0}});
}

TEST_CASE("a layer given the wrong width names its weight and both shapes") {
  ParameterTable<float> table;
  const Linear<float> layer(table, "up", 4, 6);
  initialize(table);
  Tensor<float> x(2, 5), y(2, 6);
  check_error<ShapeError>([&] { layer.forward(x, y); }, {"up.weight", "[2, 5]", "[2, 4]"});
}

}  // namespace tinylm::test::layers
