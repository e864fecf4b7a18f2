// Writes classical Chinese poems: in a form or to a tune, on a title, and the best of many drafts.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/generate/poem_constraint.hpp"
#include "tinylm/generate/poetry/line_search.hpp"

namespace tinylm {

namespace detail {

/// Gives these tokens, so that a chosen poem comes out like any other text: streamed, filtered and scored.
class Dictation : public Constraint {
 public:
  explicit Dictation(std::vector<TokenId> ids) : ids_(std::move(ids)) {}

  void check(const Draft& draft) const override {
    if (std::ssize(ids_) > draft.tokens_left)
      throw ConfigError("the poem needs room for ", ids_.size(), " tokens, and has ", draft.tokens_left);
  }

  void mask(const Draft& draft, std::span<float> logits) const override {
    allow_only(ids_[draft.output_ids.size()], logits);
  }
  bool is_complete(const Draft& draft) const override { return draft.output_ids.size() == ids_.size(); }

 private:
  std::vector<TokenId> ids_;
};

}  // namespace detail

/// One request for a poem, checked and ready to be answered any number of times. The model must outlive it.
class Poet {
 public:
  static constexpr Index most_drafts = 4096;

  /// `prompt` is the poem's beginning, a couplet's first line, or under `after_prompt` a request. A model
  /// that has learned titles takes such a request as the title.
  Poet(LanguageModelView model, PoemOptions poem, std::string_view prompt = {},
       const SamplingOptions& sampling = {}, GenerateOptions options = {})
      : model_(model), sampling_(sampling), options_(std::move(options)) {
    if (find_invalid_utf8(prompt)) throw InputError("the prompt is not valid UTF-8");
    opening_ = model.text.cleaning.rewrite(prompt);
    std::string& title = options_.conditions["title"];
    if (poem.form == Form::couplet) {
      opening_ = to_utf8(first_line_of_couplet(opening_));
    } else if (poem.after_prompt && model.text.has_condition("title") && title.empty()) {
      title = std::exchange(opening_, "");
    } else if (poem.continues_prompt() && !poem.form && poem.tune.empty()) {
      poem.form = default_form(poem, opening_);
    }
    if (title.starts_with("《") && title.ends_with("》")) title = title.substr(3, title.size() - 6);
    constraint_ = std::make_shared<PoemConstraint>(model, poem, opening_);
    if (poem.continues_prompt()) opening_ = to_utf8(punctuated(opening_, constraint_->pattern()));
    if (poem.form == Form::couplet) opening_ += "，";
    prompt_ = encode_prompt(model, opening_, options_.prompt, with_form(options_.conditions, poem));
    bare_prompt_ = encode_prompt(model, poem.form == Form::couplet ? "" : opening_, options_.prompt,
                                 with_form({}, poem));
    prepare(poem);
  }

  /// After a prompt that is ready, such as a chat.
  Poet(LanguageModelView model, const PoemOptions& poem, std::vector<TokenId> prompt,
       const SamplingOptions& sampling, GenerateOptions options)
      : model_(model),
        sampling_(sampling),
        options_(std::move(options)),
        constraint_(std::make_shared<PoemConstraint>(model, poem)),
        prompt_(std::move(prompt)),
        bare_prompt_(encode_prompt(model, "")) {
    prepare(poem);
  }

  const std::vector<TokenId>& prompt() const { return prompt_; }
  /// The text that the poem follows, as the model reads it.
  const std::string& opening() const { return opening_; }
  /// Those that were given, with room for the poem and with its constraint.
  const GenerateOptions& options() const { return options_; }
  Index drafts() const { return drafts_; }

  /// Searches, and returns a constraint under which `prompt()` is continued by the best poem.
  /// `between_steps` may throw to give up.
  template <class = CompiledIfUsed>
  std::shared_ptr<const Constraint> choose(std::uint64_t seed,
                                           const std::function<void()>& between_steps = {},
                                           const BatchOptions& batch = {}) const {
    if (drafts_ == 1) return titled_form_;
    detail::LineSearch search({model_, *constraint_, *titled_form_, prompt_, bare_prompt_, drafts_, sampling_,
                               options_, between_steps},
                              batch);
    return std::make_shared<detail::Dictation>(search.best_poem(seed));
  }

  template <class = CompiledIfUsed>
  Completion write() const {
    GenerateOptions options = options_;
    options.constraint = choose(options.seed.emplace(options_.seed ? *options_.seed : fresh_seed()));
    Generator generator(model_);
    const std::shared_ptr<Sequence> poem = generator.add(prompt_, sampling_, options);
    generator.run();
    return poem->result();
  }

 private:
  /// The model is told the tune or the form, if it has learned to read them.
  Conditions with_form(Conditions conditions, const PoemOptions& poem) const {
    const std::string* tune = tune_condition_in(model_.text.conditions);
    if (!poem.tune.empty()) {
      if (tune != nullptr)
        conditions[*tune] = find_tune(model_.text.tunes, model_.text.cleaning.rewrite(poem.tune));
      return conditions;
    }
    const PoemPattern& pattern = constraint_->pattern();
    const std::optional<Form> form = poem.form != Form::couplet ? form_of(pattern.layout())
                                     : pattern.size() == 5      ? std::optional(Form::wulv)
                                     : pattern.size() == 7      ? std::optional(Form::qilv)
                                                                : std::nullopt;
    if (!form || !model_.text.has_condition(form_condition)) return conditions;
    const std::string mark = form_mark(*form);  // of which a small corpus may have no example
    if (model_.tokenizer->decode(model_.tokenizer->encode(mark, {.allow_unknown = true})) == mark)
      conditions[form_condition] = mark;
    return conditions;
  }

  /// A tune or a couplet is as long as it is, so the default length and the context give way.
  void prepare(const PoemOptions& poem) {
    const Index tokens = constraint_->most_tokens();
    if (!poem.tune.empty() || poem.form == Form::couplet) {
      if (options_.max_tokens == GenerateOptions().max_tokens) options_.max_tokens = tokens;
      options_.slide |=
          std::ssize(prompt_) + tokens > model_.network.config().checked_context(options_.context);
    }
    options_.constraint = titled_form_ =
        std::make_shared<detail::TitleLeaning>(model_, constraint_, options_.conditions["title"]);
    Generator(model_).make_sequence(prompt_, sampling_, options_);  // which may refuse

    // A fraction of a second on two cores. Greedy drafts would all be the same.
    constexpr Index usual_work = 6'000'000'000, usual_drafts = 64;
    const Index affordable =
        usual_work / (model_.network.parameters().count() * constraint_->pattern().size());
    drafts_ = poem.best_of.value_or(
        sampling_.temperature == 0 ? 1 : std::clamp<Index>(affordable, 1, usual_drafts));
    check_count("best_of", drafts_, 1, most_drafts);
  }

  LanguageModelView model_;
  SamplingOptions sampling_;
  GenerateOptions options_;
  std::shared_ptr<const PoemConstraint> constraint_;
  std::shared_ptr<const detail::TitleLeaning> titled_form_;
  std::string opening_;
  std::vector<TokenId> prompt_, bare_prompt_;
  Index drafts_ = 1;
};

/// The text is the poem alone, without what the prompt gave of it. A title goes into `options.conditions`.
template <class = CompiledIfUsed>
Completion write_poem(LanguageModelView model, const PoemOptions& poem, std::string_view prompt = {},
                      const SamplingOptions& sampling = {}, const GenerateOptions& options = {}) {
  return Poet(model, poem, prompt, sampling, options).write();
}

}  // namespace tinylm
