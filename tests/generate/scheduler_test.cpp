#include <future>

#include "small_models.hpp"
#include "support.hpp"

namespace tinylm::test::scheduling {

using generation::random_model;
using generation::scripted;

const Seconds long_enough{60};
const Request endless = {.prompts = {{5}}, .options = {.max_tokens = Index{1} << 40, .slide = true}};

TEST_CASE("scheduler: requests from many threads get the text that they get alone") {
  const LanguageModel model = random_model({.width = 16, .context = 128});
  Scheduler scheduler(model, {.batch = {.max_sequences = 5, .prefill_rows = 16}});
  const auto prompt = [](Index i) { return std::string(7 * i + 1, 'a'); };
  std::vector<std::future<JobProgress>> results(12);
  for (Index i = 0; i < 12; ++i) {
    const Request request = {{encode_prompt(model, prompt(i))}, 2, {}, {.max_tokens = 30, .seed = i}};
    results[i] = std::async(std::launch::async, [&, request] { return scheduler.submit(request)->finish(); });
  }
  for (Index i = 0; i < 12; ++i) {
    const JobProgress result = results[i].get();
    REQUIRE(result.updates.size() == 2);
    for (const Update& update : result.updates) {
      const GenerateOptions options = {.max_tokens = 30, .seed = sample_seed(i, update.choice)};
      CHECK(update.text == generate(model, prompt(i), {}, options).text);
    }
    CHECK((result.usage.prompt_tokens == 7 * i + 1 && result.usage.completion_tokens == 60));
  }
  CHECK(scheduler.stats().total.completion_tokens == 12 * 60);
}

TEST_CASE("scheduler: equal prompts in one request get different samples") {
  const LanguageModel model = random_model({.width = 8, .context = 256});
  const JobProgress result =
      Scheduler(model)
          .submit({{{6}, {6}}, 1, {}, {.max_tokens = 30, .seed = 1, .ignore_eos = true}})
          ->finish();
  CHECK(result.updates.at(0).text != result.updates.at(1).text);
}

TEST_CASE("generator: a short prompt does not wait for a long one") {
  const LanguageModel model = random_model({.width = 8, .context = 256});
  Generator generator(model, {.prefill_rows = 10});
  generator.add(std::vector<TokenId>(200, 6));
  const auto second = generator.add(std::vector<TokenId>(3, 7), {}, {.max_tokens = 1});
  generator.step();
  CHECK(second->is_finished());
}

TEST_CASE("generator: a prefix that fills most of the cache's memory is still reused") {
  const LanguageModel model = random_model({.width = 8, .context = 256});
  const Index limit = 4 * model.network.make_cache().page_bytes();
  Generator generator(model, {.cache_bytes = limit});
  generator.add(std::vector<TokenId>(190, 6), {}, {.max_tokens = 1});
  const auto second = generator.add(std::vector<TokenId>(190, 6), {}, {.max_tokens = 1});
  for (; !generator.is_idle(); generator.step()) CHECK(generator.cache_bytes() <= limit);
  CHECK(second->result().reused_tokens == 189);
}

TEST_CASE("scheduler: a long prompt is read in chunks, between another text's tokens") {
  const LanguageModel model = random_model({.width = 8, .context = 256});
  Scheduler scheduler(model, {.batch = {.prefill_rows = 10}});
  std::promise<void> submitted;
  Index tokens = 0, tokens_meanwhile = 0;
  Request flowing = endless;
  flowing.options.on_text = [&, gate = submitted.get_future().share()](std::string_view) {
    gate.wait();
    ++tokens;
  };
  const auto first = scheduler.submit(flowing);
  const auto second = scheduler.submit(
      {.prompts = {std::vector<TokenId>(200, 6)},
       .options = {.max_tokens = 1, .on_text = [&](std::string_view) { tokens_meanwhile = tokens; }}});
  submitted.set_value();
  second->finish();
  first->cancel();
  first->finish();
  CHECK((tokens_meanwhile >= 20 && tokens_meanwhile <= 22));
}

TEST_CASE("scheduler: the queue is bounded, and a job that is cancelled or dropped makes room") {
  const LanguageModel model = random_model({.width = 8});
  std::shared_ptr<Job> last;
  {
    Scheduler scheduler(model, {.batch = {.max_sequences = 1}, .max_waiting = 2});
    auto running = scheduler.submit(endless);
    const auto cancelled = scheduler.submit(endless);
    last = scheduler.submit(endless);
    check_error<BusyError>([&] { scheduler.submit(endless); }, {"queue of 2"});
    CHECK((scheduler.stats().running_requests == 1 && scheduler.stats().waiting_requests == 2));
    cancelled->cancel();
    CHECK(cancelled->finish().usage.completion_tokens == 0);
    CHECK(scheduler.stats().waiting_requests == 1);
    running.reset();
    CHECK(last->wait_for_news(long_enough));
  }
  CHECK(last->finish().updates.at(0).finish_reason == FinishReason::cancelled);
}

TEST_CASE("scheduler: a request that fails or runs out of time ends alone") {
  const LanguageModel model = random_model({.width = 8});
  Scheduler scheduler(model, {.batch = {.prefill_rows = 1}, .timeout_seconds = 0.05});
  check_error<TimeoutError>([&] { scheduler.submit(endless)->finish(); }, {"0.05 s"});
  const Request unread = {.prompts = {std::vector<TokenId>(1 << 20, 5)}, .options = {.context = 1 << 21}};
  check_error<BusyError>([&] { scheduler.submit(unread)->finish(); }, {"no token"});
  check_error<InputError>([&] { scheduler.submit({.prompts = {{99}}}); }, {"99"});
  Request failing = endless;
  failing.options.on_text = [](std::string_view) { throw InputError("gone"); };
  check_error<InputError>([&] { scheduler.submit(failing)->finish(); }, {"gone"});
  CHECK(
      scheduler.submit({.prompts = {{5}}, .options = {.max_tokens = 1}})->finish().usage.completion_tokens ==
      1);
}

TEST_CASE("the caches stay within their memory, and a sequence that has to pause writes the same text") {
  const LanguageModel model = random_model({.width = 16, .context = 512});
  const Index limit = 4 * model.network.make_cache().page_bytes();
  Generator generator(model, {.cache_bytes = limit});
  const auto options = [](Index i) { return GenerateOptions{.max_tokens = 150, .seed = i}; };
  const std::vector sequences = {generator.add("a", {}, options(0)), generator.add("a", {}, options(1)),
                                 generator.add("a", {}, options(2))};
  Index most_bytes = 0, most_running = 0, most_paused = 0;
  while (!generator.is_idle()) {
    generator.step();
    most_bytes = std::max(most_bytes, generator.cache_bytes());
    most_running = std::max(most_running, generator.running_count());
    most_paused = std::max(most_paused, generator.waiting_count());
  }
  CHECK((most_bytes == limit && most_running == 3 && most_paused == 2));
  for (Index i = 0; i < 3; ++i) CHECK(sequences[i]->result().ids == generate(model, "a", {}, options(i)).ids);
  CHECK(generator.generate("a", {}, {.max_tokens = 999}).ids.size() == 255);
  check_error<ConfigError>([&] { Generator(model, {.cache_bytes = 9}).add("a"); }, {"at least", "9"});
}

TEST_CASE("scheduler: neither the text nor its tokens show any part of a blocked phrase") {
  const auto tokenizer = generation::bytes();
  const LanguageModel model = scripted(tokenizer, tokenizer->encode("a月b月c月d"));
  const auto run = [&](const char* lines, Index max_tokens = 13) {
    Scheduler scheduler(model, {.blocklist = Blocklist(lines)});
    const Request request = {{tokenizer->encode("x")}, 1, {}, {.max_tokens = max_tokens, .logprobs = 0}};
    const Update update = scheduler.submit(request)->finish().updates.at(0);
    CHECK(update.tokens.size() == update.text.size());
    return update.text + (update.is_blocked ? "|blocked" : "");
  };
  CHECK(run("") == "a月b月c月d");
  CHECK(run("\xEF\xBB\xBF 月c \r\n\nzz") == "a月b|blocked");
  CHECK(run("月c", 8) == "a月b月");
  CHECK(run("xa月") == "|blocked");
  CHECK(run("xa月z") == "a月b月c月d");
  check_error<ConfigError>([] { return Blocklist("ab\xFF"); }, {"UTF-8", "2"});
}

}  // namespace tinylm::test::scheduling
