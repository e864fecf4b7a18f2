// Exports keep the model's function, or say why they cannot. reference/check_models.py opens them in Python.
#include "hugging_face_folder.hpp"

namespace tinylm::test::hugging_face_export_test {

/// `changes` are keys of our config.json, on top of a small classic model.
LanguageModel model_with(const std::string& changes) {
  const ModelOptions classic = {.vocab_size = 32, .width = 16, .context = 80};
  const ModelOptions options = config_from_json(nlohmann::json::parse("{" + changes + "}"), classic).options;
  return {{options, InitOptions{}}, std::make_shared<CharTokenizer>("abc"), {Documents::line, 1, {2, 5}}};
}

const std::string llama_like = R"("positions": "rotary", "norm": "rms", "activation": "swiglu")";
const std::string qwen2_like = llama_like + R"(, "attention_output_bias": false, "feed_forward_bias": false)";

/// Returns the model type that the export has.
std::string check_round_trip(const LanguageModel& model) {
  const ScratchFolder folder;
  export_to_transformers(model, folder.path);
  const LanguageModel reloaded = load(folder.path, {.weights = Weights::f32});
  const LanguageModel exact = {model.network.converted({Format::f32, false}), model.tokenizer};
  CHECK(largest_difference(logits_of(reloaded), logits_of(exact)) < 1e-5);
  CHECK(reloaded.text.documents == model.text.documents);
  CHECK(reloaded.text.begin_id == model.text.begin_id);
  CHECK(reloaded.text.end_ids == model.text.end_ids);
  // The export's template puts first the token that each document began with in training.
  const nlohmann::json processor = read_json_file(folder.path / "tokenizer.json")["post_processor"];
  if (model.text.documents != Documents::file) {
    CHECK(processor["special_tokens"].front()["ids"][0] == *model.text.begin_id);
  } else {
    CHECK(processor.is_null());
  }
  nlohmann::json tokenizer = tokenizer_to_json(*model.tokenizer);
  tokenizer["post_processor"] = tokenizer_to_json(*reloaded.tokenizer)["post_processor"];
  CHECK(tokenizer_to_json(*reloaded.tokenizer) == tokenizer);
  CHECK(read_json_file(folder.path / "tokenizer_config.json")["tokenizer_class"] ==
        "PreTrainedTokenizerFast");
  return read_json_file(folder.path / config_file)["model_type"];
}

TEST_CASE("each family comes back from an export, whatever the format of its weights") {
  for (const std::string family : hugging_face_families) {
    const HuggingFaceFolder folder(family);
    for (const Weights weights : {Weights::f32, Weights::bf16, Weights::int8}) {
      CHECK(check_round_trip(load(folder.path, {weights})) == (family == "qwen2" ? "llama" : family));
    }
  }
}

TEST_CASE("sinusoids are exported as a table, and absent biases as zeros") {
  CHECK(check_round_trip(model_with("")) == "gpt2");
  CHECK(check_round_trip(model_with(R"("qkv_bias": false, "feed_forward_bias": false, "tied_head": true)")) ==
        "gpt2");
  CHECK(check_round_trip(model_with(llama_like + R"(, "qkv_bias": false)")) == "llama");
  CHECK(check_round_trip(model_with(qwen2_like + R"(, "query_key_norm": true)")) == "qwen3");
}

#ifdef TINYLM_WITH_UTF8PROC
TEST_CASE("only a model with Qwen's own pipeline is exported as qwen2, which imposes it") {
  LanguageModel model = model_with(qwen2_like + R"(, "vocab_size": 1000)");
  nlohmann::json tokenizer = read_json_file(fixture("tokenizers/qwen.json"));
  model.tokenizer = tokenizer_from_json(tokenizer);
  CHECK(check_round_trip(model) == "qwen2");
  for (const char* other : {"tokenizers/gpt2.json", "tokenizers/llama3.json"}) {
    tokenizer["pre_tokenizer"] = read_json_file(fixture(other))["pre_tokenizer"];
    model.tokenizer = tokenizer_from_json(tokenizer);
    CHECK(check_round_trip(model) == "llama");
  }
}
#endif

TEST_CASE("a begin token that is part of a character is written by its spelling") {
  BpeDefinition bpe = train_bpe({}, 259).definition();
  const TokenId lead_byte = BpeTokenizer(bpe).encode("月")[0];
  bpe.added_tokens.push_back({lead_byte, "æ"});
  bpe.template_prefix = {lead_byte};
  LanguageModel model = make_model({.model = {.width = 8}}, std::make_shared<BpeTokenizer>(bpe));
  model.text.begin_id = lead_byte;
  const ScratchFolder folder;
  export_to_transformers(model, folder.path);
  CHECK(load_tokenizer(folder.path)->template_prefix()[0] == lead_byte);
  CHECK(read_json_file(folder.path / tokenizer_config_file)["bos_token"] == "æ");
}

TEST_CASE("an export says what it cannot carry") {
  const ScratchFolder folder;
  const auto remarks = [&](const LanguageModel& model) {
    std::string all;
    for (const std::string& remark : export_to_transformers(model, folder.path)) all += remark;
    return all;
  };
  LanguageModel model = model_with(llama_like);
  CHECK(remarks(model).empty());
  CHECK(read_json_file(folder.path / tokenizer_config_file)["model_input_names"] ==
        nlohmann::json::array({"input_ids", "attention_mask"}));
  model.text.cleaning.unify_punctuation = true;
  CHECK(remarks(model).starts_with("cleaning"));
  CHECK(remarks(model_with("")).starts_with("sinusoidal"));
  CHECK(remarks(model_with(llama_like + R"(, "dropout": 0.1)")).starts_with("dropout"));
}

TEST_CASE("an export over another model does not inherit its template") {
  const HuggingFaceFolder folder("llama");
  folder.write(chat_template_file, "old");
  LanguageModel model = model_with("");
  model.text.chat_template = "new";
  export_to_transformers(model, folder.path);
  CHECK(load(folder.path).text.chat_template == "new");
}

TEST_CASE("an export that transformers cannot represent says why and writes nothing") {
  const ScratchFolder folder;
  const std::map<std::string, std::string> reasons = {
      {R"("norm": "rms")", "no RMSNorm"},
      {R"("activation": "swiglu")", "no SwiGLU"},
      {R"("kv_heads": 2)", "grouped-query"},
      {R"("head_size": 8)", "add up to its width"},
      {R"("query_key_norm": true)", "query and key norms"},
      {R"("positions": "rotary")", "need RMSNorm"},
      {R"("positions": "rotary", "norm": "rms")", "need SwiGLU"},
      {llama_like + R"(, "query_key_norm": true)", "feed-forward biases"},
      {llama_like + R"(, "heads": 3, "head_size": 4)", "divisible"}};
  for (const auto& entry : reasons) {
    check_error<ConfigError>([&] { export_to_transformers(model_with(entry.first), folder.path); },
                             {entry.second});
  }
  check_error<ConfigError>([&] { export_to_transformers(model_with(""), folder.path, {Format::int8}); },
                           {"int8", "scales"});
  CHECK(std::filesystem::is_empty(folder.path));
}

}  // namespace tinylm::test::hugging_face_export_test
