// The library in a host that is built with -Ofast, which promises the compiler that no NaN will ever come, on
// a system that offers only the standard library.
#include "numeric_support.hpp"
#include "tinylm/generate/generator.hpp"
#include "tinylm/io/load.hpp"
#include "tinylm/io/save.hpp"
#include "tinylm/train/prepare.hpp"

namespace tinylm::test::fast_math {

/// From memory that the compiler cannot see into, as a real one would come.
float not_a_number() {
  const volatile std::uint32_t bits = 0x7FC00000;
  return std::bit_cast<float>(std::uint32_t{bits});
}

TEST_CASE("activations and their slopes are right far from zero") {
  for (const ActivationKind kind :
       {ActivationKind::gelu, ActivationKind::gelu_tanh, ActivationKind::swiglu}) {
    const Activation<float> activation(kind);
    for (const float far : {12.0F, -12.0F, 60.0F, -60.0F}) {
      Tensor<float> x(1, 19 * activation.fan_in()), y(1, 19), dx(1, x.cols());
      x.setOnes().leftCols(19).setConstant(far);
      activation.forward(x, y);
      CHECK(distance(y, Matrix<float>::Constant(1, 19, std::max(far, 0.0F))) < 1e-3);
      activation.backward(x, y.setOnes(), dx);
      CHECK(distance(dx.leftCols(19), Matrix<float>::Constant(1, 19, far > 0 ? 1 : 0)) < 1e-3);
    }
  }
}

TEST_CASE("a masked softmax gives hidden keys no weight") {
  Random random(1);
  const Tensor<float> x(random_tensor(3, 4, random) * 50.0F);
  Mask mask = causal_mask(3, 3);
  mask(0, 0) = false;
  const Tensor<float> weights = scaled_dot_product_attention<float>(x, x, x, mask).weights;
  CHECK(distance(weights.row(0), Matrix<float>::Zero(1, 3)) == 0);
  CHECK(weights(1, 2) == 0);
  CHECK(weights.sum() == doctest::Approx(2));
}

TEST_CASE("a NaN is refused in logits, settings and weights, and a banned id is never drawn") {
  std::vector<float> logits(100, banned_logit);
  logits[70] = -1e30F;
  CHECK(Sampler({.top_k = 0}, 1).sample(logits) == 70);
  logits[3] = not_a_number();
  check_error<NumericError>([&] { Sampler({}, 1).sample(logits); }, {"NaN"});
  check_error<ConfigError>([] { Sampler({.temperature = not_a_number()}, 1); }, {"temperature"});
  check_error<ConfigError>([] { check_positive("rate", not_a_number()); }, {"rate"});
  Tensor<float> weights(2, 70);
  weights(1, 5) = not_a_number();
  check_error<NumericError>([&] { quantize(weights); }, {"row 1"});
}

TEST_CASE("a model learns, is saved, loads in each format and writes; a diverging one stops") {
  std::string text;
  for (int i = 0; i < 100; ++i) text += "風過寒江月滿樓。";
  RecipeOptions recipe = {.steps = 60, .width = 64, .layers = 1, .context = 16, .batch = 4};
  const ScratchFolder folder;
  for_each_instruction_set([&] {
    save(train(Corpus::from_text(text), recipe).model, folder.path);
    for (const Weights weights : {Weights::f32, Weights::bf16, Weights::int8}) {
      const LanguageModel model = load(folder.path, {.weights = weights});
      CHECK(generate(model, "風過", {.temperature = 0}, {.max_tokens = 6}).text == "寒江月滿樓。");
    }
  });
  recipe.learning_rate = 1e30;
  check_error<NumericError>([&] { train(Corpus::from_text(text), recipe); }, {"NaN", "step"});
}

}  // namespace tinylm::test::fast_math
