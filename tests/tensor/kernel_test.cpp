// Every kernel against Eigen in double, on ragged sizes, in each instruction set that this CPU has.
#include "numeric_support.hpp"
#include "tinylm/tensor/formats/hadamard_rotation.hpp"
#include "tinylm/tensor/kernel/row_softmax.hpp"
#include "tinylm/tensor/matmul.hpp"
#include "tinylm/tensor/quantize.hpp"

namespace tinylm::test::kernels {

Tensor<float> rounded(const Tensor<float>& values, Format format) {
  if (format == Format::f32) return values;
  return Tensor<float>(values.cast<Eigen::bfloat16>().cast<float>());
}

Tensor<double> exact_product(const Tensor<float>& a, const Tensor<float>& b) {
  return Tensor<double>(Tensor<double>(a.cast<double>()).lazyProduct(Tensor<double>(b.cast<double>())));
}

PackedMatrix<float> pack_int8(const QuantizedMatrix& weights) {
  PackedMatrix<float> packed(Format::int8, Shape{weights.values.cols(), weights.values.rows()});
  packed.write_quantized(weights.values, weights.scales);
  return packed;
}

TEST_CASE("f32 and bf16 products equal Eigen's, for any shape and orientation") {
  Random random(1);
  std::vector<std::array<Index, 3>> shapes = {{1, 1, 1}, {13, 1100, 19}, {600, 5, 3}, {50, 33, 530}};
  for (int i = 0; i < 24; ++i)
    shapes.push_back({1 + random.below(20), 1 + random.below(70), 1 + random.below(140)});
  for (const auto& shape : shapes) {
    const Index rows = shape[0], depth = shape[1], cols = shape[2];
    const Tensor<float> a = random_tensor(rows, depth, random), a_transposed(a.transpose());
    const Tensor<float> b = random_tensor(depth, cols, random), b_transposed(b.transpose());
    const Tensor<float> bias = random_tensor(1, cols, random), old = random_tensor(rows, cols + 2, random);
    for (const Format format : {Format::f32, Format::bf16}) {
      const Tensor<double> product = exact_product(rounded(a, format), rounded(b, format));
      const Tensor<double> with_bias(product.rowwise() + bias.cast<double>().row(0));
      Tensor<double> with_old(old.cast<double>());
      with_old.middleCols(1, cols) += product;
      for_each_instruction_set([&] {
        INFO(std::string(name_of(format)), " ", rows, " x ", depth, " x ", cols);
        Tensor<float> out(rows, cols);
        multiply(a, PackedMatrix<float>(format, b), out, {.bias = bias.data()});
        CHECK(distance(out, with_bias) < 2e-4);
        out = old;  // the columns on either side must stay as they are
        multiply(a_transposed.transpose(), PackedMatrix<float>(format, b_transposed.transpose()),
                 out.middleCols(1, cols), accumulate<float>);
        CHECK(distance(out, with_old) < 2e-4);
      });
    }
  }
}

TEST_CASE("int8 sums are exact, also where 16 bits would saturate") {
  Random random(2);
  for (const Index depth : {1, 31, 33, 100, 1000}) {
    for (const bool has_mixed_signs : {false, true}) {
      const auto whole_numbers = [&](Index rows) {
        Tensor<float> values(rows, depth);
        for (Index row = 0; row < rows; ++row) {
          for (Index k = 0; k < depth; ++k) {  // 127 in each group makes every scale 1
            values(row, k) =
                has_mixed_signs && k % 64 != 0 ? static_cast<float>(random.below(255) - 127) : 127;
          }
        }
        return values;
      };
      const Tensor<float> x = whole_numbers(13), weights = whole_numbers(101);
      const Tensor<double> expected = exact_product(x, Tensor<float>(weights.transpose()));
      if (!has_mixed_signs) CHECK(expected(0, 0) == 16129 * depth);
      for_each_instruction_set([&] {
        Tensor<float> out(13, 101);
        multiply(x, pack_int8(quantize(weights)), out);
        CHECK(distance(out, expected) == 0);
      });
    }
  }
}

TEST_CASE("an outlier among int8 activations coarsens only its own group") {
  Random random(3);
  Tensor<float> x = random_tensor(3, 2200, random), weights = random_tensor(20, 2200, random);
  x.col(7).setConstant(1e4F);
  weights.leftCols(64).setZero();
  const QuantizedMatrix quantized = quantize(weights);
  const Tensor<double> expected = exact_product(x, Tensor<float>(dequantize(quantized).transpose()));
  for_each_instruction_set([&] {
    Tensor<float> out(3, 20);
    multiply(x, pack_int8(quantized), out);
    CHECK(distance(out, expected) < 1.5);  // of sums near 50; one scale for the row would erase them
    Tensor<float> broken = x;
    broken(1, 2180) = std::nanf("");
    multiply(broken, pack_int8(quantized), out);
    CHECK(!is_finite(out(1, 0)));
  });
}

TEST_CASE("a row's result depends on neither the other rows nor the threads") {
  Random random(4);
  const Tensor<float> x = random_tensor(59, 200, random), weights = random_tensor(150, 200, random);
  for (const Format format : {Format::f32, Format::bf16, Format::int8}) {
    const PackedMatrix<float> packed = format == Format::int8
                                           ? pack_int8(quantize(weights))
                                           : PackedMatrix<float>(format, weights.transpose());
    for_each_instruction_set([&] {
      Tensor<float> together(59, 150), alone(59, 150);
      for (Index row = 0; row < 59; ++row) multiply(x.middleRows(row, 1), packed, alone.middleRows(row, 1));
      const Threads threads(3);
      multiply(x, packed, together);
      CHECK(distance(together, alone) == 0);
    });
  }
}

TEST_CASE("a packed matrix filled a row at a time equals one filled at once") {
  Random random(5);
  const Tensor<float> values = random_tensor(37, 21, random);
  for (const Format format : {Format::f32, Format::bf16}) {
    const PackedMatrix<float> whole(format, values), piecewise(format, shape_of(values));
    for (Index row = 0; row < 37; ++row) piecewise.write(values.middleRows(row, 1), row, 0);
    for (const PackedMatrix<float>* packed : {&whole, &piecewise}) {
      Tensor<float> columns(21, 37);
      for (Index col = 0; col < 21; ++col) packed->read_column(col, &columns(col, 0));
      CHECK(distance(columns.transpose(), rounded(values, format)) == 0);
    }
  }
}

TEST_CASE("the softmax kernels equal the standard library's arithmetic") {
  Random random(6);
  for (const Index count : {1, 3, 16, 17, 47, 300}) {
    const Tensor<float> scores(random_tensor(1, count + 1, random) * 8.0F -
                               Matrix<float>::Constant(1, count + 1, 50));
    for_each_instruction_set([&] {
      Tensor<float> values = scores;
      const float maximum = largest(values.data(), count);
      CHECK(maximum == scores.leftCols(count).maxCoeff());
      const float sum = exponentiate(values.data(), count, maximum);
      double expected_sum = 0;
      for (Index i = 0; i < count; ++i) {
        const double expected = std::exp(static_cast<double>(scores(0, i) - maximum));
        CHECK(std::abs(values(0, i) - expected) < 2e-6 * expected + 1e-25);
        expected_sum += expected;
      }
      CHECK(sum == doctest::Approx(expected_sum).epsilon(1e-6));
      CHECK(values(0, count) == scores(0, count));
    });
  }
}

TEST_CASE("the rotation is Sylvester's Hadamard matrix on each whole run of 64") {
  Random random(7);
  const Tensor<float> x = random_tensor(1, 150, random);
  Tensor<float> rotation(Matrix<float>::Identity(150, 150));
  for (unsigned i = 0; i < 128; ++i) {
    for (unsigned j = i / 64 * 64; j < i / 64 * 64 + 64; ++j) {
      rotation(i, j) = std::popcount(i & j & 63U) % 2 == 0 ? 0.125F : -0.125F;
    }
  }
  for_each_instruction_set([&] {
    Tensor<float> rotated(x.leftCols(x.cols()));
    HadamardRotation().apply_to_weights(rotated);
    CHECK(distance(rotated, exact_product(x, rotation)) < 1e-5);
  });
}

TEST_CASE("a product of the wrong shapes names both, and an unknown instruction set lists the known") {
  Tensor<float> a(2, 3), out(2, 4);
  check_error<ShapeError>([&] { multiply(a, PackedMatrix<float>(Format::f32, Shape{5, 4}), out); },
                          {"multiply", "[2, 3]", "[5, 4]"});
  check_error<ShapeError>([&] { multiply(a, PackedMatrix<float>(Format::f32, Shape{3, 7}), out); },
                          {"output", "[2, 4]", "[2, 7]"});
  check_error<ConfigError>([] { use_instruction_set("mmx"); }, {"mmx", "portable"});
}

}  // namespace tinylm::test::kernels
