// Faults that show only when the parts work together.
#include <unistd.h>

#include "numeric_support.hpp"
#include "shell.hpp"
#include "small_models.hpp"

namespace tinylm::test::whole_model {

using generation::random_model;

TEST_CASE("padding on the right changes no logit, loss or gradient, and on the left must be stripped") {
  const std::vector<TokenId> ids = {4, 5, 6}, targets = {5, 6, 7};
  for (const ModelOptions& options : model_kinds(16)) {
    const Transformer<float> model(options, InitOptions{});
    Workspace<float> workspace;
    const auto logits_of = [&](const std::vector<TokenId>& row) {
      return Tensor<float>(model.logits(Batch<float>().add(row), workspace));
    };
    Gradients<float> expected(model.parameters());
    const Loss alone = model.loss_and_backward(Batch<float>().add_example(ids, targets), workspace, expected);
    for (const TokenId pad : {0, 9}) {
      const std::vector<TokenId> right = {4, 5, 6, pad, pad}, left = {pad, pad, 4, 5, 6};
      CHECK(distance(logits_of(right).topRows(3), logits_of(ids)) == 0);
      Gradients<float> gradients(model.parameters());
      const std::vector<TokenId> padded_targets = {5, 6, 7, ignored_target, ignored_target};
      const Loss loss =
          model.loss_and_backward(Batch<float>().add_example(right, padded_targets), workspace, gradients);
      CHECK((loss.sum == alone.sum && loss.targets == 3));
      for (Index id = 0; id < model.parameters().size(); ++id)
        CHECK(distance(gradients[id], expected[id]) < 1e-5);

      CHECK(distance(logits_of(left).bottomRows(3), logits_of(ids)) > 1e-3);
      CHECK(without_padding(left, {false, false, true, true, true}) == ids);
      CHECK(without_padding(right, {true, true, true, false, false}) == ids);
    }
  }
}

TEST_CASE("a whole model's gradients in bf16 are near those in f32") {
  Random random(1);
  Batch<float> batch;
  for (const Index length : {150, 7, 64}) {
    const std::vector<TokenId> ids = random_tokens(length + 1, 11, random);
    batch.add_example(std::span(ids).first(length), std::span(ids).last(length));
  }
  for (const ModelOptions& options : model_kinds(72)) {
    const Transformer<float> exact(options, InitOptions{}), narrow = exact.converted({Format::bf16});
    Gradients<float> expected(exact.parameters()), gradients(narrow.parameters());
    Workspace<float> workspace;
    exact.loss_and_backward(batch, workspace, expected);
    narrow.loss_and_backward(batch, workspace, gradients);
    for (Index id = 0; id < exact.parameters().size(); ++id) {
      INFO(exact.parameters()[id].name);
      const float error = (gradients[id] - expected[id]).norm() / expected[id].norm();
      CHECK(error > 0);
      CHECK(error < 0.02);  // bf16 rounds each operand by up to 0.4%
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
