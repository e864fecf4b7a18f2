// Writes many drafts of each line of a poem, and goes on from the best: a beam search whose steps are
// sampled.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tinylm/generate/generator.hpp"
#include "tinylm/generate/poetry/title_leaning.hpp"
#include "tinylm/text/poetry/pattern.hpp"

namespace tinylm::detail {

/// A poem's constraint for one line, after lines that the model wrote and now reads as its prompt.
class NextLine : public Constraint {
 public:
  NextLine(const Constraint& poem, std::string_view prompt, std::string written)
      : poem_(poem), prompt_(prompt), written_(std::move(written)) {}

  void mask(const Draft& draft, std::span<float> logits) const override {
    poem_.mask(whole(draft, written_ + std::string(draft.output)), logits);
  }

  bool is_complete(const Draft& draft) const override {
    const auto is_last = [&](char32_t mark) { return draft.output.ends_with(to_utf8(mark)); };
    return std::ranges::any_of(line_ends, is_last) ||
           poem_.is_complete(whole(draft, written_ + std::string(draft.output)));
  }

 private:
  Draft whole(Draft draft, std::string_view output) const {
    draft.prompt = prompt_;
    draft.output = output;
    return draft;
  }

  const Constraint& poem_;
  std::string_view prompt_;
  std::string written_;
};

/// A line scores log p(line | title, lines before) − λ log p(line | a stranger's untitled poem), plus its
/// aptness to the title and to those lines. The second term takes from a stock phrase what it would earn in
/// any poem, so what is left is how well the line belongs in this one.
class LineSearch {
 public:
  /// All that it refers to must outlive the search.
  struct Task {
    LanguageModelView model;
    const Constraint& form;
    const TitleLeaning& titled_form;
    const std::vector<TokenId>& prompt;
    const std::vector<TokenId>& bare_prompt;  // the stranger's
    Index drafts;                             // of each line
    const SamplingOptions& sampling;
    const GenerateOptions& options;
    const std::function<void()>& between_steps;  // may throw to give up
  };

  LineSearch(const Task& task, const BatchOptions& batch)
      : task_(task), prompt_text_(decode_prompt(task.model, task.prompt)), generator_(task.model, batch) {}

  std::vector<TokenId> best_poem(std::uint64_t seed) {
    std::vector<Start> beam(1);
    Start stranger;
    for (Index line = 0; !is_whole(beam[0]); ++line) {
      const std::uint64_t line_seed = derive_seed(seed, line);
      const auto strangers_line =
          draft(task_.form, task_.bare_prompt, stranger, {}, derive_seed(line_seed, task_.drafts));
      std::vector<Start> longer = with_next_lines(beam, line_seed);
      keep_best(longer, ceil_div(task_.drafts, 2));  // the others are not worth a second pass
      discount_stock_phrases(longer, stranger);
      keep_best(longer, ceil_div(task_.drafts, 8));
      beam = std::move(longer);
      stranger.append(strangers_line->result());
    }
    return beam[0].ids;
  }

 private:
  static constexpr double lambda = 0.4;

  /// The first lines of a poem.
  struct Start {
    std::vector<TokenId> ids;
    std::string text;
    std::size_t last_line = 0;  // in tokens
    double score = 0;

    void append(const Completion& line) {
      ids.insert(ids.end(), line.ids.begin(), line.ids.end());
      text += line.text;
      last_line = line.ids.size();
    }
  };

  /// What stands before a line.
  struct Context {
    std::u32string lines;
    Affinities echoes;  // of the lines before, as if they were a title
  };

  static std::vector<TokenId> joined(std::vector<TokenId> first, std::span<const TokenId> second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
  }

  static double total(std::span<const StepLogprobs> steps) {
    double sum = 0;
    for (const StepLogprobs& step : steps) sum += step.chosen.logprob;
    return sum;
  }

  static void keep_best(std::vector<Start>& starts, Index count) {
    std::multimap<double, Start, std::greater<>> ranked;
    for (Start& start : std::exchange(starts, {})) ranked.emplace(start.score, std::move(start));
    for (auto& [score, start] : ranked) {
      if (std::ssize(starts) < count) starts.push_back(std::move(start));
    }
  }

