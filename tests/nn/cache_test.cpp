// One cache for layers that differ: full and windowed attention of several shapes, and token shifts.
#include "numeric_support.hpp"
#include "tinylm/nn/attention.hpp"
#include "tinylm/nn/initialize.hpp"
#include "tinylm/nn/token_shift.hpp"

namespace tinylm::test::caches {

constexpr Index width = 12;

/// x += layer(x) for each layer. All attention layers take turns with one set of activations.
struct Stack {
  Stack(const std::vector<AttentionOptions>& layers, const std::vector<Index>& distances) {
    for (const Index distance : distances) shifts.emplace_back(table, width, distance);
    for (const AttentionOptions& options : layers) attentions.emplace_back(table, "attention", options);
    initialize(table);
  }

  Tensor<float> run(ConstView<float> input, const Segments<float>& segments) {
    Tensor<float> x(input), y(input.rows(), width);
    for (const Attention<float>& attention : attentions) {
      attention.forward(x, segments, saved, y);
      add_to<float>(x, y);
    }
    for (const TokenShift<float>& shift : shifts) {
      shift.forward(x, segments, y);
      add_to<float>(x, y);
    }
    return x;
  }

  /// The next `count` rows of `text`, after those that the cache holds.
  Tensor<float> feed(const Tensor<float>& text, KvCache<float>& cache, Index count) {
    Segments<float> segments;
    segments.add(count, &cache);
    return run(text.middleRows(cache.size(), count), segments);
  }

