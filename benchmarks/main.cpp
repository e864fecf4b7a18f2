// tinylm-bench: times the library on a named shape with random weights, or on a model of your own.
#include <functional>

#include "bench.hpp"

namespace tinylm::bench {

BenchShape Settings::chosen_shape() const {
  if (model.folder.empty()) return shapes().at(shape);
  const Config config = model.load().network.config();
  return {config, 4, std::min<Index>(config.context, 256)};
}

Transformer<float> Settings::network(Storage storage) const {
  if (!model.folder.empty())
    return load(model.folder, {storage.format, storage.trainable, storage.granularity}).network;
  Transformer<float> network(shapes().at(shape).model, storage);
  initialize(network.parameters());
  return network;
}

Transformer<float> Settings::frozen_network() const {
  if (!model.folder.empty()) return model.load().network;
  return network(
      {.format = model.options.weights.value_or(precision.value_or(Format::f32)), .trainable = false});
}

std::vector<TokenId> random_ids(Index count, Index vocab_size) {
  Random random(0);
  std::vector<TokenId> ids(count);
  for (TokenId& id : ids) id = static_cast<TokenId>(random.below(vocab_size));
  return ids;
}

double operations_per_token(const Transformer<float>& model, Index length, bool every_logit) {
  const Config& config = model.config();
  const std::string last_feed_forward = message("blocks.", config.layers - 1, ".feed_forward.");
  Index operations = 2 * config.layers * config.heads * config.head_size * length;
  for (Index id = 0; id < model.parameters().size(); ++id) {
    const Parameter<float>& weight = model.parameters()[id];
    const bool is_skipped =
        !every_logit && (weight.role == Role::head || weight.name.starts_with(last_feed_forward));
    if (weight.is_multiplied() && !is_skipped) operations += 2 * weight.shape.rows * weight.shape.cols;
  }
  return static_cast<double>(operations);
}

namespace {

struct Benchmark {
  const char* description;
  const char* default_shape;
  std::function<nlohmann::json(const Settings&)> run;
};

int run(int argc, char** argv) {
  Index vocab_size = 8000;
  const auto run_tokenizer = [&](const Settings& settings) {
    if (settings.text.empty()) throw ConfigError("the tokenizer benchmark needs --text FILE");
    return tokenizer(settings.text, settings.model.folder, vocab_size);
  };
  const std::map<std::string, Benchmark> benchmarks = {
      {"kv-cache", {"one token with the cache on and off, at lengths 64 to 1024", "base", kv_cache}},
      {"train", {"a training step", "poetry", train}},
      {"prefill", {"reading a prompt of 512 tokens", "base", prefill}},
      {"decode", {"writing 128 tokens", "base", decode}},
      {"batch", {"writing 1 to 64 sequences at once", "base", batch}},
      {"quantize", {"size, perplexity on --text, and speed in each format", "base", quantize}},
      {"sampler", {"choosing a token, beside a decoding step", "base", sampler}},
      {"matmul", {"the model's matrix products against the hardware's peak", "poetry", matmul}},
      {"limits", {"the hardware's multiply-adds and reads", "plain", limits}},
      {"shapes", {"training and inference on shapes that no code was tuned to", "plain", sweep}},
      {"tokenizer", {"training a BPE vocabulary on --text, and encoding it", "poetry", run_tokenizer}}};

  Program program("tinylm-bench", "Times the library.");
  std::string name;
  std::string help = "What to time:";
  for (const auto& [key, benchmark] : benchmarks) help += message("\n", key, ": ", benchmark.description);
  Settings settings;
  program.add_option("BENCHMARK", name, help)->required()->check(CLI::IsMember(benchmarks).description(""));
  auto* model_flag = settings.model.add_to(program);
  program.add_option("--shape", settings.shape, "A model with random weights")
      ->check(CLI::IsMember(shapes()))
      ->excludes(model_flag);
  add_choice(program, "--precision", settings.precision, float_formats, "Of training's products");
  program.add_flag("--muon", settings.uses_muon, "Train with Muon, as the default preset does");
  program.add_option("--tokens", settings.tokens,
                     "Tokens to read or write, or in a training window (0: the default)");
  program.add_option("--depth", settings.depth, "Tokens that the cache already holds");
  program.add_option("--batch", settings.batch, "Sequences at once (0: the default)");
  program.add_option("--seconds", settings.seconds, "Time for each figure");
  program.add_option("--text", settings.text, "A text file");
  program.add_option("--vocab-size", vocab_size, "Of the vocabulary to train");

  return program.run(argc, argv, [&] {
    check_count("tokens", settings.tokens, 0, 1 << 20);
    check_count("depth", settings.depth, 0, 1 << 20);
    check_count("batch", settings.batch, 0, 1 << 16);
    check_positive("seconds", settings.seconds);
    if (settings.shape.empty()) settings.shape = benchmarks.at(name).default_shape;
    std::printf("%s: %s, %d threads, %s\n", name.c_str(),
                (settings.model.folder.empty() ? settings.shape : settings.model.folder).c_str(),
                thread_count(), std::string(instruction_set().name).c_str());
    nlohmann::json result = benchmarks.at(name).run(settings);
    result.update({{"threads", thread_count()}, {"instruction_set", instruction_set().name}});
    return result;
  });
}

}  // namespace
}  // namespace tinylm::bench

int main(int argc, char** argv) { return tinylm::bench::run(argc, argv); }
