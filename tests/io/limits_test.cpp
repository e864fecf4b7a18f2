// The limits of docs/limits.md, and inputs that are within them but awkward.
#include "hugging_face_folder.hpp"
#include "shell.hpp"

namespace tinylm::test::limits {

using Json = nlohmann::json;

std::string nested(std::size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); }

std::string list_of_zeros(std::size_t count) {
  std::string text(2 * count + 1, ',');
  for (std::size_t i = 0; i < count; ++i) text[2 * i + 1] = '0';
  text.front() = '[';
  text.back() = ']';
  return text;
}

std::string with_length(const std::string& header) {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header;
}

/// Zeros that take no room on the disk.
void lengthen(const std::filesystem::path& file, Index bytes) {
  std::filesystem::resize_file(file, file_size(file) + bytes);
}

/// A config.json and weights of zeros that fit it.
void write_hollow_model(const ScratchFolder& folder, const ModelOptions& options) {
  const Transformer<float> network(options, Storage{});
  Json header;
  Index end = 0;
  for (const TensorToWrite& tensor : tensors_to_write(network.parameters(), Format::f32, own_layout)) {
    const Index begin = std::exchange(end, end + detail::tensor_bytes("F32", tensor.shape));
    header[tensor.name] = {{"dtype", "F32"}, {"shape", tensor.shape}, {"data_offsets", {begin, end}}};
  }
  lengthen(folder.write(weights_file, with_length(header.dump())), end);
  folder.write(config_file, config_to_json(options).dump());
  folder.write(tokenizer_file, tokenizer_to_json(CharTokenizer("ab")).dump());
}

const ModelOptions four_terabytes = {.vocab_size = 1 << 24, .width = 1 << 15, .layers = 1};

TEST_CASE("limits: JSON may be nested 100 deep, in a file and in a record") {
  const ScratchFolder folder;
  const auto record = [&](std::size_t depth) {
    return folder.write("a.jsonl", "\n" + message(R"({"text": "[{\\", "more": )", nested(depth - 1), "}"));
  };
  CHECK(read_json_file(record(100))["text"] == "[{\\");
  CHECK(read_corpus(record(100)).text() == "[{\\");
  check_error<FileError>([&] { read_json_file(record(101)); }, {"a.jsonl", "100 levels"});
  check_error<FileError>([&] { read_corpus(record(101)); }, {"a.jsonl, line 2", "100 levels"});
}

TEST_CASE("limits: JSON may hold so many values, however it is cut into parts") {
  const std::string text = R"([{"a,\"[": "\\"}, 3])";  // two values in the list, one in the object
  for (std::size_t cut = 0; cut <= text.size(); ++cut) {
    const auto read = [&](Index most_values) {
      detail::JsonLimits limits(most_values);
      limits.add(text.substr(0, cut), "it");
      limits.add(text.substr(cut), "it");
    };
    CHECK_NOTHROW(read(3));
    check_error<FileError>([&] { read(2); }, {"it holds more than 2 values"});
  }
}

