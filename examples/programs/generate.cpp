// tinylm-generate: continues a prompt.
#include <unistd.h>

#include <cinttypes>
#include <cstdio>

#include "generate_flags.hpp"
#include "sample_printer.hpp"

namespace tinylm {
namespace {

/// An editor ends a file with a newline, which a model of single lines has never seen.
std::string read_prompt(const GenerateFlags& flags, const LanguageModel& model) {
  if (!flags.prompt_file) {
    if (const auto offset = find_invalid_utf8(flags.prompt))
      throw InputError("the prompt is not valid UTF-8 at byte ", *offset);
    return flags.prompt;
  }
  std::string prompt = read_text_file(*flags.prompt_file, flags.reading.options.encoding);
  const Tokenizer& tokenizer = *model.tokenizer;
  const bool knows_newline = model.text.documents != Documents::line &&
                             tokenizer.decode(tokenizer.encode("\n", {.allow_unknown = true})) == "\n";
  while (!knows_newline && prompt.ends_with('\n')) prompt.pop_back();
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

/// What the flags ask the model for, and how that is shown.
struct Task {
  std::optional<Poet> poet;
  std::vector<TokenId> prompt_ids;
  GenerateOptions options;
  std::string heading;  // above each sample
  std::string start;    // the text that each sample continues
  bool is_in_rows = false;

  Task(const GenerateFlags& flags, const LanguageModel& model) : options(flags.options) {
    const std::string prompt = read_prompt(flags, model);
    if (flags.poem.asks_for_a_poem()) {
      ask_for_poem(flags, model, prompt);
      return;
    }
    if (flags.poem.best_of) throw ConfigError("--best-of is for poems: add --form or --tune");
    prompt_ids = encode_prompt(model, prompt, options.prompt, options.conditions);
    if (!options.prompt.parse_special &&
        prompt_ids != encode_prompt(model, prompt, {true, true}, options.conditions))
      std::fputs("note: the prompt names a control token, which stays text without --parse-special\n",
                 stderr);
    start = model.text.cleaning.rewrite(prompt);
  }

 private:
  /// A bare poem that goes to a pipe stays on one line, as a corpus has it.
  void ask_for_poem(const GenerateFlags& flags, const LanguageModel& model, const std::string& prompt) {
    poet.emplace(model, flags.poem, prompt, flags.sampling, options);
    prompt_ids = poet->prompt();
    options = poet->options();
    const std::string &tune = flags.poem.tune, title = options.conditions["title"],
                      author = options.conditions["author"];
    if (!tune.empty() || !title.empty())
      heading = message("《", tune, tune.empty() || title.empty() ? "" : "·", title, "》");
    if (!author.empty()) heading += "拟" + author;  // "after the manner of": the poem is not theirs
    is_in_rows = flags.poem.form != Form::couplet && (!heading.empty() || isatty(STDOUT_FILENO) != 0);
    if (!heading.empty()) heading = model.text.cleaning.rewrite(heading) + "\n";
    start = poet->opening();
    if (flags.poem.continues_prompt() || start.empty()) return;
    if (flags.poem.form == Form::couplet) {  // each half has a row, without a mark at its end
      heading += to_utf8(first_line_of_couplet(std::exchange(start, ""))) + "\n";
      return;
    }
    heading += std::exchange(start, "") + (prompt.ends_with('\n') ? "" : "\n");
    if (model.text.documents == Documents::line && !model.text.has_condition("title")) {
      std::fputs(
          "note: this model learned no titles, so the prompt is only text before the poem; "
          "train with --condition title\n",
          stderr);
    }
  }
};

nlohmann::json run(const GenerateFlags& flags, bool wants_json) {
  check_count("count", flags.count, 1, 100'000);
  flags.sampling.validate();
  const LanguageModel model = flags.model.load();
  Task task(flags, model);
  const std::uint64_t seed = flags.options.seed.value_or(fresh_seed());
  std::optional<Corpus> corpus;
  if (!flags.corpus_files.empty()) {
    corpus =
        read_aloud(flags.corpus_files, flags.reading.for_training(model.plain_text_documents()), "corpus");
    clean(*corpus, model.text.cleaning);
  }

  const Stopwatch clock;
  Generator generator(model);
  std::vector<std::shared_ptr<Sequence>> samples;
  SamplePrinter printer(task.heading, task.start, task.is_in_rows, samples);
  double first_token_seconds = 0;
  const auto finish_samples = [&] {
    while (!generator.is_idle()) {
      generator.step();
      if (first_token_seconds == 0 && !samples[0]->result().ids.empty())
        first_token_seconds = clock.seconds();
      if (!wants_json) printer.print_news();
    }
  };
  for (Index i = 0; i < flags.count; ++i) {
    task.options.seed = sample_seed(seed, i);
    if (task.poet) task.options.constraint = task.poet->choose(*task.options.seed);
    samples.push_back(generator.add(task.prompt_ids, flags.sampling, task.options));
    if (task.poet && task.poet->drafts() > 1) finish_samples();  // so that it shows during the next search
  }
  finish_samples();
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
                           {"prompt_tokens", task.prompt_ids.size()},
                           {"first_token_seconds", first_token_seconds},
                           {"tokens_per_second", rate}};
  if (corpus) result["recitation"] = report_recitation(task.start, samples, *corpus);
  return result;
}

}  // namespace
}  // namespace tinylm

int main(int argc, char** argv) {
  tinylm::Program program("tinylm-generate", "Continues a prompt with a model.");
  tinylm::GenerateFlags flags(program);
  return program.run(argc, argv, [&] { return tinylm::run(flags, program.wants_json()); });
}
