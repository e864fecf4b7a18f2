// Corpora as people have them: tables, nested records, and folders with other things in them.
#include <map>

#include "corpus_support.hpp"

namespace tinylm::test::corpus_files {

TEST_CASE("text files: one rule for line ends, marks and NULs") {
  const ScratchFolder folder;
  CHECK(read_text_file(folder.write("a", "\uFEFFa\r\n\uFEFFb\rc\n\r")) == "a\nb\nc\n\n");
  const std::string utf16("k\0e\0y\0", 6);
  check_error<InputError>([&] { read_text_file(folder.write("key", utf16)); },
                          {"key", "NUL", "save it as UTF-8"});
  for (const char* name : {"a.txt", "a.csv", "a.json"})
    check_error<InputError>([&] { read(name, utf16); }, {name, "NUL", "`encoding`"});
  if (has_encodings) CHECK(read("a.txt", utf16, {.encoding = "UTF-16LE"}).text() == "key");
  check_error<InputError>([] { read("a.json", R"({"text": "a\u0000"})"); }, {"line 1", "NUL"});
}

TEST_CASE("records: lists of strings, the fields of chinese-poetry, and chapters inside a book") {
  CHECK(texts(read("a.json", R"(["春", "", "夏\r秋"])")) == Texts{"春", "夏\n秋"});
  CHECK(texts(read("a.jsonl", R"({"content": ["春", "夏"]} {"para": "秋"} {"text": null})")) ==
        Texts{"春夏", "秋"});
  const std::string book =
      R"({"content": [{"content": [{"paragraphs": ["春"]}, {"paragraphs": [{"paragraphs": ["夏"]}]}]}]})";
  CHECK(texts(read("a.json", book)) == Texts{"春", "夏"});
  CHECK(texts(read("a.json", book, {.field = "content"})) == Texts{"春", "夏"});
  for (const char* columns :
       {R"({"id": [1, 2], "text": ["春", "夏"]})", R"({"text": {"0": "春", "1": "夏"}})"})
    CHECK(texts(read("a.json", columns)) == Texts{"春", "夏"});
  CHECK(texts(read("a.json", R"({"prompt": ["q", "r", "s"], "completion": ["a", null, "c"]})")) ==
        Texts{"q|a", "s|c"});
  CHECK(texts(read("a.json", R"({"paragraphs": ["春", "夏"]})")) == Texts{"春夏"});
  const std::string unusual = R"({"data": [{"body": "春"}, {"body": "夏"}]})";
  check_error<InputError>([&] { read("a.json", unusual); }, {R"(has "body";)"});
  CHECK(texts(read("a.json", unusual, {.field = "body"})) == Texts{"春", "夏"});
  const std::string wrapped = R"({"version": 1, "data": [{"text": "春"}, {"text": "夏"}]})";
  check_error<InputError>([&] { read("a.json", wrapped); }, {R"(has "data";)", "`field`"});
  CHECK(texts(read("a.json", wrapped, {.field = "data"})) == Texts{"春", "夏"});
}

TEST_CASE("tables: however a spreadsheet saved them") {
  const Texts expected = {"a, \"b\"\nc", "d"};
  for (const char* table :
       {"id,text\n1,\"a, \"\"b\"\"\nc\"\n2,d",
        "\uFEFF Text ,id\r\n\"a, \"\"b\"\"\r\nc\",1\r\n\r\n,\r\nd,2,,\r\n",
        "\nid;TEXT\n1;\"a, \"\"b\"\"\nc\"\n2;d\n3;\n", "sep=|\nid|text\n1|\"a, \"\"b\"\"\nc\"\n2|d"}) {
    CHECK(texts(read("a.CSV", table)) == expected);
  }
  CHECK(texts(read("a.csv", "prompt,completion\nq,a")) == Texts{"q|a"});
  const Corpus mixed = read("a.csv", "prompt,completion,text,id\nq,a,,1\n,,t,2\n,,,3");
  CHECK((texts(mixed) == Texts{"q|a", "t"} && mixed.blank_records == 1));
  CHECK(texts(read("a.tsv", "id\ttext\n1\t\"a\n2\tb\"")) == Texts{"\"a", "b\""});
  CHECK(texts(read("a.csv", "Verse,text\nv,t", {.field = "verse"})) == Texts{"v"});
  CHECK(texts(read("a.tsv", "text\tid\n\"Go,\" he said\t1\n\"open\t2\n\"x\ty\"\t3")) ==
        Texts{"\"Go,\" he said", "\"open", "x\ty"});
  CHECK(texts(read("a.csv", "id, text\n1, a")) == Texts{"a"});
  check_error<InputError>([] { read("rows", "id,text\n1,a"); }, {"`read_as` csv"});
  CHECK(texts(read("rows", "text\na", {.read_as = FileKind::csv})) == Texts{"a"});
}

TEST_CASE("tables: random cells come back, wherever a block ends") {
  Random random(6);
  const Texts pieces = {"a", "月", ",", "\"", "\n", " ", "\t", ";"};
  for (const char separator : {',', '\t'}) {
    Texts cells;
    std::string table = message("id", separator, "text\n");
    while (table.size() < 3 * TextReader::block_bytes) {
      std::string &cell = cells.emplace_back("x"), quoted = "x";
      for (Index i = random.below(40); i > 0; --i) {
        const std::string& piece = pieces[random.below(std::ssize(pieces))];
        cell += piece;
        quoted += piece == "\"" ? "\"\"" : piece;
      }
      table += message(cells.size(), separator, '"', quoted, "\"\n");
    }
    CHECK((texts(read("a.csv", table)) == cells));
  }
}

TEST_CASE("tables: a row that does not fit is named") {
  check_error<FileError>([] { read("a.csv", "id,text\n1,\"a\nb\"\n2,c, d\n"); },
                         {"a.csv, line 4", "3 cells", "quotes"});
  check_error<FileError>([] { read("a.csv", "id,text\n1\n"); }, {"line 2", "1 cells"});
  check_error<FileError>([] { read("a.csv", "id,text\n1,\"open\n2,b\n"); }, {"line 2", "not closed"});
  check_error<FileError>([] { read("a.csv", "text,Text\na,b\n"); }, {"two columns"});
  check_error<InputError>([] { read("a.csv", "title,verse\na,b\n"); }, {R"("title", "verse")", "`field`"});
}

TEST_CASE("corpus files: what is no plain text is refused with the way out") {
  check_error<InputError>([] { read("a.txt.GZ", "\x1F\x8B"); }, {"a.txt.GZ", "unpack"});
  check_error<InputError>([] { read("a.parquet", "PAR1"); }, {"export it as CSV"});
  check_error<FileError>([] { read("a.txt", "version https://git-lfs.github.com/spec/v1\n"); },
                         {"git lfs pull"});
  const std::string records = R"({ "text": "a"})";
  check_error<InputError>([&] { read("train", records); }, {"JSON", "`read_as` json", "`read_as` text"});
  CHECK(read("train", records, {.read_as = FileKind::json}).text() == "a");
  CHECK(read("train", records, {.read_as = FileKind::text}).text() == records);
  check_error<InputError>([&] { read("train.txt", records); }, {"`read_as` json"});
  CHECK(read("story.txt", R"(["Go," he said.])").size() == 1);
  const std::string chat = R"({"messages": [{"role": "user", "content": "Hello"}]})";
  for (const char* field : {"", "messages"})
    check_error<InputError>([&] { read("a.jsonl", chat, {.field = field}); },
                            {"turns of a chat", "'completion'"});
}

TEST_CASE("folders: only the text is read, and each other file has its reason") {
  const ScratchFolder folder;
  using enum SkipReason;
  const std::map<std::string, SkipReason> others = {{"LICENSE-MIT.txt", about_the_folder},
                                                    {"docs/Readme_zh.md", about_the_folder},
                                                    {"notes.md", about_the_folder},
                                                    {"authors.json", no_text_field},
                                                    {"ranks.csv", no_text_field},
                                                    {"old.zip", not_plain},
                                                    {"load.py", other_kind},
                                                    {"valid.json", held_out},
                                                    {"copy.json", held_out}};
  for (const auto& [name, reason] : others)
    folder.write(name, reason == held_out ? R"(["v"])" : R"([{"name": "n"}])");
  folder.write("ranks.csv", "name,rank\nragged\nLatin-1 \xE9,1\n");
  folder.write("notes.md", "Notes");
  folder.write("a.json", R"([{"paragraphs": ["春"]}])");
  folder.write("b/c.csv", "text\n夏\n");
  for (const char* name : {"export/model.safetensors", "export/merges.txt"}) folder.write(name, "no");
  std::filesystem::create_directory_symlink(folder.path, folder.path / "b/loop");

  const CorpusOptions options = {.held_out = {folder.path / "valid.json"}};
  const CorpusFiles files = list_corpus(std::span(&folder.path, 1), options);
  CHECK(texts(read_corpus(files, options)) == Texts{"春", "夏"});
  std::map<std::string, SkipReason> skipped, expected = others;
  expected["export"] = model;
  for (const auto& [path, reason] : files.skipped)
    skipped[path.lexically_relative(folder.path).string()] = reason;
  CHECK(skipped == expected);
  check_error<InputError>([&] { read_corpus(folder.path / "authors.json"); }, {"authors.json", R"("name")"});
}

TEST_CASE("folders: a book in Markdown is read, and a folder without text says what would help") {
  const ScratchFolder folder;
  folder.write("book/chapter1.md", "one\n");
  folder.write("book/LICENSE.txt", "free\n");
  CHECK(read_corpus(folder.path / "book").text() == "one");
  folder.write("book/redirects.json", "[]");
  CHECK(read_corpus(std::vector{folder.path / "book", folder.path / "book/chapter1.md"}).text() == "one");
  folder.write("tagged/chapter1.md", "A chapter, and a long one.");
  folder.write("tagged/tags.json", R"(["long"])");
  check_error<ConfigError>([&] { read_corpus(folder.path / "tagged"); }, {"tags.json", "chapter1.md"});
  folder.write("code/a.py", "pass\n");
  check_error<InputError>([&] { read_corpus(folder.path / "code"); }, {"a.py", "`read_as` text"});
  CHECK(read_corpus(folder.path / "code", {.read_as = FileKind::text}).text() == "pass");
  folder.write("odd/a.json", R"([{"verse": "春"}])");
  check_error<InputError>([&] { read_corpus(folder.path / "odd"); }, {"a.json", R"("verse")", "`field`"});
  CHECK(read_corpus(folder.path / "odd", {.field = "verse"}).text() == "春");
  folder.write("partly/a.json", R"([{"id": 1}, {"text": "春"}])");
  check_error<InputError>([&] { read_corpus(folder.path / "partly"); }, {"record 1"});
  check_error<InputError>(
      [&] { read_corpus(folder.path / "book", {.held_out = {folder.path / "book/chapter1.md"}}); },
      {"nothing to train on"});
}

}  // namespace tinylm::test::corpus_files
