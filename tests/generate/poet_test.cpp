// Tunes, titles and the search among drafts, on a model that is trained here.
#include <set>

#include "support.hpp"
#include "tinylm/tinylm.hpp"
#include "verse_rules.hpp"

namespace tinylm::test::poet {

char32_t pick(std::u32string_view characters, Random& random) {
  return characters[random.below(std::ssize(characters))];
}

/// To the tune 中仄平a。仄仄平a，R仄。R仄。平平b，仄平b。, where R repeats.
std::u32string lyric(Random& random) {
  const auto level = [&] { return pick(verse::other_level + verse::rhymes[random.below(5)], random); };
  const auto oblique = [&] { return pick(verse::oblique, random); };
  const Index a = random.below(3) + 2, b = (a + 1 + random.below(2) - 2) % 3 + 2;
  const char32_t head = random.below(2) == 0 ? level() : oblique(), r = level(), s = oblique();
  return {head,
          oblique(),
          pick(verse::rhymes[a], random),
          U'。',
          oblique(),
          oblique(),
          pick(verse::rhymes[a], random),
          U'，',
          r,
          s,
          U'。',
          r,
          s,
          U'。',
          level(),
          pick(verse::rhymes[b], random),
          U'，',
          oblique(),
          pick(verse::rhymes[b], random),
          U'。'};
}

/// Poems under the title 雪 have 白, and no others do.
Corpus anthology() {
  Corpus corpus(Documents::record);
  corpus.condition_names = {"title", "rhythmic"};
  std::u32string others = utf8::utf8to32(verse::characters);
  std::erase_if(others, [](char32_t it) { return it == U'白' || !is_chinese(it); });
  Random random(1);
  for (int i = 0; i < 200; ++i) {
    std::u32string poem;
    for (int place = 0; place < 24; ++place)
      poem += place % 6 < 5 ? pick(others, random) : place % 12 == 5 ? U'，' : U'。';
    if (i % 8 == 0) poem[random.below(5)] = U'白';
    corpus.add(
        {{}, to_utf8(poem), join_conditions({i % 8 == 0 ? "雪" : to_utf8(pick(U"山水花月", random))})});
    if (i < 40)
      corpus.add(
          {{}, to_utf8(lyric(random) + (i % 4 == 0 ? U"春江。" : U"")), join_conditions({"", "江城"})});
  }
  return corpus;
}

const LanguageModel& model() {
  static const LanguageModel trained =
      train(anthology(), {.steps = 30, .width = 16, .heads = 2, .context = 40, .valid_fraction = 0}).model;
  return trained;
}

TEST_CASE("a tune is learned in its commonest layout, with its tones, rhymes and refrain") {
  const Tune& tune = model().text.tunes.at("江城");
  CHECK(tune.examples == 40);
  CHECK(to_utf8(tune.pattern.layout()) == "中仄平。仄仄平，平仄。平仄。平平，仄平。");
  CHECK(tune.pattern.rhymes == std::vector<std::vector<Index>>{{2, 6}, {15, 18}});
  CHECK(tune.pattern.repeats == std::map<Index, Index>{{11, 8}, {12, 9}});
  check_error<ConfigError>([] { write_poem(model(), {.tune = "江城子"}); },
                           {"江城子", "nearest", "are 江城"});
}

TEST_CASE("a lyric keeps its tune, even past the context") {
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    const GenerateOptions options = {.seed = seed, .context = seed % 2 == 0 ? 40 : 12};
    const std::u32string text =
        utf8::utf8to32(write_poem(model(), {.tune = "江城", .best_of = 1 + seed % 3}, "", {}, options).text);
    std::u32string tones;
    for (const char32_t it : text.substr(1))
      tones += !is_chinese(it) ? it : verse::is_level(it) ? U'平' : U'仄';
    REQUIRE(to_utf8(tones) == "仄平。仄仄平，平仄。平仄。平平，仄平。");
    CHECK(text.substr(8, 2) == text.substr(11, 2));
    for (const std::u32string& pair : {std::u32string{text[2], text[6]}, {text[15], text[18]}})
      CHECK((verse::share_a_rhyme(pair) || pair == U"江黄" || pair == U"黄江" ||
             pair.find_first_not_of(verse::rhymes[0] + verse::rhymes[1]) == pair.npos));
  }
}

