#include "tinylm/generate/sampler.hpp"

#include <limits>
#include <map>

#include "support.hpp"
#include "tinylm/io/json/file.hpp"

namespace tinylm::test {
namespace {

using Floats = std::vector<float>;
using Ids = std::vector<TokenId>;
constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

Ids kept(const SamplingOptions& options, Floats logits, const Ids& history = {}) {
  Ids ids;
  for (const auto& token : Sampler(options, 1).distribution(logits, history)) ids.push_back(token.id);
  return ids;
}

Floats penalized(const SamplingOptions& options, Floats logits, const Ids& history, Index prompt_length = 0) {
  Penalties().apply(options, logits, history, prompt_length);
  return logits;
}

Floats random_logits(Index count, Random& random) {
  Floats logits(count);
  for (float& logit : logits) logit = static_cast<float>(2 * random.normal());
  return logits;
}

/// The filters as a textbook has them: sorted, and in double. Returns the probabilities from the largest
/// down.
std::vector<double> sorted_distribution(const SamplingOptions& options, Floats logits) {
  std::erase(logits, banned_logit);
  std::sort(logits.rbegin(), logits.rend());
  std::vector<double> weights;
  for (Index i = 0; i < std::ssize(logits); ++i) {
    if (options.top_k > 0 && i >= options.top_k && logits[i] < logits[options.top_k - 1]) break;
    weights.push_back(std::exp((double{logits[i]} - logits[0]) / options.temperature));
  }
  const double goal = options.top_p * std::accumulate(weights.begin(), weights.end(), 0.0);
  double total = 0;
  std::size_t count = 0;
  while (count < weights.size() && (options.top_p == 1 || total < goal) && weights[count] >= options.min_p)
    total += weights[count++];
  weights.resize(count);
  for (double& weight : weights) weight /= total;
  return weights;
}

TEST_CASE("sampler: distributions equal those of transformers") {
  const nlohmann::json reference = read_json_file(fixture("sampling.json"));
  REQUIRE(reference["cases"].size() == 12);
  for (const nlohmann::json& example : reference["cases"]) {
    const nlohmann::json& set = example["options"];
    INFO(set.dump());
    Sampler sampler({.temperature = set["temperature"],
                     .top_k = set["top_k"],
                     .top_p = set.value("top_p", 1.0F),
                     .min_p = set.value("min_p", 0.0F),
                     .repetition_penalty = set.value("repetition_penalty", 1.0F),
                     .no_repeat_ngram = set.value("no_repeat_ngram", 0)},
                    1);
    auto logits = reference["logits"].get<Floats>();
    const auto ours = sampler.distribution(logits, reference["history"].get<Ids>(), 5);
    REQUIRE(ours.size() == example["distribution"].size());
    for (std::size_t i = 0; i < ours.size(); ++i) {
      CHECK(ours[i].id == example["distribution"][i][0].get<TokenId>());
      CHECK(ours[i].probability / example["distribution"][i][1].get<float>() == doctest::Approx(1));
    }
  }
}

TEST_CASE("sampler: selection equals sorting, with ties, bans and any order of the logits") {
  Random random(7);
  for (int round = 0; round < 600; ++round) {
    Floats logits = random_logits(1 + random.below(round % 3 == 0 ? 100 : 4000), random);
    const double banned_share = round % 4 == 0 ? random.uniform() : 0;
    for (float& logit : logits) {
      if (round % 5 == 0) logit = std::round(logit);
      if (random.uniform() < banned_share) logit = banned_logit;
    }
    logits[random.below(std::ssize(logits))] = 1;
    if (round % 7 == 0) std::sort(logits.begin(), logits.end());
    const SamplingOptions options{.temperature = static_cast<float>(0.5 + random.uniform()),
                                  .top_k = random.below(3) == 0 ? 0 : 1 + random.below(120),
                                  .top_p = random.below(2) == 0 ? 1 : static_cast<float>(random.uniform()),
                                  .min_p = random.below(3) == 0 ? static_cast<float>(random.uniform()) : 0};
    CAPTURE(round);
    const std::vector<double> expected = sorted_distribution(options, logits);
    auto ours = Sampler(options, 1).distribution(logits);
    std::sort(ours.begin(), ours.end(), [&](auto a, auto b) { return logits[a.id] > logits[b.id]; });
    REQUIRE(ours.size() == expected.size());
    double worst = 0;
    for (std::size_t i = 0; i < ours.size(); ++i)
      worst = std::max(worst, std::abs(ours[i].probability / expected[i] - 1));
    CHECK(worst < 1e-4);
  }
}

TEST_CASE("sampler: draws follow the distribution") {
  Random random(2);
  Floats logits = random_logits(300, random);
  for (const Index top_k : {0, 40}) {
    Sampler sampler({.temperature = 2, .top_k = top_k}, 3);
    constexpr int draws = 20'000;
    std::map<TokenId, int> counts;
    for (int i = 0; i < draws; ++i) ++counts[sampler.sample(logits)];
    const auto tokens = sampler.distribution(logits);
    double chi_squared = 0;
    for (const auto [id, probability] : tokens)
      chi_squared += std::pow(counts[id] - draws * probability, 2) / (draws * probability);
    CHECK(counts.size() == tokens.size());
    const auto freedom = static_cast<double>(tokens.size() - 1);
    CHECK(std::abs(chi_squared - freedom) < 4 * std::sqrt(2 * freedom));
  }
}

TEST_CASE("sampler: boundary temperatures and top-k") {
  for (const float temperature : {0.0F, 1e-40F, 1e-30F, 1e-10F}) {
    for (const Index top_k : {0, 1, 2, 500}) CHECK(kept({temperature, top_k}, {1, 4, 2}) == Ids{1});
  }
  CHECK(kept({.top_k = 1}, {1, 4, 2}) == Ids{1});
  CHECK(kept({.top_k = 0}, {1, 4, 2}) == Ids{0, 1, 2});
  CHECK(kept({.top_k = 500}, {1, 4, 2}) == Ids{0, 1, 2});
  CHECK(kept({.top_k = 1}, {4, 1, 4}) == Ids{0, 2});
  CHECK(kept({.temperature = 3e38F}, {1, banned_logit, 2, -infinity}) == Ids{0, 2});
  CHECK(kept({.temperature = 1e-3F}, {-3e38F, 3e38F}) == Ids{1});

  Floats tied(1000, 0);
  tied[999] = tied[251] = tied[249] = 1;
  CHECK(kept({.temperature = 0}, tied) == Ids{249});
}

TEST_CASE("sampler: top-p keeps the token that crosses it") {
  const Floats logits{std::log(0.5F), std::log(0.3F), std::log(0.15F), std::log(0.05F)};
  CHECK(kept({.temperature = 1, .top_p = 0.6F}, logits) == Ids{0, 1});
  CHECK(kept({.temperature = 1, .top_p = 0.001F}, logits) == Ids{0});
  CHECK(kept({.temperature = 1, .top_p = 0}, logits) == Ids{0});
  CHECK(kept({.temperature = 1, .top_p = 1}, logits) == Ids{0, 1, 2, 3});
  CHECK(kept({.top_k = 1, .top_p = 0.7F}, logits) == Ids{0});
  CHECK(kept({.min_p = 1}, logits) == Ids{0});
  CHECK(kept({.top_p = 0.9999999F}, Floats(60'000)).size() == 60'000);
  CHECK(kept({.top_k = 0, .top_p = 0.5F}, Floats(60'000)).size() == 30'000);
  CHECK(kept({.top_k = 0, .top_p = 0}, Floats(64)).size() == 1);
}

TEST_CASE("sampler: a setting out of range is named") {
  const auto refused = [](const SamplingOptions& options, std::string_view name) {
    check_error<ConfigError>([&] { return Sampler(options, 1); }, {name});
  };
  for (const float bad : {-1.0F, not_a_number, infinity}) {
    refused({.temperature = bad}, "temperature");
    refused({.top_p = bad}, "top_p");
    refused({.min_p = bad}, "min_p");
    refused({.repetition_penalty = bad}, "repetition_penalty");
  }
  refused({.top_k = -1}, "top_k");
  refused({.top_p = 1.5F}, "top_p");
  refused({.repetition_penalty = 0}, "repetition_penalty");
  refused({.frequency_penalty = not_a_number}, "frequency_penalty");
  refused({.presence_penalty = infinity}, "presence_penalty");
  refused({.no_repeat_ngram = -1}, "no_repeat_ngram");
  refused({.logit_bias = {{-1, 0.0F}}}, "logit_bias");
  refused({.logit_bias = {{0, not_a_number}}}, "logit_bias");
  refused({.logit_bias = {{0, infinity}}}, "logit_bias");
}

TEST_CASE("sampler: logits that allow no choice are an error") {
  for (const SamplingOptions& options : {SamplingOptions{}, {.temperature = 0}, {.top_k = 0}}) {
    for (const Index place : {0, 500, 1002}) {
      Floats logits(1003);
      for (const float bad : {not_a_number, -not_a_number, infinity}) {
        logits[place] = bad;
        check_error<NumericError>([&] { kept(options, logits); }, {"logits"});
      }
    }
    for (const float ban : {banned_logit, -infinity}) {
      Floats logits(1003, ban);
      check_error<InputError>([&] { kept(options, logits); }, {"banned"});
      logits[700] = -1e30F;
      CHECK(Sampler(options, 1).sample(logits) == 700);
    }
    check_error<InputError>([&] { kept(options, {}); }, {"no token"});
  }
}

TEST_CASE("penalties: each applies once, to the right tokens") {
  CHECK(penalized({.repetition_penalty = 2}, {2, -2, 1}, {0, 0, 0, 1}) == Floats{1, -4, 1});
  const SamplingOptions all{
      .repetition_penalty = 2, .frequency_penalty = 0.25F, .presence_penalty = 1, .logit_bias = {{1, 2.0F}}};
  CHECK(penalized(all, {2, 2, 2, 2}, {0, 1, 1, 2, 1}, 2) == Floats{1, 0.5, -0.25, 2});
  CHECK(kept({.no_repeat_ngram = 3}, {0, 0, 0}, {0, 0}) == Ids{0, 1, 2});
  CHECK(kept({.no_repeat_ngram = 3}, {0, 0, 0}, {0, 0, 0}) == Ids{1, 2});
  CHECK(kept({.logit_bias = {{1, -infinity}}}, {0, 9, 0}) == Ids{0, 2});
  CHECK(penalized({.repetition_penalty = 0.5F, .logit_bias = {{0, 3e38F}}}, {banned_logit}, {0}) ==
        Floats{banned_logit});
  check_error<InputError>([&] { penalized(all, {0, 0}, {2}); }, {"history", "id 2"});
  check_error<InputError>([&] { penalized(all, {0}, {}); }, {"logit_bias", "id 1"});
  check_error<InputError>([&] { penalized(all, {0, 0}, {1}, 2); }, {"prompt_length"});
}

TEST_CASE("sampler: the result depends on neither the logits' address nor earlier calls") {
  Random random(4);
  const Floats logits = random_logits(1001, random);
  const Ids history{5, 9, 5};
  for (const Index top_k : {0, 40}) {
    const SamplingOptions options{.top_k = top_k, .top_p = 0.99F, .frequency_penalty = -3};
    const auto run = [&](Sampler& sampler, Index shift) {
      Floats memory(shift), result;
      memory.insert(memory.end(), logits.begin(), logits.end());
      const std::span<float> row = std::span(memory).subspan(shift);
      result.push_back(log_sum_exp(row));
      for (const auto& token : sampler.distribution(row, history)) result.push_back(token.probability);
      result.push_back(static_cast<float>(sampler.sample(row, history)));
      return result;
    };
    Sampler fixed(options, 8), shifted(options, 8);
    Floats other = random_logits(3000, random);
    shifted.distribution(other, history);
    for (Index shift = 1; shift < 16; ++shift) CHECK(run(shifted, shift) == run(fixed, 0));
  }
}

TEST_CASE("log-probabilities match a sum in double") {
  Random random(6);
  Floats logits = random_logits(5000, random);
  for (float& logit : logits) logit += 100;  // exp overflows a float here.
  logits[4000] = logits[17] = 110;
  double total = 0;
  for (const float logit : logits) total += std::exp(double{logit});
  CHECK(log_sum_exp(logits) == doctest::Approx(std::log(total)).epsilon(1e-6));

  Ids order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](TokenId a, TokenId b) { return logits[a] > logits[b]; });
  for (const Index count : {0, 1, 20}) {
    const std::vector<TokenLogprob> top = top_logprobs(logits, count);
    REQUIRE(std::ssize(top) == count);
    for (Index i = 0; i < count; ++i) {
      CHECK(top[i].id == order[i]);
      CHECK(top[i].logprob == doctest::Approx(logits[order[i]] - std::log(total)));
    }
  }
  CHECK(top_logprobs(Floats{0, banned_logit, 1}, 5).size() == 2);
  check_error<NumericError>([] { top_logprobs(Floats{0, not_a_number}, 1); }, {"NaN"});
}

}  // namespace
}  // namespace tinylm::test
