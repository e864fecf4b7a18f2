// The settings of sampling, with the meaning that they have in transformers.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "tinylm/core/error.hpp"
#include "tinylm/core/parts/float_scan.hpp"
#include "tinylm/core/parts/numbers.hpp"
#include "tinylm/text/tokenizer.hpp"

namespace tinylm {

/// They apply in this order: bias, the three penalties, n-grams, temperature, top-k, top-p, min-p.
struct SamplingOptions {
  /// Divides the logits. 0 always picks the likeliest token.
  float temperature = 0.8F;
  /// Keeps the k likeliest tokens, and any that tie with the last. 0 keeps all.
  Index top_k = 40;
  /// Keeps the fewest tokens whose probabilities add up to this, and at least one.
  float top_p = 1;
  /// Drops tokens whose probability is below this share of the largest.
  float min_p = 0;
  /// Above 1, lowers the logit of each token in the prompt or the output by this factor, once.
  float repetition_penalty = 1;
  /// Subtracted from a token's logit for each time that it is in the output.
  float frequency_penalty = 0;
  /// Subtracted once from the logit of each token in the output.
  float presence_penalty = 0;
  /// Bans a token that would repeat a run of this many tokens. 0 is off.
  Index no_repeat_ngram = 0;
  /// Added to the logits of these ids. Minus infinity bans one.
  std::vector<std::pair<TokenId, float>> logit_bias = {};

  bool penalizes_repeats() const {
    return repetition_penalty != 1 || frequency_penalty != 0 || presence_penalty != 0 || no_repeat_ngram > 0;
  }

  /// Throws a ConfigError that names the first setting out of range.
  void validate() const {
    const auto require = [](const char* name, auto value, bool in_range, const char* range) {
      if (!is_finite(static_cast<float>(value)) || !in_range)
        throw ConfigError(name, " must be ", range, ", not ", value);
    };
    require("temperature", temperature, temperature >= 0, "finite and at least 0");
    require("top_k", top_k, top_k >= 0, "at least 0");
    require("top_p", top_p, top_p >= 0 && top_p <= 1, "from 0 to 1");
    require("min_p", min_p, min_p >= 0 && min_p <= 1, "from 0 to 1");
    require("repetition_penalty", repetition_penalty, repetition_penalty > 0, "finite and above 0");
    require("frequency_penalty", frequency_penalty, true, "finite");
    require("presence_penalty", presence_penalty, true, "finite");
    require("no_repeat_ngram", no_repeat_ngram, no_repeat_ngram >= 0, "at least 0");
    for (const auto& [id, bias] : logit_bias) {
      require("an id in logit_bias", id, id >= 0, "at least 0");
      if (any_nan({&bias, 1}) || bias > 0) require("logit_bias", bias, true, "finite or minus infinity");
    }
  }
};

}  // namespace tinylm
