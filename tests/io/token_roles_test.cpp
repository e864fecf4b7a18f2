// A published tokenizer's roles come from its files, and every use of the model sees the same ids.
#include "chat_model.hpp"

namespace tinylm::test::token_roles {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using Ids = std::vector<TokenId>;

/// Ids 0 to 2 are <|endoftext|>, <|im_start|> and <|im_end|>. The pipeline llama3 puts 1 before a text.
class Published : public ScratchFolder {
 public:
  explicit Published(const std::string& pipeline = "gpt2")
      : tokenizer(read_json_file(fixture("tokenizers/" + pipeline + ".json"))) {
    const ModelOptions shape = {.vocab_size = 1000, .width = 8, .heads = 1, .layers = 1};
    export_to_transformers({{shape, InitOptions{}}, tokenizer_from_json(tokenizer)}, path);
    Json config = read_json_file(path / config_file);
    config.erase("tinylm_documents");
    config.update({{"bos_token_id", 0}, {"eos_token_id", {0, 2}}});
    put(config_file, config);
    put(generation_file, {{"do_sample", true}, {"temperature", 0.6}});
    put(tokenizer_config_file,
        {{"bos_token", nullptr}, {"eos_token", "<|im_end|>"}, {"chat_template", plain_chatml}});
  }

  void put(const std::string& name, const Json& json) const { write(name, json.dump()); }

