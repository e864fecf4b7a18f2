// Models and parts that are not the library's, through the same trainer, run, files and generator.
#include "numeric_support.hpp"
#include "tinylm/nn/classifier_head.hpp"
#include "tinylm/tinylm.hpp"

namespace tinylm::test::own_models {

/// No transformer at all: a table with the next token's scores for each token.
class Bigram : public Model<float> {
 public:
  Bigram(const ModelOptions& options, Storage storage)
      : Model(options.with_parts("bigram"), storage),
        scores_(parameters(), "scores", config().vocab_size, config().vocab_size) {}
  Bigram(const ModelOptions& options, const InitOptions& init) : Bigram(options, Storage()) {
    initialize(parameters(), init);
  }

  View<float> logits(const Batch<float>& batch, Workspace<float>& workspace) const override {
    workspace.logits.resize(std::ssize(batch.tokens), config().vocab_size);
    scores_.forward(batch.tokens, workspace.logits);
    return workspace.logits;
  }

  Loss loss_and_backward(const Batch<float>& batch, Workspace<float>& workspace,
                         Gradients<float>& gradients) const {
    const Loss loss = cross_entropy(logits(batch, workspace), batch.targets, workspace.logits);
    scores_.backward(batch.tokens, workspace.logits, gradients);
    return loss;
  }

 private:
  Embedding<float> scores_;
};

TEST_CASE("a model of one's own trains in a run, resumes, loads, is evaluated and generates") {
  const ScratchFolder folder;
  std::string text;
  for (int i = 0; i < 50; ++i) text += "abcde\n";
  const auto train = [&](const char* name, Index last_step) {
    auto job =
        prepare_training<Bigram>(hold_out(Corpus::from_text(text)),
                                 {.steps = 60, .context = 16, .learning_rate = 0.1, .weight_decay = 0});
    Index step = 0;
    Run(folder.path / name, job, {.resume = true})
        .train({.on_step = [&](const TrainProgress& now) { step = now.step; },
                .is_interrupted = [&] { return step == last_step; }});
  };
  train("straight", -1);
  train("broken", 7);
  TrainingJob other = prepare_training(hold_out(Corpus::from_text(text)), {.context = 16});
  check_error<ConfigError>([&] { Run(folder.path / "broken", other, {.resume = true}); },
                           {"parts", "bigram"});
  train("broken", -1);
  CHECK(
      (contents(folder.path / "broken" / weights_file) == contents(folder.path / "straight" / weights_file)));

  const auto model = load<Bigram>(folder.path / "broken");
  CHECK(generate(model, "ab", {.temperature = 0}, {.max_tokens = 7}).text == "cde\nabc");
  CHECK(evaluate(model, Corpus::from_text(text)).loss.mean() < 0.05);
  check_error<ConfigError>([&] { load(folder.path / "broken"); }, {"'bigram'", "load<Network>"});
  save(other.model, folder.path / "ours");
  check_error<ConfigError>([&] { load<Bigram>(folder.path / "ours"); }, {"'bigram'"});
  export_to_transformers(load(folder.path / "ours"), folder.path / "exported");
  check_error<ConfigError>([&] { load<Bigram>(folder.path / "exported"); }, {"'bigram'"});
  Adam<float> adam(other.model.network.parameters());
  Gradients<float> gradients(other.model.network.parameters());
  other.model.network.parameters().add("late", Role::gain, {1, 4});
  check_error<ConfigError>([&] { adam.step(gradients, 1); }, {"'late'", "optimizer"});
  check_error<ConfigError>([&] { other.model.network.converted({}); }, {"added after"});
  check_error<ConfigError>([&] { Run(folder.path / "late", other); }, {"added after"});
  check_error<ConfigError>([&] { save(other.model, folder.path / "ours"); }, {"added after"});
}

template <class Scalar>
struct FixedAttention : Block<Scalar> {
  static constexpr const char* name = "fixed_attention";

