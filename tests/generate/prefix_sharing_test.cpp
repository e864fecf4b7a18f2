// What sequences take over from each other: keys and values, and the scores of a prompt.
#include "small_models.hpp"
#include "support.hpp"

namespace tinylm::test::prefixes {

using generation::random_model;

std::vector<TokenId> varied_prompt(Index length) {
  std::vector<TokenId> ids(length);
  for (Index i = 0; i < length; ++i) ids[i] = static_cast<TokenId>(4 + (i * i + i / 3) % 7);
  return ids;
}

GenerateOptions scoring(Index max_tokens, Index alternatives = 2) {
  return {.max_tokens = max_tokens, .seed = 1, .logprobs = alternatives, .score_prompt = true};
}

/// Against one pass over the whole prompt, without a cache.
void check_scores(const LanguageModel& model, const std::vector<TokenId>& prompt, const Sequence& sequence) {
  Workspace<float> workspace;
  const View<float> logits = model.network.logits(Batch<float>().add(prompt), workspace);
  const std::vector<StepLogprobs>& scores = sequence.result().prompt_logprobs;
  REQUIRE(scores.size() == prompt.size() - 1);
  for (Index i = 0; i < std::ssize(scores); ++i) {
    const float log_total = std::log(logits.row(i).array().exp().sum());
    CHECK(scores[i].chosen.id == prompt[i + 1]);
    CHECK(scores[i].chosen.logprob == doctest::Approx(logits(i, prompt[i + 1]) - log_total));
    REQUIRE(std::ssize(scores[i].alternatives) == *sequence.options().logprobs);
    CHECK(scores[i].alternatives[0].logprob == doctest::Approx(logits.row(i).maxCoeff() - log_total));
  }
}

TEST_CASE("generator: a prompt's scores are right whatever is cached, and are reused with its keys") {
  const LanguageModel model = random_model({.width = 16, .context = 256});
  Generator generator(model, {.kept_sequences = 8});
  const auto reused = [&](const std::vector<TokenId>& prompt, const GenerateOptions& options) {
    const auto sequence = generator.add(prompt, {}, options);
    generator.run();
    if (options.score_prompt) check_scores(model, prompt, *sequence);
    CHECK(std::ssize(sequence->result().ids) == options.max_tokens);
    return sequence->result().reused_tokens;
  };
  std::vector<TokenId> prompt = varied_prompt(150);
  CHECK(reused(prompt, {.max_tokens = 3}) == 0);
  CHECK(reused(prompt, scoring(0)) == 0);
  CHECK(reused(prompt, scoring(0)) == 149);
  CHECK(reused(prompt, scoring(2)) == 149);
  CHECK(reused(varied_prompt(200), scoring(1)) == 149);
  prompt[100] = prompt[100] == 4 ? 5 : 4;
  CHECK(reused(prompt, scoring(1)) == 99);
  CHECK(reused(prompt, scoring(1, 3)) == 0);
  CHECK(reused({5}, scoring(0)) == 0);
  CHECK(reused(varied_prompt(256), scoring(0, 1)) == 0);

  GenerateOptions sliding = scoring(1);
  sliding.slide = true;
  check_error<InputError>([&] { generator.add(varied_prompt(257), {}, sliding); }, {"too long"});
}

TEST_CASE("generator: a prompt is scored 64 rows at a time, and once for sequences that run together") {
  const LanguageModel model = random_model({.width = 16, .context = 256});
  Generator generator(model, {.prefill_rows = 1000});
  const std::vector<TokenId> prompt = varied_prompt(200);
  const auto writer = generator.add("gg", {}, {.max_tokens = 20, .seed = 2});
  generator.step();
  const auto first = generator.add(prompt, {}, scoring(5)), second = generator.add(prompt, {}, scoring(5));
  generator.step();
  CHECK(first->result().prompt_logprobs.size() == 64);
  generator.run();
  check_scores(model, prompt, *first);
  check_scores(model, prompt, *second);
  CHECK(second->result().reused_tokens >= 192);
  CHECK(writer->result().ids == generate(model, "gg", {}, {.max_tokens = 20, .seed = 2}).ids);
}

TEST_CASE("generator: caches give way, and a sequence that is paused while it scores loses nothing") {
  const LanguageModel model = random_model({.width = 16, .context = 256});
  Generator idle(model);
  CHECK(!idle.give_way());
  idle.generate("abc", {}, {.max_tokens = 1});
  CHECK((idle.give_way() && idle.cache_bytes() == 0));

  Generator generator(model);
  const auto writer = generator.add("gg", {}, {.max_tokens = 20});
  const auto scorer = generator.add(varied_prompt(200), {}, scoring(1));
  generator.step();
  CHECK(generator.give_way());
  generator.step();
  CHECK((generator.waiting_count() == 1 && !scorer->result().prompt_logprobs.empty()));
  generator.run();
  check_scores(model, varied_prompt(200), *scorer);
}

TEST_CASE("generator: neither a running nor a kept cache is shared outside its scope") {
  const LanguageModel model = random_model({.width = 8, .context = 256});
  Generator generator(model, {.kept_sequences = 8});
  const auto add = [&](const char* scope) {
    return generator.add(varied_prompt(40), {}, {.max_tokens = 5, .cache_scope = scope});
  };
  const auto first = add("a"), beside = add("b");
  generator.step();
  CHECK(beside->result().ids.size() == 1);  // a wait for the other's prefix would give it away too
  const auto stranger = add("c"), relative = add("a");
  generator.run();
  const auto later_stranger = add(""), later_relative = add("b");
  generator.run();
  for (const auto& sequence : {first, beside, stranger, later_stranger})
    CHECK(sequence->result().reused_tokens == 0);
  for (const auto& sequence : {relative, later_relative}) CHECK(sequence->result().reused_tokens == 39);
}

}  // namespace tinylm::test::prefixes