  ParameterTable<float> table;
  std::vector<Attention<float>> attentions;
  std::vector<TokenShift<float>> shifts;
  Attention<float>::Activations saved;
};

Stack mixed_stack() {
  return {{{.width = width, .heads = 2, .window = 70},
           {.width = width, .heads = 4, .kv_heads = 1, .head_size = 6, .rope_theta = 100},
           {.width = width, .heads = 3, .window = 70},
           {.width = width, .window = 1},
           {.width = width, .heads = 2, .kv_heads = 1, .window = 258}},
          {1, 69}};
}

TEST_CASE("layers of any shape and window give the same bits with a cache as without") {
  Stack stack = mixed_stack();
  Random random(1);
  const Tensor<float> text = random_tensor(600, width, random);
  for_each_instruction_set([&] {
    for (const Format format : {Format::f32, Format::bf16}) {
      Segments<float> whole = {600};
      whole.own_cache_format = format;
      const Tensor<float> expected = stack.run(text, whole);
      KvCache<float> cache = stack.table.make_cache(format);
      for (const Index most_rows : {2, 70, 400}) {
        cache.truncate(0);
        while (cache.size() < 600) {
          const Index start = cache.size();
          const Index count = std::min(600 - start, 1 + random.below(most_rows));
          REQUIRE(distance(stack.feed(text, cache, count), expected.middleRows(start, count)) == 0);
        }
      }
    }
  });
}

TEST_CASE("sequences with and without a cache share a batch") {
  Stack stack = mixed_stack();
  Random random(2);
  const Tensor<float> text = random_tensor(300, width, random);
  KvCache<float> cache = stack.table.make_cache();
  stack.feed(text, cache, 200);
  Segments<float> segments;
  segments.add(20, &cache);
  segments.add(80);
  const Tensor<float> together = stack.run(text.bottomRows(100), segments);
  CHECK(distance(together.topRows(20), stack.run(text, {300}).middleRows(200, 20)) == 0);
  CHECK(distance(together.bottomRows(80), stack.run(text.bottomRows(80), {80})) == 0);
}

TEST_CASE("cutting or sharing a windowed cache is exact, or refused") {
  Stack stack = mixed_stack();
  Random random(3);
  const Tensor<float> text = random_tensor(500, width, random);
  const Tensor<float> expected = stack.run(text, {500});
  KvCache<float> cache = stack.table.make_cache();
  Index refusals = 0;
  for (int turn = 0; turn < 150; ++turn) {
    if (cache.size() > 400) cache.truncate(0);
    const Index start = cache.size();
    const Index count = 1 + random.below(90);
    REQUIRE(distance(stack.feed(text, cache, count), expected.middleRows(start, count)) == 0);
    REQUIRE(cache.can_truncate(start));

    const Index cut = std::max<Index>(cache.size() - random.below(100), 0);
    if (!cache.can_truncate(cut)) {
      check_error<InputError>([&] { cache.truncate(cut); }, {"`window`"});
      check_error<InputError>([&] { cache.prefix(cut); }, {"`window`"});
      ++refusals;
    } else if (turn % 3 == 0) {
      cache.truncate(cut);
    } else if (turn % 3 == 1) {  // a branch goes its own way for long enough to reuse the shared pages
      Tensor<float> other = random_tensor(cut + 200, width, random);
      other.topRows(cut) = text.topRows(cut);
      KvCache<float> branch = cache.prefix(cut);
      const Tensor<float> whole = stack.run(other, {cut + 200});
      for (Index first = cut; first < cut + 200; first += 50)
        REQUIRE(distance(stack.feed(other, branch, 50), whole.middleRows(first, 50)) == 0);
    }
  }
  CHECK(refusals > 10);
}

TEST_CASE("windowed layers stay bounded beside a full one, and within what the cache foretold") {
  Stack stack({{.width = width, .head_size = 16, .window = 65}, {.width = width, .head_size = 32}}, {1});
  constexpr Index full_page = 2 * 64 * 32 * 4, windowed_page = 2 * 64 * 16 * 4, shift_page = 64 * 16 * 4;
  const Tensor<float> text(1000, width);
  KvCache<float> cache = stack.table.make_cache();
  CHECK(cache.page_bytes() == full_page + windowed_page + shift_page);
  for (const Index count : {3, 300, 250, 1}) {
    const Index foretold = cache.bytes_to_hold(cache.size() + count, count);
    stack.feed(text, cache, count);
    CHECK(cache.bytes() <= foretold);
  }
  while (cache.size() < 1000) {
    stack.feed(text, cache, 1);
    REQUIRE(cache.bytes() == ceil_div(cache.size(), 64) * full_page + 2 * windowed_page + 2 * shift_page);
  }
  KvCache<float> reserved = stack.table.make_cache();
  reserved.reserve(1000);
  CHECK(reserved.bytes() == cache.bytes());
  cache.clear();
  CHECK((cache.size() == 0 && cache.bytes() == 0));
}

TEST_CASE("a layer refuses a cache that has another shape or window in its place") {
  const Tensor<float> text(1, width);
  Stack attention({{.width = width}}, {}), shift({}, {2});
  for (KvCache<float> cache :
       {Stack({{.width = width, .window = 9}}, {1}).table.make_cache(), KvCache<float>(KvLayout{})}) {
    check_error<ShapeError>([&] { attention.feed(text, cache, 1); }, {"another model"});
    check_error<ShapeError>([&] { shift.feed(text, cache, 1); }, {"another model"});
  }
}

TEST_CASE("a token shift moves rows within each sequence, and their gradients back") {
  ParameterTable<float> table;
  const TokenShift<float> shift(table, 1, 2);
  const Segments<float> segments = {4, 1, 3};
  const Tensor<float> numbers(Eigen::Vector<float, 8>(1, 2, 3, 4, 5, 6, 7, 8));
  Tensor<float> x = numbers, dy = numbers;
  shift.forward(x, segments, x);
  CHECK(distance(x, Eigen::Vector<float, 8>(0, 0, 1, 2, 0, 0, 0, 6)) == 0);
  shift.backward(segments, dy, dy);
  CHECK(distance(dy, Eigen::Vector<float, 8>(3, 4, 0, 0, 0, 8, 0, 0)) == 0);

  KvCache<float> cache = table.make_cache();
  cache.open(0, 1);
  Segments<float> continued;
  continued.add(8, &cache);
  check_error<InputError>([&] { shift.backward(continued, dy, dy); }, {"whole sequences"});
  check_error<ShapeError>([&] { shift.forward(x, {7}, x); }, {"[8, 1]", "[7, 1]"});
  check_error<ConfigError>([&] { TokenShift<float>(table, 1, 0); }, {"`distance`"});
}

TEST_CASE("cached rows can be read as far back as their window, and no further") {
  ParameterTable<float> table;
  const CachedRows<float> recent(table, 1, 3), all(table, 1, 0);
  KvCache<float> cache = table.make_cache();
  Segments<float> segments;
  Tensor<float> x(1, 1);
  for (int position = 0; position <= 200; ++position) {
    x(0, 0) = static_cast<float>(position);
    segments.clear();
    segments.add(1, &cache);
    recent.append(x, segments);
    all.append(x, segments);
  }
  for (const Index position : {198, 199, 200}) CHECK(recent.at(x, segments[0], position)[0] == position);
  CHECK(all.at(x, segments[0], 5)[0] == 5);
  for (const Index position : {197, 201})
    check_error<InputError>([&] { recent.at(x, segments[0], position); }, {"`window`"});
}

}  // namespace tinylm::test::caches