TEST_CASE("limits: added tokens may be many, but not long") {
  BpeDefinition bpe = train_bpe({}, 259).definition();
  std::string text;
  std::vector<TokenId> ids(50'000);
  std::iota(ids.begin(), ids.end(), 259);
  for (const TokenId id : ids) {
    text += bpe.added_tokens.emplace_back(AddedToken{id, message("<月", id), false}).content;
  }
  CHECK((BpeTokenizer(bpe).encode(text) == ids));  // "<月259" begins "<月2590", and the longest wins
  bpe.added_tokens.back().content.assign(1024, 'a');
  CHECK(BpeTokenizer(bpe).encode(std::string(1024, 'a')) == std::vector{ids.back()});
  bpe.added_tokens.back().content += 'a';
  check_error<ConfigError>([&] { return BpeTokenizer(bpe); }, {"added token", "1024", "1025"});
}

TEST_CASE("limits: a template puts at most 1,024 ids before a text, each a whole number") {
  const auto with_prefix = [](const Json& ids) {
    Json file = read_json_file(fixture("tokenizers/llama3.json"));
    file["post_processor"]["processors"][1]["special_tokens"]["<|im_start|>"]["ids"] = ids;
    return tokenizer_from_json(file);
  };
  CHECK(with_prefix(std::vector(1024, 1))->template_prefix().size() == 1024);
  check_error<ConfigError>([&] { with_prefix(std::vector(1025, 1)); }, {"1024", "1025"});
  for (const char* ids : {"[1e300]", "[4294967297]", "[0.5]", "[true]"}) {
    check_error<ConfigError>([&] { with_prefix(Json::parse(ids)); }, {"'ids'", "whole number"});
  }
}

TEST_CASE("limits: each size of a configuration has its largest value") {
  for (const auto& [key, largest] : std::map<std::string, Index>{{"vocab_size", 1 << 24},
                                                                 {"context", 1 << 24},
                                                                 {"width", 1 << 16},
                                                                 {"head_size", 1 << 16},
                                                                 {"hidden", 1 << 20},
                                                                 {"heads", 1024},
                                                                 {"layers", 1024}}) {
    const auto config = [&, &key = key](Index size) {
      return Config(config_from_json({{key, size}}, {.vocab_size = 9, .width = 1024}).options);
    };
    CHECK(config_to_json(config(largest))[key] == largest);
    check_error<ConfigError>([&, largest = largest] { config(largest + 1); },
                             {key, message("at most ", largest)});
  }
  check_error<ConfigError>([] { config_from_json({{"cleaning", {{"max_length", -1}}}}); }, {"max-length"});
}

TEST_CASE("limits: a model or a corpus that is too large for memory is refused with its size") {
  const ScratchFolder folder;
  write_hollow_model(folder, four_terabytes);
  check_error<Error>([&] { load(folder.path); }, {"the model needs 42", "MB"});
  check_error<Error>([] { return Transformer<float>(four_terabytes, InitOptions{}); },
                     {"the model needs", "MB"});
  lengthen(folder.write("large.txt", ""), Index{1} << 42);
  check_error<Error>([&] { read_corpus(folder.path / "large.txt"); }, {"the corpus needs 4194304 MB"});
}

TEST_CASE("limits: a tensor may lie beyond 4 GB") {
  const ScratchFolder folder;
  const auto path = folder.write("weights", with_length(R"({
      "a": {"dtype": "U8", "shape": [5000000000], "data_offsets": [0, 5000000000]},
      "b": {"dtype": "BF16", "shape": [1], "data_offsets": [5000000000, 5000000002]}})"));
  lengthen(path, 5'000'000'000);
  std::ofstream(path, std::ios::app) << "\x20\xC0";
  CHECK(read_matrix(SafetensorsReader(path), "b")(0, 0) == -2.5);
}

TEST_CASE("limits: a tied head of endless empty rows is refused") {
  const HuggingFaceFolder folder("gpt2");
  const std::vector<Index> shape = {Index{1} << 50, 0};
  folder.write_tensors({{"wte.weight", "F32", shape, {}}, {hugging_face_head, "F32", shape, {}}});
  folder.check_refused({"wte.weight", "[32,18]"});
}

TEST_CASE("limits: a file that cannot be looked at is an error of ours, or no obstacle") {
  const HuggingFaceFolder folder("gpt2");
  AtomicFile weights(folder.path / weights_file);
  write_safetensors(weights, folder.tensors(), {{"digest:config.json", std::string(5000, 'a')}});
  weights.commit();
  folder.check_logits();  // no staged file can have such a name
  std::filesystem::create_symlink(tokenizer_config_file, folder.path / tokenizer_config_file);
  folder.check_refused({"cannot open", tokenizer_config_file});
}

TEST_CASE("limits: a message quotes only the start of a value, in whole characters") {
  for (std::string text : {"", "a", "ab"}) {
    for (int i = 0; i < 1000; ++i) text += "月";
    check_error<ConfigError>([&] { config_from_json({{"width", text}}); }, {"'width'", "月..."});
  }
}

// A sanitizer or an emulator reserves more addresses than `ulimit -v` would grant.
#if !defined(TINYLM_INSTRUMENTED)
TEST_CASE_FIXTURE(Shell, "limits: the programs refuse within 1.5 GB and a minute") {
  const auto refused = [&](const std::string& command, std::initializer_list<std::string_view> words) {
    check_fails("ulimit -v 1500000; " + command + " --threads 1", words);
  };
  const std::string generate = "timeout 60 tinylm-generate .", train = "timeout 60 tinylm-train --out x ";
  write_hollow_model(*this, four_terabytes);
  refused(generate, {"the model needs", "MB"});
  refused(train + "poems.txt --context 16 --width 65536 --layers 100", {"needs", "MB"});
  refused(train + "poems.txt --preset classic --context 16 --width 1024 --layers 6",
          {"training needs", "MB"});

  const std::string zeros = list_of_zeros(5'000'001);
  write(config_file, zeros);
  refused(generate, {config_file, "5000000 values"});
  lengthen(path / config_file, Index{1} << 40);
  refused(generate, {config_file, "256 MB"});
  write(weights_file, with_length(zeros));
  refused(generate, {weights_file, "5000000 values"});

  const std::string from_input = " | " + train + "- --documents record";
  refused("(echo '{\"a\": ['; yes 0,)" + from_input, {"standard input, line 1", "5000000 values"});
  refused("yes [" + from_input, {"standard input", "100 levels"});
  refused("(echo {; yes '       ')" + from_input, {"standard input", "256 MB"});
}
#endif

}  // namespace tinylm::test::limits
