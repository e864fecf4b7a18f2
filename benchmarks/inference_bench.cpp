// Reading a prompt, writing tokens, and what the KV cache saves.
#include <cstdio>

#include "bench.hpp"

namespace tinylm::bench {
namespace {

/// Sequences of random tokens that a model steps through.
class Runner {
 public:
  Runner(const Transformer<float>& model, Index sequences, Index length)
      : model_(model), ids_(random_ids(length + sequences, model.config().vocab_size)) {
    model.config().checked_context(length);
    for (Index i = 0; i < sequences; ++i) caches_.emplace_back(model.make_cache()).reserve(length);
  }

  /// Feeds each sequence `count` more tokens, and computes the logits of the last.
  void advance(Index count) {
    if (count == 0) return;
    batch_.clear();
    for (Index i = 0; i < std::ssize(caches_); ++i) {
      batch_.add(std::span(ids_).subspan(i + caches_[i].size(), count), &caches_[i]);
    }
    model_.last_logits(batch_, workspace_);
  }

  void rewind(Index length) {
    for (KvCache<float>& cache : caches_) cache.truncate(length);
  }

  Index cache_bytes() const { return caches_[0].bytes(); }

 private:
  const Transformer<float>& model_;
  std::vector<TokenId> ids_;
  std::vector<KvCache<float>> caches_;
  Batch<float> batch_;
  Workspace<float> workspace_;
};

const char* format_of(const Transformer<float>& model) {
  return name_of(model.parameters().storage().format);
}

/// The default length, or as much of it as learned positions allow.
Index fitting(const Transformer<float>& model, Index length) {
  return model.config().positions == PositionKind::learned ? std::min(length, model.config().context)
                                                           : length;
}

nlohmann::json report(const Transformer<float>& model, const std::string& job, Speed speed) {
  std::printf("%s, %s: %.0f tokens/s, %.0f%% of the hardware's limit\n", format_of(model), job.c_str(),
              speed.tokens_per_second, 100 * speed.tokens_per_second / speed.limit);
  return {{"tokens_per_second", speed.tokens_per_second},
          {"limit_tokens_per_second", speed.limit},
          {"weights", format_of(model)}};
}

}  // namespace

nlohmann::json kv_cache(const Settings& settings) {
  const Transformer<float> model = settings.frozen_network();
  std::printf("%s weights; milliseconds for the last token of a text\n%8s %12s %12s %9s %13s\n",
              format_of(model), "length", "cache on", "cache off", "speed-up", "cache bytes");
  nlohmann::json result;
  for (Index wanted = 64, length = 0; wanted <= 1024 && fitting(model, wanted) > length; wanted *= 2) {
    length = fitting(model, wanted);
    Runner runner(model, 1, length);
    const auto seconds_from = [&](Index known) {
      return median_seconds(settings.seconds / 5, [&] {
        runner.rewind(known);
        runner.advance(length - known);
      });
    };
    const double off = seconds_from(0);
    const double on = seconds_from(length - 1);
    std::printf("%8td %12.3f %12.3f %8.1fx %13td\n", length, 1e3 * on, 1e3 * off, off / on,
                runner.cache_bytes());
    result["lengths"].push_back({{"length", length},
                                 {"cached_ms", 1e3 * on},
                                 {"uncached_ms", 1e3 * off},
                                 {"speedup", off / on},
                                 {"cache_bytes", runner.cache_bytes()}});
    if (length <= 512)
      result.update({{"length", length}, {"speedup", off / on}, {"tokens_per_second", 1 / on}});
  }
  return result;
}

Speed prefill_speed(const Transformer<float>& model, const Settings& settings) {
  const Index tokens = settings.tokens > 0 ? settings.tokens : fitting(model, 512);
  Runner runner(model, 1, settings.depth + tokens);
  runner.advance(settings.depth);
  const double seconds = median_seconds(settings.seconds, [&] {
    runner.rewind(settings.depth);
    runner.advance(tokens);
  });
  return {static_cast<double>(tokens) / seconds,
          peak_operations_per_second(model.parameters().storage().format) /
              operations_per_token(model, 2 * settings.depth + tokens, false)};
}

Speed decode_speed(const Transformer<float>& model, const Settings& settings) {
  const Index tokens = settings.tokens > 0 ? settings.tokens : fitting(model, 128);
  const Index sequences = std::max<Index>(settings.batch, 1);
  Runner runner(model, sequences, settings.depth + tokens);
  runner.advance(settings.depth);
  const double seconds = median_seconds(settings.seconds, [&] {
    runner.rewind(settings.depth);
    for (Index i = 0; i < tokens; ++i) runner.advance(1);
  });

  // A step reads each multiplied weight once, whatever the number of sequences, and each cache.
  Index bytes = sequences * runner.cache_bytes() * (settings.depth + tokens / 2) /
                round_up(settings.depth + tokens, 64);
  for (Index id = 0; id < model.parameters().size(); ++id) {
    if (model.parameters()[id].is_multiplied()) bytes += model.parameters()[id].bytes();
  }
  const double memory_limit =
      static_cast<double>(sequences) * peak_read_bytes_per_second(bytes) / static_cast<double>(bytes);
  const double arithmetic_limit =
      peak_operations_per_second(model.parameters().storage().format) / operations_per_token(model, 0, true);
  return {static_cast<double>(sequences * tokens) / seconds, std::min(memory_limit, arithmetic_limit)};
}

nlohmann::json prefill(const Settings& settings) {
  const Transformer<float> model = settings.frozen_network();
  return report(model, "prefill", prefill_speed(model, settings));
}

nlohmann::json decode(const Settings& settings) {
  const Transformer<float> model = settings.frozen_network();
  return report(model, "decoding", decode_speed(model, settings));
}

nlohmann::json batch(Settings settings) {
  const Transformer<float> model = settings.frozen_network();
  const std::vector<Index> sizes = settings.batch > 0
                                       ? std::vector{settings.batch}
                                       : std::vector<Index>{1, 2, 3, 4, 5, 7, 8, 11, 13, 16, 17, 32, 47, 64};
  if (settings.batch == 0 && settings.tokens == 0) settings.tokens = fitting(model, 32);
  nlohmann::json result;
  for (const Index size : sizes) {
    settings.batch = size;
    nlohmann::json row = report(model, message(size, " at once"), decode_speed(model, settings));
    row["batch"] = size;
    result["batches"].push_back(row);
    if (size == 16 || sizes.size() == 1) result.update(row);
  }
  return result;
}

nlohmann::json sampler(const Settings& settings) {
  const Transformer<float> model = settings.frozen_network();
  const double step_seconds = 1 / decode_speed(model, settings).tokens_per_second;
  // Several rows in turn, so that the CPU cannot learn the branches of one.
  constexpr Index rows = 16;
  Workspace<float> workspace;
  const std::vector<TokenId> history = random_ids(128, model.config().vocab_size);
  const Tensor<float> logits(
      model.logits(Batch<float>().add(std::span(history).first(fitting(model, rows))), workspace));
  Tensor<float> copy(1, logits.cols());

  nlohmann::json result;
  for (const auto& [name, options] : std::initializer_list<std::pair<const char*, SamplingOptions>>{
           {"default", {}},
           {"greedy", {.temperature = 0}},
           {"all filters and penalties",
            {.top_p = 0.9F, .min_p = 0.05F, .repetition_penalty = 1.1F, .no_repeat_ngram = 3}},
           {"no top-k", {.top_k = 0}},
           {"top-p without top-k", {.top_k = 0, .top_p = 0.9F}}}) {
    Sampler sampler(options, 0);
    const auto seconds_each = [&](bool samples) {
      return median_seconds(settings.seconds / 10,
                            [&] {
                              for (Index row = 0; row < logits.rows(); ++row) {
                                copy = logits.row(row);
                                if (samples) sampler.sample(std::span(copy.data(), copy.cols()), history);
                              }
                            }) /
             static_cast<double>(logits.rows());
    };
    const double seconds = seconds_each(true) - seconds_each(false);
    std::printf("%-26s %8.2f us, %5.2f%% of a decoding step in %s\n", name, 1e6 * seconds,
                100 * seconds / step_seconds, format_of(model));
    result["settings"][name] = {{"microseconds", 1e6 * seconds}, {"share_of_step", seconds / step_seconds}};
    result.emplace("tokens_per_second", 1 / seconds);
  }
  return result;
}

}  // namespace tinylm::bench
