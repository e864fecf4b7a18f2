// One text that is being written: its tokens, its cache, its sampler and its reasons to stop.
#pragma once

#include <algorithm>
#include <exception>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tinylm/generate/engine/prefix.hpp"
#include "tinylm/generate/engine/stop_strings.hpp"
#include "tinylm/generate/options.hpp"
#include "tinylm/generate/sampler.hpp"
#include "tinylm/model/language_model.hpp"
#include "tinylm/text/utf8.hpp"

namespace tinylm {

namespace detail {

/// An error names the field whose value the vocabulary lacks.
inline std::vector<TokenId> encode_conditions(LanguageModelView model, const Conditions& conditions,
                                              bool allow_unknown) {
  const std::string text = model.text.write_conditions(conditions);
  for (const auto& [name, value] : conditions) {
    try {
      model.tokenizer->encode(tidy_condition(model.text.cleaning.rewrite(value)),
                              {.allow_unknown = allow_unknown});
    } catch (const InputError& error) {
      throw InputError("the ", name, " has ", error.what());
    }
  }
  return model.tokenizer->encode(text, {.allow_unknown = allow_unknown});
}

}  // namespace detail

/// The text of a prompt's ids, without control tokens and conditions.
inline std::string decode_prompt(LanguageModelView model, std::span<const TokenId> ids) {
  const std::string text = model.tokenizer->decode(ids);
  return model.text.conditions.empty() ? text : std::string(without_conditions(text));
}

/// The ids that the model reads for `prompt`, begun as its training text was.
inline std::vector<TokenId> encode_prompt(LanguageModelView model, std::string_view prompt,
                                          EncodeOptions options = {}, const Conditions& conditions = {}) {
  const Tokenizer& tokenizer = *model.tokenizer;
  std::vector<TokenId> ids = detail::encode_conditions(model, conditions, options.allow_unknown);
  tokenizer.append_ids(model.text.cleaning.rewrite(prompt), options, ids);
  begin_with(model.text.prefix(tokenizer, model.text.is_wrapped()), 0, ids);
  if (ids.empty() && model.text.opening_id()) return {*model.text.opening_id()};
  if (ids.empty())
    ids = tokenizer.encode("\n", {.allow_unknown = true});  // running text resumes after a line
  return ids;
}

class Sequence {
 public:
  Sequence(LanguageModelView model, std::vector<TokenId> prompt, const SamplingOptions& sampling,
           GenerateOptions options)
      : model_(model),
        options_(std::move(options)),
        context_(model.network.config().checked_context(options_.context)),
        tokens_(std::move(prompt)),
        prompt_length_(std::ssize(tokens_)),
        cache_(model.network.make_cache(options_.cache_format)),
        seed_(options_.seed ? *options_.seed : fresh_seed()),
        sampler_(std::in_place, sampling, seed_,
                 options_.constraint ? AtDeadEnd::skip_penalties : AtDeadEnd::fail),
        stops_(options_.stop),
        banned_ids_(find_banned_ids(sampling)) {
    check_request(sampling);
    if (options_.constraint) begin_draft();
    result_.seed = seed_;
    if (prompt_length_ > context_) context_start_ = prompt_length_ - context_;
    check_length();
  }

  bool is_finished() const { return result_.finish_reason.has_value(); }

  /// The text so far. If the sequence failed, this throws what stopped it.
  const Completion& result() const {
    if (failure_) std::rethrow_exception(failure_);
    return result_;
  }

  void cancel() { finish(FinishReason::cancelled); }

  const GenerateOptions& options() const { return options_; }

  /// Whether sampling `id` adds its bytes to the text.
  bool is_written(TokenId id) const { return !model_.tokenizer->is_special(id) && !ends_at(id); }

 private:
  friend class Generator;

  /// The tokens that the model sees. The cache holds a prefix of them.
  std::span<const TokenId> in_context() const { return std::span(tokens_).subspan(context_start_); }
  std::span<const TokenId> unread() const { return in_context().subspan(cache_.size()); }

  Prefix prefix() const {
    const bool has_scores = options_.score_prompt && context_start_ == 0;
    return {options_.cache_scope, in_context(), cache_, result_.prompt_logprobs,
            has_scores ? std::optional(options_.logprobs.value_or(0)) : std::nullopt};
  }

