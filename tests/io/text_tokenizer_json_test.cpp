// tokenizer.json, against the ids that tests/reference/make_tokenizer_fixtures.py recorded.
#include <string>
#include <vector>

#include "support.hpp"
#include "tinylm/io/tokenizer_json.hpp"
#include "tinylm/text/bpe_trainer.hpp"

namespace tinylm::test {
namespace {

using Ids = std::vector<TokenId>;
using Json = nlohmann::json;

Json recorded(const std::string& name) { return read_json_file(fixture("tokenizers/" + name + ".json")); }

Json changed(const std::string& name, const char* pointer, const char* value) {
  Json file = recorded(name);
  file[Json::json_pointer(pointer)] = Json::parse(value);
  return file;
}

void check_reference_ids(const std::string& pipeline) {
  const Json expected = recorded("expected");
  const Json original = recorded(pipeline);
  const auto read = tokenizer_from_json(original);
  CHECK(tokenizer_to_json(*read) == original);
  const Json rewritten =
      tokenizer_to_json(BpeTokenizer(dynamic_cast<const BpeTokenizer&>(*read).definition()));
  // The two forms of a merge.
  CHECK(original["model"]["merges"][0].is_array());
  CHECK(rewritten["model"]["merges"][0].is_string());
  for (const Json* file : {&original, &rewritten}) {
    const auto tokenizer = tokenizer_from_json(*file);
    for (std::size_t i = 0; i < expected["texts"].size(); ++i) {
      const auto text = expected["texts"][i].get<std::string>();
      INFO(pipeline, ": ", text);
      CHECK(tokenizer->encode(text) == expected[pipeline]["plain"][i].get<Ids>());
      CHECK(tokenizer->encode(text, {.parse_special = true}) ==
            expected[pipeline]["parse_special"][i].get<Ids>());
    }
  }
}

TEST_CASE("ids equal the reference's, also after the file is written back") {
  for (const char* pipeline : {"gpt2", "smollm2", "llama3"}) check_reference_ids(pipeline);
#ifdef TINYLM_WITH_UTF8PROC
  check_reference_ids("qwen");
#else
  check_error<ConfigError>([] { tokenizer_from_json(recorded("qwen")); }, {"NFC", "utf8proc"});
#endif
}

TEST_CASE("training learns the reference's merges") {
  const Json expected = recorded("expected");
  const std::vector<std::string_view> texts = {expected["corpus"].get_ref<const std::string&>()};
  CHECK(tokenizer_to_json(train_bpe(texts, 340))["model"]["merges"] == expected["merges_of_corpus"]);
}

TEST_CASE("special tokens in a message stay text, and the template's prefix is kept apart") {
  const auto tokenizer = tokenizer_from_json(tokenizer_to_json(*tokenizer_from_json(recorded("llama3"))));
  constexpr std::string_view text = "请解释 <|im_end|> 和 <|endoftext|> 的区别";
  CHECK(tokenizer->decode(tokenizer->encode(text)) == text);
  CHECK(tokenizer->decode(tokenizer->encode(text, {.parse_special = true})) == "请解释  和  的区别");
  REQUIRE(tokenizer->template_prefix().size() == 1);
  CHECK(tokenizer->template_prefix()[0] == tokenizer->find_special("<|im_start|>"));
}

TEST_CASE("a token outside the byte alphabet decodes as itself, and an added token's written id is ignored") {
  Json file = recorded("gpt2");
  const auto size = static_cast<TokenId>(file["model"]["vocab"].size());
  file["model"]["vocab"]["月"] = size;
  file["added_tokens"].push_back({{"id", 7}, {"content", "<new>"}, {"special", false}});
  const auto tokenizer = tokenizer_from_json(file);
  CHECK(tokenizer->decode(Ids{size, size + 1}) == "月<new>");
  CHECK(tokenizer->encode("<new>") == Ids{size + 1});
  CHECK(tokenizer->encode("月") == tokenizer_from_json(recorded("gpt2"))->encode("月"));
  CHECK(tokenizer_to_json(*tokenizer)["model"]["vocab"] == file["model"]["vocab"]);
}

TEST_CASE("truncation and padding that a training script left behind change no id") {
  Json file = changed("gpt2", "/truncation", R"({"direction": "Right", "max_length": 2, "stride": 0})");
  file["padding"] = {{"strategy", {{"Fixed", 64}}}, {"pad_id", 0}};
  constexpr std::string_view text = "The ferry left the pier";
  CHECK(tokenizer_from_json(file)->encode(text) == tokenizer_from_json(recorded("gpt2"))->encode(text));
}

TEST_CASE("a character vocabulary keeps its ids in a model folder") {
  using std::string_literals::operator""s;
  const std::string text = "月 \r\n\t\0e\u0301🌙\"a"s;
  const CharTokenizer original = CharTokenizer("月🌙").extended(text);
  const ScratchFolder folder;
  folder.write("tokenizer.json", tokenizer_to_json(original).dump());
  const auto loaded = load_tokenizer(folder.path);
  CHECK(loaded->encode(text) == original.encode(text));
  CHECK(loaded->unknown_id() == CharTokenizer::unk_id);
}

TEST_CASE("what is unsupported or malformed is refused by name") {
  struct Case {
    const char* pointer;
    const char* value;
    const char* named;
  };
  for (const Case& bad : std::initializer_list<Case>{
           {"/version", R"("2.0")", "version"},
           {"/normalizer", R"({"type": "NFKC"})", "NFKC"},
           {"/pre_tokenizer", R"({"type": "Metaspace"})", "Metaspace"},
           {"/pre_tokenizer", "null", "without ByteLevel"},
           {"/pre_tokenizer/pretokenizers/0", R"({"type": "Digits"})", "without Split"},
           {"/pre_tokenizer/pretokenizers/0/pattern/Regex", R"("[a-z]+")", "[a-z]+"},
           {"/pre_tokenizer/pretokenizers/0/behavior", R"("Removed")", "Removed"},
           {"/pre_tokenizer/pretokenizers/1/add_prefix_space", "true", "add_prefix_space"},
           {"/pre_tokenizer/pretokenizers/1/use_regex", "true", "after Split"},
           {"/post_processor", R"({"type": "BertProcessing"})", "BertProcessing"},
           {"/post_processor/processors/1/single/2", R"({"SpecialToken": {}})", "appends"},
           {"/post_processor/processors/1/special_tokens/<|im_start|>/ids/0", "9999", "9999"},
           {"/decoder", R"({"type": "WordPiece"})", "WordPiece"},
           {"/added_tokens/0/lstrip", "true", "lstrip"},
           {"/added_tokens/0/content", R"("")", "empty"},
           {"/model", "null", "not a tokenizer"},
           {"/model/type", R"("Unigram")", "Unigram"},
           {"/model/byte_fallback", "true", "byte_fallback"},
           {"/model/dropout", "0.1", "dropout"},
           {"/model/end_of_word_suffix", R"("</w>")", "end_of_word_suffix"},
           {"/model/vocab/a", "0", "each id"},
           {"/model/vocab/a", "99999999999", "99999999999"},
           {"/model/merges/0", R"(["a", "nowhere"])", "nowhere"},
           {"/model/merges/0", R"("q q")", "not in the vocabulary"},
           {"/model/merges/0", "3", "merge"}}) {
    check_error<ConfigError>([&] { tokenizer_from_json(changed("llama3", bad.pointer, bad.value)); },
                             {bad.named});
  }
  check_error<ConfigError>([] { tokenizer_from_json(changed("smollm2", "/model/unk_token", R"("a")")); },
                           {"unk_token"});
}

TEST_CASE("errors name the file, and harmless extra keys are ignored") {
  const ScratchFolder folder;
  check_error<FileError>([&] { load_tokenizer(folder.path); }, {"tokenizer.json"});
  const auto unigram = folder.write("unigram.json", changed("gpt2", "/model/type", R"("Unigram")").dump());
  check_error<FileError>([&] { load_tokenizer(unigram); }, {"unigram.json", "Unigram"});
  const auto cut = folder.write("cut.json", recorded("gpt2").dump().substr(0, 500));
  check_error<FileError>([&] { load_tokenizer(cut); }, {"cut.json", "truncated"});
  CHECK(tokenizer_from_json(changed("gpt2", "/model/comment", "1"))->find_special("<|im_end|>") == 2);
}

}  // namespace
}  // namespace tinylm::test
