// What a well-formed call must also meet before it joins the queue.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "call.hpp"

namespace tinylm::serve {

/// A log-probability takes a kilobyte as JSON, so without this a response could fill the memory.
inline constexpr Index most_logprobs = 1 << 16;

inline void check_size(const Call& call, Index context) {
  const GenerateOptions& options = call.request.options;
  Index output_tokens = 0;
  for (const std::vector<TokenId>& prompt : call.request.prompts) {
    const Index room = context - std::ssize(prompt);
    if (room < 0) {
      throw ApiError(400,
                     message("the prompt has ", prompt.size(), " tokens, and the context holds ", context),
                     "context_length_exceeded", call.prompt_field());
    }
    output_tokens +=
        call.request.samples * (options.slide ? options.max_tokens : std::min(options.max_tokens, room));
  }
  if (const Index count = options.logprobs ? output_tokens * (1 + *options.logprobs) : 0;
      count > most_logprobs) {
    throw ApiError(400,
                   message("'logprobs' are given for at most ", most_logprobs,
                           " tokens and alternatives, not ", count, "; lower 'max_tokens' or 'n'"),
                   "", "logprobs");
  }
}

/// A text is also checked as the model will read it, since a tokenizer may normalize or drop characters.
inline void check_phrases(const Call& call, const LanguageModel& model, const Blocklist& blocklist) {
  if (blocklist.is_empty()) return;
  const auto check = [&](const std::string& text, const char* field) {
    const std::string as_read =
        model.tokenizer->decode(encode_prompt(model, prompt_for(text, call.poem), {.allow_unknown = true}));
    if (blocklist.occurs_in(text) || blocklist.occurs_in(as_read))
      throw ApiError(400, "the prompt holds a phrase of the blocklist", "content_filter", field);
  };
  for (const std::string& text : call.texts) check(text, call.prompt_field());
  if (!call.poem.acrostic.empty()) check(call.poem.acrostic, "acrostic");
}

}  // namespace tinylm::serve
