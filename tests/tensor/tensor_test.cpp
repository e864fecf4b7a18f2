#include <atomic>
#include <thread>

#include "numeric_support.hpp"
#include "tinylm/tensor/quantize.hpp"

namespace tinylm::test::tensors {

TEST_CASE("a tensor starts as zeros, with each row on a cache line, and is a value") {
  Tensor<float> tensor(5, 7);
  CHECK(tensor.isZero(0));
  CHECK(reinterpret_cast<std::uintptr_t>(&tensor(3, 0)) % 64 == 0);
  tensor.view(1, 2, {2, 3}).setOnes();
  Tensor<float> copy = tensor;
  copy += tensor;
  CHECK(tensor.sum() == 6);
  const Tensor<float> moved = std::move(copy);
  CHECK(moved.sum() == 12);
}

TEST_CASE("a shape error names the operation and both shapes") {
  Tensor<float> a(2, 3), b(3, 2);
  check_error<ShapeError>([&] { a += b; }, {"add", "[2, 3]", "[3, 2]"});
  check_error<ShapeError>([&] { a = b * 2.0F; }, {"assign", "[2, 3]", "[3, 2]"});
  check_error<ShapeError>([&] { a.view(1, 0, {2, 2}); }, {"view", "[2, 2]", "[2, 3]"});
  check_error<ShapeError>([&] { a.view(0, 0, {2, 2}) = b; }, {"assign", "[2, 2]", "[3, 2]"});
  check_error<ShapeError>([&] { static_cast<void>(a - b); }, {"subtract", "[2, 3]", "[3, 2]"});
  check_error<ShapeError>([&] { static_cast<void>(a * a); }, {"multiply", "[2, 3]"});
  check_error<ShapeError>([&] { a.resize(-1, 2); }, {"[-1, 2]"});
}

TEST_CASE("a tensor larger than memory is refused with its size, and the old one stays") {
  Tensor<float> tensor(2, 3);
  check_error<Error>([&] { tensor.resize(1 << 24, 1 << 20); }, {"out of memory", "67108864 MB"});
  CHECK(shape_of(tensor) == Shape{2, 3});
}

TEST_CASE("the pool runs each task once, from nested and concurrent callers, and passes on exceptions") {
  const Threads threads(32);
  std::vector<std::atomic<int>> counts(100);
  const auto run_jobs = [&] {
    for (int job = 0; job < 300; ++job) {
      parallel_for(10, [&](Index i) { parallel_for(10, [&](Index j) { ++counts[10 * i + j]; }); });
    }
  };
  std::thread other(run_jobs);
  run_jobs();
  other.join();
  for (const auto& count : counts) CHECK(count == 600);
  check_error<InputError>(
      [] {
        parallel_for(8, [](Index i) {
          if (i == 6) throw InputError("task ", i);
        });
      },
      {"task 6"});
  check_error<ConfigError>([] { set_thread_count(0); }, {"threads", "0"});
}

TEST_CASE("quantizing moves no weight by more than half its scale, and twice changes nothing") {
  Random random(1);
  Tensor<float> weights = random_tensor(9, 37, random);
  weights(4, 5) = 300;
  for (const Granularity granularity : {Granularity::per_channel, Granularity::per_tensor}) {
    const QuantizedMatrix quantized = quantize(weights, granularity);
    const Tensor<float> restored = dequantize(quantized);
    for (Index row = 0; row < 9; ++row) {
      const float largest =
          granularity == Granularity::per_tensor ? 300 : weights.row(row).cwiseAbs().maxCoeff();
      CHECK(quantized.scales(0, row) == doctest::Approx(largest / 127));
      CHECK(distance(restored.row(row), weights.row(row)) <= 0.5001 * largest / 127);
    }
    CHECK(distance(quantize(restored, granularity).values, quantized.values) == 0);
  }
}

TEST_CASE("rows of zeros and of tiny values get finite scales, and a NaN is refused by name") {
  Tensor<float> weights(3, 3);
  weights << 0, 0, 0, 1e-40F, 0, -1e-40F, 2, -0.5F, 0.25F;
  const QuantizedMatrix quantized = quantize(weights);
  CHECK(all_finite({quantized.scales.data(), 3}));
  CHECK(dequantize(quantized).topRows(2).isZero(0));
  CHECK(distance(dequantize(quantized), weights) <= 1.0 / 127);
  weights(2, 1) = std::numeric_limits<float>::quiet_NaN();
  check_error<NumericError>([&] { quantize(weights, Granularity::per_tensor, "up.weight"); },
                            {"up.weight", "NaN"});
}

}  // namespace tinylm::test::tensors
