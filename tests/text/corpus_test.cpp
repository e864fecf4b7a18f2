#include "tinylm/text/corpus.hpp"

#include <limits>
#include <set>
#include <sstream>

#include "corpus_support.hpp"
#include "tinylm/text/corpus_split.hpp"

namespace tinylm::test {
namespace {

TEST_CASE("corpus: text is cut into files, lines or paragraphs") {
  const std::string text = "\n春眠\n 不觉 \n \t\u3000\n\n晓🌙";
  const Corpus whole = Corpus::from_text(text);
  CHECK(texts(whole) == Texts{text});
  CHECK(whole.code_points() == 16);
  CHECK_FALSE(whole.wrapped());
  const Corpus lines = Corpus::from_text(text, Documents::line);
  CHECK(texts(lines) == Texts{"春眠", " 不觉 ", "晓🌙"});
  CHECK(lines.text() == "春眠 不觉 晓🌙");
  CHECK(lines.wrapped());
  CHECK(texts(Corpus::from_text(text + "\n", Documents::paragraph)) == Texts{"春眠\n 不觉 ", "晓🌙"});
  CHECK(texts(Corpus::from_text("a\rb\r\n\xE6", Documents::line)) == Texts{"a", "b", "\xE6"});
  CHECK(Corpus::from_text("").size() == 0);
  check_error<InputError>([&] { lines[3]; }, {"document 3"});
}

TEST_CASE("corpus: running text gives its last code points for validation") {
  std::string head, tail;
  for (int i = 0; i < 90; ++i) head += "a";
  for (int i = 0; i < 5; ++i) tail += "月🌙";
  const CorpusSplit split = split_corpus(Corpus::from_text(head + tail), 0.1);
  CHECK(split.train.text() == head);
  CHECK(split.valid.text() == tail);
  CHECK_FALSE(split.valid.wrapped());
  CHECK(split_corpus(Corpus::from_text(head), 0).valid.size() == 0);
  CHECK(split_corpus(Corpus::from_text(""), 0.5).train.size() == 0);
  for (const double fraction : {-0.1, 1.0, std::numeric_limits<double>::quiet_NaN()}) {
    check_error<ConfigError>([&] { split_corpus(Corpus(), fraction); }, {"valid_fraction"});
  }
}

TEST_CASE("corpus: a split loses no document and shares none") {
  Random random(3);
  for (int round = 0; round < 200; ++round) {
    Corpus corpus(Documents::line);
    const Index kinds = 1 + random.below(30);
    for (Index i = random.below(60); i >= 0; --i) corpus.add({"q", std::to_string(random.below(kinds))});
    const double fraction = 0.001 + 0.998 * random.uniform();
    const CorpusSplit split = split_corpus(corpus, fraction);

    const Texts all = texts(corpus), valid = texts(split.valid);
    const std::set<std::string> distinct(all.begin(), all.end()), held_out(valid.begin(), valid.end());
    Texts expected_train, expected_valid;
    for (const std::string& text : all)
      (held_out.contains(text) ? expected_valid : expected_train).push_back(text);
    CHECK(texts(split.train) == expected_train);
    CHECK(valid == expected_valid);
    CHECK(split.train.size() > 0);
    CHECK(valid.empty() == (distinct.size() == 1));
    const double wanted = fraction * static_cast<double>(corpus.text().size());
    if (held_out.size() > 1) CHECK(static_cast<double>(split.valid.text().size()) <= 1.2 * wanted + 1e-6);
    CHECK(texts(split_corpus(corpus, fraction).valid) == valid);
  }
}

TEST_CASE("corpus: a tenth is held out by size, however uneven the documents are") {
  Random random(4);
  for (int round = 0; round < 40; ++round) {
    Corpus corpus(Documents::record);
    corpus.add({{}, std::string(400'000, 'a')});
    for (Index i = random.below(round + 1); i > 0; --i)
      corpus.add({{}, message(i, std::string(1 << random.below(18), 'b'))});
    const CorpusSplit split = split_corpus(corpus, 0.1);
    CHECK(split.train.text().size() + split.valid.text().size() == corpus.text().size());
    const double share =
        static_cast<double>(split.valid.text().size()) / static_cast<double>(corpus.text().size());
    CHECK((share >= 0.05 && share <= 0.12));
  }
}

TEST_CASE("corpus: validation documents come from all over, and keep their side when others go") {
  Corpus corpus(Documents::line), fewer(Documents::line);
  for (int i = 0; i < 1000; ++i) corpus.add({{}, std::to_string(i)});
  for (int i = 999; i >= 30; --i) fewer.add({{}, std::to_string(i)});
  const Texts valid = texts(split_corpus(corpus, 0.1).valid);
  REQUIRE(valid.size() == 100);
  std::set<int> hundreds, last_digits;
  for (const std::string& text : valid) {
    hundreds.insert(std::stoi(text) / 100);
    last_digits.insert(std::stoi(text) % 10);
  }
  CHECK((hundreds.size() == 10 && last_digits.size() == 10));
  const auto was_trained_on = [&](const std::string& text) { return std::ranges::count(valid, text) == 0; };
  CHECK(std::ranges::count_if(texts(split_corpus(fewer, 0.1).valid), was_trained_on) <= 5);
}

TEST_CASE("corpus: records without a prompt or a newline are as good as lines") {
  CHECK(read("a.jsonl", R"({"text": "a"})").plain_documents() == Documents::line);
  CHECK(read("a.jsonl", R"({"text": "a\nb"})").plain_documents() == Documents::record);
  CHECK(read("a.jsonl", R"({"prompt": "a", "completion": "b"})").plain_documents() == Documents::record);
}

TEST_CASE("corpus files: byte-order marks and the CR of CRLF are dropped") {
  CHECK(read("a.txt", "\uFEFF月\r\n\r\n\uFEFFa\rb\r\n").text() == "月\n\na\nb\n");
  CHECK(texts(read("a.jsonl", "\uFEFF{\"text\":\"a\\r\\nb\"}\r\n")) == Texts{"a\nb"});
}

TEST_CASE("corpus files: another encoding must be named" * doctest::skip(!has_encodings)) {
  const std::string gbk = "ab\xB4\xBA\xC3\xDF\r\n";
  check_error<InputError>([&] { read("gbk.txt", gbk); }, {"gbk.txt", "byte 2", "`encoding`"});
  check_error<InputError>([&] { read("cut.txt", "\uFEFF\r\n\xE6\x9C"); }, {"cut.txt", "byte 5"});
  CHECK(read("a.txt", gbk, {.encoding = "GBK"}).text() == "ab春眠");
  CHECK(read("a.txt", std::string("\xFF\xFE\x08\x67\r\0\n\0", 8), {.encoding = "UTF-16"}).text() == "月");
  check_error<InputError>([&] { read("a.txt", "ab\xB4", {.encoding = "GBK"}); }, {"a.txt", "GBK at byte 2"});
  check_error<ConfigError>([&] { read("a.txt", gbk, {.encoding = "runes"}); }, {"'runes'"});
}

TEST_CASE("corpus files: a missing or empty file is named") {
  const ScratchFolder folder;
  check_error<FileError>([&] { read_corpus(folder.path / "absent.txt"); }, {"absent.txt", "No such file"});
  const std::vector paths{folder.write("full.txt", "a"), folder.write("void.txt", "\uFEFF")};
  check_error<InputError>([&] { read_corpus(paths); }, {"void.txt", "empty"});
  check_error<InputError>([&] { read("a.txt", " \n", {.documents = Documents::line}); }, {"a.txt", "empty"});
  for (const char* json : {"", "\n", "[]"})
    check_error<InputError>([&] { read("a.json", json); }, {"a.json", "empty"});
}

TEST_CASE("corpus files: several files and standard input are read in order") {
  const ScratchFolder folder;
  std::istringstream input("b\r\n");
  std::streambuf* const keyboard = std::cin.rdbuf(input.rdbuf());
  const Corpus joined = read_corpus(std::vector<std::filesystem::path>{folder.write("1", "a"), "-"});
  std::cin.rdbuf(keyboard);
  CHECK(texts(joined) == Texts{"a\nb\n"});

  const std::vector mixed{folder.path / "1", folder.write("2.json", R"({"text":"c"})")};
  CHECK(texts(read_corpus(mixed, {.documents = Documents::line})) == Texts{"a", "c"});
  check_error<ConfigError>([&] { read_corpus(mixed); }, {"2.json", "`documents`"});
}

TEST_CASE("corpus files: records are documents, in JSON or JSON Lines under either name") {
  const std::string poem = R"({"author":"孟","paragraphs":["春眠，","处处。"]})";
  const std::string pair = R"({"prompt":"2+2","completion":"4","text":null})";
  const std::string rest = R"({"text":"a\nb"})";
  const std::string blank = R"({"paragraphs":[]})";
  const Texts expected{"春眠，处处。", "2+2|4", "a\nb"};
  for (const char* name : {"a.json", "a.JSONL"}) {
    CHECK(texts(read(name, message("\n", poem, "\n \n", pair, "\n", blank, "\n", rest))) == expected);
    CHECK(texts(read(name, message("[\n", poem, ",\n", pair, ",", blank, ",", rest, "]\n"))) == expected);
    CHECK(texts(read(name, "{\n\"text\": \"a\"\n}")) == Texts{"a"});
    CHECK(read(name, rest).wrapped());
  }
}

TEST_CASE("corpus files: a bad record's place is given") {
  const std::string good = R"({"text":"a"})";
  check_error<InputError>([&] { read("a.jsonl", good + "\n\n{\"prompt\":\"b\"}"); },
                          {"a.jsonl, line 3", "'completion'"});
  check_error<InputError>([&] { read("a.json", "[" + good + ",7]"); },
                          {"a.json, record 2", "'text'", "number"});
  check_error<InputError>([&] { read("a.json", R"([{"text":5}])"); }, {"record 1", "'text' holds number"});
  check_error<InputError>([&] { read("a.json", R"({"paragraphs":["a",[]]})"); },
                          {"'paragraphs' holds array"});
  check_error<InputError>([&] { read("a.json", R"({"paragraphs":{"b":"a"}})"); }, {R"(has "b")"});
  check_error<FileError>([&] { read("a.jsonl", good + "\n{\"text\":\"b"); },
                         {"a.jsonl, line 2", "truncated"});
  check_error<FileError>([&] { read("a.json", "[" + good); }, {"record 1", "truncated"});
  check_error<FileError>([&] { read("a.json", "[" + good + good + "]"); }, {"record 1", "expected ','"});
  check_error<FileError>([&] { read("a.json", "[" + good + ",\n]"); },
                         {"record 2, line 2", "not valid JSON"});
  check_error<FileError>([&] { read("a.json", "<!DOCTYPE html>"); }, {"a.json", "HTML"});
  check_error<InputError>([&] { read("a.json", "[[]]"); }, {"record 1", "array"});
  std::string many;
  for (int i = 0; i < 20'000; ++i) many += good + "\r\n";
  check_error<InputError>([&] { read("a.jsonl", many + "{}"); }, {"line 20001"});
}

TEST_CASE("corpus files: another field can be named, and a record without it says what it has") {
  const std::string records = R"([{"verse":"春","text":"x"}, {"verse":["夏","秋"],"year":1}])";
  CHECK(texts(read("a.json", records, {.field = "verse"})) == Texts{"春", "夏秋"});
  check_error<InputError>([&] { read("a.json", records); }, {"record 2", R"(has "verse";)", "`field`"});
  check_error<InputError>([&] { read("a.json", records, {.field = "body"}); }, {"record 1", "'body'"});
  check_error<ConfigError>([&] { read("a.txt", records, {.field = "verse"}); }, {"`read_as` json"});
}

TEST_CASE("corpus files: a folder gives its texts in order, whatever their letter case") {
  const ScratchFolder folder;
  for (const char* name : {"b 卷", ".git", "none"}) std::filesystem::create_directory(folder.path / name);
  folder.write("C.JSON", R"({"text":"3"})");
  folder.write("a.txt", "1");
  folder.write("b 卷/my poems.Txt", "2");
  folder.write("b 卷/empty.txt", "");
  for (const char* name : {"LICENSE", "none/README.md", "._a.txt", ".git/x.txt"}) folder.write(name, "no");
  folder.write("config.json", R"({"width": 8})");
  CHECK(texts(read_corpus(folder.path, {.documents = Documents::line})) == Texts{"1", "2", "3"});
  check_error<InputError>([&] { read_corpus(folder.path / "none"); }, {"none", "no .txt"});
}

TEST_CASE("corpus files: running text of several lines gets its last newline, unless it is to be scored") {
  CHECK(read("a.txt", "a\nb").text() == "a\nb\n");
  CHECK(read("a.txt", "a\nb", {.ends_last_line = false}).text() == "a\nb");
  CHECK(read("a.txt", "ab").text() == "ab");
  CHECK(read("a.txt", "ab\r\n").text() == "ab");
}

TEST_CASE("corpus files: nothing depends on where a block ends") {
  for (std::size_t shift = 0; shift < 20; ++shift) {
    const std::string head(TextReader::block_bytes - shift, 'a');
    const std::string file = head + "🌙\r\n\uFEFF月\r\n\r\nb\uFEFF\r\n";
    CHECK(read("a.txt", file).text() == head + "🌙\n月\n\nb\uFEFF\n");
    CHECK(texts(read("a.txt", file, {Documents::line})) == Texts{head + "🌙", "月", "b\uFEFF"});
    CHECK(texts(read("a.txt", file, {Documents::paragraph})) == Texts{head + "🌙\n月", "b\uFEFF"});
    if (has_encodings)
      CHECK(read("a.txt", head + "\xB4\xBA\xC3\xDF", {.encoding = "GBK"}).text() == head + "春眠");
    check_error<InputError>([&] { read("a.txt", message(head, "\xFF", head)); },
                            {message("byte ", head.size(), ";")});
  }
}

TEST_CASE("corpus: draining a text of many pieces loses nothing, and cuts after words") {
  std::string text;
  for (int i = 0; text.size() < 2 * piece_bytes + 1000; ++i) text += message("第", i, "首  it's\n\n");
  for (const Documents documents : {Documents::file, Documents::line}) {
    Corpus corpus = Corpus::from_text(text, documents);
    const Corpus original = corpus;
    Index pieces = 0;
    corpus.drain([&](Document piece) {
      corpus.add(piece);
      if (++pieces <= 2) CHECK((piece.text.ends_with("首") || piece.text.ends_with("it's")));
    });
    CHECK(pieces == (corpus.wrapped() ? original.size() : 3));
    CHECK(corpus.size() == original.size());
    CHECK((corpus.text() == original.text()));
  }
  std::string unbroken;
  while (unbroken.size() <= piece_bytes) unbroken += "山水";
  CHECK(detail::first_words(unbroken).size() == piece_bytes / 3 * 3);
}

}  // namespace
}  // namespace tinylm::test
