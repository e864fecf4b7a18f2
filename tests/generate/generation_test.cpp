#include <thread>

#include "numeric_support.hpp"
#include "small_models.hpp"

namespace tinylm::test::generation {

TEST_CASE("unknown, padding and spare rows are never sampled") {
  const auto tokenizer = std::make_shared<CharTokenizer>("ab");
  const LanguageModel model =
      scripted(tokenizer, {CharTokenizer::unk_id, 8, CharTokenizer::pad_id, CharTokenizer::bos_id}, 5, 3);
  CHECK(generate(model, "a", {}, {.max_tokens = 4}).text == "bbbb");
}

TEST_CASE("a character split across tokens is streamed whole") {
  const LanguageModel model = scripted(bytes(), bytes()->encode("月🌙\xFF"));
  for (const auto& [tokens, expected] : std::map<Index, std::vector<std::string>>{
           {5, {"月", "�"}}, {7, {"月", "🌙"}}, {8, {"月", "🌙", "�"}}}) {
    std::vector<std::string> chunks;
    const Completion result = generate(
        model, "a", {},
        {.max_tokens = tokens, .on_text = [&](std::string_view text) { chunks.emplace_back(text); }});
    CHECK(chunks == expected);
    CHECK(result.text == std::accumulate(chunks.begin(), chunks.end(), std::string()));
  }
}

TEST_CASE("a stop string is left out, and text held back for one is released at the limit") {
  const auto tokenizer = std::make_shared<CharTokenizer>("归舟。\n远");
  const LanguageModel model = scripted(tokenizer, tokenizer->encode("归舟。\n远"));
  const Completion stopped = generate(model, "远", {}, {.stop = {"。\n"}});
  CHECK((stopped.text == "归舟" && stopped.finish_reason == FinishReason::stop));
  const Completion cut = generate(model, "远", {}, {.max_tokens = 3, .stop = {"。\n"}});
  CHECK((cut.text == "归舟。" && cut.finish_reason == FinishReason::length));
}

TEST_CASE("any end token ends the text unless it is ignored, and a prompt gets one begin token") {
  LanguageModel model = scripted(std::make_shared<CharTokenizer>("abc"), {4, 6, 5});
  model.text = {Documents::line, CharTokenizer::bos_id, {CharTokenizer::eos_id, 6}};
  const Completion ended = generate(model, "");
  CHECK((ended.text == "a" && ended.ids == std::vector{4, 6} && ended.finish_reason == FinishReason::stop));
  CHECK(generate(model, "", {}, {.max_tokens = 3, .ignore_eos = true}).text == "acb");
  CHECK(encode_prompt(model, "<bos>a", {.parse_special = true}) == encode_prompt(model, "a"));
  model.text = {};
  CHECK(generate(model, "", {}, {.max_tokens = 1}).text == "a");           // it knows no newline either
  CHECK(encode_prompt(random_model({.width = 8}), "") == std::vector{4});  // the newline
}

TEST_CASE("generation stops at the end of the context, and a longer prompt is refused") {
  const LanguageModel model = random_model({.width = 8, .context = 16});
  for (const Index length : {15, 16}) {
    const Completion result = generate(model, std::string(length, 'a'), {}, {.max_tokens = 8});
    CHECK(std::ssize(result.ids) == 16 - length);
    CHECK(result.finish_reason == FinishReason::length);
  }
  check_error<InputError>([&] { generate(model, std::string(17, 'a')); }, {"17", "16"});
  CHECK(generate(model, "a", {}, {.context = 32}).ids.size() == 31);
  const LanguageModel learned = random_model({.width = 8, .context = 16, .positions = PositionKind::learned});
  check_error<ConfigError>([&] { generate(learned, "a", {}, {.context = 32}); }, {"32", "16"});
}

TEST_CASE("the cache changes nothing, also when the window slides") {
  for (ModelOptions options : model_kinds(16)) {
    options.context = 16;
    const LanguageModel model = random_model(options);
    for (const std::size_t length : {3, 40}) {
      const auto run = [&](bool use_cache) {
        return generate(model, std::string(length, 'c'), {.temperature = 1},
                        {.max_tokens = 70, .seed = 1, .slide = true, .use_cache = use_cache})
            .ids;
      };
      CHECK(run(true).size() == 70);
      CHECK(run(true) == run(false));
    }
  }
}

TEST_CASE(
    "a sequence gives the same tokens alone, in a batch that others join and leave, and on any thread") {
  for (const Format format : {Format::f32, Format::bf16, Format::int8}) {
    const LanguageModel model = random_model(model_kinds(32)[2], format);
    Random random(1);
    Generator generator(model, {.max_sequences = 5, .prefill_rows = 20});
    std::vector<std::string> prompts;
    std::vector<std::shared_ptr<Sequence>> sequences;
    const auto options = [](Index i) { return GenerateOptions{.max_tokens = 5 + 7 * i, .seed = i}; };
    for (Index i = 0; i < 12; ++i) {
      prompts.push_back(std::string(random.below(90), 'a') + "bcdefg"[random.below(6)]);
      sequences.push_back(generator.add(prompts[i], {}, options(i)));
      for (Index steps = random.below(4); steps > 0; --steps) generator.step();
    }
    generator.add("abc")->cancel();
    generator.run();
    std::vector<Completion> alone(12);
    const auto run_every_other = [&](Index first) {
      for (Index i = first; i < 12; i += 2) alone[i] = generate(model, prompts[i], {}, options(i));
    };
    std::thread other(run_every_other, 1);
    run_every_other(0);
    other.join();
    for (Index i = 0; i < 12; ++i) CHECK(sequences[i]->result().ids == alone[i].ids);
  }
}

TEST_CASE("a shared prompt is computed once, within a batch and across calls") {
  const LanguageModel model = random_model(model_kinds(16)[0]);
  const std::string prompt(100, 'a');
  Generator generator(model);
  const auto first = generator.add(prompt, {}, {.max_tokens = 9, .seed = 1});
  const auto second = generator.add(prompt, {}, {.max_tokens = 9, .seed = 2});
  generator.run();
  CHECK(first->result().reused_tokens == 0);
  CHECK(second->result().reused_tokens == 99);
  CHECK(first->result().ids != second->result().ids);
  const std::string longer = prompt + second->result().text + "b";
  const Completion next = generator.generate(longer, {}, {.seed = 3});
  CHECK(next.reused_tokens == 108);
  CHECK(next.ids == generate(model, longer, {}, {.seed = 3}).ids);
}

TEST_CASE("the reported seed repeats a sample, and log-probabilities are the model's") {
  const LanguageModel model = random_model({.width = 8});
  const Completion sample = generate(model, "ab", {}, {.max_tokens = 30, .logprobs = 2});
  CHECK(generate(model, "ab", {}, {.max_tokens = 30, .seed = sample.seed}).text == sample.text);
  double sum = 0;
  for (const StepLogprobs& step : sample.logprobs) sum -= step.chosen.logprob;
  const TokenStream text = {model.tokenizer->encode("ab" + sample.text), {true, true}};
  CHECK(sum == doctest::Approx(evaluate(model.network, text).sum));
  CHECK(sample.logprobs[0].alternatives.size() == 2);
}

TEST_CASE("a sequence that fails ends alone") {
  const LanguageModel model = random_model({.width = 8});
  Generator generator(model);
  const auto failing =
      generator.add("a", {}, {.on_text = [](std::string_view) { throw InputError("gone"); }});
  const auto healthy = generator.add("b", {}, {.seed = 1});
  generator.run();
  check_error<InputError>([&] { failing->result(); }, {"gone"});
  CHECK(healthy->result().ids == generate(model, "b", {}, {.seed = 1}).ids);
  check_error<InputError>([&] { generator.add("a", {.logit_bias = {{99, 1}}}); }, {"99", "logit_bias"});
}

}  // namespace tinylm::test::generation
