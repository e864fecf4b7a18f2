#include <set>

#include "numeric_support.hpp"
#include "tinylm/tinylm.hpp"

namespace tinylm::test::poems {

// In two scripts. Only 寒 and 庚 have enough characters here to rhyme eight lines.
const std::string verses =
    "白日依山尽，黄河入海流。\n風過寒江月滿樓。春风还送远帆船，天边明月照空山。\n千 moon 𠮷？\n";
const std::map<Form, Shape> shapes = {
    {Form::wujue, {4, 5}}, {Form::qijue, {4, 7}}, {Form::wulv, {8, 5}}, {Form::qilv, {8, 7}}};

/// Untrained, so it has no liking for any form.
LanguageModel poet(std::shared_ptr<const Tokenizer> tokenizer, Documents documents = Documents::line) {
  return make_model({.model = {.width = 8, .heads = 1, .layers = 1}}, std::move(tokenizer), documents);
}

std::shared_ptr<const Tokenizer> characters(std::string_view text = verses) {
  return std::make_shared<CharTokenizer>(text);
}

/// Has tokens for parts of characters, for single ones, and for up to seven.
std::shared_ptr<const Tokenizer> pieces() {
  std::string text = verses + verses;
  for_each_character(verses, [&](char32_t character) {
    for (int i = 0; i < 3 && is_chinese(character); ++i) text += to_utf8(character) + "\n";
  });
  return std::make_shared<BpeTokenizer>(train_bpe(std::vector<std::string_view>{text}, 600));
}

Completion compose(const LanguageModel& model, const PoemOptions& poem, std::string_view prompt = "",
                   GenerateOptions options = {}, const SamplingOptions& sampling = {}) {
  options.seed = options.seed.value_or(1);
  options.constraint = std::make_shared<PoemConstraint>(model, poem);
  return generate(model, prompt, sampling, options);
}

void check_poem(const std::string& text, const PoemOptions& options) {
  INFO(text);
  const auto [lines, length] = shapes.at(*options.form);
  const std::u32string poem = utf8::utf8to32(text);
  REQUIRE(std::ssize(poem) == lines * (length + 1));
  std::u32string heads;
  std::set<char32_t> rhyme_words;
  RhymeSet shared = RhymeSet().set();
  for (Index i = 0; i < lines; ++i) {
    const std::u32string line = poem.substr(i * (length + 1), length);
    CHECK(std::ranges::all_of(line, is_chinese));
    CHECK(to_utf8(poem[i * (length + 1) + length]) == (i % 2 == 0 ? "，" : "。"));
    heads += line.front();
    if (i % 2 == 0) continue;
    rhyme_words.insert(line.back());
    shared &= rhymes_of(line.back());
  }
  CHECK(to_utf8(heads).starts_with(options.acrostic));
  if (options.rhyme) CHECK((shared.any() && std::ssize(rhyme_words) == lines / 2));
}

TEST_CASE("rhymes follow the finals of Mandarin, in both scripts") {
  const std::map<std::string, std::string> examples = {
      {"level 麻", "花家沙"},     {"level 波", "歌多波國"}, {"level 皆", "斜絕"},
      {"oblique 皆", "月夜雪略"}, {"level 开", "来台怀開"}, {"level 微", "飞归回誰"},
      {"level 豪", "高桥"},       {"oblique 豪", "鳥了"},   {"level 尤", "楼流秋遊"},
      {"level 寒", "山天船"},     {"oblique 寒", "晚遠"},   {"level 文", "人心春雲"},
      {"level 唐", "光乡霜"},     {"level 庚", "风明东窮"}, {"level 齐", "衣西鱼儿"},
      {"oblique 齐", "雨去女"},   {"level 支", "知时思"},   {"oblique 支", "日子"},
      {"level 姑", "湖书無"}};
  for (const auto& example : examples) {
    for_each_character(example.second, [&](char32_t character) {
      CHECK_MESSAGE(rhyme_names(rhymes_of(character)) == example.first, to_utf8(character));
    });
  }
  CHECK(rhyme_names(rhymes_of(U'还')) == "level 开 or level 寒");
  CHECK((have_one_final(rhymes_of(U'长')) && rhymes_of(U'长').count() == 2));
  CHECK((!have_one_final(rhymes_of(U'还')) && !have_one_final({})));
  CHECK(rhymes_of(U'還') == rhymes_of(U'还'));
  CHECK((rhymes_of(U'a') | rhymes_of(U'。') | rhymes_of(0x10FFFF)).none());
}

TEST_CASE("every sample has its form, whatever the vocabulary, the sampler and the prompt") {
  const std::vector<SamplingOptions> samplers = {{},
                                                 {.temperature = 0},
                                                 {.temperature = 1e30F, .top_k = 0},
                                                 {.top_k = 0, .top_p = 0.5F, .min_p = 0.5F},
                                                 {.no_repeat_ngram = 1},
                                                 {.repetition_penalty = 3e38F, .frequency_penalty = 3e38F},
                                                 {.logit_bias = {{2, 1e30F}, {5, 100}}}};
  Random random(1);
  for (const auto& tokenizer : {characters(), pieces()}) {
    for (const Documents documents : {Documents::file, Documents::line}) {
      const LanguageModel model = poet(tokenizer, documents);
      for (int trial = 0; trial < 56; ++trial) {
        const PoemOptions poem = {.form = static_cast<Form>(trial % 4),
                                  .acrostic = to_utf8(std::u32string(U"春𠮷樓月", random.below(5))),
                                  .rhyme = random.below(3) > 0};
        std::u32string prompt;  // none, and then a part of the first poem
        for (int round = 0; round < 2; ++round) {
          const Completion sample =
              compose(model, poem, to_utf8(prompt), {.seed = random.next(), .ignore_eos = trial % 3 == 0},
                      samplers[trial % 7]);
          CHECK(sample.finish_reason == FinishReason::stop);
          check_poem(to_utf8(prompt) + sample.text, poem);
          prompt = utf8::utf8to32(sample.text);
          prompt.resize(random.below(std::ssize(prompt)));
        }
      }
    }
  }
}

TEST_CASE("BPE writes words of several characters, and spells an acrostic that it never saw") {
  const LanguageModel model = poet(pieces());
  const PoemOptions poem = {.form = Form::qilv, .acrostic = "龘鹤"};
  const Completion sample = compose(model, poem);
  check_poem(sample.text, poem);
  CHECK(model.tokenizer->token_bytes(sample.ids[0]).size() < 3);
  CHECK(std::ranges::any_of(sample.ids,
                            [&](TokenId id) { return model.tokenizer->token_bytes(id).size() >= 6; }));
}

TEST_CASE("a prompt may have line breaks or be a title, and its rhyme word may have two readings") {
  const LanguageModel model = poet(characters());
  const PoemOptions poem = {.form = Form::wujue, .rhyme = true};
  check_poem("白日依山尽，黄河入海流。" + compose(model, poem, "白日依山尽，\n 黄河入海流。\n").text, poem);
  check_poem(compose(model, {.rhyme = true, .after_prompt = true}, "moon？").text, poem);
  check_poem(compose(model, {.acrostic = "白日依山尽"}).text, {.form = Form::wulv, .acrostic = "白日依山尽"});
  const LanguageModel narrow = poet(characters("还山，。"));
  CHECK(compose(narrow, poem, "山山山山山，山山山山还。").text.ends_with("山。"));
}

TEST_CASE("a model of simplified script takes a prompt and an acrostic in the traditional one") {
  LanguageModel model = poet(characters("风过楼山，。"));
  model.text.cleaning.characters = CharacterTable("風過樓", "风过楼");
  check_poem("风过" + compose(model, {.acrostic = "風樓"}, "風過").text,
             {.form = Form::wujue, .acrostic = "风楼"});
}

TEST_CASE("the model never takes a rhyme that it could not finish") {
  const LanguageModel model = poet(characters("山天船寒风明空东还远，。"));
  const SamplingOptions without_east = {.logit_bias = {{model.tokenizer->encode("东")[0], banned_logit}}};
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const std::string text =
        compose(model, {.form = Form::wulv, .rhyme = true}, "", {.seed = seed}, without_east).text;
    std::set<char32_t> endings;
    for (const Index place : {10, 22, 34, 46}) endings.insert(utf8::utf8to32(text).at(place));
    CHECK((endings == std::set{U'山', U'天', U'船', U'寒'}));
    CHECK(text.find("东") == std::string::npos);
  }
}

