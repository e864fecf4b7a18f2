// Writes many drafts of each line of a poem, and goes on from the best: a beam search whose steps are
// sampled.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tinylm/generate/generator.hpp"
#include "tinylm/generate/poem_constraint.hpp"

namespace tinylm::detail {

inline double knob(const char* name, double usual) {
  const char* v = std::getenv(name);
  return v ? std::atof(v) : usual;
}

/// A poem's constraint for one line, after lines that the model wrote and now reads as its prompt.
class NextLine : public Constraint {
 public:
  NextLine(const PoemConstraint& poem, std::string_view prompt, std::string written)
      : poem_(poem), prompt_(prompt), written_(std::move(written)) {}

  void mask(const Draft& draft, std::span<float> logits) const override {
    const std::string output = written_ + std::string(draft.output);
    poem_.mask(whole(draft, output), logits);
  }

  bool is_complete(const Draft& draft) const override {
    const auto is_last = [&](char32_t mark) { return draft.output.ends_with(to_utf8(mark)); };
    return std::ranges::any_of(line_ends, is_last) || ends_poem(draft);
  }

  bool ends_poem(const Draft& draft) const {
    return poem_.is_complete(whole(draft, written_ + std::string(draft.output)));
  }

 private:
  Draft whole(Draft draft, std::string_view output) const {
    draft.prompt = prompt_;
    draft.output = output;
    return draft;
  }

  const PoemConstraint& poem_;
  std::string_view prompt_;
  std::string written_;
};

/// All that it refers to must outlive it.
class LineSearch {
 public:
  struct Task {
    LanguageModelView model;
    const PoemConstraint& poem;
    const std::vector<TokenId>& prompt;
    const std::vector<TokenId>& bare_prompt;      // without its title and author
    const std::map<char32_t, float>& affinities;  // of the title
    Index drafts;                                 // of each line
    const SamplingOptions& sampling;
    const GenerateOptions& options;              // with a seed
    const std::function<void()>& between_steps;  // may throw to give up
  };

  explicit LineSearch(Task task)
      : task_(std::move(task)),
        prompt_text_(decode_prompt(task_.model, task_.prompt)),
        generator_(task_.model) {}

  std::vector<TokenId> best_poem() {
    std::vector<Start> beam(1);
    Start stranger;
    for (Index line = 0; !is_whole(beam[0]); ++line) {
      const std::uint64_t seed = derive_seed(*task_.options.seed, line);
      const std::shared_ptr<Sequence> strangers_line =
          draft(task_.bare_prompt, stranger, {}, derive_seed(seed, task_.drafts));
      beam = next_lines(beam, stranger, seed);
      stranger.append(strangers_line->result());
      std::ranges::stable_sort(beam, std::greater(), &Start::score);
      beam.resize(std::min(std::ssize(beam), ceil_div(task_.drafts, Index(knob("KEEP", 8)))));
    }
    return beam[0].ids;
  }

 private:
  /// The first lines of a poem.
  struct Start {
    std::vector<TokenId> ids;
    std::string text;
    double score = 0;

    void append(const Completion& line) {
      ids.insert(ids.end(), line.ids.begin(), line.ids.end());
      text += line.text;
    }

    std::vector<TokenId> after(std::vector<TokenId> prompt) const {
      prompt.insert(prompt.end(), ids.begin(), ids.end());
      return prompt;
    }
  };

  bool is_whole(const Start& start) const {
    return task_.poem.is_complete({*task_.model.tokenizer, prompt_text_, start.text, {}, 0, {}, {}});
  }

  /// A line scores log p(line | title, lines before) − λ log p(line | the lines of a stranger's untitled
  /// poem), and its affinity to the title. The second term takes from a stock phrase what it would earn in
  /// any poem, so what is left is how well the line belongs in this one.
  std::vector<Start> next_lines(const std::vector<Start>& beam, const Start& stranger, std::uint64_t seed) {
    const double lambda = knob("LAMBDA", 0.5);
    std::vector<std::shared_ptr<Sequence>> lines;
    for (Index i = 0; i < task_.drafts; ++i)
      lines.push_back(draft(task_.prompt, beam[i % beam.size()], task_.sampling, derive_seed(seed, i)));
    run();
    std::map<std::vector<TokenId>, std::shared_ptr<Sequence>> elsewhere;
    for (const auto& line : lines) {
      auto& scored = elsewhere[line->result().ids];
      if (!scored) scored = score(stranger.after(task_.bare_prompt), line->result().ids);
    }
    run();

    std::map<std::string, Start> distinct;
    for (std::size_t i = 0; i < lines.size(); ++i) {
      const Completion& line = lines[i]->result();
      const std::span stock = std::span(elsewhere[line.ids]->result().prompt_logprobs);
      Start start = beam[i % beam.size()];
      start.append(line);
      start.score += total(line.logprobs) -
                     lambda * total(stock.last(std::min(stock.size(), line.ids.size()))) +
                     knob("BETA", 1) * affinity(line.text);
      distinct.emplace(start.text, start);
    }
    std::vector<Start> longer;
    for (auto& [text, start] : distinct) longer.push_back(std::move(start));
    return longer;
  }

  std::shared_ptr<Sequence> draft(const std::vector<TokenId>& prompt, const Start& start,
                                  const SamplingOptions& sampling, std::uint64_t seed) {
    GenerateOptions options = plain_options();
    options.logprobs = 0;
    options.seed = seed;
    options.constraint = std::make_shared<NextLine>(task_.poem, prompt_text_, start.text);
    return generator_.add(start.after(prompt), sampling, options);
  }

  /// Only as much as the context holds.
  std::shared_ptr<Sequence> score(std::vector<TokenId> ids, const std::vector<TokenId>& line) {
    GenerateOptions options = plain_options();
    ids.insert(ids.end(), line.begin(), line.end());
    ids.erase(ids.begin(), ids.end() - std::min(std::ssize(ids), generator_.context_for(options)));
    options.max_tokens = 0;
    options.score_prompt = true;
    return generator_.add(std::move(ids), {}, options);
  }

  GenerateOptions plain_options() const {
    return {.max_tokens = task_.options.max_tokens,
            .seed = 0,
            .context = task_.options.context,
            .slide = task_.options.slide,
            .cache_format = task_.options.cache_format};
  }

  double affinity(const std::string& line) const {
    double sum = 0;
    for_each_character(line, [&](char32_t character) {
      if (const auto found = task_.affinities.find(character); found != task_.affinities.end())
        sum += found->second;
    });
    return sum;
  }

  static double total(std::span<const StepLogprobs> steps) {
    double sum = 0;
    for (const StepLogprobs& step : steps) sum += step.chosen.logprob;
    return sum;
  }

  void run() {
    while (!generator_.is_idle()) {
      if (task_.between_steps) task_.between_steps();
      generator_.step();
    }
  }

  Task task_;
  std::string prompt_text_;
  Generator generator_;
};

}  // namespace tinylm::detail
