// Steps in a steady state allocate nothing. This file counts every `new` of the test program.
#include <atomic>
#include <cstdlib>

#include "numeric_support.hpp"
#include "tinylm/tinylm.hpp"

namespace tinylm::test::allocations {

std::atomic<Index> count = 0;

[[gnu::noinline]] void* allocate(std::size_t bytes, std::size_t alignment) {
  ++count;
  return std::aligned_alloc(alignment, (bytes / alignment + 1) * alignment);
}

template <class Step>
Index made_after_warming_up(const Step& step) {
  const Threads threads(1);  // with more, a thread's first turn at a task may come late
  for (int i = 0; i < 3; ++i) step();
  const Index before = count;
  for (int i = 0; i < 100; ++i) step();
  return count - before;
}

TEST_CASE("steady training and decoding steps allocate nothing") {
  Random random(1);
  const TokenStream text = {random_tokens(200, 11, random)};
  for (const ModelOptions& options : model_kinds(16)) {
    Transformer<float> model(options, InitOptions{});
    TrainingStep<float> training(model, text, {.batch = 2, .context = 16});
    Index step = 0;
    CHECK(made_after_warming_up([&] { training.run(step++, 1e-3); }) == 0);

    const Transformer<float> frozen = model.converted({Format::int8, false});
    KvCache<float> cache = frozen.make_cache();
    cache.reserve(103);
    Batch<float> batch;
    Workspace<float> workspace;
    Sampler sampler({}, 0);
    TokenId id = 0;
    CHECK(made_after_warming_up([&] {
            batch.clear();
            id = sampler.sample({frozen.last_logits(batch.add({&id, 1}, &cache), workspace).data(), 11});
          }) == 0);
  }
  CHECK(made_after_warming_up([] { Tensor<float>(1, 1); }) == 100);
}

TEST_CASE("windowed layers of several shapes allocate nothing, with a cache or without") {
  ParameterTable<float> table;
  const std::vector<Attention<float>> layers = {{table, "a", {.width = 8, .window = 5}},
                                                {table, "b", {.width = 8, .heads = 2, .window = 70}}};
  const TokenShift<float> shift(table, 8);
  initialize(table);
  KvCache<float> cache = table.make_cache();
  cache.reserve(1000);
  Attention<float>::Activations saved;
  Segments<float> segments;
  Tensor<float> x(8, 8);
  CHECK(made_after_warming_up([&] {
          segments.clear();
          segments.add(5, &cache);
          segments.add(3);
          for (const Attention<float>& layer : layers) layer.forward(x, segments, saved, x);
          shift.forward(x, segments, x);
        }) == 0);
}

}  // namespace tinylm::test::allocations

// Tensors take the aligned form, and containers the plain one.
[[gnu::noinline]] void* operator new(std::size_t bytes) {
  return tinylm::test::allocations::allocate(bytes, 16);
}
[[gnu::noinline]] void* operator new(std::size_t bytes, std::align_val_t alignment) {
  return tinylm::test::allocations::allocate(bytes, static_cast<std::size_t>(alignment));
}
// A sanitizer's own versions of these would not call the two above.
void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept { return operator new(bytes); }
void* operator new(std::size_t bytes, std::align_val_t alignment, const std::nothrow_t&) noexcept {
  return operator new(bytes, alignment);
}
[[gnu::noinline]] void operator delete(void* memory, std::size_t, std::align_val_t) noexcept {
  std::free(memory);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
