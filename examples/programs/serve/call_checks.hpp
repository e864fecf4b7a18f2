// What a well-formed call must also meet before it joins the queue.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "call.hpp"

namespace tinylm::serve {

/// A log-probability takes up to a hundred bytes as JSON, so without this a response could fill the memory.
inline constexpr Index most_logprobs = 1 << 19;

inline void check_context(const Call& call, Index context) {
  // Those who score a prompt drop the output from the end. With no room for it, they would drop a score.
  const bool needs_room = call.request.options.score_prompt && call.request.options.max_tokens > 0;
  for (const std::vector<TokenId>& prompt : call.request.prompts) {
    if (std::ssize(prompt) + (needs_room ? 1 : 0) <= context) continue;
    throw ApiError(400,
                   message("the prompt has ", prompt.size(), " tokens",
                           needs_room ? ", the output needs one" : "", ", and the context holds ", context),
                   "context_length_exceeded", call.prompt_field());
  }
}

/// The room for log-probabilities ends a text as the end of the context does.
inline void limit_logprobs(Request& request) {
  GenerateOptions& options = request.options;
  if (!options.logprobs) return;
  Index tokens = most_logprobs / (1 + *options.logprobs) / request.samples;
  for (const std::vector<TokenId>& prompt : request.prompts)
    tokens -= options.score_prompt ? std::ssize(prompt) : 0;
  if (tokens < (options.max_tokens > 0 ? std::ssize(request.prompts) : 0)) {
    throw ApiError(400,
                   message("'logprobs' are given for at most ", most_logprobs,
                           " tokens and alternatives; echo fewer prompts at a time"),
                   "", "logprobs");
  }
  options.max_tokens = std::min(options.max_tokens, tokens / std::ssize(request.prompts));
}

/// A text is also checked as the model will read it, since a tokenizer may normalize or drop characters.
inline void check_phrases(const Call& call, const LanguageModel& model, const Blocklist& blocklist) {
  if (blocklist.is_empty()) return;
  const auto check = [&](const std::string& text, const char* field) {
    const std::string read =
        call.poets.empty() || find_invalid_utf8(text) ? text : to_utf8(without_blanks(text));
    const std::string as_read = model.tokenizer->decode(encode_prompt(model, read, {.allow_unknown = true}));
    if (blocklist.occurs_in(text) || blocklist.occurs_in(as_read))
      throw ApiError(400, "the prompt holds a phrase of the blocklist", "content_filter", field);
  };
  for (const std::string& text : call.texts) check(text, call.prompt_field());
  if (!call.poem.acrostic.empty()) check(call.poem.acrostic, "acrostic");
  for (const auto& [name, value] : call.conditions) check(value, "conditions");
}

inline void check_drafts(const Call& call) {
  constexpr Index most_drafts = 128 * most_choices;
  for (const Poet& poet : call.poets) {  // each draft holds a copy of its prompt
    if (poet.drafts() > 1 && poet.drafts() * std::ssize(poet.prompt()) > 1 << 20)
      throw ApiError(400, "'best_of' times the prompt makes more than a million tokens", "", "best_of");
  }
  Index drafts = 0;
  for (const Poet& poet : call.poets) drafts += poet.drafts() * call.request.samples;
  if (drafts > most_drafts)
    throw ApiError(400, message("'best_of' times the choices makes more than ", most_drafts, " drafts"), "",
                   "best_of");
}

inline Call read_checked_call(Endpoint endpoint, std::string_view body, const ServedModel& served,
                              const Scheduler& scheduler) {
  Call call = read_call(endpoint, body, served);
  check_context(call, scheduler.context_for(call.request.options));
  limit_logprobs(call.request);
  check_drafts(call);
  check_phrases(call, served.model, scheduler.options().blocklist);
  return call;
}

}  // namespace tinylm::serve