  bool is_scoring() const {
    return options_.score_prompt && std::ssize(result_.prompt_logprobs) < prompt_length_ - 1;
  }

  /// As `prefix`, but it asks for no scores once it has them all.
  Prefix wanted_prefix() const {
    Prefix wanted = prefix();
    if (!is_scoring()) wanted.alternatives.reset();
    return wanted;
  }

  /// Takes over the first `length` positions of what another sequence has computed.
  void start_from(const Prefix& source, Index length) {
    for (Index i = std::ssize(result_.prompt_logprobs); is_scoring() && i < length; ++i) {
      result_.prompt_logprobs.push_back(source.scores[i]);
    }
    cache_ = source.cache.prefix(length);
    if (result_.ids.empty()) result_.reused_tokens = length;
  }

  /// Takes the logits of the tokens that a pass has just read. Unless it is scoring, the last row will do.
  void read(View<float> logits) {
    const auto row = [&](Index i) { return std::span(logits.row(i).data(), logits.cols()); };
    const Index first_position = cache_.size() - logits.rows();
    std::vector<StepLogprobs>& scores = result_.prompt_logprobs;
    while (is_scoring() && std::ssize(scores) < cache_.size()) {
      const Index position = std::ssize(scores);
      scores.push_back(logprobs_of(tokens_[position + 1], row(position - first_position)));
    }
    check_length();
    if (unread().empty() && !is_finished()) extend(row(logits.rows() - 1));
  }

  StepLogprobs logprobs_of(TokenId id, std::span<const float> logits) const {
    StepLogprobs step = {{id, logits[id] - log_sum_exp(logits)},
                         top_logprobs(logits, options_.logprobs.value_or(0))};
    std::erase_if(step.alternatives,
                  [&](TokenLogprob other) { return other.id >= model_.tokenizer->size(); });
    return step;
  }

  /// Samples the next token from the scores that follow the window.
  void extend(std::span<float> logits) {
    if (options_.logprobs) model_logits_.assign(logits.begin(), logits.end());
    logits = logits.first(model_.tokenizer->size());  // spare rows of a padded vocabulary have no text
    for (const TokenId id : banned_ids_) logits[id] = banned_logit;
    if (options_.constraint) options_.constraint->mask(draft(), logits);
    const TokenId id =
        sampler_->sample(logits, in_context(), std::max<Index>(prompt_length_ - context_start_, 0));
    tokens_.push_back(id);
    result_.ids.push_back(id);
    if (options_.logprobs) result_.logprobs.push_back(logprobs_of(id, model_logits_));

    if (ends_at(id)) return finish(FinishReason::stop);
    const std::string_view bytes = is_written(id) ? model_.tokenizer->token_bytes(id) : "";
    emit(stops_.push(characters_.push(bytes)));
    if (stops_.stopped()) return finish(FinishReason::stop);
    if (options_.constraint) {
      output_bytes_ += bytes;
      if (options_.constraint->is_complete(draft())) return finish(FinishReason::stop);
    }
    check_length();
    // Every cached key depends on its position and on the tokens before it, so a new window starts afresh.
    const bool slides = std::ssize(in_context()) > context_;
    if (slides) context_start_ = std::ssize(tokens_) - ceil_div(context_, 2);
    if (slides || !options_.use_cache) cache_.truncate(0);
  }

  /// Runs `action`. An exception ends this sequence, and no other. Its cache may hold NaNs, so none of it is
  /// kept.
  template <class Action>
  void attempt(const Action& action) {
    try {
      action();
    } catch (...) {
      failure_ = std::current_exception();
      result_.finish_reason = FinishReason::cancelled;
      cache_.truncate(0);
    }
  }

  /// Frees all that is large, since a caller may hold on to many results.
  void retire() {
    sampler_.reset();
    model_logits_ = std::vector<float>();
    cache_.clear();
  }

  Index tokens_left() const {
    const Index allowed = options_.max_tokens - std::ssize(result_.ids);
    return options_.slide ? allowed : std::min(allowed, context_ - std::ssize(tokens_));
  }

  void check_length() {
    if (tokens_left() <= 0 && !is_scoring()) finish(FinishReason::length);
  }

  Draft draft() const {
    return {*model_.tokenizer, prompt_bytes_, output_bytes_, result_.ids,
            tokens_left(),     banned_ids_,   options_.stop};
  }

