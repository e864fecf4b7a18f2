// tinylm-generate: continues a prompt.
#include <cinttypes>
#include <cstdio>

#include "corpus_flags.hpp"

namespace tinylm {
namespace {

std::pair<TokenId, float> parse_bias(const std::string& text) {
  TokenId id = 0;
  float bias = 0;
  int length = 0;
  if (std::sscanf(text.c_str(), "%9d=%f%n", &id, &bias, &length) != 2 || length != std::ssize(text)) {
    throw ConfigError("--logit-bias ", text, " is not of the form ID=BIAS");
  }
  return {id, bias};
}

struct GenerateFlags {
  ModelFlags model;
  std::string prompt;
  std::string prompt_file;
  Index count = 1;
  SamplingOptions sampling;
  GenerateOptions options;
  PoemOptions poem;
  std::vector<std::string> corpus_files;
  ReadingFlags reading;

  explicit GenerateFlags(CLI::App& app) {
    model.add_to(app)->required();
    auto* prompt_flag = app.add_option("--prompt", prompt, "Text to continue");
    app.add_option("--prompt-file", prompt_file, "File that holds it, white space and all")
        ->excludes(prompt_flag);
    add_prompt_flags(app, options.prompt);
    app.add_option("--count", count, "Samples, generated together");
    app.add_option("--seed", options.seed, "Seed (default: a fresh one, which is printed)")
        ->check(unsigned_seed);

    app.option_defaults()->group("Length");
    app.add_option("--max-tokens", options.max_tokens, "Most tokens in a sample");
    app.add_option("--stop", options.stop, "Text that ends a sample; may be repeated")
        ->allow_extra_args(false)
        ->default_str("");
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
      for (const std::string& pair : pairs) sampling.logit_bias.push_back(parse_bias(pair));
    };
    app.add_option_function<std::vector<std::string>>("--logit-bias", set_biases,
                                                      "ID=BIAS, added to that token's logit; may be repeated")
        ->allow_extra_args(false);
    app.add_option("--logprobs", options.logprobs,
                   "With --json, log-probabilities and this many alternatives");

    app.option_defaults()->group("Poems");
    add_choice(app, "--form", poem.form, forms_by_name,
               "Five (wu) or seven (qi) characters a line, in four lines (jue) or eight (lv)");
    app.add_option("--acrostic", poem.acrostic, "The first character of each line");
    app.add_flag("--rhyme", poem.rhyme,
                 "End the even lines in one rhyme of modern Mandarin (Zhonghua Xinyun)");
    app.add_flag("--after-prompt", poem.after_prompt,
                 "The prompt is a title or a request; a whole poem follows it");

    app.option_defaults()->group("Recitation");
    app.add_option("--recitation", corpus_files, "The corpus; reports how much was copied from it")
        ->default_str("");
    reading.add_to(app, "as in training");
  }
};

std::string read_prompt(const GenerateFlags& flags) {
  std::string prompt(flags.prompt_file.empty()
                         ? flags.prompt
                         : without_byte_order_mark(read_file_or_input(flags.prompt_file)));
  if (const auto offset = find_invalid_utf8(prompt))
    throw InputError("the prompt is not valid UTF-8 at byte ", *offset);
  return prompt;
}

nlohmann::json to_json(const Completion& sample) {
  nlohmann::json json = {
      {"text", sample.text}, {"ids", sample.ids}, {"finish_reason", name_of(*sample.finish_reason)}};
  for (const auto& [chosen, alternatives] : sample.logprobs) {
    nlohmann::json top = nlohmann::json::array();
    for (const auto& [id, logprob] : alternatives) top.push_back({{"id", id}, {"logprob", logprob}});
    json["logprobs"].push_back({{"id", chosen.id}, {"logprob", chosen.logprob}, {"top", top}});
  }
  return json;
}

nlohmann::json report_recitation(std::string_view prompt,
                                 const std::vector<std::shared_ptr<Sequence>>& samples,
                                 const Corpus& corpus) {
  std::vector<Document> texts;
  texts.reserve(samples.size());
  for (const auto& sample : samples) texts.push_back({prompt, sample->result().text});
  const Recitation recitation = check_recitation(texts, corpus);
  const Index span_length = count_code_points(recitation.longest_span);
  std::printf("\n%td of %td lines occur in the corpus (%.1f%%); the longest copied span has %td characters: ",
              recitation.copied_lines, recitation.lines, 100 * recitation.copied_share(), span_length);
  std::cout << recitation.longest_span << '\n';
  return {{"lines", recitation.lines},
          {"copied_lines", recitation.copied_lines},
          {"copied_share", recitation.copied_share()},
          {"longest_span", recitation.longest_span},
          {"longest_span_characters", span_length}};
}

/// Streams the earliest unfinished sample. The later ones catch up when their turn comes.
class Printer {
 public:
  Printer(std::string_view prompt, const std::vector<std::shared_ptr<Sequence>>& samples)
      : prompt_(prompt), samples_(samples) {}

