// Sampled softmax against the full one.
#include "tinylm/nn/sampled_softmax.hpp"

#include "numeric_support.hpp"
#include "tinylm/nn/initialize.hpp"
#include "tinylm/train/gradient_check.hpp"

namespace tinylm::test::shortlist {

/// A head over 400 tokens with Zipf's frequencies, and 600 rows, which is more than one chunk.
struct Example {
  static constexpr Index vocab_size = 400;
  ParameterTable<double> table;
  Parameter<double>& weight = table.add("head", Role::head, {vocab_size, 3}, 3);
  Random random{1};
  Tensor<double> x = random_tensor<double>(600, 3, random);
  Tensor<double> dx{600, 3};
  std::vector<TokenId> targets;
  std::vector<Index> counts = std::vector<Index>(vocab_size);

  Example() {
    initialize(table);
    const auto draw = [&] { return static_cast<TokenId>(std::pow(vocab_size, random.uniform())) - 1; };
    for (int i = 0; i < 100'000; ++i) ++counts[draw()];
    for (Index row = 0; row < x.rows(); ++row) targets.push_back(draw());
    targets[7] = ignored_target;
  }

  Loss run(const SampledSoftmax<double>& loss, std::uint64_t seed, Gradients<double>& gradients) {
    return loss.loss_and_backward(OutputHead<double>(weight), x, targets, seed, dx, gradients);
  }
};

TEST_CASE("a shortlist has the size asked for, and always holds the commonest tokens") {
  const SamplingOdds odds(Example().counts, 50);
  CHECK(std::reduce(odds.chance.begin(), odds.chance.end()) == doctest::Approx(50).epsilon(0.01));
  CHECK(odds.chance[0] == 1);
  CHECK(std::ranges::min(odds.chance) > 0);
}

TEST_CASE("a shortlist of all tokens is the full softmax") {
  Example example;
  Gradients<double> sampled(example.table), full(example.table);
  const Loss loss = example.run({example.counts, Example::vocab_size + 1}, 0, sampled);
  Tensor<double> dx(600, 3);
  const Loss exact =
      OutputHead<double>(example.weight).loss_and_backward(example.x, example.targets, dx, full);
  CHECK(loss.targets == 599);
  CHECK(loss.sum == doctest::Approx(exact.sum));
  CHECK(distance(example.dx, dx) < 1e-6);
  CHECK(distance(sampled[0], full[0]) < 1e-5);
}

TEST_CASE("over many seeds a shortlist's loss is that of the full softmax") {
  Example example;
  Gradients<double> gradients(example.table);
  const SampledSoftmax<double> odds(example.counts, 100);
  Loss total;
  for (std::uint64_t seed = 0; seed < 30; ++seed) total += example.run(odds, seed, gradients);
  gradients.set_zero();
  example.run(odds, 0, gradients);  // the rows of tokens that neither of its two lists holds get no gradient
  CHECK((gradients[0].rowwise().norm().array() == 0).count() > 130);
  const double exact = OutputHead<double>(example.weight).loss(example.x, example.targets).mean();
  CHECK(std::abs(total.mean() - exact) < 0.05);
}

TEST_CASE("gradient: the shortlist's loss") {
  Example example;
  example.x.resize(12, 3);
  example.dx.resize(12, 3);
  example.targets.resize(12);
  Gradients<double> gradients(example.table), unused(example.table);
  const SampledSoftmax<double> odds(example.counts, 30);
  example.run(odds, 5, gradients);
  const Tensor<double> dx = example.dx;
  const auto loss = [&] { return example.run(odds, 5, unused).sum; };
  CHECK(check_gradients(example.table, gradients, loss).relative_error < 1e-5);
  CHECK(check_gradient("x", example.x, dx, loss).relative_error < 1e-5);
}

}  // namespace tinylm::test::shortlist