  FixedAttention(ParameterTable<Scalar>& table, const std::string& prefix, const BlockOptions& options)
      : Block<Scalar>(table, prefix, options) {
    table.freeze([&](const Parameter<Scalar>& parameter) {
      return parameter.name.starts_with(prefix + ".attention.");
    });
  }
};

TEST_CASE("a part may freeze its own parameters") {
  using Network = Transformer<float, FixedAttention>;
  const ScratchFolder folder;
  const auto tokenizer = std::make_shared<CharTokenizer>("abc");
  const LanguageModelOf<Network> model = {
      Network({.vocab_size = tokenizer->size(), .width = 8}, InitOptions()), tokenizer};
  CHECK(model.network.parameters().count() - model.network.parameters().trainable_count() ==
        2 * 4 * (8 * 8 + 8));
  save(model, folder.path);
  CHECK(load<Network>(folder.path, {.weights = Format::int8}).network.parameters().trainable_count() == 0);
}

TEST_CASE("a run does not resume on other frozen weights, which its checkpoint does not hold") {
  const ScratchFolder folder;
  const auto start = [&](float change) {
    TrainingJob job =
        prepare_training({Corpus::from_text("abcabcabc"), Corpus()}, {.steps = 9, .width = 8, .context = 4});
    ParameterTable<float>& table = job.model.network.parameters();
    table[0].value(0, 0) += change;
    table.freeze([](const Parameter<float>& parameter) { return parameter.id == 0; });
    return Run(folder.path, job, {.resume = true}).train({.is_interrupted = [] { return true; }}).step;
  };
  CHECK(start(0) == 1);
  check_error<ConfigError>([&] { start(1); }, {"frozen_weights"});
  CHECK(start(0) == 2);
}

/// Gemma's: the rows are scaled up.
template <class Scalar>
struct ScaledEmbedding : TokenEmbedding<Scalar> {
  static constexpr const char* name = "scaled_embedding";
  using TokenEmbedding<Scalar>::TokenEmbedding;

