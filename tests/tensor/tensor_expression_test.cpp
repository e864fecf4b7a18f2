// Expressions on tensors are right when an operand is the target, and check every shape.
#include "numeric_support.hpp"
#include "tinylm/tensor.hpp"
#include "tinylm/tensor/matmul.hpp"

namespace tinylm::test::expressions {

using Exact = Matrix<double>;

TEST_CASE("a product may be assigned to either operand") {
  Tensor<float> a(Matrix<float>{{1, 2}, {3, 4}}), b(Matrix<float>{{5, 6}, {7, 8}});
  const Matrix<float> product{{19, 22}, {43, 50}};
  const Tensor<float> original = a;
  a = a * b;
  CHECK(distance(a, product) == 0);
  b = original * b;
  CHECK(distance(b, product) == 0);
  const auto kept = (original * original).transpose();  // no temporary ends under it
  CHECK(distance(kept, Matrix<float>{{7, 15}, {10, 22}}) == 0);
  static_assert(std::is_same_v<decltype((a * b).bottomRows(1)), Tensor<float>>);
  static_assert(std::is_same_v<decltype(a + softmax(b) / 2 - 1), Tensor<float>>);
}

TEST_CASE("assignments that read their target agree with Eigen in double") {
  Random random(5);
  for (int round = 0; round < 60; ++round) {
    const Index n = 2 + random.below(20);
    const Tensor<float> start = random_tensor(n, n, random), b = random_tensor(n, n, random);
    const Exact x = start.cast<double>(), y = b.cast<double>();
    const auto check = [&](const auto& change, const Exact& expected) {
      Tensor<float> a = start;
      change(a);
      CHECK((a.cast<double>().eval() - expected).cwiseAbs().maxCoeff() < 1e-3);
    };
    using T = Tensor<float>;
    check([&](T& a) { a = a * b + a; }, x * y + x);
    check([&](T& a) { a += b * a.transpose(); }, x + y * x.transpose());
    check([&](T& a) { a -= a.transpose(); }, x - x.transpose());
    check([&](T& a) { a *= a; }, x * x);
    check([&](T& a) { a = 2 * (a + b) * (a - b); }, 2 * (x + y) * (x - y));
    check([&](T& a) { a = a.reverse(); }, x.reverse());
    check([&](T& a) { a = a.lazyProduct(a); }, x * x);
    check([&](T& a) { a = a.rowwise() - a.row(0); }, x.rowwise() - x.row(0));
    check([&](T& a) { multiply<float>(a, PackedMatrix<float>(Format::f32, b), a); }, x * y);
    check([&](T& a) { multiply<float>(a.transpose(), PackedMatrix<float>(Format::f32, b), a); },
          x.transpose() * y);

    Exact shifted = x;
    shifted.bottomRows(n - 1) = x.topRows(n - 1);
    check([&](T& a) { a.view(1, 0, {n - 1, n}) = a.view(0, 0, {n - 1, n}); }, shifted);
    check([&](T& a) { a.block(1, 0, n - 1, n) = a.topRows(n - 1); }, shifted);
    check([&](T& a) { copy_to<float>(a.bottomRows(n - 1), a.topRows(n - 1)); }, shifted);
    Exact row = x;
    row.row(1) = x.row(1) * y;
    check([&](T& a) { a.row(1) = a.row(1) * b; }, row);
    row = x;
    row.row(1).tail(n - 1) = x.row(1).head(n - 1);
    check([&](T& a) { a.row(1).tail(n - 1) = a.row(1).head(n - 1); }, row);
    check([&](T& a) { a -= a.row(0); }, x.rowwise() - x.row(0));
    check([&](T& a) { a.rowwise() = a.row(1).reverse(); }, x.row(1).reverse().replicate(n, 1));
    check([&](T& a) { a.rowwise() = a.row(1); }, x.row(1).replicate(n, 1));
    check([&](T& a) { a.rowwise() -= a.row(0); }, x.rowwise() - x.row(0));
    check([&](T& a) { a.colwise() *= a.col(0); }, x.array().colwise() * x.col(0).array());
    check([&](T& a) { a.array() += a.transpose().array(); }, x + x.transpose());
    row = x;
    row.diagonal() = x.row(0).reverse();
    check([&](T& a) { a.diagonal() = a.row(0).reverse(); }, row);
    check([&](T& a) { a.colwise() -= (a + b).rowwise().sum(); }, x.colwise() - (x + y).rowwise().sum());
    check([&](T& a) { a -= (a + b.row(0)).colwise().mean(); }, x.rowwise() - (x.colwise().mean() + y.row(0)));
    check([&](T& a) { a -= (a + b).row(1); }, x.rowwise() - (x + y).row(1));
    check([&](T& a) { a.fill((a - b).col(1).sum()); }, Exact::Constant(n, n, (x - y).col(1).sum()));
    check([&](T& a) { a *= a(0, 0); }, x * x(0, 0));
    check([&](T& a) { a -= a(0, 0); }, x.array() - x(0, 0));
  }
}

// This runs with Eigen's assertions, where an operation that went unchecked would abort, and without them.
TEST_CASE("operators check shapes anywhere in an expression") {
  Tensor<float> a(2, 3), b(2, 3), large(3, 4);
  const auto check = [](const auto& action, std::string_view operation) {
    check_error<ShapeError>(action, {operation});
  };
  check([&] { a = a + b + large; }, "add");
  check([&] { return (large - 2 * a).sum(); }, "subtract");
  check([&] { return (a * large.transpose()).sum(); }, "multiply");
  check([&] { return (a.transpose() + large.transpose()).sum(); }, "add");
  check([&] { return ((a + b) * (a - b)).sum(); }, "multiply");
  check([&] { return (a * large + a * large * large.transpose()).sum(); }, "add");
  check([&] { return (a.array() * large.array()).sum(); }, "multiply");
  check([&] { return (Matrix<float>(4, 4) + a).sum(); }, "add");
  check([&] { a *= a; }, "multiply");
  check([&] { a.topRows(3).setZero(); }, "view");
  check([&] { return std::as_const(a).rightCols(4).sum(); }, "view");
  check([&] { return std::as_const(a).row(2).sum(); }, "row");
  check([&] { a.col(-1).setZero(); }, "col");
  check([&] { a.row(0).tail(4).setZero(); }, "segment");
  check([&] { a.row(0) = large.row(0); }, "assign");
  check([&] { a.col(0) += large.col(0); }, "add");
  check([&] { a.topRows(1) += b; }, "assign");
  check([&] { a.array() = large.array(); }, "assign");
  check([&] { a.transpose() = b; }, "assign");
  check([&] { a.rowwise() += large.row(0); }, "rowwise");
  check([&] { return (a.colwise() - large.col(0)).sum(); }, "colwise");
  check([&] { return (a + large.row(0)).sum(); }, "add");
  check([&] { return a.cwiseProduct(large).sum(); }, "multiply");
  check([&] { return a.row(0).dot(large.row(0)); }, "dot");
#ifdef NDEBUG
  check([&] { return a.cwiseAbs().cwiseMax(large).sum(); }, "element by element");
  check([&] { return (a + b).cwiseProduct(large).rowwise().sum().maxCoeff(); }, "element by element");
  check([&] { return (a.array() > large.array()).count(); }, "element by element");
  check([&] { a = a.lazyProduct(b); }, "multiply");
#endif
}

TEST_CASE("a part of a temporary has its own values, and a part of a const tensor's part is checked") {
  const Tensor<float> a{{1, 2}, {3, 4}};
  static_assert(std::is_same_v<decltype((a * a).cwiseProduct(a)), Tensor<float>>);
  static_assert(std::is_same_v<decltype((a * a).view(0, 0, {1, 2})), Tensor<float>>);
  CHECK(distance((a * a).cwiseQuotient(a), Matrix<float>{{7, 5}, {5, 5.5F}}) == 0);
  check_error<ShapeError>([&] { return a.topRows(1).row(5).sum(); }, {"row", "[1, 2]"});
}

TEST_CASE("a tensor is transposed in place, and reshaped only to as many values") {
  Tensor<float> a{{1, 2, 3}, {4, 5, 6}};
  CHECK(distance(Tensor<float>(a.reshaped<Eigen::RowMajor>(3, 2)), Matrix<float>{{1, 2}, {3, 4}, {5, 6}}) ==
        0);
  CHECK(a.reshaped()(1) == 4);
  check_error<ShapeError>([&] { return a.reshaped(4, 2).sum(); }, {"[2, 3]", "[4, 2]"});
  check_error<ShapeError>([&] { std::as_const(a).reshaped<Eigen::RowMajor>(1, 5); }, {"[1, 5]"});
  check_error<ShapeError>([&] { a.topRows(2).transposeInPlace(); }, {"[3, 2]"});
  a.transposeInPlace();
  CHECK(distance(a, Matrix<float>{{1, 4}, {2, 5}, {3, 6}}) == 0);
  a.topRows(2).transposeInPlace();
  CHECK(distance(a, Matrix<float>{{1, 2}, {4, 5}, {3, 6}}) == 0);
}

TEST_CASE("cross-entropy leaves its logits alone, and gives their gradient apart") {
  Tensor<float> logits(Matrix<float>{{0, std::log(3.0F)}}), d_logits(1, 2);
  const Matrix<float> before = logits;
  const std::vector<TokenId> targets = {1};
  CHECK(cross_entropy(logits, targets).sum == doctest::Approx(-std::log(0.75)));
  CHECK(cross_entropy<float>(logits, targets).sum == doctest::Approx(-std::log(0.75)));
  CHECK(cross_entropy(View<float>(logits), targets, d_logits).targets == 1);
  CHECK(distance(logits, before) == 0);
  CHECK(distance(d_logits, Matrix<float>{{0.25F, -0.25F}}) < 1e-6);
}

}  // namespace tinylm::test::expressions
