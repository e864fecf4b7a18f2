#include <map>
#include <set>

#include "numeric_support.hpp"
#include "tinylm/tinylm.hpp"

// After the library, which includes Eigen with the right warnings off.
#include <Eigen/SVD>

namespace tinylm::test::training {

const ModelOptions small = {.vocab_size = 11, .width = 16, .heads = 2, .context = 8};

TokenStream counting(Index length) {
  TokenStream stream;
  for (Index i = 0; i < length; ++i) stream.ids.push_back(static_cast<TokenId>(i % 11));
  return stream;
}

double weight_distance(const Transformer<float>& a, const Transformer<float>& b) {
  double largest = 0;
  for (Index id = 0; id < a.parameters().size(); ++id) {
    largest = std::max(largest, distance(a.parameters()[id].value, b.parameters()[id].value));
  }
  return largest;
}

TEST_CASE("schedules rise, fall, and are never zero or undefined") {
  const Schedule cosine = {.peak_rate = 1, .decay = Decay::cosine, .final_rate = 0.2, .warmup_steps = 4};
  CHECK(cosine.rate(0, 104) == 0.25);
  CHECK(cosine.rate(4, 104) == 1);
  CHECK(cosine.rate(54, 104) == doctest::Approx(0.6));
  CHECK(cosine.rate(103, 104) == doctest::Approx(0.2).epsilon(1e-3));
  CHECK(Schedule{.peak_rate = 1, .decay = Decay::linear, .hold_fraction = 0.5}.rate(75, 100) == 0.5);
  CHECK(Schedule{}.rate(99, 100) == 3e-4);
  for (const Index warmup : {0, 7, 20}) {
    for (Index step = 0; step < 7; ++step) {
      const double rate =
          Schedule{.peak_rate = 1, .decay = Decay::cosine, .warmup_steps = warmup}.rate(step, 7);
      CHECK((rate > 0 && rate <= 1));
    }
  }
}

TEST_CASE("an epoch visits every overlapping window once, and the next has another order") {
  for (const Index tokens : {9, 10, 100, 1033}) {
    const SequenceOrder order(tokens, 8, 4, 1);
    std::set<Index> seen, expected;
    for (Index start = 0; start + 8 < tokens; start += 4) expected.insert(start);
    for (Index n = 0; n < order.per_epoch(); ++n) seen.insert(order.start(n));
    CHECK(seen == expected);
    const SequenceOrder shifting(tokens, 8, 0, 1);
    for (Index n = 0; n < 500; ++n) CHECK(shifting.start(n) + 8 < tokens);
  }
  const SequenceOrder order(10'000, 8, 4, 1);
  CHECK(order.start(0) != order.start(order.per_epoch()));
}

TEST_CASE("accumulating batches of 0, 3 and 29 targets equals one batch of all 32") {
  Random random(1);
  const Transformer<float> model(small, InitOptions{});
  std::vector<std::vector<TokenId>> ids, targets;
  Batch<float> whole;
  for (const Index real : {0, 3, 29}) {
    ids.push_back(random_tokens(29, 11, random));
    targets.push_back(random_tokens(real, 11, random));
    targets.back().resize(29, ignored_target);
    whole.add_example(ids.back(), targets.back());
  }
  GradientAccumulator<float> at_once(model), in_parts(model, 2);
  at_once.add(whole);
  in_parts.add(3, [&](Index i, Batch<float>& batch) { batch.add_example(ids[i], targets[i]); });
  const auto expected = at_once.finish(), total = in_parts.finish();
  CHECK(total.scale == 1.0 / 32);
  CHECK(total.loss.mean() == doctest::Approx(expected.loss.mean()));
  double squares = 0;
  for (Index id = 0; id < model.parameters().size(); ++id) {
    CHECK(distance(in_parts.gradients()[id], at_once.gradients()[id]) < 1e-5);
    squares += at_once.gradients()[id].squaredNorm();
  }
  CHECK(total.gradient_norm == doctest::Approx(std::sqrt(squares) / 32));
}

TEST_CASE("training learns, and a seed repeats it exactly") {
  const Dataset data = {counting(500), counting(60)};
  for (ModelOptions options : model_kinds(16)) {
    options.dropout = 0.1;
    for (const Format precision : {Format::f32, Format::bf16}) {
      const auto trained = [&](std::uint64_t seed) {
        Transformer<float> model(options, InitOptions{});
        const TrainProgress result = train(model, data,
                                           {.steps = 80,
                                            .batch = 5,
                                            .context = 8,
                                            .schedule = {.peak_rate = 1e-2},
                                            .precision = precision,
                                            .seed = seed});
        CHECK(*result.best_valid_loss < *result.baseline_loss / 4);
        return model;
      };
      const Transformer<float> first = trained(1);
      CHECK(weight_distance(first, trained(1)) == 0);
      CHECK(weight_distance(first, trained(2)) > 0);
    }
  }
}

TEST_CASE("the first step of a warm-up moves the weights") {
  Transformer<float> model(small, InitOptions{});
  train(model, {counting(9)}, {.steps = 1, .schedule = {.warmup_steps = 5}});
  CHECK(weight_distance(model, Transformer<float>(small, InitOptions{})) ==
        doctest::Approx(3e-4 / 5).scale(0).epsilon(0.01));
}

TEST_CASE("training stops early when validation gets worse, and ends with the best weights") {
  Dataset data = {counting(500), counting(60)};
  std::reverse(data.valid.ids.begin(), data.valid.ids.end());
  Transformer<float> model(small, InitOptions{});
  std::vector<double> losses;
  const TrainProgress result =
      train(model, data, {.schedule = {.peak_rate = 1e-2}, .eval_every = 10, .patience = 3},
            {.on_evaluation = [&](const TrainProgress& now) { losses.push_back(*now.valid_loss); }});
  CHECK(result.stopped_early);
  CHECK(result.step == result.best_step + 30);
  CHECK(*result.best_valid_loss == *std::min_element(losses.begin(), losses.end()));
  CHECK(evaluate(model, data.valid).mean() == *result.best_valid_loss);
}

TEST_CASE("a NaN stops training before the update, and names the step") {
  Transformer<float> model(small, InitOptions{});
  const Dataset data = {counting(100)};
  Tensor<float> before;
  const auto poison = [&](const TrainProgress& now) {
    before = model.parameters()[0].value;
    if (now.step == 2) model.parameters()[1].value(0, 0) = std::nanf("");
  };
  check_error<NumericError>([&] { train(model, data, {}, {.on_step = poison}); }, {"NaN", "step 3"});
  CHECK(distance(model.parameters()[0].value, before) == 0);
}

TEST_CASE("a text shorter than a window is refused, with its split and both sizes") {
  const Recipe recipe = {.model = {.vocab_size = 11, .width = 8, .context = 32}, .training = {.steps = 1}};
  Transformer<float> model(recipe.model, InitOptions{});
  for (const Index length : {0, 12, 32}) {
    check_error<InputError>([&] { train(model, {counting(length)}, recipe.training); },
                            {"training", message(length, " tokens"), "33"});
  }
  CHECK(train(model, {counting(33)}, recipe.training).step == 1);
  check_error<InputError>(
      [&] { train(Corpus::from_text(std::string(100, 'a')), {.steps = 1, .context = 32}); },
      {"validation", "10 tokens", "33"});
}

TEST_CASE("documents are wrapped, and a prompt is read but not scored") {
  Corpus corpus(Documents::record);
  corpus.add({"", "a"});
  corpus.add({"ab", "c"});
  const CharTokenizer tokenizer("abc");
  const TokenStream stream =
      tokenize(corpus, tokenizer, TextFormat().for_documents(Documents::record, tokenizer));
  Batch<float> batch;
  stream.add_sequence(0, 7, batch);
  CHECK(batch.tokens == std::vector{1, 4, 2, 1, 4, 5, 6});
  CHECK(batch.targets == std::vector{4, 2, ignored_target, ignored_target, ignored_target, 6, 2});
  CHECK(stream.record_starts == std::vector<Index>{0, 3});
  Corpus marked(Documents::record);
  marked.add({"<bos>a", "b<eos>"});
  CHECK(tokenize(marked, tokenizer, {Documents::record, 1, {2}}, true).ids == std::vector{1, 4, 5, 2});
}

TEST_CASE("a completion is trained and scored with its whole prompt, even if that fills the window") {
  Corpus records(Documents::record);
  for (int i = 0; i < 20; ++i)
    records.add({(i % 2 == 0 ? "a" : "b") + std::string(13, '-'), i % 2 == 0 ? "x" : "y"});
  TrainingJob job = prepare_training({records, records}, {.steps = 150, .width = 32, .context = 16});
  CHECK(*train(job.model.network, job.data, job.options).best_valid_loss < 0.05);
}

TEST_CASE("a new model's context holds its records, but one long record does not size it") {
  Corpus records(Documents::record);
  for (const char* answer : {"x", "y"}) records.add({std::string(200, '-'), answer});
  CHECK(prepare_training({records, records}, {}).model.network.config().context == 202);
  check_error<InputError>([&] { prepare_training({records, records}, {.context = 128}); }, {"`context` 202"});
  records.add({std::string(3000, '-'), "z"});
  CHECK(prepare_training({records, records}, {}).model.network.config().context == 202);
}

TEST_CASE("a record whose prompt fills the context is dropped, and a long completion is learned to its end") {
  Corpus records(Documents::record);
  records.add({"1234567", "x"});   // with <bos> the prompt has 8 tokens, and x is the window's last target
  records.add({"12345678", "x"});  // starts at 10
  records.add({"1", "xxxxxxxxxxxxxxxxxx"});  // at 21
  TrainingJob job = prepare_training({records, records}, {.steps = 40, .width = 8, .context = 8, .batch = 1});
  const RecordSequences windows(job.data.train, 8);
  CHECK(windows.starts == std::vector<Index>{0, 8, 21, 29, 37});
  CHECK((windows.dropped == 1 && windows.continued == 2));
  train(job.model.network, job.data, job.options,
        {.on_step = [](const TrainProgress& now) { CHECK(now.loss > 0); }});
}

TEST_CASE("a model that was trained before stays, unless training beats it") {
  Transformer<float> model(small, InitOptions{});
  const Dataset data = {counting(200), counting(50)};
  train(model, data, {.steps = 60, .schedule = {.peak_rate = 1e-2}});
  const Transformer<float> before = model.converted(model.parameters().storage());
  const TrainProgress result =
      train(model, data, {.steps = 3, .schedule = {.peak_rate = 3}, .scores_the_start = true});
  CHECK((result.best_step == 0 && result.best_valid_loss == result.starting_loss));
  CHECK(result.valid_loss > result.starting_loss);
  CHECK(weight_distance(model, before) == 0);
}

TEST_CASE("a trainer that continues another ends with the best weights of both") {
  TokenStream backwards = counting(50);
  std::ranges::reverse(backwards.ids);
  const Dataset data = {counting(200), backwards};
  const TrainOptions options = {.steps = 40, .schedule = {.peak_rate = 1e-2}, .eval_every = 2};
  Transformer<float> unbroken(small, InitOptions{}), first(small, InitOptions{}),
      second(small, InitOptions{.seed = 9});
  REQUIRE(train(unbroken, data, options).best_step < 20);

  Trainer<float> paused(first, data, options), continued(second, data, options);
  const TrainProgress progress =
      paused.run({.should_pause = [](const TrainProgress& now) { return now.step == 20; }});
  std::map<std::string, Tensor<float>> state;
  paused.for_each_state([&](const std::string& name, const Tensor<float>& tensor) { state[name] = tensor; });
  continued.for_each_state([&](const std::string& name, Tensor<float>& tensor) { tensor = state.at(name); });
  continued.continue_from(progress);
  continued.run();
  CHECK(weight_distance(second, unbroken) == 0);
}

TEST_CASE("Adam's mean decays beside bf16 products, however slowly") {
  ParameterTable<float> table({.format = Format::bf16});
  table.add("gain", Role::gain, {1, 16});
  initialize(table);
  Adam<float> adam(table, {.beta1 = 0.999});
  Gradients<float> gradients(table);
  gradients[0].setOnes();
  for (int step = 0; step <= 1000; ++step) adam.step(gradients, 0);
  std::map<std::string, float> state;
  adam.for_each_state(
      [&](const std::string& name, const Tensor<float>& tensor) { state[name] = tensor(0, 0); });
  CHECK(1000 * state.at("gain.mean") == doctest::Approx(std::pow(0.999, 1000)).epsilon(1e-3));
}

TEST_CASE("a timed run on a small text ends before its time, and learns with a shortlist") {
  std::string text;
  for (int i = 0; i < 4800; ++i) utf8::append(U'一' + i % 1200, std::back_inserter(text));
  TrainingJob job = prepare_training({Corpus::from_text(text), Corpus::from_text(text.substr(0, 900))},
                                     {.seconds = 1000, .context = 32});
  REQUIRE(job.options.shortlist > 0);
  const TrainProgress result = train(job.model.network, job.data, job.options);
  CHECK(result.step == job.options.most_steps);
  CHECK(*result.best_valid_loss < *result.baseline_loss - 2);
}

TEST_CASE("orthogonalizing brings all singular values near 1, and keeps the singular vectors") {
  Random random(1);
  for (const Shape shape : {Shape{40, 12}, Shape{12, 40}}) {
    const Tensor<float> original = random_tensor(shape.rows, shape.cols, random);
    Tensor<float> x = original;
    orthogonalize(x, 5, Format::f32);
    const Eigen::JacobiSVD<Eigen::MatrixXf> svd(original, Eigen::ComputeThinU | Eigen::ComputeThinV);
    const Eigen::MatrixXf values = svd.matrixU().transpose().lazyProduct(x).eval().lazyProduct(svd.matrixV());
    CHECK(values.isDiagonal(1e-4F));
    CHECK((values.diagonal().minCoeff() > 0.6F && values.diagonal().maxCoeff() < 1.25F));
  }
}

/// How far each parameter of a small model has moved after some steps of Adam on random gradients.
std::vector<Tensor<float>> moves_under_adam(Format format, const AdamOptions& options) {
  Transformer<float> model({.vocab_size = 1000, .width = 24, .layers = 1}, InitOptions{});
  ParameterTable<float>& table = model.parameters();
  table.convert({.format = format});
  std::vector<Tensor<float>> moves;
  moves.reserve(table.size());
  for (Index id = 0; id < table.size(); ++id) moves.push_back(table[id].value);
  Adam<float> adam(table, options);
  Gradients<float> gradients(table);
  Random random(1);
  for (int step = 0; step < 10; ++step) {
    for (Index id = 0; id < table.size(); ++id)
      gradients[id] += random_tensor(table[id].shape.rows, table[id].shape.cols, random);
    adam.step(gradients, 0.1);
  }
  for (Index id = 0; id < table.size(); ++id) moves[id] -= table[id].value;
  return moves;
}

TEST_CASE("Adam moves alike with its means in bf16, and each table at its own rate") {
  const auto exact = moves_under_adam(Format::f32, {});
  const auto narrow = moves_under_adam(Format::bf16, {});
  const auto faster = moves_under_adam(Format::f32, {.embedding_rate = 4, .head_rate = 2});
  for (std::size_t id = 0; id < exact.size(); ++id) {
    CHECK(distance(narrow[id], exact[id]) < 0.01 * exact[id].cwiseAbs().maxCoeff());
    const float factor = id == 0 ? 4 : id + 1 == exact.size() ? 2 : 1;
    CHECK(distance(faster[id], factor * exact[id]) < 1e-4);
  }
}

TEST_CASE("a profile charges an operation's time to it, and only on its own thread") {
  const Profile profile;
  std::thread([] { const Timed timed("elsewhere"); }).join();
  {
    const Timed outer("outer");
    const Timed inner("inner");
  }
  CHECK((profile.seconds().contains("outer") && profile.seconds().contains("inner")));
  CHECK_FALSE(profile.seconds().contains("elsewhere"));
}

TEST_CASE("the modern recipe follows the text and the budget, and the user's overrides win") {
  const auto weights = [](const RecipeOptions& overrides, Index tokens) {
    return Transformer<float>(make_recipe(overrides, {tokens, 100}).model, Storage{}).parameters().count();
  };
  CHECK(weights({.seconds = 2}, 10'000'000) < weights({.seconds = 2000}, 10'000'000));
  CHECK(weights({.seconds = 2000}, 20'000) < weights({.seconds = 2000}, 10'000'000));
  CHECK(make_recipe({.steps = 5000}, {20'000, 100}).model.dropout > 0);
  CHECK(make_recipe({.steps = 5000}, {20'000'000, 100}).model.dropout == 0);
  const Recipe wished =
      make_recipe({.width = 100, .dropout = 0, .batch = 3, .learning_rate = 0.5}, {20'000, 100});
  CHECK((wished.model.width == 100 && wished.model.dropout == 0 && wished.training.batch == 3));
  CHECK((wished.training.schedule.peak_rate == 0.5 && Config(wished.model).head_size == 50));
  CHECK(make_recipe({.learning_rate = 1e-4}, {2'000'000, 100}).training.adam.weight_decay ==
        make_recipe({}, {2'000'000, 100}).training.adam.weight_decay);
  CHECK(make_recipe({.tied_head = true, .embedding_rate = 3}, {20'000, 100}).training.adam.head_rate == 3);
  CHECK(make_recipe({}, {20'000, 100}).training.shortlist == 0);
  CHECK(make_recipe({}, {20'000, 7000}).training.shortlist == 768);
  CHECK(Config(make_recipe({.heads = 5}, {20'000, 100}).model).heads == 5);
  CHECK(make_recipe({.preset = Preset::classic, .context = 32}, {20'000, 100}).training.stride == 16);
}

TEST_CASE("fine-tuning on new characters keeps the old ids and their logits") {
  const auto make = [] { return make_model({.model = small}, std::make_shared<CharTokenizer>("山水")); };
  const LanguageModel
      old = make(),
      grown = prepare_fine_tuning(make(), {Corpus::from_text("一山一山一山一山一山"), Corpus()}, {}).model;
  CHECK(grown.tokenizer->encode("山水一") == std::vector{4, 5, 6});
  Workspace<float> a, b;
  const Batch<float> batch = Batch<float>().add(std::vector{4, 5, 4});
  CHECK(distance(grown.network.logits(batch, a).leftCols(6), old.network.logits(batch, b)) == 0);
  CHECK(a.logits(2, 6) == doctest::Approx(b.logits.row(2).mean()));
}

}  // namespace tinylm::test::training
