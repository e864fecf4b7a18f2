// The whole network: its configuration, its cache, its formats and its evaluation.
#include "numeric_support.hpp"
#include "tinylm/tinylm.hpp"

namespace tinylm::test::models {

/// The logits of `ids`, fed through `cache` in pieces whose sizes repeat `sizes`.
Tensor<float> feed(const Transformer<float>& model, std::span<const TokenId> ids, KvCache<float>* cache,
                   const std::vector<Index>& sizes = {1000}) {
  Tensor<float> logits(std::ssize(ids), model.config().vocab_size);
  Workspace<float> workspace;
  for (Index first = 0, piece = 0; first < logits.rows(); ++piece) {
    const Index count = std::min(sizes[piece % sizes.size()], logits.rows() - first);
    logits.middleRows(first, count) =
        model.logits(Batch<float>().add(ids.subspan(first, count), cache), workspace);
    first += count;
  }
  return logits;
}

template <class Check>
void for_each_model(const Check& check) {
  for (const ModelOptions& options : model_kinds(72)) {
    const Transformer<float> trainable(options, InitOptions{});
    for (const Format format : {Format::f32, Format::bf16, Format::int8}) {
      INFO(std::string(name_of(format)), ", positions ", enum_name(options.positions));
      check(trainable.converted({format, false}));
    }
  }
}

TEST_CASE("a configuration is checked when it is made") {
  check_error<ConfigError>([] { Config({.vocab_size = 9, .width = 30}); }, {"width 30", "divisible", "4"});
  check_error<ConfigError>([] { Config({.vocab_size = 0}); }, {"vocab_size"});
  check_error<ConfigError>([] { Config({.vocab_size = 9, .heads = 0}); }, {"heads"});
  check_error<ConfigError>([] { Config({.vocab_size = 9, .layers = -1}); }, {"layers", "-1"});
  check_error<ConfigError>([] { Config({.vocab_size = 9, .kv_heads = 3}); }, {"heads 4", "kv_heads 3"});
  for (const double dropout : {-0.1, 1.0, std::nan("")}) {
    check_error<ConfigError>([&] { Config({.vocab_size = 9, .dropout = dropout}); }, {"dropout"});
  }
  check_error<Error>(
      [] { Transformer<float>({.vocab_size = 9, .width = 1 << 16, .layers = 1000}, InitOptions{}); },
      {"the model needs", "MB"});
}

TEST_CASE("a configuration is read from JSON, and a wrong key or type is named") {
  const ScratchFolder folder;
  const auto read = [&](const char* json) { return read_model_options(folder.write("c.json", json)); };
  CHECK(read("\xEF\xBB\xBF{\"width\": 64,\r\n\"norm\": \"rms\"}") ==
        ModelOptions{.width = 64, .norm = NormKind::rms});
  for (const ModelOptions& options : model_kinds(8))
    CHECK(config_from_json(config_to_json(options)).options == options);
  check_error<ConfigError>([&] { read(R"({"widht": 64})"); }, {"c.json", "widht"});
  check_error<ConfigError>([&] { read(R"({"width": 6.5})"); }, {"width", "whole number", "6.5"});
  check_error<ConfigError>([&] { read(R"({"norm": "batch"})"); }, {"norm", "layer, rms"});
}

TEST_CASE("cached and uncached logits are the same bits at every position") {
  Random random(1);
  const std::vector<TokenId> ids = random_tokens(330, 11, random);
  for_each_model([&](const Transformer<float>& model) {
    const Tensor<float> whole = feed(model, ids, nullptr);
    for (const std::vector<Index>& sizes : {std::vector<Index>{1}, {4, 1, 6}, {100, 61}}) {
      KvCache<float> cache = model.make_cache();
      CHECK(distance(feed(model, ids, &cache, sizes), whole) == 0);
    }
    Workspace<float> workspace;
    CHECK(distance(model.last_logits(Batch<float>().add(ids), workspace), whole.bottomRows(1)) == 0);
  });
}

TEST_CASE("a cache can be cut back, and a copy shares its pages without disturbing it") {
  Random random(2);
  const std::vector<TokenId> first = random_tokens(80, 11, random);
  std::vector<TokenId> second = random_tokens(80, 11, random);
  std::copy_n(first.begin(), 5, second.begin());
  for_each_model([&](const Transformer<float>& model) {
    KvCache<float> cache = model.make_cache();
    feed(model, std::span(first).first(70), &cache);
    KvCache<float> branch = cache.prefix(5);
    const Tensor<float> expected(feed(model, second, nullptr).bottomRows(75));
    CHECK(distance(feed(model, std::span(second).last(75), &branch), expected) == 0);
    CHECK(distance(feed(model, std::span(first).last(10), &cache),
                   feed(model, first, nullptr).bottomRows(10)) == 0);
    cache.truncate(5);
    CHECK(distance(feed(model, std::span(second).last(75), &cache), expected) == 0);
  });
}

TEST_CASE("a NaN that was cut off a cache is gone") {
  for (const Format format : {Format::f32, Format::bf16}) {
    Transformer<float> model(model_kinds(16)[0], InitOptions{});
    model.parameters()[0].value(9, 0) = std::nanf("");
    KvCache<float> cache = model.make_cache(format);
    CHECK(!feed(model, std::vector{1, 2, 3, 9, 4, 5}, &cache).allFinite());
    cache.truncate(0);
    CHECK(feed(model, std::vector{1, 2, 3, 4}, &cache, {1}).allFinite());
  }
}

TEST_CASE("a cache takes memory as it is used or reserved, whatever the context") {
  const Transformer<float> model({.vocab_size = 9, .width = 32, .heads = 2, .context = 1 << 24},
                                 InitOptions{});
  constexpr Index page_bytes = 2 * 2 * 64 * 32 * 4;  // layers, keys and values, positions, width, f32
  KvCache<float> cache = model.make_cache();
  CHECK(cache.bytes() == 0);
  feed(model, std::vector<TokenId>(65, 1), &cache);
  CHECK(cache.bytes() == 2 * page_bytes);
  cache.reserve(200);
  CHECK(cache.bytes() == 4 * page_bytes);
  check_error<InputError>([&] { cache.truncate(66); }, {"65", "66"});
  check_error<Error>([&] { cache.reserve(Index{1} << 36); }, {"KV cache needs", "MB"});
  check_error<InputError>([&] { feed(model, std::vector{9}, &cache); }, {"id 9"});
  CHECK(cache.size() == 65);
}

TEST_CASE("a sequence's logits depend on neither its batch nor the threads") {
  Random random(3);
  std::vector<std::vector<TokenId>> texts;
  for (const Index length : {1, 70, 7, 300}) texts.push_back(random_tokens(length, 11, random));
  for_each_model([&](const Transformer<float>& model) {
    Batch<float> batch;
    for (const auto& ids : texts) batch.add(ids);
    Workspace<float> workspace;
    const Tensor<float> together(model.logits(batch, workspace));
    const Tensor<float> last(model.last_logits(batch, workspace));
    const Threads threads(1);
    for (Index i = 0; i < 4; ++i) {
      const Tensor<float> alone = feed(model, texts[i], nullptr);
      CHECK(distance(together.middleRows(batch.segments[i].first_row, alone.rows()), alone) == 0);
      CHECK(distance(last.row(i), alone.bottomRows(1)) == 0);
    }
  });
}

TEST_CASE("bf16 and int8 stay near f32, even with a head like GPT-2's") {
  Random random(4);
  const std::vector<TokenId> ids = random_tokens(40, 300, random);
  for (ModelOptions options : model_kinds(72)) {
    options.vocab_size = 300;
    Transformer<float> exact(options, InitOptions{});
    const Tensor<float> logits = feed(exact, ids, nullptr);
    CHECK(distance(feed(exact.converted({Format::bf16, false}), ids, nullptr), logits) < 0.03);
    CHECK(distance(feed(exact.converted({Format::int8, false}), ids, nullptr), logits) < 0.08);
  }
  // One huge activation meets weights that barely differ between tokens.
  ParameterTable<float> table({Format::int8, false});
  const OutputHead<float> head(table.add("head", Role::head, {300, 72}));
  Tensor<float> weights(0.1F * random_tensor(300, 72, random)), x = random_tensor(5, 72, random),
                                                                logits(5, 300);
  weights.col(3) = 0.02F * weights.col(3).array() + 0.4F;
  x.col(3).setConstant(200);
  table.allocate();
  table[0].assign(weights);
  head.forward(x, logits);
  CHECK(distance(logits, x.lazyProduct(weights.transpose())) < 0.06);
}

TEST_CASE("evaluation scores each token but the first once, in windows") {
  Random random(5);
  const Transformer<float> model({.vocab_size = 11, .width = 16, .context = 9}, InitOptions{});
  const TokenStream text = {random_tokens(5003, 11, random)};
  for (const bool slide : {false, true}) {
    double expected = 0;
    for (Index start = 0, scored = 0; scored < 5002; start += slide ? 5 : 9) {
      const Tensor<float> logits =
          feed(model, std::span(text.ids).subspan(start, std::min<Index>(9, 5002 - start)), nullptr);
      for (; scored < start + logits.rows(); ++scored) {
        expected += std::log(row_of(logits, scored - start).exp().sum()) -
                    logits(scored - start, text.ids[scored + 1]);
      }
    }
    const Loss loss = evaluate(model, text, {.slide = slide});
    CHECK(loss.targets == 5002);
    CHECK(loss.sum == doctest::Approx(expected).epsilon(1e-6));
  }
  check_error<InputError>([&] { evaluate(model, TokenStream{{3}}); }, {"at least 2"});
  CHECK(frequency_baseline({{0, 0, 1}}, {{1, 0, 2}}, 3).sum ==
        doctest::Approx(-std::log(3.0 / 6) - std::log(1.0 / 6)));
}

}  // namespace tinylm::test::models
