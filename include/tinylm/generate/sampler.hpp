// Chooses the next token: adjust the logits, keep the likeliest, draw one.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "tinylm/core/random.hpp"
#include "tinylm/generate/logprobs.hpp"
#include "tinylm/generate/sampling/penalties.hpp"
#include "tinylm/generate/sampling/selection.hpp"
#include "tinylm/generate/sampling/softmax.hpp"
#include "tinylm/generate/sampling_options.hpp"

namespace tinylm {

struct TokenProbability {
  TokenId id;
  float probability;
};

/// What to do when the penalties ban every token that was left, as a constraint makes likely.
enum class AtDeadEnd { fail, skip_penalties };

/// One for each sequence. Only its first call allocates.
class Sampler {
 public:
  Sampler(const SamplingOptions& options, std::uint64_t seed, AtDeadEnd at_dead_end = AtDeadEnd::fail)
      : options_(options), at_dead_end_(at_dead_end), random_(seed) {
    options_.validate();
  }

  /// May overwrite `logits`. `history` is the prompt followed by the output so far.
  /// Throws NumericError for a NaN or an infinite logit, and InputError if every id is banned.
  TokenId sample(std::span<float> logits, std::span<const TokenId> history = {}, Index prompt_length = 0) {
    filter(logits, history, prompt_length);
    return ids_[draw()];
  }

  /// What `sample` would draw from, in order of id. It uses no random number.
  std::vector<TokenProbability> distribution(std::span<float> logits, std::span<const TokenId> history = {},
                                             Index prompt_length = 0) {
    filter(logits, history, prompt_length);
    const double total = total_weight();
    std::vector<TokenProbability> tokens;
    for (Index i = 0; i < std::ssize(ids_); ++i) {
      if (weights_[i] > 0) tokens.push_back({ids_[i], static_cast<float>(weights_[i] / total)});
    }
    std::sort(tokens.begin(), tokens.end(),
              [](TokenProbability a, TokenProbability b) { return a.id < b.id; });
    return tokens;
  }

 private:
  using Block = detail::FloatBlock;
  static constexpr Index block_size = detail::block_size;
  /// Beyond these, a float cannot tell the result from the likeliest token or from a fair die.
  static constexpr float coldest = 1e-30F, hottest = 1e20F;

  /// Sets `ids_` and their `weights_`.
  void filter(std::span<float> logits, std::span<const TokenId> history, Index prompt_length) {
    detail::refuse_nan(logits);
    penalize(logits, history, prompt_length);
    const bool greedy = options_.temperature < coldest;
    const detail::Candidates candidates = keep_top_k(logits, greedy ? 1 : options_.top_k);
    const float largest = detail::largest_logit(candidates.logits);
    ids_ = candidates.ids;
    float* const weights = weight_memory_.room_for(round_up(std::ssize(logits), block_size));
    weights_ = std::span(weights, round_up(std::ssize(ids_), block_size));

    const float temperature = std::clamp(options_.temperature, coldest, hottest);
    detail::for_each_block(candidates.logits, [&](Index start, const auto& block) {
      Block::Map(weights + start) = detail::softmax_weights(block, largest, temperature);
    });
    if (greedy) return keep_lowest_id();
    if (options_.top_p < 1) keep_top_p(std::ssize(logits));
    if (options_.min_p > 0) drop_below(options_.min_p);  // The largest weight is 1.
  }

  void penalize(std::span<float> logits, std::span<const TokenId> history, Index prompt_length) {
    const bool may_undo = at_dead_end_ == AtDeadEnd::skip_penalties && options_.penalizes_repeats();
    if (may_undo) unpenalized_.assign(logits.begin(), logits.end());
    penalties_.apply(options_, logits, history, prompt_length);
    if (may_undo && std::ranges::all_of(logits, [](float logit) { return logit <= banned_logit; })) {
      std::ranges::copy(unpenalized_, logits.begin());
    }
  }

  detail::Candidates keep_top_k(std::span<const float> logits, Index k) {
    if (k > 0 && k < std::ssize(logits)) return top_k_.find(logits, k);
    if (all_ids_.size() != logits.size()) {
      all_ids_.resize(logits.size());
      std::iota(all_ids_.begin(), all_ids_.end(), 0);
    }
    return {all_ids_, logits};
  }

  /// Breaks a tie for the largest logit as argmax does.
  void keep_lowest_id() {
    std::fill(weights_.begin(), weights_.end(), 0.0F);
    weights_[std::min_element(ids_.begin(), ids_.end()) - ids_.begin()] = 1;
  }

  void keep_top_p(Index vocabulary) {
    const double total = total_weight();
    // Weights under this add up to less than what top-p drops, so the search can skip them.
    const auto negligible =
        static_cast<float>((1.0 - options_.top_p) * total / static_cast<double>(weights_.size() + 1));
    float* const heavy = heavy_memory_.room_for(2 * vocabulary);
    Index count = 0;
    for (const float weight : weights_.first(ids_.size())) {
      heavy[count] = weight;
      count += weight >= negligible ? 1 : 0;
    }
    const auto sum = [](std::span<const float> weights) {
      return std::reduce(weights.begin(), weights.end(), 0.0);
    };
    const auto [cutoff, goal_left] =
        detail::find_cutoff(std::span(heavy, count), heavy + count, options_.top_p * total, sum);
    drop_below(cutoff);

    // Of the tokens that tie with the cutoff, only as many stay as the goal needs.
    Index ties_needed = std::max<Index>(std::llround(std::ceil(goal_left / cutoff)), 1);
    for (Index start = 0; start < std::ssize(weights_); start += block_size) {
      if ((Block::Map(&weights_[start]) - cutoff).abs().minCoeff() > 0) continue;
      for (float& weight : weights_.subspan(start, block_size)) {
        if (weight == cutoff && --ties_needed < 0) weight = 0;
      }
    }
  }

  void drop_below(float floor) {
    for (Index start = 0; start < std::ssize(weights_); start += block_size) {
      for (float& weight : weights_.subspan(start).first<block_size>())
        weight = weight < floor ? 0.0F : weight;
    }
  }

  float block_weight(Index start) const { return Block::Map(&weights_[start]).sum(); }

  double total_weight() const {
    double total = 0;
    for (Index start = 0; start < std::ssize(weights_); start += block_size) total += block_weight(start);
    return total;
  }

  /// Lays the weights end to end and finds the one under a random point: first its block, then its place.
  Index draw() {
    double point = random_.uniform() * total_weight();
    Index place = 0;
    for (; place + block_size < std::ssize(weights_) && point >= block_weight(place); place += block_size) {
      point -= block_weight(place);
    }
    for (; place < std::ssize(weights_); ++place) {
      point -= weights_[place];
      if (point < 0) return place;
    }
    while (weights_[--place] == 0) {  // Rounding left the point just past the end.
    }
    return place;
  }

  SamplingOptions options_;
  AtDeadEnd at_dead_end_;
  Random random_;
  Penalties penalties_;
  std::vector<float> unpenalized_;
  detail::TopK top_k_;
  std::vector<TokenId> all_ids_;
  detail::Scratch<float> weight_memory_, heavy_memory_;
  std::span<const TokenId> ids_;
  std::span<float> weights_;  // Proportional to the probabilities, and filled up to whole blocks with zeros.
};

}  // namespace tinylm
