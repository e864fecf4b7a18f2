// Saving and loading our own folders.
#include <thread>

#include "numeric_support.hpp"
#include "tinylm/tinylm.hpp"

namespace tinylm::test::folders {

LanguageModel sample_model(const ModelOptions& options, std::string_view characters = "山水月") {
  return make_model({.model = options}, std::make_shared<CharTokenizer>(characters), Documents::line);
}

Tensor<float> logits_of(const LanguageModel& model) {
  Workspace<float> workspace;
  return Tensor<float>(model.network.logits(Batch<float>().add(std::vector{1, 4, 6, 5}), workspace));
}

TEST_CASE("a model comes back as it was saved, in each format") {
  const ScratchFolder folder;
  const std::filesystem::path exact = folder.path / "模型 1", narrow = folder.path / "narrow",
                              again = folder.path / "again";
  for (const ModelOptions& options : model_kinds(72)) {
    const LanguageModel model = sample_model(options);
    save(model, exact);
    const LanguageModel loaded = load(exact);
    CHECK(loaded.network.config() == model.network.config());
    CHECK(loaded.text.end_ids == model.text.end_ids);
    CHECK(loaded.tokenizer->encode("月山") == model.tokenizer->encode("月山"));
    CHECK(distance(logits_of(loaded), logits_of(model)) == 0);
    for (const Weights weights : {Weights::bf16, Weights::int8}) {
      save(model, narrow, {weights});
      CHECK(load(narrow).network.parameters().storage().format == weights);
      CHECK(distance(logits_of(load(narrow)), logits_of(load(exact, {weights}))) == 0);
      CHECK(distance(logits_of(load(narrow, {Weights::f32})), logits_of(model)) < 0.05);
      save(load(narrow), again);
      CHECK(contents(again / weights_file) == contents(narrow / weights_file));
    }
  }
}

TEST_CASE("a long table of padded rows comes back as it was saved") {
  const ScratchFolder folder;
  const LanguageModel model =
      sample_model({.width = 20, .context = 2000, .positions = PositionKind::learned});
  save(model, folder.path);
  const auto positions = [](const LanguageModel& of) {
    return of.network.parameters().find("positions.weight")->value;
  };
  CHECK(distance(positions(load(folder.path)), positions(model)) == 0);
}

TEST_CASE("models of format version 1 open and compute what they did") {
  const nlohmann::json expected = read_json_file(fixture("format_1/logits.json"));
  for (const auto& [name, last_logits] : expected.items()) {
    const Tensor<float> logits = logits_of(load(fixture("format_1") / name, {Weights::f32}));
    REQUIRE(last_logits.size() == logits.cols());
    for (Index i = 0; i < logits.cols(); ++i)
      CHECK(logits(3, i) == doctest::Approx(last_logits[i].get<double>()));
  }
  CHECK(expected.size() == 3);
}

TEST_CASE("a damaged or foreign part is named") {
  const ScratchFolder folder, other;
  save(sample_model({.width = 8}), folder.path);
  save(sample_model({.width = 8, .heads = 2}, "江河湖"), other.path);
  const auto check_with = [&](const char* file, const std::string& bytes, std::string_view cause) {
    const std::string original = contents(folder.path / file);
    folder.write(file, bytes);
    check_error<Error>([&] { load(folder.path); }, {file, cause});
    folder.write(file, original);
  };
  std::string weights = contents(folder.path / weights_file);
  check_with(weights_file, weights.substr(0, weights.size() - 1), "truncated");
  check_with(weights_file, weights.substr(0, weights.size() - 4) + "\xFF\xFF\xFF\x7F", "NaN");
  weights[weights.size() - 3] ^= 1;
  check_with(weights_file, weights, "checksum");
  check_with(config_file, contents(other.path / config_file), "does not belong");
  check_with(tokenizer_file, contents(other.path / tokenizer_file), "does not belong");
  check_with(config_file, R"({"model_type": "tinylm", "format_version": 99})", "newer");
  folder.write(config_file, "\xEF\xBB\xBF" + read_json_file(folder.path / config_file).dump(7) + "\r\n");
  CHECK(load(folder.path).network.config().heads == 4);
}

TEST_CASE("the fingerprint follows the weights, the configuration and the tokenizer, and nothing else") {
  const auto fingerprint = [](const LanguageModel& model) {
    const ScratchFolder folder;
    save(model, folder.path);
    return ModelFolder(folder.path).fingerprint();
  };
  LanguageModel model = sample_model({.width = 8});
  const std::string original = fingerprint(model);
  CHECK(fingerprint(sample_model({.width = 8})) == original);
  CHECK(fingerprint(sample_model({.width = 8}, "山水日")) != original);
  model.text.cleaning.strip_marks = true;
  const std::string cleaned = fingerprint(model);
  CHECK(cleaned != original);
  model.network.parameters()[0].value(1, 1) += 1e-6F;
  CHECK(fingerprint(model) != cleaned);
}

TEST_CASE("a save that was cut off after its weights has still happened, and the next one tidies up") {
  const ScratchFolder folder, newer;
  save(sample_model({.width = 8}), folder.path);
  folder.write("notes.txt", "mine");
  save(sample_model({.width = 16}), newer.path);
  folder.write(detail::staged_prefix + detail::json_digest(read_json_file(newer.path / config_file)),
               contents(newer.path / config_file));
  CHECK(load(folder.path).network.config().width == 8);
  folder.write(weights_file, contents(newer.path / weights_file));
  CHECK(load(folder.path).network.config().width == 16);
  save(sample_model({.width = 24}), folder.path);
  CHECK(std::distance(std::filesystem::directory_iterator(folder.path), {}) == 4);
  CHECK(contents(folder.path / "notes.txt") == "mine");
}

TEST_CASE("loading while two threads save different models always gives a whole one") {
  const ScratchFolder folder;
  const auto keep_saving = [&](Index width, const char* characters) {
    for (int i = 0; i < 15; ++i) save(sample_model({.width = width}, characters), folder.path);
  };
  keep_saving(8, "abc");
  std::thread first(keep_saving, 8, "abc"), second(keep_saving, 16, "abcde");
  for (int i = 0; i < 200; ++i) {
    const LanguageModel model = load(folder.path);
    CHECK(model.tokenizer->size() == (model.network.config().width == 8 ? 7 : 9));
  }
  first.join();
  second.join();
}

TEST_CASE("weights with a NaN are not saved over good ones") {
  const ScratchFolder folder;
  LanguageModel model = sample_model({.width = 8});
  save(model, folder.path);
  const Tensor<float> good = logits_of(model);
  model.network.parameters()[0].value(1, 1) = std::nanf("");
  check_error<NumericError>([&] { save(model, folder.path); }, {"embedding.weight", "NaN"});
  CHECK(distance(logits_of(load(folder.path)), good) == 0);
}

}  // namespace tinylm::test::folders
