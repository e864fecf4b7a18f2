// Making tensors, and the functions that return one, against PyTorch's numbers.
#include <limits>

#include "support.hpp"
#include "tinylm/tensor.hpp"

namespace tinylm::test::functions {

TEST_CASE("a tensor is made of braces or of any expression, and prints") {
  const Tensor<float> a{{1, 2}, {3, 4}};
  Tensor<float> c = a * a, empty;
  empty = a + 1.F;
  CHECK(message(c) == " 7 10\n15 22");
  CHECK(message(empty) == "2 3\n4 5");
  CHECK(shape_of(Tensor<float>{{1, 2}}) == Shape{1, 2});
  CHECK(shape_of(Tensor<float>{{1}, {2}}) == Shape{2, 1});
  const View<float> view = c;
  c = c * a;
  CHECK(view(0, 0) == 37);
  c = c * Tensor<float>{{1}, {0}};
  CHECK(message(c) == "37\n81");
  check_error<ShapeError>([] { Tensor<float>{{1, 2}, {3}}; }, {"row 1", "1 values", "2"});
}

TEST_CASE("random tensors follow their seed and their distribution") {
  Random random(3);
  const Tensor<float> normal = randn(200, 100, random), uniform = rand_uniform(200, 100, 3);
  CHECK(normal == randn(200, 100, 3));
  CHECK(normal != randn(200, 100, random));
  CHECK(std::abs(normal.mean()) < 0.03);
  CHECK(normal.array().square().mean() == doctest::Approx(1).epsilon(0.02));
  CHECK((uniform.minCoeff() >= 0 && uniform.maxCoeff() < 1));
  CHECK(uniform.mean() == doctest::Approx(0.5).epsilon(0.01));
}

TEST_CASE_TEMPLATE("functions give PyTorch's numbers", Scalar, float, double) {
  using T = Tensor<Scalar>;
  const T x{{1, -2, 0.5}, {300, 301, 298}}, gain{{2, 3, -1}}, bias{{1, 0, 4}};
  const auto check = [](const T& found, const Tensor<double>& expected) {
    REQUIRE(shape_of(found) == shape_of(expected));
    CHECK_MESSAGE(((found.template cast<double>() - expected).array().abs() < 1e-4).all(), message(found));
  };
  check(softmax(x), {{0.603749, 0.0300589, 0.366192}, {0.259496, 0.705385, 0.035119}});
  check(log_softmax(x), {{-0.504597, -3.5046, -1.0046}, {-1.34901, -0.349012, -3.34901}});
  check(layer_norm(x), {{0.888998, -1.397, 0.507999}, {0.26726, 1.06904, -1.3363}});
  check(layer_norm(x, gain, bias, 0.5), {{2.56525, -3.68951, 3.55279}, {1.46499, 2.78994, 5.16248}});
  check(rms_norm(x), {{0.755927, -1.51185, 0.377963}, {1.0011, 1.00444, 0.99443}});
  check(rms_norm(x, gain, 0.5), {{1.33333, -4, -0.333333}, {2.0022, 3.01331, -0.994427}});
  check(gelu(x), {{0.841345, -0.0455003, 0.345731}, {300, 301, 298}});
  CHECK(cross_entropy(x, {2, 0}).mean() == doctest::Approx(1.176805));
  check_error<ShapeError>([&] { layer_norm(x, x, bias); }, {"gain", "[2, 3]", "[1, 3]"});
  check_error<ConfigError>([&] { rms_norm(x, -1); }, {"`epsilon`"});
  check_error<InputError>([&] { cross_entropy(x, {0, 3}); }, {"target 3"});
  check_error<ShapeError>([&] { cross_entropy(x, {0}); }, {"cross-entropy"});
  CHECK(shape_of(softmax(T(2, 0))) == Shape{2, 0});
}

TEST_CASE_TEMPLATE("softmax gives what is masked exactly nothing", Scalar, float, double) {
  CHECK(softmax(mask_future(Tensor<Scalar>(2, 2))) == Tensor<Scalar>{{1, 0}, {0.5, 0.5}});
  CHECK(softmax(mask_future(Tensor<Scalar>(1, 2))) == Tensor<Scalar>{{0.5, 0.5}});
  CHECK(log_softmax(mask_future(Tensor<Scalar>(2, 2)))(0, 1) == -std::numeric_limits<Scalar>::infinity());
  check_error<ShapeError>([] { mask_future(Tensor<Scalar>(3, 2)); }, {"[3, 2]"});
}

TEST_CASE("heads are runs of columns") {
  const Tensor<float> x{{1, 2, 3, 4}, {5, 6, 7, 8}};
  auto heads = split_heads(x, 2);
  CHECK(heads.at(1) == Tensor<float>{{3, 4}, {7, 8}});
  CHECK(merge_heads(heads) == x);
  heads[1] = x;
  check_error<ShapeError>([&] { merge_heads(heads); }, {"merge_heads", "[2, 4]", "[2, 2]"});
  check_error<ShapeError>([&] { split_heads(x, 3); }, {"[2, 4]", "3 heads"});
  check_error<ShapeError>([&] { split_heads(x, 0); }, {"0 heads"});
}

}  // namespace tinylm::test::functions