  void forward(const Batch<Scalar>& batch, View<Scalar> x) const {
    TokenEmbedding<Scalar>::forward(batch, x);
    x *= 3;
  }
  void backward(const Batch<Scalar>& batch, ConstView<Scalar> dx, Gradients<Scalar>& gradients) const {
    TokenEmbedding<Scalar>::backward(batch, Tensor<Scalar>(3 * dx), gradients);
  }
};

TEST_CASE(
    "gradient: a classifier on the hidden states of an encoder with its own embedding and unlike layers") {
  const ModelOptions options = {.vocab_size = 6,
                                .width = 4,
                                .heads = 2,
                                .tied_head = true,
                                .causal = false,
                                .per_layer = {{.heads = 4, .hidden = 6}, {.kv_heads = 1, .window = 2}}};
  Transformer<double, Block, ScaledEmbedding> body(options, InitOptions());
  CHECK(body.config().parts == "scaled_embedding");
  CHECK(body.parameters().find("blocks.0.attention.qkv.weight")->shape.rows == 24);
  CHECK(body.parameters().find("blocks.1.attention.qkv.weight")->shape.rows == 8);
  ParameterTable<double> table;
  const ClassifierHead<double> head(table, "head", 4, 3);
  initialize(table);

  Batch<double> batch;
  batch.add(std::vector{0, 1, 2, 3, 5}).add(std::vector{4, 2});
  Workspace<double> workspace;
  ClassifierHead<double>::Activations saved;
  Tensor<double> logits(2, 3), d_logits(2, 3), d_hidden(7, 4);
  const auto loss = [&] {
    head.forward(body.forward(batch, workspace), batch.segments, saved, logits);
    return cross_entropy(logits, std::vector{2, 0}, d_logits).sum;
  };
  Gradients<double> of_body(body.parameters()), of_head(table);
  loss();
  head.backward(batch.segments, saved, d_logits, d_hidden, of_head);
  Batch<double> recut;
  recut.add(std::vector{0, 1, 2, 3}).add(std::vector{5, 4, 2});
  check_error<InputError>([&] { body.backward(recut, workspace, d_hidden, of_body); }, {"same batch"});
  loss();
  body.backward(batch, workspace, d_hidden, of_body);
  check_error<InputError>([&] { body.backward(batch, workspace, d_hidden, of_body); }, {"`forward`"});
  CHECK(check_gradients(body.parameters(), of_body, loss).relative_error < 1e-6);
  CHECK(check_gradients(table, of_head, loss).relative_error < 1e-6);
}

TEST_CASE("an encoder's first token sees the last, so it is no language model") {
  const auto tokenizer = std::make_shared<CharTokenizer>("abc");
  LanguageModel model = make_model({.model = {.width = 8, .context = 4, .causal = false}}, tokenizer);
  Workspace<float> first, second;
  CHECK(distance(model.network.hidden_states(Batch<float>().add(std::vector{4, 5}), first).row(0),
                 model.network.hidden_states(Batch<float>().add(std::vector{4, 6}), second).row(0)) > 1e-3);
  const Dataset data = {{tokenizer->encode("abcabcabc")}};
  check_error<ConfigError>([&] { generate(model, "a"); }, {"`causal`"});
  check_error<ConfigError>([&] { evaluate(model.network, data.train); }, {"`causal`"});
  check_error<ConfigError>([&] { train(model.network, data); }, {"`causal`"});
}

TEST_CASE("layers that differ come back from a save, and write the same with the cache as without") {
  const ScratchFolder folder;
  const ModelOptions options = {.width = 16,
                                .layers = 3,
                                .context = 300,
                                .positions = PositionKind::rotary,
                                .window = 70,
                                .per_layer = {{.kv_heads = 2}, {.hidden = 24, .window = 0}}};
  save(make_model({.model = options}, std::make_shared<CharTokenizer>("abcdefg")), folder.path);
  const LanguageModel model = load(folder.path);
  CHECK(model.network.config().per_layer == options.per_layer);
  CHECK(model.network.config().block_options(2).attention.window == 70);
  CHECK(generate(model, "abc", {}, {.max_tokens = 250, .seed = 1}).ids ==
        generate(model, "abc", {}, {.max_tokens = 250, .seed = 1, .use_cache = false}).ids);
  check_error<ConfigError>([] { config_from_json({{"per_layer", {{{"head", 2}}}}}); },
                           {"'head'", "per_layer"});
}

TEST_CASE("a model loads from memory as from its folder, ours or an export") {
  const ScratchFolder folder;
  const LanguageModel original =
      make_model({.model = {.width = 8}}, std::make_shared<CharTokenizer>("abcdefg"));
  save(original, folder.path / "ours", {Format::int8});
  export_to_transformers(original, folder.path / "theirs");
  folder.write("theirs/chat_template.jinja", "a\r\nb");
  for (const char* name : {"ours", "theirs"}) {
    std::map<std::string, std::string> bytes;
    for (const auto& entry : std::filesystem::directory_iterator(folder.path / name))
      bytes[entry.path().filename().string()] = contents(entry.path());
    MemoryFiles files(bytes.begin(), bytes.end());
    const LanguageModel from_memory = load_from_memory(files), from_disk = load(folder.path / name);
    CHECK(from_memory.text.chat_template == from_disk.text.chat_template);

    files[weights_file].remove_suffix(1);
    check_error<FileError>([&] { load_from_memory(files); }, {weights_file, "truncated"});
    files.erase(weights_file);
    check_error<FileError>([&] { load_from_memory(files); }, {weights_file});
    bytes.clear();
    CHECK(generate(from_memory, "abc", {}, {.seed = 1}).ids ==
          generate(from_disk, "abc", {}, {.seed = 1}).ids);
  }
}

}  // namespace tinylm::test::own_models