TEST_CASE("a tune answers to each of its names, and follows a user's oblique rhyme") {
  const Tunes tunes = {{"望江南・忆江南", {}}, {"忆王孙", {}}};
  for (const char* name : {"忆江南", "望江南", "望江南·忆江南"})
    CHECK(find_tune(tunes, name) == "望江南・忆江南");
  const std::u32string rest = to_code_points(write_poem(model(), {.tune = "江城"}, "明月路。").text);
  CHECK(std::u32string(U"树暮故古处去雨").contains(rest[2]));
}

TEST_CASE("a refrain that logit_bias bans is refused, and a lyric may repeat its rhyme word") {
  const SamplingOptions no_spring = {.logit_bias = {{model().tokenizer->encode("春")[0], banned_logit}}};
  const std::string start = "明月楼。一夜楼，春水。";
  check_error<ConfigError>([&] { write_poem(model(), {.tune = "江城"}, start, no_spring); }, {"春", "bans"});
  CHECK(write_poem(model(), {.rhyme = true, .tune = "江城", .best_of = 1}, start).text.starts_with("春水。"));
}

TEST_CASE("tunes, topics and conditions are saved, and damaged ones are refused") {
  const ScratchFolder folder;
  save(model(), folder.path);
  const TextFormat text = load(folder.path).text;
  CHECK((text.tunes == model().text.tunes && text.topics == model().text.topics));
  CHECK(text.conditions == std::vector<std::string>{"title", "rhythmic", "(form)"});
  const nlohmann::json config = config_to_json(model().network.config(), text);
  for (const auto& [key, value] : std::map<std::string, nlohmann::json>{{"/tunes/江城/tones", "平x"},
                                                                        {"/tunes/江城/rhymes", "a"},
                                                                        {"/tunes/江城/repeats", {3, 99}},
                                                                        {"/topics/雪", "白"}}) {
    nlohmann::json damaged = config;
    damaged[nlohmann::json::json_pointer(key)] = value;
    check_error<ConfigError>([&] { config_from_json(damaged); }, {"damaged"});
  }
}

TEST_CASE("a title draws in what its poems had, and more drafts draw it in more surely") {
  CHECK(affinities(model().text.topics, U"雪").at(U'白') ==
        doctest::Approx(std::log(27 / (25.0 / 8 + 2))).epsilon(0.1));
  const auto white_poems = [](const char* title, Index drafts) {
    int count = 0;
    for (std::uint64_t seed = 0; seed < 30; ++seed) {
      const std::string poem = write_poem(model(), {.best_of = drafts}, "", {.top_k = 0},
                                          {.seed = seed, .conditions = {{"title", title}}})
                                   .text;
      CHECK(verse::fault_of(poem) == "");
      count += poem.contains("白") ? 1 : 0;
    }
    return count;
  };
  const int searched = white_poems("雪", 32);
  CHECK(searched > white_poems("雪", 1));
  CHECK(searched > white_poems("山", 32));
}

TEST_CASE("a search is repeated by its seed, streams only the winner, and can be given up") {
  std::string streamed;
  const Poet poet(model(), {.best_of = 8}, "春", {},
                  {.seed = 3, .on_text = [&](std::string_view text) { streamed += text; }});
  const Completion poem = poet.write();
  CHECK((streamed == poem.text && poem.finish_reason == FinishReason::stop && poem.seed == 3));
  CHECK(poet.write().ids == poem.ids);
  check_error<InputError>([&] { poet.choose(3, [] { throw InputError("enough"); }); }, {"enough"});
  check_error<ConfigError>([] { write_poem(model(), {.best_of = 0}); }, {"best_of"});
}

TEST_CASE("a request before a poem is its title, for a model that has titles") {
  CHECK(Poet(model(), {.after_prompt = true}, "雪").prompt() ==
        Poet(model(), {}, "", {}, {.conditions = {{"title", "雪"}}}).prompt());
}

}  // namespace tinylm::test::poet
