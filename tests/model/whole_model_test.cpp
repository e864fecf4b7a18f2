// Faults that show only when the parts work together.
#include <unistd.h>

#include "numeric_support.hpp"
#include "shell.hpp"
#include "small_models.hpp"

namespace tinylm::test::whole_model {

using generation::random_model;

TEST_CASE("a padded row gets the logits that it has alone, whatever its side and its pad id") {
  const std::vector<TokenId> brief = {4}, full = {4, 5, 6, 7, 8, 9, 10};
  for (const ModelOptions& options : model_kinds(16)) {
    const Transformer<float> model(options, InitOptions{});
    Workspace<float> workspace;
    const Tensor<float> first(model.logits(Batch<float>().add(brief), workspace));
    const Tensor<float> second(model.logits(Batch<float>().add(full), workspace));
    for (const auto& [place, pad_id] : {std::pair{0, 0}, {0, 9}, {6, 0}, {6, 9}}) {
      std::vector<TokenId> padded(7, pad_id);
      std::vector<bool> is_real(7);
      padded[place] = brief[0];
      is_real[place] = true;
      const std::vector<TokenId> row = without_padding(padded, is_real);
      const Tensor<float> together(model.logits(Batch<float>().add(row).add(full), workspace));
      CHECK(distance(together.topRows(1), first) == 0);
      CHECK(distance(together.bottomRows(7), second) == 0);
    }
  }
}

TEST_CASE("a gradient that overflows under a finite loss stops training before the update") {
  Transformer<float> model({.vocab_size = 2, .width = 16, .context = 8}, InitOptions{});
  ParameterTable<float>& table = model.parameters();
  // The head's input is zero, so its huge weights act on the way back only.
  Tensor<float>& gain = table[table.find("final_norm.weight")->id].value;
  gain.setZero();
  Parameter<float>& head = table[table.find("head.weight")->id];
  head.value.row(0).setConstant(3e38F);
  head.repack();
  const Dataset data = {{std::vector<TokenId>(100, 1)}};
  check_error<NumericError>([&] { train(model, data, {.precision = Format::f32}); }, {"gradient", "step 1"});
  CHECK(gain.isZero(0));
}

TEST_CASE("a loaded model outlives a save over its folder, and the loss of its files") {
  const ScratchFolder folder;
  save(random_model({.width = 16}), folder.path);
  const LanguageModel served = load(folder.path);
  const auto sample = [&] { return generate(served, "ab", {}, {.max_tokens = 30, .seed = 1}).ids; };
  const std::vector<TokenId> before = sample();
  std::filesystem::resize_file(folder.path / weights_file, 0);
  CHECK(sample() == before);
  save(random_model({.width = 8}), folder.path);
  CHECK(sample() == before);
}

TEST_CASE("a save into a read-only folder gives the system's reason, and can be retried") {
  using std::filesystem::perms;
  const ScratchFolder folder;
  const LanguageModel old_model = random_model({.width = 8}), new_model = random_model({.width = 16});
  save(old_model, folder.path);
  permissions(folder.path, perms::all & ~(perms::owner_write | perms::group_write | perms::others_write));
  const uid_t user = geteuid(), nobody = 65534;
  REQUIRE(seteuid(user == 0 ? nobody : user) == 0);  // root may write anywhere
  check_error<FileError>([&] { save(new_model, folder.path); }, {weights_file, "Permission denied"});
  REQUIRE(seteuid(user) == 0);
  permissions(folder.path, perms::owner_all);
  CHECK(load(folder.path).network.config().width == 8);
  save(new_model, folder.path);
  CHECK(load(folder.path).network.config().width == 16);
}

TEST_CASE_FIXTURE(Shell, "a save syncs the weights before it renames them, and then their folder") {
  save(random_model({.width = 8}), path / "old");
  REQUIRE(run(strace + "-y -o trace -e trace=fsync,/^rename tinylm-convert old --out new") == 0);
  const std::string trace = contents(path / "trace");
  const std::size_t rename = trace.find(weights_file);
  REQUIRE(rename != std::string::npos);
  const std::size_t temporary = trace.rfind(".tinylm-partial-", rename);
  const std::string name = trace.substr(temporary, trace.find('"', temporary) - temporary);
  CHECK(trace.find(name + ">)") < rename);  // strace -y prints fsync(3</its/path>)
  CHECK(trace.find("/new>)", rename) != std::string::npos);
}

TEST_CASE_FIXTURE(Shell, "int8 changes a trained model's perplexity by less than 1%") {
  Random random(1);
  constexpr std::array words = {"風過", "寒江", "月滿樓", "孤舟", "雪落千山", "。\n"};
  for (const char* name : {"poems.txt", "valid.txt"}) {
    std::string text;
    for (int i = 0; i < 2000; ++i) text += words[random.below(std::ssize(words))];
    write(name, text);
  }
  const nlohmann::json trained = train("--out model --steps 100");
  REQUIRE(trained["best_valid_loss"] < trained["baseline_loss"].get<double>() / 2);
  const double exact = json("tinylm-eval model valid.txt")["perplexity"];
  const double narrow = json("tinylm-eval model valid.txt --weights int8")["perplexity"];
  CHECK(narrow != exact);
  CHECK(std::abs(narrow / exact - 1) < 0.01);
}

TEST_CASE_FIXTURE(Shell, "10 MB of one letter, space, digit or combining mark make the round trip") {
  for (const std::string_view unit : {"a", " ", "7", "\u0301"}) {
    std::string text(unit);
    while (text.size() < 10'000'000) text += text.substr(0, 10'000'000 - text.size());
    write("run.txt", text);
    write("start.txt", text.substr(0, 1000));
    CHECK(run("tinylm-tokenize train start.txt --vocab-size 300 --out bpe.json --overwrite && "
              "tinylm-tokenize encode "
              "bpe.json "
              "run.txt | tinylm-tokenize decode bpe.json - | cmp - run.txt") == 0);
  }
}

}  // namespace tinylm::test::whole_model
