// The hardware's limits, measured without the library's kernels so that they can judge them.
#include <cstdio>

#include "bench.hpp"

namespace tinylm::bench {
namespace {

constexpr Index rounds = 1 << 20;
constexpr int chains = 14;  // independent sums: more than latency × ports, and few enough for 16 registers

/// Defines a function that issues one instruction on registers, and returns the operations done.
#define TINYLM_DEFINE_PEAK(name, features, bytes, instruction, operations_per_lane)                \
  __attribute__((target(features))) double name() {                                                \
    using Vector = float __attribute__((vector_size(bytes)));                                      \
    Vector sums[chains] = {};                                                                      \
    const Vector operand = Vector{} + 0.3F;                                                        \
    for (Index round = 0; round < rounds; ++round) {                                               \
      TINYLM_UNROLL                                                                                \
      for (Vector& sum : sums) asm volatile(instruction " %1, %1, %0" : "+x"(sum) : "x"(operand)); \
    }                                                                                              \
    return rounds * chains * ((bytes) / 4.0) * (operations_per_lane);                              \
  }

#if defined(__x86_64__)
TINYLM_DEFINE_PEAK(f32_avx2, "avx2,fma", 32, "vfmadd231ps", 2)
TINYLM_DEFINE_PEAK(f32_avx512, "avx512f", 64, "vfmadd231ps", 2)
TINYLM_DEFINE_PEAK(bf16_avx512, "avx512f,avx512bf16", 64, "vdpbf16ps", 4)
TINYLM_DEFINE_PEAK(int8_avx2, "avx2,avxvnni", 32, "%{vex%} vpdpbusd", 8)
TINYLM_DEFINE_PEAK(int8_avx512, "avx512f,avx512vnni", 64, "vpdpbusd", 8)
#endif

double f32_portable() {
  using Vector = float __attribute__((vector_size(16)));
  volatile float unknown = 0.3F;
  const Vector operand = Vector{} + unknown;
  Vector sums[chains];
  for (Vector& sum : sums) sum = Vector{} + unknown;
  for (Index round = 0; round < rounds; ++round) {
    TINYLM_UNROLL
    for (Vector& sum : sums) sum = sum * operand + operand;
  }
  for (const Vector& sum : sums) unknown = sum[0] + sum[1] + sum[2] + sum[3];
  return rounds * chains * 4.0 * 2;
}

using PeakLoop = double (*)();

/// A format without an instruction of its own is held to the peak of f32.
PeakLoop peak_loop([[maybe_unused]] Format format) {
#if defined(__x86_64__)
  const InstructionSet& set = instruction_set();
  if (format == Format::bf16 && set.has_dot_product(format)) return bf16_avx512;
  if (format == Format::int8 && set.has_dot_product(format))
    return set.name == "avx_vnni" ? int8_avx2 : int8_avx512;
  if (set.name.starts_with("avx512")) return f32_avx512;
  if (set.name.starts_with("avx")) return f32_avx2;
#endif
  return f32_portable;
}

}  // namespace

double peak_operations_per_second(Format format) {
  std::vector<double> operations(thread_count());
  const double seconds = median_seconds(0.2, [&] {
    parallel_for(thread_count(), [&](Index thread) { operations[thread] = peak_loop(format)(); });
  });
  return operations[0] * thread_count() / seconds;
}

double peak_read_bytes_per_second(Index bytes) {
  constexpr Index streams = 4;  // several at once keep more reads in flight
  constexpr Index line = cache_line_bytes / sizeof(float);
  Tensor<float> memory(streams * thread_count(), round_up(bytes / 4 / streams / thread_count(), line));
  std::vector<float> sums(thread_count());
  const double seconds = median_seconds(0.3, [&] {
    parallel_for(thread_count(), [&](Index thread) {
      Eigen::Matrix<float, streams, line, Eigen::RowMajor> sum = decltype(sum)::Zero();
      for (Index col = 0; col < memory.cols(); col += line)
        sum += memory.block<streams, line>(thread * streams, col);
      sums[thread] = sum.sum();
    });
  });
  return 4 * static_cast<double>(memory.size()) / seconds;
}

nlohmann::json limits(const Settings& /*settings*/) {
  nlohmann::json result = {{"compiler", __VERSION__}};
  for (const Format format : {Format::f32, Format::bf16, Format::int8}) {
    const double gops = peak_operations_per_second(format) / 1e9;
    std::printf("multiply-adds in %s: %.0f GOPS\n", name_of(format), gops);
    result["gops"][name_of(format)] = gops;
  }
  for (const Index megabytes : {1, 35, 500}) {
    const double rate = peak_read_bytes_per_second(megabytes * 1'000'000) / 1e9;
    std::printf("reading %td MB: %.0f GB/s\n", megabytes, rate);
    result["reads"].push_back({{"megabytes", megabytes}, {"gb_per_second", rate}});
  }
  return result;
}

}  // namespace tinylm::bench