TEST_CASE("the ban on repeats holds wherever the form leaves a choice") {
  const std::u32string poem =
      utf8::utf8to32(compose(poet(characters()), {}, "", {}, {.no_repeat_ngram = 1}).text);
  CHECK(std::set(poem.begin(), poem.end()).size() == 20 + 2);
}

TEST_CASE("an impossible poem is refused before any token is drawn") {
  const LanguageModel model = poet(characters());
  const auto refused = [&](const PoemOptions& poem, std::string_view prompt,
                           std::initializer_list<std::string_view> words, GenerateOptions options = {},
                           const SamplingOptions& sampling = {}) {
    options.on_text = [](std::string_view) { FAIL_CHECK("it began to write"); };
    check_error<Error>([&] { compose(model, poem, prompt, options, sampling); }, words);
  };
  refused({}, "白日依山尽黄", {"character 6", "黄", "，"});
  refused({.form = Form::qijue}, "白日依山尽，", {"character 6", "Chinese character"});
  refused({}, "moon", {"'m'"});
  refused({}, "白雪", {"outside the vocabulary"}, {.prompt = {.allow_unknown = true}});
  refused({.acrostic = "春"}, "白", {"白", "春"});
  refused({.form = Form::qijue, .acrostic = "白日依山尽"}, "", {"5 characters", "4 lines"});
  refused({.acrostic = "春a"}, "", {"acrostic", "'a'"});
  refused({.acrostic = "\xE6"}, "", {"acrostic", "UTF-8"});
  refused({.acrostic = "楼"}, "", {"楼", "traditional"});
  const std::string couplet = "白日依山尽，黄河入海流。";
  refused({}, couplet + couplet, {"whole poem"});
  refused({}, couplet + couplet + "白", {"character 25", "ended"});
  refused({.rhyme = true}, couplet + "白日依山尽，黄河入海流", {"new rhyme word"});
  refused({.rhyme = true}, couplet + "白日依山尽，黄河入海山", {"尤", "寒"});
  refused({.rhyme = true}, "白日依山尽，黄河入海山。白日依山尽，黄河入海远", {"level 寒", "oblique 寒"});
  refused({.rhyme = true}, "白日依山尽，黄河入海𠮷", {"𠮷", "reading"});
  refused({.form = Form::wulv, .rhyme = true}, couplet, {"too few", "尤", "3 more"});
  refused({}, "", {"stop string", "。"}, {.stop = {"\n", "。"}});
  refused({}, "", {"。", "logit_bias"}, {},
          {.logit_bias = {{model.tokenizer->encode("。")[0], banned_logit}}});
  refused({}, "白", {"23", "22"}, {.max_tokens = 22});
  refused({}, "白", {"23", "22"}, {.context = 24});
  for (const GenerateOptions& enough : std::vector<GenerateOptions>{
           {.max_tokens = 23, .stop = {"\n"}}, {.context = 25}, {.context = 8, .slide = true}}) {
    check_poem("白" + compose(model, {}, "白", enough).text, {.form = Form::wujue});
  }

  check_error<ConfigError>([] { compose(poet(characters("山，")), {}); }, {"。", "vocabulary"});
  check_error<ConfigError>([] { compose(poet(characters("abc")), {}); }, {"Chinese character"});
  check_error<ConfigError>([] { compose(poet(characters("山月，。")), {.rhyme = true}); }, {"any one rhyme"});
  const auto foreign = std::make_shared<PoemConstraint>(model, PoemOptions{});
  check_error<ConfigError>([&] { generate(poet(characters()), "", {}, {.constraint = foreign}); },
                           {"another model"});
}