  void print_news() {
    for (; current_ < samples_.size(); ++current_, printed_ = 0, is_begun_ = false) {
      const std::string_view text = samples_[current_]->result().text;
      if (!std::exchange(is_begun_, true)) std::cout << (current_ > 0 ? "\n" : "") << prompt_;
      std::cout << text.substr(printed_);
      printed_ = text.size();
      if (!samples_[current_]->is_finished()) break;
      std::cout << '\n';
    }
    if (since_flush_.seconds() < 0.005) return;  // a write for each token would slow a small model down
    std::cout.flush();
    since_flush_ = {};
  }

 private:
  std::string_view prompt_;
  const std::vector<std::shared_ptr<Sequence>>& samples_;
  std::size_t current_ = 0;
  std::size_t printed_ = 0;
  bool is_begun_ = false;
  Stopwatch since_flush_;
};

nlohmann::json run(const GenerateFlags& flags, bool wants_json) {
  check_count("count", flags.count, 1, 100'000);
  flags.sampling.validate();
  const std::string prompt = prompt_for(read_prompt(flags), flags.poem);
  const LanguageModel model = flags.model.load();
  const std::vector<TokenId> prompt_ids = encode_prompt(model, prompt, flags.options.prompt);
  const std::uint64_t seed = flags.options.seed.value_or(fresh_seed());
  GenerateOptions options = flags.options;
  if (flags.poem.asks_for_a_poem()) options.constraint = std::make_shared<PoemConstraint>(model, flags.poem);
  std::optional<Corpus> corpus;
  if (!flags.corpus_files.empty()) {
    corpus = flags.reading.read_training_text(flags.corpus_files, model.plain_text_documents());
    clean(*corpus, model.text.cleaning);
  }

  const Stopwatch clock;
  Generator generator(model);
  std::vector<std::shared_ptr<Sequence>> samples;
  for (Index i = 0; i < flags.count; ++i) {
    options.seed = sample_seed(seed, i);
    samples.push_back(generator.add(prompt_ids, flags.sampling, options));
  }
  const bool has_title = flags.poem.after_prompt && !prompt.empty();
  const std::string heading =
      model.text.cleaning.rewrite(prompt) + (has_title && !prompt.ends_with('\n') ? "\n" : "");
  Printer printer(heading, samples);
  double first_token_seconds = 0;
  while (!generator.is_idle()) {
    generator.step();
    if (first_token_seconds == 0 && !samples[0]->result().ids.empty()) first_token_seconds = clock.seconds();
    if (!wants_json) printer.print_news();
  }
  const double seconds = clock.seconds();

  nlohmann::json list = nlohmann::json::array();
  std::size_t tokens = 0;
  for (const auto& sample : samples) {
    list.push_back(to_json(sample->result()));
    tokens += sample->result().ids.size();
  }
  const double rate = tokens > 1 ? static_cast<double>(tokens - 1) / (seconds - first_token_seconds) : 0;
  std::cout.flush();
  std::fprintf(stderr, "first token after %.3f s, %zu in all at %.0f tokens/s; seed %" PRIu64 "\n",
               first_token_seconds, tokens, rate, seed);
  nlohmann::json result = {{"samples", list},
                           {"seed", seed},
                           {"prompt_tokens", prompt_ids.size()},
                           {"first_token_seconds", first_token_seconds},
                           {"tokens_per_second", rate}};
  if (corpus) result["recitation"] = report_recitation(has_title ? "" : heading, samples, *corpus);
  return result;
}

}  // namespace
}  // namespace tinylm

int main(int argc, char** argv) {
  tinylm::Program program("tinylm-generate", "Continues a prompt with a model.");
  tinylm::GenerateFlags flags(program);
  return program.run(argc, argv, [&] { return tinylm::run(flags, program.wants_json()); });
}
