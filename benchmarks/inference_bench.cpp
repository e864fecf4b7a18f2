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

nlohmann::json prefill(const Settings& settings) {
  const Transformer<float> model = settings.frozen_network();
  const Index tokens = settings.tokens > 0 ? settings.tokens : fitting(model, 512);
  Runner runner(model, 1, settings.depth + tokens);
  runner.advance(settings.depth);
  const double rate = static_cast<double>(tokens) / median_seconds(settings.seconds, [&] {
                        runner.rewind(settings.depth);
                        runner.advance(tokens);
                      });
  const double limit = peak_operations_per_second(model.parameters().storage().format) /
                       operations_per_token(model, 2 * settings.depth + tokens, false);
  std::printf("%s: %td tokens at depth %td, %.0f tokens/s, %.0f%% of the arithmetic limit\n",
              format_of(model), tokens, settings.depth, rate, 100 * rate / limit);
  return {{"tokens_per_second", rate}, {"limit_tokens_per_second", limit}, {"weights", format_of(model)}};
}

nlohmann::json decode(const Settings& settings) {
  const Transformer<float> model = settings.frozen_network();
  const Index tokens = settings.tokens > 0 ? settings.tokens : fitting(model, 128);
  const Index sequences = std::max<Index>(settings.batch, 1);
  Runner runner(model, sequences, settings.depth + tokens);
  runner.advance(settings.depth);
  const double rate = static_cast<double>(sequences * tokens) / median_seconds(settings.seconds, [&] {
                        runner.rewind(settings.depth);
                        for (Index i = 0; i < tokens; ++i) runner.advance(1);
                      });

  // A step reads each multiplied weight once, whatever the number of sequences.
  Index bytes = 0;
  for (Index id = 0; id < model.parameters().size(); ++id) {
    if (model.parameters()[id].is_multiplied()) bytes += model.parameters()[id].bytes();
  }
  const double limit = std::min(
      static_cast<double>(sequences) * peak_read_bytes_per_second(bytes) / static_cast<double>(bytes),
      peak_operations_per_second(model.parameters().storage().format) / operations_per_token(model, 0, true));
  std::printf("%s: %td x %td tokens at depth %td, %.0f tokens/s, %.0f%% of the hardware's limit\n",
              format_of(model), sequences, tokens, settings.depth, rate, 100 * rate / limit);
  return {{"tokens_per_second", rate}, {"limit_tokens_per_second", limit}, {"weights", format_of(model)}};
}

}  // namespace tinylm::bench
