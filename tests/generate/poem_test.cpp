#include <set>

#include "numeric_support.hpp"
#include "tinylm/tinylm.hpp"
#include "verse_rules.hpp"

namespace tinylm::test::poems {

const std::string verses = verse::characters + "\n白日依山，黄河入海流。\n千 moon 𠮷樓？\n";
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

/// The tones are judged only where all the characters are those of verse_rules.hpp.
void check_poem(const std::string& text, const PoemOptions& options) {
  INFO(text);
  const auto [lines, length] = shapes.at(*options.form);
  const std::u32string poem = utf8::utf8to32(text);
  REQUIRE(std::ssize(poem) == lines * (length + 1));
  std::u32string heads, rhyme_words;
  for (Index i = 0; i < lines; ++i) {
    const std::u32string line = poem.substr(i * (length + 1), length);
    CHECK(std::ranges::all_of(line, is_chinese));
    CHECK(to_utf8(poem[i * (length + 1) + length]) == (i % 2 == 0 ? "，" : "。"));
    heads += line.front();
    if (i % 2 == 1) rhyme_words += line.back();
  }
  CHECK(to_utf8(heads).starts_with(options.acrostic));
  if (poem.find_first_not_of(utf8::utf8to32(verse::characters)) != poem.npos) return;
  if (options.rhyme) CHECK(verse::share_a_rhyme(rhyme_words));
  if (!options.free_tones) CHECK(verse::fault_of(text) == "");
}

TEST_CASE("the rules of the tests tell regulated verse from other") {
  CHECK(verse::fault_of("白日依山去，黄河入海流。绿江千里目，一夜一花楼。") == "");
  CHECK(verse::fault_of("白日依山去，绿河入海流。绿江千里目，一夜一花楼。") == "孤平");
  CHECK(verse::fault_of("白日依山去，黄河入海流。绿江千里目，一夜春花楼。") == "三平调 or 三仄尾");
  CHECK(verse::fault_of("白日依山去，黄河入海流。一夜千花目，春江一夜楼。") == "粘 or 对");
  CHECK(verse::fault_of("白日依山去，黄河入海天。绿江千里目，一夜一花山。") == "the rhyme");
}

TEST_CASE("tones are those of Middle Chinese and finals those of Mandarin, in both scripts") {
  const auto check_usual = [](std::u32string_view characters, Tones tones) {
    for (const char32_t it : characters) CHECK_MESSAGE(readings_of(it).usual_tones == tones, to_utf8(it));
  };
  check_usual(U"白国國一竹出学學不", oblique_tone);  // all but the last are level in Mandarin
  check_usual(U"东東云雲中溪啼回廻炉", level_tone);
  check_usual(U"看过過", either_tone);
  check_usual(U"a。𠮷\U0010FFFF", no_tone);
  CHECK(readings_of(U'不').tones == either_tone);
  const auto rhyme_by_book = [](char32_t a, char32_t b, RhymeBook book = RhymeBook::pingshui) {
    return (in_book(book, readings_of(a).rhymes) & in_book(book, readings_of(b).rhymes)).any();
  };
  const auto rhyme_by_ear = [](char32_t a, char32_t b) {
    return (mandarin_readings_of(a).finals & mandarin_readings_of(b).finals) != 0;
  };
  CHECK((rhyme_by_book(U'花', U'斜') && !rhyme_by_ear(U'花', U'斜')));
  CHECK((rhyme_by_book(U'原', U'昏') && !rhyme_by_ear(U'原', U'昏')));
  CHECK((!rhyme_by_book(U'山', U'天') && rhyme_by_ear(U'山', U'天') &&
         rhyme_by_book(U'山', U'天', RhymeBook::cilin)));
  CHECK((rhyme_by_ear(U'還', U'开') && rhyme_by_ear(U'还', U'山')));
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
        const PoemOptions poem = {
            .form = static_cast<Form>(trial % 4),
            .acrostic = to_utf8(std::u32string(trial % 5 == 0 ? U"春𠮷樓月" : U"月春雪夜", random.below(5))),
            .rhyme = random.below(3) > 0,
            .free_tones = random.below(4) == 0};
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

TEST_CASE("a prompt may have line breaks or be a request") {
  const LanguageModel model = poet(characters());
  const PoemOptions poem = {.form = Form::wujue, .rhyme = true};
  check_poem("白日依山去，黄河入海流。" + compose(model, poem, "白日依山去，\n 黄河入海流。\n").text, poem);
  check_poem(compose(model, {.rhyme = true, .after_prompt = true}, "moon？").text, poem);
  check_poem(compose(model, {.acrostic = "白日依山去"}).text, {.form = Form::wulv, .acrostic = "白日依山去"});
}

TEST_CASE("a user's lines are taken whatever their tones, and may rhyme by either table") {
  const auto rest = [](Form form, const std::string& start, const std::string& more = "") {
    const LanguageModel model = poet(characters(verse::characters + start + more));
    return verse::lines_of(compose(model, {.form = form, .rhyme = true}, start).text);
  };
  const auto is_among = [](char32_t character, std::u32string_view set) { return set.contains(character); };
  CHECK(is_among(rest(Form::wujue, "向晚意不适，驱车登古原。", "园言源元昏村门").back().back(), U"园言源元"));
  CHECK(rest(Form::wulv, "向晚意不适，驱车登古原。夕阳无限好，只是近黄昏。", "园言村门").size() == 4);
  CHECK(is_among(rest(Form::qijue, "朱雀桥边野草花，乌衣巷口夕阳斜。", "嗟").back().back(), U"家沙霞茶麻嗟"));
  const LanguageModel lane = poet(characters("朱雀桥边野草花，乌衣巷口夕阳斜。嗟家"));
  const SamplingOptions homely = {.logit_bias = {{lane.tokenizer->encode("家")[0], 30}}};
  CHECK(compose(lane, {.form = Form::qijue}, "朱雀桥边野草花，乌衣巷口夕阳斜。", {}, homely)
            .text.ends_with("家。"));
  CHECK(is_among(rest(Form::wulv, "白日依山去，黄河入海天。绿江千里目，一夜一花山。").back().back(),
                 verse::rhymes[0] + verse::rhymes[1]));
  CHECK(is_among(rest(Form::wujue, "春眠不觉晓，处处闻啼鸟。", "小").back().back(), U"小晓"));
  // The model makes up for an irregular line, and goes on from the last one.
  const LanguageModel meadow = poet(characters(verse::characters + "野火烧不尽"));
  for (std::uint64_t seed = 0; seed < 10; ++seed)
    CHECK(readings_of(to_code_points(compose(meadow, {}, "野火烧不尽，", {.seed = seed}).text)[2]).tones !=
          oblique_tone);
  const std::string broken = "白日白日去，春江千花楼。";
  const std::vector<std::u32string> after = rest(Form::wujue, broken);
  CHECK(verse::fault_of(broken + to_utf8(after[0] + U"，" + after[1] + U"。"), 2) == "");
}

TEST_CASE("a prompt is taken as people type it") {
  const LanguageModel model = poet(characters());
  CHECK(Poet(model, {.rhyme = true}, " 白日依山去\n黄河入海流 绿").opening() == "白日依山去，黄河入海流。绿");
  CHECK(Poet(model, {.form = Form::couplet}, "海水 江花。\n").opening() == "海水，江花，");
  const PoemOptions heads = {.acrostic = "月 江", .best_of = 1};
  CHECK(verse::lines_of(write_poem(model, heads, "月落春山花木天，").text).at(0).size() == 7);
}

TEST_CASE("a model of simplified script takes a prompt and an acrostic in the traditional one") {
  LanguageModel model = poet(characters(verse::characters + "风过"));
  model.text.cleaning.characters = CharacterTable("風過樓", "风过楼");
  check_poem("风过" + compose(model, {.acrostic = "風樓"}, "風過").text,
             {.form = Form::wujue, .acrostic = "风楼"});
}

TEST_CASE("the model never takes a rhyme that it could not finish") {
  const LanguageModel model = poet(characters("天年前烟山关明清声城还远，。"));
  const SamplingOptions without_city = {.logit_bias = {{model.tokenizer->encode("城")[0], banned_logit}}};
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const std::string text = compose(model, {.form = Form::wulv, .rhyme = true, .free_tones = true}, "",
                                     {.seed = seed}, without_city)
                                 .text;
    std::set<char32_t> endings;
    for (const Index place : {10, 22, 34, 46}) endings.insert(utf8::utf8to32(text).at(place));
    CHECK((endings == std::set{U'天', U'年', U'前', U'烟'}));
    CHECK(!text.contains("城"));
  }
}

TEST_CASE("a character comes twice only doubled, unless repeats are allowed") {
  const LanguageModel model = poet(characters());
  const SamplingOptions fond = {.logit_bias = {{model.tokenizer->encode("萧")[0], 20}}};
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    std::u32string poem = utf8::utf8to32(compose(model, {}, "", {.seed = seed}, fond).text);
    CHECK(poem.contains(U"萧萧"));
    poem.erase(poem.find(U'萧'), 1);
    CHECK(std::set(poem.begin(), poem.end()).size() == 19 + 2);
  }
  CHECK(compose(model, {.free_tones = true, .allow_repeats = true}, "", {}, fond)
            .text.starts_with("萧萧萧萧萧，"));
}