  void begin_draft() {
    const std::optional<TokenId> unknown = model_.tokenizer->unknown_id();
    const std::string named =
        unknown && options_.prompt.allow_unknown ? model_.tokenizer->decode(tokens_, true) : "";
    if (unknown && without_conditions(named).find(model_.tokenizer->token_bytes(*unknown)) != named.npos) {
      throw InputError("a constraint cannot read a prompt with characters outside the vocabulary");
    }
    prompt_bytes_ = decode_prompt(model_, tokens_);
    options_.constraint->check(draft());
  }

  /// Releases what was held back for the rest of a character or of a stop string.
  void finish(FinishReason reason) {
    if (is_finished()) return;
    const std::string tail = stops_.push(characters_.finish());
    result_.finish_reason = stops_.stopped() ? FinishReason::stop : reason;
    emit(tail + stops_.finish());
  }

  void emit(std::string_view text) {
    result_.text += text;
    if (options_.on_text && !text.empty()) options_.on_text(text);
  }

  bool is_end(TokenId id) const {
    return std::count(model_.text.end_ids.begin(), model_.text.end_ids.end(), id) > 0;
  }

  bool ends_at(TokenId id) const { return is_end(id) && !options_.ignore_eos; }

  /// Our control tokens, unless they have a part to play, the markers of conditions, and what the request
  /// bans.
  std::vector<TokenId> find_banned_ids(const SamplingOptions& sampling) const {
    const Tokenizer& tokenizer = *model_.tokenizer;
    const bool starts_documents = options_.ignore_eos && model_.text.is_wrapped();
    std::vector<TokenId> banned;
    for (const auto id : {tokenizer.unknown_id(), tokenizer.find_special("<pad>"),
                          tokenizer.find_special("<bos>"), tokenizer.find_special("<eos>")}) {
      if (model_.text.follows_tokenizer && id != tokenizer.unknown_id()) continue;  // they are not ours
      if (id && !is_end(*id) && !(starts_documents && id == model_.text.begin_id)) banned.push_back(*id);
    }
    for (std::size_t i = 0; i <= model_.text.conditions.size() && !model_.text.conditions.empty(); ++i) {
      const char32_t marker = i == 0 ? end_of_conditions : first_condition_marker + i - 1;
      if (const auto ids = tokenizer.encode(to_utf8(marker), {.allow_unknown = true}); ids.size() == 1)
        banned.push_back(ids[0]);
    }
    for (const auto& [id, bias] : sampling.logit_bias) {
      if (bias <= banned_logit) banned.push_back(id);
    }
    return banned;
  }

  /// Whatever is wrong with a request is found here, and never in a batch that it shares with others.
  void check_request(const SamplingOptions& sampling) const {
    check_count("max-tokens", options_.max_tokens, 0);
    check_count("logprobs", options_.logprobs.value_or(0), 0);
    if (model_.tokenizer->size() > model_.network.config().vocab_size) {
      throw ConfigError("the tokenizer has ", model_.tokenizer->size(), " ids, and the network only ",
                        model_.network.config().vocab_size);
    }
    if (tokens_.empty()) throw InputError("the prompt has no tokens");
    if (prompt_length_ > context_ && (!options_.slide || options_.score_prompt)) {
      throw InputError("the prompt is too long: it has ", prompt_length_, " tokens, and the context holds ",
                       context_);
    }
    const auto check_id = [](const char* place, TokenId id, Index size) {
      if (id < 0 || id >= size)
        throw InputError("id ", id, " in ", place, " is outside the vocabulary of ", size);
    };
    for (const TokenId id : tokens_) check_id("the prompt", id, model_.tokenizer->size());
    for (const auto& [id, bias] : sampling.logit_bias) check_id("logit_bias", id, model_.tokenizer->size());
  }

  LanguageModelView model_;
  GenerateOptions options_;
  Index context_;
  std::vector<TokenId> tokens_;  // the prompt, then the output
  Index prompt_length_;
  Index context_start_ = 0;
  KvCache<float> cache_;
  std::uint64_t seed_;
  std::optional<Sampler> sampler_;
  Utf8Stream characters_;
  StopMatcher stops_;
  std::vector<TokenId> banned_ids_;
  std::string prompt_bytes_, output_bytes_;  // kept only for a constraint
  std::vector<float> model_logits_;
  Completion result_;
  std::exception_ptr failure_;
};

}  // namespace tinylm
