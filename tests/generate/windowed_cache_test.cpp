// The generator with caches that forget.
#include "numeric_support.hpp"
#include "small_models.hpp"

namespace tinylm::test::windowed_caches {

/// Its caches have a place for a windowed layer, which makes up most of a page.
LanguageModel windowed_model() {
  return generation::random_model({.width = 16,
                                   .layers = 2,
                                   .context = 1024,
                                   .head_size = 32,
                                   .per_layer = {{.heads = 8, .window = 40}, {}}});
}

std::vector<TokenId> random_prompt(Index length, Random& random) {
  std::vector<TokenId> ids = random_tokens(length, 7, random);
  for (TokenId& id : ids) id += 4;
  return ids;
}

GenerateOptions writing(Index tokens) {
  GenerateOptions options = {.max_tokens = tokens, .seed = 1, .logprobs = 0};
  options.ignore_eos = true;
  return options;
}

/// Against one pass over the whole text, without a cache.
void check_output(const LanguageModel& model, std::vector<TokenId> text, const Completion& result) {
  const Index last_of_prompt = std::ssize(text) - 1;
  text.insert(text.end(), result.ids.begin(), result.ids.end());
  Workspace<float> workspace;
  const View<float> logits = model.network.logits(Batch<float>().add(text), workspace);
  REQUIRE(result.finish_reason == FinishReason::length);
  for (Index i = 0; i < std::ssize(result.ids); ++i) {
    const std::span<const float> row(logits.row(last_of_prompt + i).data(), logits.cols());
    REQUIRE(result.logprobs[i].chosen.logprob == row[result.ids[i]] - log_sum_exp(row));
  }
}

TEST_CASE("generator: a prefix is reused while a window still holds it, and else computed again") {
  const LanguageModel model = windowed_model();
  Generator generator(model, {.kept_sequences = 8});
  const auto run = [&](const std::vector<TokenId>& prompt, Index tokens) {
    const auto sequence = generator.add(prompt, {}, writing(tokens));
    generator.run();
    check_output(model, prompt, sequence->result());
    return sequence->result();
  };
  Random random(1);
  std::vector<TokenId> prompt = random_prompt(200, random);
  const Completion first = run(prompt, 150);
  CHECK(run(prompt, 1).reused_tokens == 0);
  CHECK(run(prompt, 150).reused_tokens == 199);
  CHECK(run(prompt, 1).reused_tokens == 199);  // the longer cache has not replaced the shorter
  prompt.insert(prompt.end(), first.ids.begin(), first.ids.end());
  CHECK(run(prompt, 5).reused_tokens == 349);
}

TEST_CASE("generator: a sequence waits for a prefix that is coming, but not for one that is forgotten") {
  const LanguageModel model = windowed_model();
  Generator generator(model, {.prefill_rows = 128, .kept_sequences = 0});
  Random random(2);
  const std::vector<TokenId> prompt = random_prompt(200, random);
  const auto first = generator.add(prompt, {}, writing(300));
  const auto twin = generator.add(prompt, {}, writing(2));
  while (first->result().ids.size() < 150) generator.step();
  CHECK(twin->result().reused_tokens == 199);

  const auto late = generator.add(prompt, {}, writing(2));
  for (int step = 0; step < 4; ++step) generator.step();
  CHECK(late->result().reused_tokens == 0);
  for (const auto& sequence : {twin, late}) check_output(model, prompt, sequence->result());
}

TEST_CASE("generator: windowed caches fit a limit that whole pages would not, and pause within it") {
  const LanguageModel model = windowed_model();
  const Index limit = 6 * model.network.make_cache().page_bytes();
  Generator generator(model, {.prefill_rows = 64, .cache_bytes = limit});
  CHECK(generator.context_for({}) >= 2 * 6 * 64);
  Random random(3);
  std::vector<std::vector<TokenId>> prompts;
  std::vector<std::shared_ptr<Sequence>> sequences;
  for (const Index length : {10, 20, 500, 130}) {
    sequences.push_back(generator.add(prompts.emplace_back(random_prompt(length, random)), {}, writing(400)));
  }
  bool has_paused = false;
  for (Index waiting = 4; !generator.is_idle(); waiting = generator.waiting_count()) {
    generator.step();
    has_paused |= generator.waiting_count() > waiting;
    REQUIRE(generator.cache_bytes() <= limit);
  }
  CHECK(has_paused);
  for (Index i = 0; i < 4; ++i) check_output(model, prompts[i], sequences[i]->result());
}

TEST_CASE("generator: a windowed cache slides, and gives the text that no cache gives") {
  const LanguageModel model = windowed_model();
  Random random(4);
  const std::vector<TokenId> prompt = random_prompt(150, random);
  const auto text = [&](bool use_cache) {
    GenerateOptions options = writing(130);
    options.context = 180;
    options.slide = true;
    options.use_cache = use_cache;
    Generator generator(model, {.prefill_rows = 50});
    const auto sequence = generator.add(prompt, {}, options);
    generator.run();
    return sequence->result().ids;
  };
  const std::vector<TokenId> cached = text(true);
  CHECK(cached.size() == 130);
  CHECK(cached == text(false));
}

}  // namespace tinylm::test::windowed_caches