TEST_CASE("a couplet's answer opposes each tone, and has the repeats and none of the characters") {
  for (const auto& tokenizer : {characters(), pieces()}) {
    const LanguageModel model = poet(tokenizer);
    for (const std::u32string first : {U"无边落木萧萧下", U"江水，江花江月", U"月"}) {
      const std::u32string answer = utf8::utf8to32(
          write_poem(model, {.form = Form::couplet, .best_of = 4}, to_utf8(first) + "。\n", {}, {.seed = 1})
              .text);
      REQUIRE(answer.size() == first.size());
      for (std::size_t i = 0; i < first.size(); ++i) {
        CHECK(answer.find(answer[i]) == first.find(first[i]));
        const bool is_opposed =
            verse::is_level(answer[i]) != verse::is_level(first[i]) && !first.contains(answer[i]);
        CHECK((first[i] == U'，' ? answer[i] == U'，' : is_opposed));
      }
    }
    check_error<InputError>([&] { write_poem(model, {.form = Form::couplet}); }, {"first line"});
    check_error<InputError>([&] { write_poem(model, {.form = Form::couplet}, "moon"); }, {"Chinese"});
  }
}

TEST_CASE("an impossible poem is refused before any token is drawn") {
  const LanguageModel model = poet(characters());
  const auto refused = [&](const PoemOptions& poem, std::string_view prompt,
                           std::initializer_list<std::string_view> words, GenerateOptions options = {},
                           const SamplingOptions& sampling = {}) {
    options.on_text = [](std::string_view) { FAIL_CHECK("it began to write"); };
    check_error<Error>([&] { compose(model, poem, prompt, options, sampling); }, words);
  };
  refused({}, "白日依山去黄", {"character 6", "黄", "，"});
  refused({.form = Form::qijue}, "白日依山去，", {"character 6", "Chinese character"});
  refused({}, "moon", {"'m'"});
  refused({}, "白霜", {"outside the vocabulary"}, {.prompt = {.allow_unknown = true}});
  refused({.acrostic = "春"}, "白", {"白", "春"});
  refused({.form = Form::qijue, .acrostic = "白日依山尽"}, "", {"5 characters", "4 lines"});
  refused({.acrostic = "春a"}, "", {"acrostic", "'a'"});
  refused({.acrostic = "\xE6"}, "", {"acrostic", "UTF-8"});
  refused({.acrostic = "风"}, "", {"风", "traditional"});
  const std::string couplet = "白日依山去，黄河入海流。";
  refused({}, couplet + couplet, {"whole poem"});
  refused({}, couplet + couplet + "白", {"character 25", "ended"});
  refused({.rhyme = true}, couplet + "白日依山去，黄河入海流", {"new rhyme word"});
  refused({.rhyme = true}, couplet + "白日依山去，黄河入海山", {"山", "rhyme for 流"});
  refused({.rhyme = true}, "白日依山去，黄河入海𠮷", {"𠮷", "reading"});
  refused({.form = Form::wulv}, "白日依山去，黄河入海春。", {"too few", "春", "3 more"});
  refused({.tune = "如梦令"}, "", {"no tunes"});
  refused({.form = Form::wujue, .tune = "如梦令"}, "", {"no `form`"});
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
  check_error<ConfigError>([] { compose(poet(characters("山月，。")), {}); },
                           {"any one rhyme", "free_tones"});
  check_error<ConfigError>([] { compose(poet(characters("山，。")), {}); }, {"each tone", "free_tones"});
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
