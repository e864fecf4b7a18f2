// Cleaning a corpus, and treating a model's prompts and evaluation text the same way.
#include "support.hpp"
#include "tinylm/tinylm.hpp"

namespace tinylm::test::cleaning {

const CharacterTable simplify("風過滿樓𩗗", "风过满楼飓");

Corpus lines(const std::string& text) { return Corpus::from_text(text, Documents::line); }

TEST_CASE("cleaning: by default no character changes and no document goes") {
  Corpus corpus = lines("風,（注）□\n風,（注）□");
  CHECK(clean(corpus, {}).dropped.empty());
  CHECK(corpus.text() == "風,（注）□風,（注）□");
}

TEST_CASE("cleaning: a table replaces each character once, and leaves other bytes alone") {
  CHECK(Cleaning{.characters = simplify}.rewrite("風\xFF月𩗗🌙") == "风\xFF月飓🌙");
  CHECK(Cleaning{.characters = {"ab", "bc"}}.rewrite("abc") == "bcc");
  CHECK(CharacterTable(simplify.from(), simplify.to()) == simplify);
  check_error<ConfigError>([] { return CharacterTable("風過", "风"); }, {"same number"});
}

TEST_CASE("cleaning: punctuation gets one form in Chinese text only") {
  const Cleaning cleaning = {.unify_punctuation = true};
  CHECK(cleaning.rewrite("春眠, 不觉.晓!?(注);月﹐日｡山.") == "春眠，不觉。晓！？（注）；月，日。山。");
  for (const char* kept : {"a, b. (c)!", "值3.14, 1,000", "文.txt", "山...", "春，眠。"})
    CHECK(cleaning.rewrite(kept) == kept);
}

TEST_CASE("cleaning: notes go, and supplied characters stay") {
  const Cleaning cleaning = {.strip_marks = true};
  CHECK(cleaning.rewrite("冷浸（一作鬦）四维。（见〖1〗《诗（上）》。）。") == "冷浸四维。");
  CHECK(cleaning.rewrite("天日[晏]，落叶酒[二]，（注）。山(一作水)。。") == "天日晏，落叶酒，山。");
  CHECK(cleaning.rewrite("山（未完\n水）月（注）") == "山（未完\n水）月");
  const std::string nested = std::string(200'000, '[') + "山" + std::string(200'000, ']');
  CHECK(cleaning.rewrite(nested) == "山");
}

TEST_CASE("cleaning: code and English keep their brackets, also beside Chinese") {
  const Cleaning cleaning = {.unify_punctuation = true, .strip_marks = true};
  for (const char* kept :
       {"def f(x, y): return x[0] + {1: g(y)}", "(see [1]) it ends :)", "print(名字)",
        "x = [\"山\", (\"水\")]", "Beijing (北京) is old", "x = 数组[0] + 列表[i]", "def 加(a, b): pass",
        "使用 {name} 代替", "区间[0,1)上", "● an item", "the α particle", "今日はいい天気ですね。"}) {
    Corpus corpus = lines(kept);
    clean(corpus, cleaning);
    CHECK(corpus.text() == kept);
  }
  CHECK(cleaning.rewrite("f(x) 山(注)水 g[0]") == "f(x) 山水 g[0]");
}

TEST_CASE("cleaning: a stray sign of another script counts as a lost character") {
  for (const char* stray : {"け", "シ", "ㄋ", "┾", "Н", "︽"}) {
    Corpus corpus = lines(message("花落", stray, "人家。"));
    CHECK(clean(corpus, {.strip_marks = true}).dropped[DropReason::has_gaps].count == 1);
  }
}

TEST_CASE("cleaning: each dropped document is counted under its reason") {
  Corpus corpus =
      lines("風過江。\n（注）\n山□水。\n山（水。\n月\n一二三四五六\n风过江.（同前）\n满楼\n一二三四五");
  const CleaningReport report = clean(corpus, {simplify, true, true, 2, 5, true});
  CHECK(corpus.text() == "风过江。满楼一二三四五");
  using enum DropReason;
  for (const DropReason reason : {only_marks, too_short, too_long, duplicate})
    CHECK(report.dropped.at(reason).count == 1);
  CHECK(report.dropped.at(has_gaps).count == 2);
  CHECK(report.dropped.at(has_gaps).first == "山□水。");
  CHECK(
      (report.rewritten.characters == 2 && report.rewritten.punctuation == 1 && report.rewritten.marks == 2));
  check_error<ConfigError>([&] { clean(corpus, {.min_length = 5, .max_length = 2}); }, {"max-length"});
}

TEST_CASE("cleaning: duplicates go before the split, and those of a given validation text go too") {
  std::string text;
  for (int i = 0; i < 100; ++i) text += message("風", i % 20, "\n风", i % 20, "\n");
  Corpus corpus = lines(text);
  CleaningReport report = clean(corpus, {.characters = simplify, .drop_duplicates = true});
  const CorpusSplit split = split_corpus(corpus, 0.25);
  CHECK((split.train.size() == 15 && split.valid.size() == 5));
  drop_duplicates(corpus, report, split.valid);
  CHECK(corpus.text() == split.train.text());
  CHECK(report.dropped[DropReason::in_validation].count == 5);

  Corpus pairs(Documents::record);
  for (const Document pair : {Document{"a", "bc"}, {"ab", "c"}, {"", "abc"}, {"a", "bc"}}) pairs.add(pair);
  clean(pairs, {.drop_duplicates = true});
  CHECK((pairs.size() == 3 && pairs[1] == Document{"ab", "c"} && pairs[2] == Document{"", "abc"}));
}

TEST_CASE("cleaning: validation text that was left in the corpus goes, but a few shared lines stay") {
  CleaningReport report;
  for (const Documents documents : {Documents::file, Documents::line}) {
    Corpus all = Corpus::from_text("a\nb\nc\nd\ne\nf\n", documents);
    CHECK_FALSE(leave_out_validation(all, report, Corpus::from_text("c\nx\ny\n", documents)));
    CHECK(leave_out_validation(all, report, Corpus::from_text("c\nd\n", documents)));
    CHECK(all.text() == Corpus::from_text("a\nb\ne\nf\n", documents).text());
  }
}

TEST_CASE("cleaning: a saved model treats prompts, evaluation text and more training as its corpus") {
  const ScratchFolder folder;
  for (const Documents documents : {Documents::file, Documents::line}) {
    const auto corpus_of = [&](const char* text) { return Corpus::from_text(text, documents); };
    const Cleaning cleaning = {simplify, true, true, 2, 50, true};
    Corpus corpus = corpus_of("風過寒江,月滿樓。\n");
    clean(corpus, cleaning);
    const RecipeOptions overrides = {.steps = 1, .width = 8, .context = 4};
    save(prepare_training({corpus, Corpus()}, overrides).model, folder.path);

    const LanguageModel model = load(folder.path);
    CHECK(model.text.cleaning == cleaning);
    CHECK(encode_prompt(model, "風過（注）寒江,") == encode_prompt(model, "风过寒江，"));
    const TextScore raw = evaluate(model, corpus_of("月滿（注）樓."));
    CHECK(raw.unknown_tokens == 0);
    CHECK(raw.loss.sum == evaluate(model, corpus_of("月满楼。")).loss.sum);

    const TrainingJob tuning = prepare_fine_tuning(load(folder.path, {.trainable = true}),
                                                   {corpus_of("風過滿樓風過"), Corpus()}, overrides);
    CHECK(tuning.model.tokenizer->size() == model.tokenizer->size());
    CHECK(tuning.model.text.cleaning.characters == simplify);
  }
}

TEST_CASE("a text of many pieces gets the ids of the whole, and a BPE a sample from all over") {
  std::string text;
  while (text.size() < piece_bytes + 1000) text += "it's  12 月。\n\n";
  const auto tokenizer = train_tokenizer(Corpus::from_text(text.substr(0, 1000)), 300);
  CHECK((tokenize(Corpus::from_text(text), *tokenizer).ids == tokenizer->encode(text)));

  Corpus numbers(Documents::line);
  for (int i = 1000; i < 2000; ++i) numbers.add({{}, std::to_string(i)});
  CHECK(sample_texts(numbers, 4000).size() == 1000);
  const std::vector<std::string_view> sample = sample_texts(numbers, 400);
  CHECK((sample.size() > 70 && sample.size() < 130 && sample.back() > "1950"));
}

}  // namespace tinylm::test::cleaning
