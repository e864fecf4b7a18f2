// The named shapes, and a sweep over those that no code was tuned to.
#include <cstdio>

#include "bench.hpp"

namespace tinylm::bench {
namespace {

const std::vector<std::pair<std::string, BenchShape>>& untuned_shapes() {
  static const std::vector<std::pair<std::string, BenchShape>> all = {
      {"plain", {{.vocab_size = 3000, .width = 256, .layers = 4}, 8, 256}},
      {"ten-times", {{.vocab_size = 9000, .width = 640, .heads = 10, .layers = 7}, 4, 256}},
      {"odd-narrow", {{.vocab_size = 1001, .width = 100, .heads = 5, .layers = 3}, 15, 99}},
      {"odd-wide", {{.vocab_size = 5003, .width = 333, .heads = 3, .layers = 3, .hidden = 1001}, 7, 201}},
      {"one-head", {{.vocab_size = 3000, .width = 256, .heads = 1, .layers = 4}, 8, 256}},
      {"many-heads", {{.vocab_size = 3000, .width = 256, .heads = 32, .layers = 4}, 8, 256}},
      {"batch-1", {{.vocab_size = 3000, .width = 256, .layers = 4}, 1, 256}},
      {"deep", {{.vocab_size = 500, .width = 64, .heads = 2, .layers = 24}, 8, 128}},
      {"tiny-vocabulary", {{.vocab_size = 3, .width = 32, .heads = 2}, 32, 32}},
      {"huge-vocabulary", {{.vocab_size = 250'000, .width = 128}, 4, 128}},
      {"context-4096", {{.vocab_size = 3000, .width = 256, .layers = 4}, 1, 4096}}};
  return all;
}

/// One row of the table: four jobs, each with its share of the hardware's limit.
nlohmann::json sweep_row(const std::string& label, const BenchShape& shape, double seconds) {
  Transformer<float> model(shape.model, InitOptions());
  const Speed training = train_speed(model, shape, seconds);
  model.parameters().convert({.format = Format::int8, .trainable = false});
  const auto job = [&](Index tokens, Index depth, Index batch) {
    Settings settings;
    settings.tokens = tokens;
    settings.depth = depth;
    settings.batch = batch;
    settings.seconds = seconds / 3;
    return settings;
  };
  const std::pair<const char*, Speed> speeds[] = {
      {"train", training},
      {"prefill", prefill_speed(model, job(shape.window, 0, 1))},
      {"decode", decode_speed(model, job(16, shape.window, 1))},
      {"decode_13", decode_speed(model, job(8, shape.window, 13))}};

  nlohmann::json row = {{"shape", label}};
  std::printf("| %s |", label.c_str());
  for (const auto& [name, speed] : speeds) {
    std::printf(" %.0f (%.0f%%) |", speed.tokens_per_second, 100 * speed.tokens_per_second / speed.limit);
    row[name] = {{"tokens_per_second", speed.tokens_per_second}, {"limit_tokens_per_second", speed.limit}};
  }
  std::printf("\n");
  return row;
}

}  // namespace

const std::map<std::string, BenchShape>& shapes() {
  static const auto all = [] {
    std::map<std::string, BenchShape> named = {
        {"poetry", {{.vocab_size = 7355, .context = 1024}, 32, 128}},
        {"shakespeare", {{.vocab_size = 65, .layers = 4, .context = 1024}, 12, 64}},
        {"base", {{.vocab_size = 32000, .width = 512, .heads = 8, .layers = 6, .context = 1024}, 2, 512}},
        {"gpt2",
         {{.vocab_size = 50257,
           .width = 768,
           .heads = 12,
           .layers = 12,
           .context = 1024,
           .positions = PositionKind::learned,
           .activation = ActivationKind::gelu_tanh,
           .tied_head = true},
          4,
          256}},
        {"smollm2",
         {{.vocab_size = 49152,
           .width = 576,
           .heads = 9,
           .layers = 30,
           .context = 8192,
           .kv_heads = 3,
           .hidden = 1536,
           .positions = PositionKind::rotary,
           .norm = NormKind::rms,
           .activation = ActivationKind::swiglu,
           .tied_head = true,
           .qkv_bias = false,
           .attention_output_bias = false,
           .feed_forward_bias = false},
          4,
          256}}};
    named.insert(untuned_shapes().begin(), untuned_shapes().end());
    return named;
  }();
  return all;
}

nlohmann::json sweep(const Settings& settings) {
  std::printf(
      "tokens a second, and their share of the hardware's limit; inference is in int8\n\n"
      "| shape | training | reading a window | writing after it | 13 at once |\n"
      "| --- | --- | --- | --- | --- |\n");
  nlohmann::json rows;
  for (const auto& [name, shape] : untuned_shapes()) rows.push_back(sweep_row(name, shape, settings.seconds));

  const BenchShape& plain = shapes().at("plain");
  const std::string_view fastest = instruction_set().name;
  for (const InstructionSet& set : available_instruction_sets()) {
    if (set.name != "avx2" && set.name != "portable") continue;
    use_instruction_set(set.name);
    rows.push_back(sweep_row(message("plain, ", set.name, " forced"), plain, settings.seconds));
  }
  use_instruction_set(fastest);
  const int threads = thread_count();
  set_thread_count(1);
  rows.push_back(sweep_row("plain, one thread", plain, settings.seconds));
  set_thread_count(threads);
  return {{"shapes", rows}};
}

}  // namespace tinylm::bench
