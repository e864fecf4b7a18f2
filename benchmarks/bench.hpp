// The benchmarks behind tinylm-bench. Each prints a table and returns its figures.
#pragma once

#include <algorithm>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "model_flags.hpp"

namespace tinylm::bench {

struct BenchShape {
  ModelOptions model;
  Index batch;  // of a training step, with windows of `window` tokens
  Index window;
};

const std::map<std::string, BenchShape>& shapes();

struct Settings {
  ModelFlags model;  // a folder, or else `shape` with random weights
  std::string shape;
  std::optional<Format> precision;
  bool uses_muon = false;
  Index tokens = 0;  // 0: the benchmark's own default
  Index depth = 0;
  Index batch = 0;
  double seconds = 1;
  std::string text;

  BenchShape chosen_shape() const;
  Transformer<float> network(Storage storage) const;
  Transformer<float> frozen_network() const;
};

std::vector<TokenId> random_ids(Index count, Index vocab_size);

/// Of a forward pass over a text of `length` tokens: two for each weight that multiplies, and attention's.
/// Without `every_logit` the head and the last feed-forward layer run for one token only, and do not count.
double operations_per_token(const Transformer<float>& model, Index length, bool every_logit);

/// Runs `job` once to warm up, then for `budget` seconds and at least three times.
template <class Job>
double median_seconds(double budget, const Job& job) {
  job();
  std::vector<double> times;
  for (const Stopwatch total; times.size() < 3 || total.seconds() < budget;) {
    const Stopwatch one;
    job();
    times.push_back(one.seconds());
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

/// The hardware's limits on all threads: multiply-adds from registers, counted as two operations, and reads.
double peak_operations_per_second(Format format);
double peak_read_bytes_per_second(Index bytes);

struct Speed {
  double tokens_per_second;
  double limit;  // what the hardware allows
};

Speed train_speed(Transformer<float>& model, const BenchShape& shape, double seconds);
Speed prefill_speed(const Transformer<float>& model, const Settings& settings);
Speed decode_speed(const Transformer<float>& model, const Settings& settings);

nlohmann::json limits(const Settings& settings);
nlohmann::json sweep(const Settings& settings);
nlohmann::json batch(Settings settings);
nlohmann::json sampler(const Settings& settings);
nlohmann::json quantize(const Settings& settings);
nlohmann::json matmul(const Settings& settings);
nlohmann::json train(const Settings& settings);
nlohmann::json kv_cache(const Settings& settings);
nlohmann::json prefill(const Settings& settings);
nlohmann::json decode(const Settings& settings);
nlohmann::json tokenizer(const std::filesystem::path& text_file,
                         const std::filesystem::path& tokenizer_or_empty, Index vocab_size);

}  // namespace tinylm::bench
