// Fields that a model reads before a record's text.
#include "corpus_support.hpp"
#include "tinylm/tinylm.hpp"

namespace tinylm::test::conditions {

const CorpusOptions by_title = {.conditions = {"Title", "year"}};

TEST_CASE("conditions come from any kind of record, in any letter case") {
  const Texts expected = {"␁A␂7␞one", "␂8␞two", "three"};
  CHECK(
      texts(read(
          "a.jsonl",
          R"({"text": "one", "year": 7, "title": " A\n"} {"text": "two", "Year": 8.0, "title": null} "three")",
          by_title)) == expected);
  CHECK(texts(read("a.csv", "TITLE,text, Year\r\nA,one,7\r\n,two,8\r\n,three,\r\n", by_title)) == expected);
  CHECK(texts(read("a.json",
                   R"({"text": ["one", "two", "three"], "title": ["A", "", null], "year": [7, 8, null]})",
                   by_title)) == expected);
  CHECK(
      texts(read(
          "a.json",
          R"([{"title": "Book", "year": 1, "content": [{"text": "a"}, {"title": ["B", "␞C"], "text": "b"}]}])",
          by_title)) == Texts{"␁Book␂1␞a", "␁B,  C␂1␞b"});
  CHECK(texts(read("a.jsonl", R"({"prompt": "p", "completion": "c", "title": "A"})", by_title)) ==
        Texts{"␁A␞p|c"});
  check_error<InputError>([] { read("a.jsonl", R"({"text": "a", "title": {"b": 1}})", by_title); },
                          {"line 1", "'title'"});
  check_error<ConfigError>([] { read("a.jsonl", R"("a")", {.conditions = {"a", "a"}}); }, {"twice"});
  check_error<ConfigError>([] { read("a.jsonl", R"("a")", {.conditions = {"text"}}); }, {"has its text"});
}

TEST_CASE("a text under another title is a copy, and a title with gaps goes alone") {
  Corpus corpus = read("a.csv", "title,text\n風（一作春）,風\n春,風\n山□,山\n", by_title);
  clean(corpus, {.characters = {"風", "风"},
                 .strip_marks = true,
                 .min_length = 1,
                 .max_length = 1,
                 .drop_duplicates = true});
  CHECK(texts(corpus) == Texts{"␁风␞风", "山"});
}

/// The title gives the letters of a text and the year its digits.
Corpus labelled() {
  std::string table = "title,year,text\n";
  Random random(1);
  for (int i = 0; i < 400; ++i) {
    const char title = "AB"[random.below(2)], year = "12"[random.below(2)];
    table +=
        message(title, ',', year, ',', title == 'A' ? "aa" : "bb", year == '1' ? "33" : "44", 500 + i, '\n');
  }
  return read("a.csv", table, by_title);
}

TEST_CASE("the same texts are held out with conditions as without") {
  Corpus plain = labelled();
  keep_conditions(plain, {});
  Corpus valid = hold_out(labelled()).valid;
  keep_conditions(valid, {});
  CHECK(texts(valid) == texts(hold_out(plain).valid));
}

TEST_CASE("training leaves conditions out, scores only the text, and starts its windows with a record") {
  const TrainingJob job = prepare_training(hold_out(labelled()), {.steps = 1, .context = 24});
  const TokenStream &train = job.data.train, &valid = job.data.valid;
  CHECK(evaluate(job.model.network, valid).targets == 8 * std::ssize(valid.record_starts));
  std::map<Index, double> share_by_prompt;
  for (Index i = 0; i < std::ssize(train.record_starts); ++i) {
    share_by_prompt[train.prompt_length(i)] += 1 / static_cast<double>(train.record_starts.size());
    CHECK(train.record_length(i) - train.prompt_length(i) == 7);
  }
  CHECK(std::abs(share_by_prompt[6] - 9.0 / 16) < 0.08);  // both fields
  CHECK(std::abs(share_by_prompt[1] - 1.0 / 16) < 0.04);  // neither
  const std::vector<Index> starts = RecordSequences(train, 24).starts;
  CHECK(std::ranges::includes(train.record_starts, starts));
  CHECK((starts[0] == 0 && starts.back() + 24 >= train.size() - 1));
  CHECK(std::ranges::adjacent_find(starts, [](Index a, Index b) { return b - a > 24; }) == starts.end());
}

TEST_CASE("a model follows any of its conditions or none, and refuses others") {
  const LanguageModel model = train(labelled(), {.steps = 300, .width = 32, .heads = 2, .context = 24}).model;
  const auto write = [&](const Conditions& conditions) {
    return generate(model, "", {.temperature = 0}, {.conditions = conditions}).text;
  };
  CHECK(write({{"title", "A"}, {"year", "2"}}).starts_with("aa44"));
  CHECK(write({{"title", "B"}}).starts_with("bb"));
  CHECK(write({{"year", "1"}}).substr(2, 2) == "33");
  CHECK(write({}).size() == 7);
  CHECK(
      !generate(model, "", {.temperature = 1e9F, .top_k = 0}, {.seed = 1, .ignore_eos = true, .slide = true})
           .text.contains("␞"));
  check_error<ConfigError>([&] { write({{"author", "A"}}); },
                           {"never learned", "author", "only title, year"});
  check_error<InputError>([&] { write({{"title", "Z"}}); }, {"the title", "'Z'"});

  // A text is scored under the fields that the model knows, wherever they stand.
  const auto loss = [&](const std::vector<std::string>& fields) {
    return evaluate(model, read("a.csv", "other,title,year,text\nB,A,1,aa33512\n", {.conditions = fields}))
        .loss.sum;
  };
  CHECK(loss({"other", "year", "title"}) == loss({"title", "year"}));
  CHECK(loss({"title", "year"}) < loss({"title"}));
  const auto bare_loss = [&](const char* table) { return evaluate(model, read("a.csv", table)).loss.mean(); };
  CHECK(bare_loss("text\naa33512\naa33512\n") == doctest::Approx(bare_loss("text\naa33512\n")));
}

TEST_CASE("a fine-tune keeps its conditions and may add others; a corpus without any is refused") {
  LanguageModel model = train(labelled(), {.steps = 1, .context = 24}).model;
  const Corpus more =
      read("a.csv", "mood,year,text\nglad,1,aa\n", {.conditions = {"mood", "absent", "year"}});
  const TrainingJob job = prepare_fine_tuning(std::move(model), {more, more}, {});
  CHECK(job.model.text.conditions == std::vector<std::string>{"title", "year", "mood"});
  CHECK(job.model.tokenizer->decode(job.data.train.ids) == "␂1␃glad␞aa");
  check_error<ConfigError>([] { train(read("a.csv", "text\na\nb\n", by_title)); }, {"'title'", "has none"});
}

}  // namespace tinylm::test::conditions