  Json tokenizer;
};

Corpus records() {
  Corpus corpus(Documents::record);
  corpus.add({"the moon ", "rises"});
  return corpus;
}

Corpus running_text() { return Corpus::from_text("the moon rises over the river and the pier"); }

TrainingJob tuned(const fs::path& folder, const Corpus& corpus) {
  return prepare_fine_tuning(load(folder, {.trainable = true}), {corpus, corpus}, {.context = 16});
}

Ids joined(std::initializer_list<Ids> parts) {
  Ids all;
  for (const Ids& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

TEST_CASE("roles: a text begins as the tokenizer has it, in training, evaluation and generation") {
  for (const std::string pipeline : {"gpt2", "llama3"}) {
    const Published folder(pipeline);
    const Ids prefix = pipeline == "llama3" ? Ids{1} : Ids{};
    const TrainingJob job = tuned(folder.path, records());
    const Tokenizer& tokenizer = *job.model.tokenizer;
    const Ids prompt = joined({prefix, tokenizer.encode("the moon ")});
    CHECK(job.data.train.ids == joined({prompt, tokenizer.encode("rises"), {2}}));
    CHECK(job.data.train.is_prompt == std::vector(prompt.size(), true));
    CHECK(encode_prompt(job.model, "the moon ") == prompt);
    CHECK(encode_prompt(job.model, "") == (prefix.empty() ? Ids{2} : prefix));

    const Ids whole = joined({prefix, tokenizer.encode(running_text().text())});
    CHECK(tuned(folder.path, running_text()).data.train.ids == whole);
    CHECK(evaluate(load(folder.path), running_text()).loss.targets == std::ssize(whole) - 1);
  }
}

TEST_CASE("roles: chat records begin as a served chat does") {
  const Published folder;
  Corpus chats(Documents::record);
  chats.add({"<|im_start|>user\nhi<|im_end|>\n<|im_start|>assistant\n", "ho<|endoftext|>"});
  const LanguageModel model = load(folder.path);
  const TextFormat format = model.text.for_documents(Documents::record, *model.tokenizer);
  CHECK(tokenize(chats, *model.tokenizer, format, true).ids ==
        joined({ChatTemplate(model).encode({{{Speaker::user, "hi"}}}), model.tokenizer->encode("ho"), {0}}));
}

TEST_CASE("roles: the tokenizer and the settings come through a fine-tune, a save and an export unchanged") {
  Published folder;
  folder.tokenizer["truncation"] = {{"max_length", 2}};
  folder.put(tokenizer_file, folder.tokenizer);
  const Json templates = {{{"name", "default"}, {"template", plain_chatml}},
                          {{"name", "tool_use"}, {"template", "x"}}};
  folder.put(tokenizer_config_file,
             {{"eos_token", "<|im_end|>"}, {"padding_side", "left"}, {"chat_template", templates}});
  const ScratchFolder saved, exported;
  save(tuned(folder.path, records()).model, saved.path);
  CHECK(load(saved.path).text.chat_template == plain_chatml);
  CHECK(export_to_transformers(load(saved.path), exported.path).empty());
  CHECK(read_json_file(exported.path / tokenizer_file) == folder.tokenizer);
  CHECK(read_json_file(exported.path / generation_file) ==
        Json{{"do_sample", true}, {"temperature", 0.6}, {"bos_token_id", 0}, {"eos_token_id", {2, 0}}});
  const Json settings = read_json_file(exported.path / tokenizer_config_file);
  CHECK(settings["chat_template"] == templates);
  CHECK(settings["padding_side"] == "left");
  CHECK(encode_prompt(load(exported.path), "the") == load(folder.path).tokenizer->encode("the"));
}

TEST_CASE("roles: a config.json that does not follow its tokenizer keeps its begin token and its keys") {
  LanguageModel model = load(Published().path);
  for (const Json& begin : {Json(1), Json()}) {
    Json config = config_to_json(model.network.config());
    config.update({{"documents", "record"}, {"begin_id", begin}, {"end_ids", {2, 0}}});
    model.text = config_from_json(config).text;
    CHECK(config_to_json(model.network.config(), model.text) == config);
    CHECK(config.size() == 27);
    const Ids prompt = joined({{begin.is_null() ? 2 : 1}, model.tokenizer->encode("the moon ")});
    CHECK(encode_prompt(model, "the moon ") == prompt);
    CHECK(tokenize(records(), *model.tokenizer, model.text.for_documents(Documents::record, *model.tokenizer))
              .ids == joined({prompt, model.tokenizer->encode("rises"), {2}}));
    const ScratchFolder exported;
    CHECK(export_to_transformers(model, exported.path).at(0).starts_with("the tokenizer is changed"));
    CHECK(encode_prompt(load(exported.path), "the moon ") == prompt);
  }
}

TEST_CASE("roles: a foreign tokenizer with our names is not taken for ours") {
  const Published folder;
  folder.put(tokenizer_file, tokenizer_to_json(train_bpe({}, 259)));
  folder.put(tokenizer_config_file, {{"eos_token", "<eos>"}, {"chat_template", "theirs"}});
  const TextFormat text = tuned(folder.path, running_text()).model.text;
  CHECK(text.end_ids == Ids{2, 0});
  CHECK(text.chat_template == "theirs");
  const auto tokenizer = load_tokenizer(folder.path);
  CHECK(TextFormat().for_documents(Documents::line, *tokenizer).prefix(*tokenizer, true).empty());

  const ScratchFolder bare;
  const auto own = load_tokenizer(bare.write(tokenizer_file, contents(folder.path / tokenizer_file)));
  CHECK(TextFormat().for_documents(Documents::line, *own).prefix(*own, true) == Ids{1});
}

TEST_CASE("roles: a new model takes them from the files beside its tokenizer, or from an option") {
  const Published folder;
  const ScratchFolder saved, bare;
  save(load(folder.path), saved.path);
  const auto prepared = [](const fs::path& path, const Corpus& corpus, const std::string& end_token = "") {
    return prepare_training({corpus, corpus}, {.steps = 1, .width = 32, .context = 8, .end_token = end_token},
                            load_tokenizer(path));
  };
  for (const fs::path& path : {folder.path, folder.path / tokenizer_file, saved.path}) {
    const TrainingJob job = prepared(path, records());
    CHECK(job.data.train.ids == tuned(folder.path, records()).data.train.ids);
    CHECK(job.model.text.chat_template == plain_chatml);
  }
  const LanguageModel of_running_text = prepared(folder.path, running_text()).model;
  CHECK(encode_prompt(of_running_text, "") == of_running_text.tokenizer->encode("\n"));

  const fs::path file = bare.write(tokenizer_file, folder.tokenizer.dump());
  check_error<ConfigError>([&] { prepared(file, records()); }, {"`end_token`"});
  check_error<ConfigError>([&] { prepared(file, records(), "</s>"); }, {"`end_token`", "</s>"});
  CHECK(prepared(file, records(), "<|endoftext|>").data.train.ids.back() == 0);
}

TEST_CASE("roles: the other files may add tokens and flag them, and a save keeps that") {
  Published folder;
  for (Json& token : folder.tokenizer["added_tokens"]) token["special"] = false;
  folder.put(tokenizer_file, folder.tokenizer);
  const auto size = static_cast<TokenId>(tokenizer_from_json(folder.tokenizer)->size());
  SUBCASE("in tokenizer_config.json") {
    folder.put(tokenizer_config_file, {{"eos_token", "<|im_end|>"},
                                       {"added_tokens_decoder",
                                        {{"1", {{"content", "<|im_start|>"}, {"special", true}}},
                                         {"1000", {{"content", "<b>"}}},
                                         {"999", {{"content", "<a>"}}}}}});
    folder.put(special_tokens_file, {{"eos_token", "<|endoftext|>"}});  // only read without the key above
  }
  SUBCASE("in the older files") {
    folder.put(tokenizer_config_file, {{"eos_token", "<|endoftext|>"}});
    folder.put(special_tokens_file,
               {{"eos_token", {{"content", "<|im_end|>"}}}, {"additional_special_tokens", {"<|im_start|>"}}});
    folder.put(added_tokens_file, {{"<b>", size + 1}, {"<a>", size}});
  }
  const ScratchFolder saved, exported;
  save(load(folder.path), saved.path);
  export_to_transformers(load(saved.path), exported.path);
  CHECK(read_json_file(exported.path / tokenizer_file) == folder.tokenizer);
  for (const fs::path& path : {folder.path, saved.path, exported.path}) {
    const LanguageModel model = load(path);
    CHECK(model.tokenizer->encode("<b><a>") == Ids{size + 1, size});
    CHECK(model.tokenizer->is_special(1));
    CHECK(model.tokenizer->is_special(2));
    CHECK(model.text.end_ids == Ids{2, 0});
  }
}

TEST_CASE("roles: the chat template is found where transformers looks") {
  const Published folder;
  const auto found = [&] { return load(folder.path).text.chat_template; };
  folder.put("chat_template.json", {{"chat_template", "of a processor"}});
  CHECK(found() == plain_chatml);
  folder.put(tokenizer_config_file, {{"chat_template", {{{"name", "rag"}, {"template", "x"}}}}});
  CHECK(found().empty());
  folder.put(tokenizer_config_file, Json::object());
  CHECK(found() == "of a processor");
  folder.write(chat_template_file, "\xEF\xBB\xBFone\r\ntwo");
  CHECK(found() == "one\ntwo");
}

TEST_CASE("roles: vocab.json and merges.txt stand in for tokenizer.json") {
  const Published folder;
  const auto original = load_tokenizer(folder.path);
  std::string merges = "\xEF\xBB\xBF#version: 0.2\r\n";
  for (const Json& pair : folder.tokenizer["model"]["merges"]) {
    merges += pair[0].get<std::string>() + " " + pair[1].get<std::string>() + "\r\n";
  }
  folder.write(merges_file, merges + "\r\n");
  folder.put(vocab_file, folder.tokenizer["model"]["vocab"]);
  fs::remove(folder.path / tokenizer_file);
  constexpr std::string_view text = "the moon's  12 月<|endoftext|>";
  const Ids ids = original->encode(text, {.parse_special = true});
  CHECK(load(folder.path).tokenizer->encode(text, {.parse_special = true}) == ids);
  CHECK(ModelFolder(folder.path).fingerprint().size() == 16);
  folder.put(tokenizer_config_file, {{"add_bos_token", true}});
  CHECK(encode_prompt(load(folder.path), text, {.parse_special = true}) == joined({{0}, ids}));

  folder.write(merges_file, "");
  check_error<FileError>([&] { load(folder.path); }, {merges_file, "empty"});
  folder.put(tokenizer_config_file, {{"add_prefix_space", true}});
  check_error<ConfigError>([&] { load(folder.path); }, {tokenizer_config_file, "add_prefix_space"});
  folder.put(tokenizer_config_file, {{"tokenizer_class", "RobertaTokenizer"}});
  check_error<ConfigError>([&] { load(folder.path); }, {vocab_file, "save_pretrained"});
  fs::rename(folder.path / vocab_file, folder.path / "tokenizer.model");
  check_error<FileError>([&] { load(folder.path); }, {"tokenizer.model", "not supported"});
}

}  // namespace tinylm::test::token_roles
