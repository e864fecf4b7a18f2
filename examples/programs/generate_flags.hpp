// The flags of tinylm-generate.
#pragma once

#include <cstdio>
#include <string>
#include <utility>
#include <vector>

#include "model_flags.hpp"
#include "reading_flags.hpp"

namespace tinylm {

inline std::pair<TokenId, float> parse_bias(const std::string& text) {
  TokenId id = 0;
  float bias = 0;
  int length = 0;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): nine digits cannot overflow
  if (std::sscanf(text.c_str(), "%9d=%f%n", &id, &bias, &length) != 2 || length != std::ssize(text)) {
    throw ConfigError("--logit-bias ", text, " is not of the form ID=BIAS");
  }
  return {id, bias};
}

struct GenerateFlags {
  ModelFlags model;
  std::string prompt;
  std::optional<std::string> prompt_file;
  Index count = 1;
  SamplingOptions sampling;
  GenerateOptions options;
  PoemOptions poem;
  Paths corpus_files;
  ReadingFlags reading;

  explicit GenerateFlags(CLI::App& app) {
    model.add_to(app)->required();
    auto* prompt_flag = app.add_option("--prompt", prompt, "Text to continue");
    app.add_option("--prompt-file", prompt_file, "File that holds it, in --encoding; - is standard input")
        ->excludes(prompt_flag);
    add_prompt_flags(app, options.prompt);
    app.add_option("--count", count, "Samples, generated together");
    app.add_option("--seed", options.seed, "Seed (default: a fresh one, which is printed)")
        ->check(unsigned_seed);

    app.option_defaults()->group("Length");
    app.add_option("--max-tokens", options.max_tokens, "Most tokens in a sample");
    add_list(app, "--stop", options.stop, "Text that ends a sample; may be repeated")
        ->allow_extra_args(false);
    app.add_flag("--ignore-eos", options.ignore_eos, "Go on after an end token");
    app.add_option("--context", options.context,
                   "Context (0: the model's); more needs sinusoidal or rotary positions");
    app.add_flag("--slide", options.slide, "At the end of the context, forget its older half and go on");
    app.add_flag("--no-cache{false}", options.use_cache, "Recompute all tokens for each new one")
        ->default_str("");
    add_cache_flag(app, options.cache_format);

    app.option_defaults()->group("Sampling");
    app.add_option("--temperature", sampling.temperature, "0 is greedy");
    app.add_option("--top-k", sampling.top_k, "Keep the k likeliest tokens (0: all)");
    app.add_option("--top-p", sampling.top_p, "Keep the fewest tokens that hold this much probability");
    app.add_option("--min-p", sampling.min_p, "Drop tokens below this share of the likeliest");
    app.add_option("--repetition-penalty", sampling.repetition_penalty, "Factor against tokens seen before");
    app.add_option("--frequency-penalty", sampling.frequency_penalty,
                   "Subtracted for each use in the output");
    app.add_option("--presence-penalty", sampling.presence_penalty,
                   "Subtracted once for any use in the output");
    app.add_option("--no-repeat-ngram", sampling.no_repeat_ngram,
                   "Never repeat a run of this many tokens (0: off)");
    const auto set_biases = [this](const std::vector<std::string>& pairs) {
      for (const std::string& pair : pairs) sampling.logit_bias.push_back(parse_bias(unhidden(pair)));
    };
    app.add_option_function<std::vector<std::string>>("--logit-bias", set_biases,
                                                      "ID=BIAS, added to that token's logit; may be repeated")
        ->allow_extra_args(false);
    app.add_option("--logprobs", options.logprobs,
                   "With --json, log-probabilities and this many alternatives");

    add_condition_flags(app);
    add_poem_flags(app);

    app.option_defaults()->group("Recitation");
    add_list(app, "--recitation", corpus_files, "The corpus; reports how much was copied from it");
    reading.add_to(app, "as in training");
  }

 private:
  void add_condition_flags(CLI::App& app) {
    app.option_defaults()->group("Conditions, for a model that was trained with --condition");
    app.add_option("--title", options.conditions["title"], "The text's title");
    app.add_option("--author", options.conditions["author"], "In whose manner to write");
    const auto set_conditions = [this](const std::vector<std::string>& pairs) {
      for (const std::string& hidden : pairs) {
        const std::string pair = unhidden(hidden);
        if (!pair.contains('=')) throw ConfigError("--condition ", pair, " is not of the form FIELD=VALUE");
        std::string& value = options.conditions[ascii_lower_case(pair.substr(0, pair.find('=')))];
        if (!value.empty())
          throw ConfigError("--condition ", pair, " names a field that has a value already");
        value = pair.substr(pair.find('=') + 1);
      }
    };
    app.add_option_function<std::vector<std::string>>("--condition", set_conditions,
                                                      "FIELD=VALUE, for any other field; may be repeated")
        ->allow_extra_args(false);
  }

  void add_poem_flags(CLI::App& app) {
    app.option_defaults()->group("Poems");
    add_choice(app, "--form", poem.form, forms_by_name,
               "Five (wu) or seven (qi) characters a line, in four lines (jue) or eight (lv); or a couplet "
               "whose first line is the prompt");
    app.add_option("--tune", poem.tune, "A lyric to this tune, such as 如梦令");
    app.add_option("--acrostic", poem.acrostic, "The first character of each line");
    app.add_flag("--free-tones", poem.free_tones,
                 "Keep only the lengths of the lines: no tones, and no rhyme");
    app.add_flag("--rhyme", poem.rhyme, "Rhyme under --free-tones too, and refuse a prompt that does not");
    app.add_flag("--allow-repeats", poem.allow_repeats, "Let a character come twice");
    app.add_option("--best-of", poem.best_of, "Drafts of each line (default: up to 64; 1: plain sampling)");
    app.add_flag("--after-prompt", poem.after_prompt, "The prompt is a request, and a whole poem follows it");
  }
};

}  // namespace tinylm
