// Frozen parameters: what they cost, what passes through them, and how they are saved.
#include "numeric_support.hpp"
#include "small_models.hpp"
#include "tinylm/train/gradient_check.hpp"

namespace tinylm::test::freezing {

const ModelOptions small = {.vocab_size = 11, .width = 64, .layers = 2, .context = 8};

bool is_outside_last_block(const Parameter<float>& parameter) {
  return !parameter.name.starts_with("blocks.1.");
}

Tensor<float> values_of(const Parameter<float>& parameter) {
  Tensor<float> values(parameter.shape.rows, parameter.shape.cols);
  rows_of(parameter)(0, values);
  return values;
}

TokenStream counting(Index size) {
  TokenStream text;
  for (Index i = 0; i < size; ++i) text.ids.push_back(static_cast<TokenId>(i % 11));
  return text;
}

template <class Scalar>
Batch<Scalar> two_examples() {
  Batch<Scalar> batch;
  batch.add_example(std::vector{1, 4, 4, 9, 0}, std::vector{4, 4, ignored_target, 0, 10});
  batch.add_example(std::vector{7, 2}, std::vector{2, 3});
  return batch;
}

TEST_CASE("gradient: the whole model, with random parameters frozen") {
  Random random(1);
  const Batch<double> batch = two_examples<double>();
  for (ModelOptions options : model_kinds(4)) {
    options.context = 6;
    options.layers = 2;
    for (const double share : {0.5, 0.8}) {
      Transformer<double> model(options, InitOptions{});
      ParameterTable<double>& table = model.parameters();
      for (Index id = 0; id < table.size(); ++id) {
        if (table[id].is_vector())
          table[id].value += 0.3 * random_tensor<double>(1, table[id].shape.cols, random);
      }
      table.freeze([&](const Parameter<double>&) { return random.uniform() < share; });
      Workspace<double> workspace;
      Gradients<double> gradients(table);
      model.loss_and_backward(batch, workspace, gradients);
      const GradientCheck check =
          check_gradients(table, gradients, [&] { return model.loss(batch, workspace).sum; });
      INFO("worst tensor: ", check.worst);
      CHECK(check.relative_error < 1e-5);
      CHECK(table.trainable_count() < table.count());
    }
  }
}

TEST_CASE("freezing changes no bit of the other gradients, with the full or the sampled softmax") {
  const SampledSoftmax<float> sampled(std::vector<Index>(2100, 1), 300);
  for (const Format format : {Format::f32, Format::bf16}) {
    for (const bool is_sampled : {false, true}) {
      Batch<float> batch = two_examples<float>();
      batch.seed = 1;
      batch.loss = is_sampled ? &sampled : nullptr;
      Transformer<float> model({.vocab_size = 2100, .width = 24, .layers = 2}, Storage{format});
      ParameterTable<float>& table = model.parameters();
      initialize(table);
      Workspace<float> workspace;
      Gradients<float> expected(table);
      model.loss_and_backward(batch, workspace, expected);
      table.freeze([](const Parameter<float>& parameter) { return parameter.is_multiplied(); });
      Gradients<float> gradients(table);
      model.loss_and_backward(batch, workspace, gradients);
      for (Index id = 0; id < table.size(); ++id)
        CHECK(
            (table[id].is_frozen() ? gradients[id].size() == 0 : distance(gradients[id], expected[id]) == 0));
    }
  }
}

TEST_CASE("a packed weight's products are those of the rows that it reads, in each format and in place") {
  Random random(2);
  const Tensor<float> weights = random_tensor(1100, 1100, random), x = random_tensor(3, 1100, random);
  for (const auto& [format, tolerance] :
       {std::pair{Format::f32, 1e-5F}, {Format::bf16, 0.005F}, {Format::int8, 0.02F}}) {
    PackedWeight<float> packed("weight", shape_of(weights), {.format = format, .is_centered = true});
    Tensor<float> rounded(1100, 1100), y(3, 1100), dx = x;
    check_error<ConfigError>([&] { packed.multiply(x, y); }, {"allocate"});
    packed.allocate();
    packed.fill([&](Index first, Tensor<float>& rows) { rows = weights.middleRows(first, rows.rows()); });
    rows_of(packed)(0, rounded);
    packed.multiply(x, y);
    packed.multiply_backward(dx, dx);
    CHECK((rounded - weights).norm() < tolerance * weights.norm());
    CHECK((y - Tensor<float>(x.lazyProduct(rounded.transpose()))).norm() < tolerance * y.norm());
    CHECK((dx - Tensor<float>(x.lazyProduct(rounded))).norm() < tolerance * dx.norm());
  }
}

TEST_CASE("a frozen matrix costs one packed copy, and no state") {
  Transformer<float> model(small, Storage{Format::bf16});
  ParameterTable<float>& table = model.parameters();
  initialize(table);
  table.freeze(is_outside_last_block);
  for (const auto& [name, bytes_each] : {std::pair{"blocks.0", 2}, {"blocks.1", 4 + 2 + 2}})
    CHECK(table.find(message(name, ".feed_forward.up.weight"))->bytes() == 256 * 64 * bytes_each);

  const Dataset data = {counting(200), counting(50)};
  Trainer<float> trainer(model, data, {.steps = 2, .muon = MuonOptions(), .precision = Format::f32});
  trainer.run();
  Index numbers = 0, expected = 0;
  trainer.for_each_state([&](const std::string& name, const Tensor<float>& tensor) {
    CHECK(name.starts_with("blocks.1."));
    numbers += tensor.size();
  });
  for (Index id = 0; id < table.size(); ++id) {
    CHECK((trainer.gradient_squares()[id] == 0) == table[id].is_frozen());
    // The weights and their best, and Adam's two means or Muon's one.
    if (!table[id].is_frozen()) expected += table[id].count() * (table[id].is_vector() ? 4 : 3);
  }
  CHECK(numbers == expected);

  const ScratchFolder folder;
  GradientLog(folder.path / "log", table, 0).flush();
  CHECK(contents(folder.path / "log") == "step,blocks.1\n");
}

TEST_CASE("a partly frozen run resumes to the same bits, and leaves the frozen weights alone") {
  const Dataset data = {counting(200), counting(50)};
  const TrainOptions options = {.steps = 8, .batch = 4, .muon = MuonOptions(), .eval_every = 2};
  const Transformer<float> start(small, InitOptions{});
  Transformer<float> unbroken(small, InitOptions{}), first(small, InitOptions{}),
      second(small, InitOptions{});
  for (Transformer<float>* model : {&unbroken, &first, &second})
    model->parameters().freeze(is_outside_last_block);
  train(unbroken, data, options);

  const ScratchFolder folder;
  Trainer<float> paused(first, data, options), continued(second, data, options);
  write_checkpoint(folder.path / "state", paused,
                   paused.run({.should_pause = [](const TrainProgress& now) { return now.step == 5; }}), {});
  continued.continue_from(Checkpoint(folder.path / "state").read_into(continued));
  continued.run();
  for (Index id = 0; id < start.parameters().size(); ++id) {
    const Parameter<float>& parameter = second.parameters()[id];
    CHECK(distance(values_of(parameter), values_of(unbroken.parameters()[id])) == 0);
    CHECK((distance(values_of(parameter), start.parameters()[id].value) == 0) == parameter.is_frozen());
  }
}

TEST_CASE("layers that are added to a loaded model are initialized and trained alone, in each format") {
  const ScratchFolder folder;
  save(generation::random_model({.width = 64, .layers = 1}), folder.path);
  for (const Format format : {Format::f32, Format::bf16, Format::int8}) {
    LanguageModel model = load(folder.path, {format});
    ParameterTable<float>& table = model.network.parameters();
    check_error<ConfigError>([&] { Gradients<float>{table}; }, {"frozen"});
    const Linear<float> frozen(*table.find("head.weight"));
    const Tensor<float> before = values_of(frozen.weight());
    const Linear<float> added(table, "added", 5, 64);
    for (const std::uint64_t seed : {6, 7}) initialize(table, {.seed = seed});
    CHECK(table.trainable_count() == 6 * 64);

    Random random(3);
    const std::vector<TokenId> targets = {1, 2, 3};
    const Tensor<float> x = random_tensor(3, 5, random);
    Tensor<float> hidden(3, 64), logits(3, frozen.outputs()), dx(3, 5);
    Gradients<float> gradients(table);
    Adam<float> adam(table);
    Loss loss;
    for (int step = 0; step < 50; ++step) {
      added.forward(x, hidden);
      frozen.forward(hidden, logits);
      loss = cross_entropy_in_place<float>(logits, targets, true);
      frozen.backward(hidden, logits, hidden, gradients);
      added.backward(x, hidden, dx, gradients);
      adam.step(gradients, 0.05);
    }
    CHECK(loss.mean() < 0.05);
    CHECK(distance(values_of(frozen.weight()), before) == 0);
    check_error<ConfigError>([&] { gradients.of(&frozen.weight()); }, {"head.weight", "is_frozen"});
  }
}

TEST_CASE("gradients pass through int8 blocks as through their dequantized weights") {
  const Batch<float> batch = two_examples<float>();
  Transformer<float> model = Transformer<float>(small, InitOptions{}).converted({Format::int8, false});
  const Transformer<float> exact = model.converted({});
  model.parameters().add("added", Role::gain, {1, 1});
  initialize(model.parameters());
  Gradients<float> gradients(model.parameters()), unused(exact.parameters());
  Workspace<float> workspace, expected;
  model.loss_and_backward(batch, workspace, gradients);
  exact.loss_and_backward(batch, expected, unused);
  CHECK((workspace.hidden - expected.hidden).norm() <
        0.03 * expected.hidden.norm());  // the embeddings' gradient
}

TEST_CASE("a parameter that is frozen after its optimizer was made stays as it is") {
  Transformer<float> model(small, InitOptions{});
  const TokenStream text = counting(200);
  TrainingStep<float> step(model, text, {.batch = 2, .muon = MuonOptions()});
  step.run(0, 0.01);
  model.parameters().freeze(is_outside_last_block);
  const Parameter<float>& gain = *model.parameters().find("final_norm.weight");
  const Tensor<float> before = gain.value;
  step.run(1, 0.01);
  CHECK(distance(gain.value, before) == 0);
}

TEST_CASE("a partly frozen model is saved and loaded with each weight at the precision that it has") {
  const ScratchFolder folder;
  LanguageModel model =
      make_model({.model = {.width = 64, .layers = 2}}, std::make_shared<CharTokenizer>("abc"));
  ParameterTable<float>& table = model.network.parameters();
  table.convert({Format::bf16});
  table.freeze(is_outside_last_block);
  save(model, folder.path);
  const SafetensorsFolder files(folder.path);
  const LanguageModel loaded = load(folder.path);
  for (Index id = 0; id < table.size(); ++id) {
    CHECK(files.dtype(table[id].name) == (table[id].is_frozen() && table[id].is_packable() ? "BF16" : "F32"));
    CHECK(distance(values_of(loaded.network.parameters()[id]), values_of(table[id])) == 0);
  }

  const LanguageModel narrow = load(folder.path, {Format::int8});
  table.convert({Format::int8, false});
  for (Index id = 0; id < table.size(); ++id)
    CHECK(distance(values_of(narrow.network.parameters()[id]), values_of(table[id])) == 0);
}

}  // namespace tinylm::test::freezing