/// Ten digits, of which none follows itself.
struct Digits : Constraint {
  void mask(const Draft& draft, std::span<float> logits) const override {
    for (TokenId id = 0; id < std::ssize(logits); ++id) {
      const std::string_view token = draft.tokenizer.token_bytes(id);
      const bool is_digit = token.size() == 1 && token >= "0" && token <= "9";
      if (!is_digit || draft.output.ends_with(token)) logits[id] = banned_logit;
    }
  }
  bool is_complete(const Draft& draft) const override { return draft.output_ids.size() == 10; }
};

TEST_CASE("a constraint of one's own serves a batch, and a dead end fails only its sequence") {
  const LanguageModel model = poet(characters("01abc"));
  const auto digits = std::make_shared<Digits>();
  Generator generator(model);
  const auto first = generator.add("a", {}, {.seed = 1, .constraint = digits});
  const auto stuck =
      generator.add("a", {.logit_bias = {{4, banned_logit}}}, {.seed = 1, .constraint = digits});
  const auto free = generator.add("a", {}, {.seed = 1});
  generator.run();
  CHECK((first->result().text == "0101010101" || first->result().text == "1010101010"));
  check_error<InputError>([&] { stuck->result(); }, {"every id is banned"});
  CHECK(free->result().ids == generate(model, "a", {}, {.seed = 1}).ids);
}

}  // namespace tinylm::test::poems
