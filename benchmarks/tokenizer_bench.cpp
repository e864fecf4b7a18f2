// Times training or loading a tokenizer, then encoding and decoding, all on one thread.
#include <algorithm>
#include <filesystem>
#include <iomanip>
#include <iostream>
#include <limits>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "tinylm/core/file.hpp"
#include "tinylm/core/parts/stopwatch.hpp"
#include "tinylm/io/tokenizer_json.hpp"
#include "tinylm/text/bpe_trainer.hpp"

namespace tinylm::bench {
namespace {

/// The shortest time that a job has taken.
struct BestTime {
  double seconds = std::numeric_limits<double>::max();

  template <class Job>
  auto of(Job job) {
    const Stopwatch stopwatch;
    auto result = job();
    seconds = std::min(seconds, stopwatch.seconds());
    return result;
  }
};

}  // namespace

/// Without a tokenizer file, it trains a BPE of `vocab_size` on the text. Each of three rounds starts from a
/// new tokenizer, so encoding has learned nothing from the round before.
nlohmann::json tokenizer(const std::filesystem::path& text_file,
                         const std::filesystem::path& tokenizer_or_empty, Index vocab_size) {
  const std::string text = read_file(text_file);
  if (text.empty()) throw InputError(text_file.string(), " is empty");
  const bool trains = tokenizer_or_empty.empty();
  const auto make_tokenizer = [&]() -> std::shared_ptr<const Tokenizer> {
    if (!trains) return load_tokenizer(tokenizer_or_empty);
    return std::make_shared<BpeTokenizer>(train_bpe(std::vector<std::string_view>{text}, vocab_size));
  };

  BestTime making, encoding, decoding;
  Index token_count = 0;
  Index real_vocab_size = 0;
  for (int round = 0; round < 3; ++round) {
    const auto fresh = making.of(make_tokenizer);
    const auto ids = encoding.of([&] { return fresh->encode(text, {.allow_unknown = true}); });
    decoding.of([&] { return fresh->decode(ids); });
    token_count = std::ssize(ids);
    real_vocab_size = fresh->size();
  }

  const auto bytes = static_cast<double>(text.size());
  nlohmann::json figures = {{trains ? "train_seconds" : "load_seconds", making.seconds},
                            {"vocab_size", real_vocab_size},
                            {"tokens", token_count},
                            {"bytes_per_token", bytes / token_count},
                            {"tokens_per_second", token_count / encoding.seconds},
                            {"encode_mb_per_second", bytes / 1e6 / encoding.seconds},
                            {"decode_mb_per_second", bytes / 1e6 / decoding.seconds}};
  for (const auto& [name, value] : figures.items()) {
    const int decimals = value.is_number_float() && value < 1000 ? 3 : 0;
    std::cout << message(std::left, std::setw(22), name, std::right, std::setw(12), std::fixed,
                         std::setprecision(decimals), value.get<double>(), '\n');
  }
  return figures;
}

}  // namespace tinylm::bench
