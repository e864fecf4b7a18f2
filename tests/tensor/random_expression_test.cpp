// Random expression trees, assigned to a target that their leaves overlap, against Eigen in double.
// A tree's operations are types, so the compiler draws them; its sizes and leaves are drawn at run time.
#include <utility>

#include "support.hpp"
#include "tinylm/tensor.hpp"

namespace tinylm::test::random_expressions {

using Exact = Matrix<double>;

/// One tensor [2n, 2n] holds the target and all leaves, and `exact` the same values.
template <class Scalar>
struct Field {
  Random& random;
  Index n;
  Tensor<Scalar> values = randn<Scalar>(2 * n, 2 * n, random);
  Exact exact = values.template cast<double>();

  /// [rows, n], from anywhere.
  TensorView<Scalar> slice(Index rows, Exact& expected) {
    const Index row = random.below(n + 1), col = random.below(n + 1);
    expected = exact.block(row, col, rows, n);
    return values.block(row, col, rows, n);
  }
};

constexpr int operations = 14;

constexpr unsigned next(unsigned seed) { return (seed ^ seed >> 13) * 2654435761U + 1; }

/// An expression [n, n] with `operation` at its root. `expected` gets its value, computed a node at a time.
template <int operation, unsigned seed, int depth, class Scalar>
auto tree(Field<Scalar>& field, Exact& expected) {
  if constexpr (depth == 0) {
    return field.slice(field.n, expected);
  } else {
    constexpr unsigned first = next(seed), second = next(first + 1);
    const Index n = field.n;
    Exact x, y;
    auto a = tree<(first >> 8) % operations, first, depth - 1>(field, x);
    const auto b = [&] { return tree<(second >> 8) % operations, second, depth - 1>(field, y); };
    // A subtree that is a tensor goes on as a temporary, which the result must not refer to.
    const auto give = [&](auto&& result, const auto& oracle) {
      expected = oracle();
      return std::forward<decltype(result)>(result);
    };
    // clang-format off
    // NOLINTBEGIN(performance-move-const-arg)
    if constexpr (operation == 0) return give(std::move(a) + b(), [&] { return x + y; });
    if constexpr (operation == 1) return give(std::move(a) - b(), [&] { return x - y; });
    if constexpr (operation == 2) return give(std::move(a) * b() / n, [&] { return x * y / double(n); });
    if constexpr (operation == 3) return give(std::move(a).transpose(), [&] { return x.transpose(); });
    if constexpr (operation == 4) return give(std::move(a) + 1.5F, [&] { return x.array() + 1.5; });
    if constexpr (operation == 5) return give(2 - std::move(a), [&] { return 2 - x.array(); });
    if constexpr (operation == 6) return give(-(0.5 * std::move(a)), [&] { return -0.5 * x; });
    if constexpr (operation == 7) return give(std::move(a) + field.slice(1, y), [&] { return x + y.replicate(n, 1); });
    if constexpr (operation == 8) return give(2 * field.slice(1, y) - std::move(a), [&] { return 2 * y.replicate(n, 1) - x; });
    if constexpr (operation == 9) return give(field.slice(n, y).cwiseProduct(std::move(a)), [&] { return y.cwiseProduct(x); });
    if constexpr (operation == 10) return give(std::move(a) - field.slice(n, y).colwise().mean(), [&] { return x.rowwise() - y.colwise().mean(); });
    if constexpr (operation == 11) return give(field.slice(n, y).colwise() + std::move(a).col(0), [&] { return y.colwise() + x.col(0); });
    if constexpr (operation == 12) return give(std::move(a) + field.slice(n, y).reverse(), [&] { return x + y.reverse(); });
    if constexpr (operation == 13) return give(softmax(std::move(a)), [&] { return Exact(x.array().exp().colwise() / x.array().exp().rowwise().sum()); });
    // NOLINTEND(performance-move-const-arg)
    // clang-format on
  }
}

template <int number, class Scalar>
void check_tree(Random& random) {
  for (int round = 0; round < 40; ++round) {
    Field<Scalar> field = {random, 1 + random.below(round % 2 == 0 ? 5 : 40)};
    const Index n = field.n, row = random.below(n + 1), col = random.below(n + 1);
    INFO("tree ", number, ", round ", round);
    Exact x;
    const auto expression = tree<number % operations, number, 2 + number % 2>(field, x);
    auto target = field.values.block(row, col, n, n);
    auto expected = field.exact.block(row, col, n, n);
    // clang-format off
    if constexpr (number % 7 == 0) target = expression, expected = x;
    if constexpr (number % 7 == 1) target += expression, expected += x;
    if constexpr (number % 7 == 2) target *= expression, expected = Exact(expected * x);
    if constexpr (number % 7 == 3) target.transpose() -= expression, expected -= x.transpose();
    if constexpr (number % 7 == 4) target.array() *= expression.array(), expected.array() *= x.array();
    if constexpr (number % 7 == 5) target.col(n / 2) = expression.row(0), expected.col(n / 2) = x.row(0);
    if constexpr (number % 7 == 6) target.rowwise() += expression.row(0), expected.rowwise() += x.row(0);
    // clang-format on
    const Exact found = field.values.template cast<double>();
    CHECK((found - field.exact).norm() <= (sizeof(Scalar) == 4 ? 1e-5 : 1e-13) * field.exact.norm());
  }
}

TEST_CASE("random expression trees that read their target agree with Eigen in double") {
  Random random(7);
  [&]<int... numbers>(std::integer_sequence<int, numbers...>) {
    (check_tree<numbers, std::conditional_t<numbers % 5 == 4, double, float>>(random), ...);
  }(std::make_integer_sequence<int, 18>());
}

TEST_CASE_TEMPLATE("products of any size and layout agree with Eigen in double", Scalar, float, double) {
  Random random(8);
  for (int round = 0; round < 40; ++round) {
    // One size in turn is large enough for several blocks, and now and then one is 0.
    const auto size = [&](int turn) {
      return round % 4 == turn ? 500 + random.below(100) : random.below(20);
    };
    const Index rows = size(0), depth = size(1), cols = size(2);
    const Tensor<Scalar> a = randn<Scalar>(rows, depth, random), b = randn<Scalar>(depth, cols, random);
    const Tensor<Scalar> a_turned = a.transpose(), b_turned = b.transpose();
    const Exact expected = Exact(a.template cast<double>()) * Exact(b.template cast<double>());
    for (const Tensor<Scalar>& found :
         {a * b, a_turned.transpose() * b, a * b_turned.transpose(), matmul(Matrix<Scalar>(a), b + 0)}) {
      REQUIRE(shape_of(found) == Shape{rows, cols});
      CHECK((Exact(found.template cast<double>()) - expected).norm() <=
            (sizeof(Scalar) == 4 ? 1e-5 : 1e-13) * expected.norm());
    }
    if (rows > 0) CHECK(a.bottomRows(1) * b == (a * b).bottomRows(1));  // whatever rows accompany it
  }
}

}  // namespace tinylm::test::random_expressions