  bool is_whole(const Start& start) const {
    return task_.form.is_complete({*task_.model.tokenizer, prompt_text_, start.text, {}, 0, {}, {}});
  }

  /// The distinct ones among the drafts, which the starts of the beam share evenly.
  std::vector<Start> with_next_lines(const std::vector<Start>& beam, std::uint64_t seed) {
    SamplingOptions sampling = task_.sampling;
    if (beam[0].ids.empty()) {  // All drafts have one start, so all searches would find the same best line.
      sampling.temperature = std::max(sampling.temperature, std::min(1.25F * sampling.temperature, 1.0F));
      sampling.top_k = 2 * std::min(sampling.top_k, task_.model.tokenizer->size());
    }
    std::vector<std::shared_ptr<Sequence>> lines;
    lines.reserve(task_.drafts);
    for (Index i = 0; i < task_.drafts; ++i)
      lines.push_back(
          draft(task_.titled_form, task_.prompt, beam[i % beam.size()], sampling, derive_seed(seed, i)));
    run();
    std::vector<Context> contexts;
    for (const Start& start : beam) {
      const std::u32string lines_before = to_code_points(Utf8Stream().push(prompt_text_ + start.text));
      contexts.push_back({lines_before, affinities(task_.model.text.topics, lines_before)});
    }
    std::set<std::string> texts;
    std::vector<Start> longer;
    for (std::size_t i = 0; i < lines.size(); ++i) {
      const Completion& line = lines[i]->result();
      Start start = beam[i % beam.size()];
      start.append(line);
      start.score += total(line.logprobs) + aptness(to_code_points(line.text), contexts[i % beam.size()]);
      if (texts.insert(start.text).second) longer.push_back(std::move(start));
    }
    return longer;
  }

  double aptness(const std::u32string& line, const Context& context) const {
    constexpr double naming_gain = 2, season_cost = 4, double_cost = 2;
    const std::u32string& title = task_.titled_form.title();
    const auto names_title = [&](std::u32string_view text) {
      return std::ranges::any_of(title,
                                 [&](char32_t it) { return is_chinese(it) && text.find(it) != text.npos; });
    };
    return fit_of(line, task_.titled_form.affinities()) + fit_of(line, context.echoes) +
           (names_title(line) && !names_title(context.lines) ? naming_gain : 0) -
           (changes_season(title + context.lines, line) ? season_cost : 0) -
           (std::ranges::adjacent_find(line) != line.end() ? double_cost : 0);
  }

  void discount_stock_phrases(std::vector<Start>& starts, const Start& stranger) {
    GenerateOptions options = plain_options();
    options.max_tokens = 0;
    options.score_prompt = true;
    const Index context = generator_.context_for(options);
    std::vector<std::shared_ptr<Sequence>> scored;
    for (const Start& start : starts) {
      std::vector<TokenId> ids =
          joined(joined(task_.bare_prompt, stranger.ids), std::span(start.ids).last(start.last_line));
      ids.erase(ids.begin(), ids.end() - std::min(std::ssize(ids), context));
      scored.push_back(generator_.add(std::move(ids), {}, options));
    }
    run();
    for (std::size_t i = 0; i < starts.size(); ++i) {
      const std::span steps = scored[i]->result().prompt_logprobs;
      starts[i].score -= lambda * total(steps.last(std::min(steps.size(), starts[i].last_line)));
    }
  }

  std::shared_ptr<Sequence> draft(const Constraint& form, const std::vector<TokenId>& prompt,
                                  const Start& start, const SamplingOptions& sampling, std::uint64_t seed) {
    GenerateOptions options = plain_options();
    options.logprobs = 0;
    options.seed = seed;
    options.constraint = std::make_shared<NextLine>(form, prompt_text_, start.text);
    return generator_.add(joined(prompt, start.ids), sampling, options);
  }

  GenerateOptions plain_options() const {
    return {.max_tokens = task_.options.max_tokens,
            .seed = 0,
            .context = task_.options.context,
            .slide = task_.options.slide,
            .cache_format = task_.options.cache_format};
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
