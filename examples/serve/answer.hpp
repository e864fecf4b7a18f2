// From a job's progress to OpenAI's response objects and server-sent events.
#pragma once

#include <ctime>
#include <string>
#include <utility>
#include <vector>

#include "call.hpp"

namespace tinylm::serve {

inline std::string event(const Json& json) { return "data: " + to_text(json) + "\n\n"; }

class Answer {
 public:
  Answer(const ServedModel& served, Call call, const Blocklist& blocklist)
      : tokenizer_(*served.model.tokenizer),
        call_(std::move(call)),
        is_begun_(call_.request.prompts.size() * call_.request.samples),
        envelope_({{"id", message(is_chat() ? "chatcmpl-" : "cmpl-", std::hex, fresh_seed(), fresh_seed())},
                   {"object", !is_chat()     ? "text_completion"
                              : call_.stream ? "chat.completion.chunk"
                                             : "chat.completion"},
                   {"created", std::time(nullptr)},
                   {"model", served.name},
                   {"system_fingerprint", served.fingerprint},
                   {"seed", *call_.request.options.seed}}) {
    if (call_.stream_usage) envelope_["usage"] = nullptr;
    if (!call_.request.options.logprobs) return;
    for (const std::vector<TokenId>& prompt : call_.request.prompts) {
      filters_.insert(filters_.end(), call_.request.samples,
                      PhraseFilter(blocklist, tokenizer_.decode(prompt)));
    }
  }

  bool is_streamed() const { return call_.stream; }

  /// For a job that is done, and from which nothing was taken before.
  Json whole(const JobProgress& progress) {
    Json choices = Json::array();
    for (const Update& update : progress.updates) choices.push_back(choice(update));
    return with_usage(std::move(choices), progress.usage);
  }

  std::string events(JobProgress progress) {
    std::string text;
    for (Update& update : progress.updates) {
      // The reason comes in a chunk of its own, since some clients read no text from that one.
      const Update end = {.choice = update.choice,
                          .finish_reason = std::exchange(update.finish_reason, std::nullopt),
                          .is_blocked = update.is_blocked};
      if (!update.text.empty() || !update.tokens.empty()) text += chunk(update);
      if (end.finish_reason) text += chunk(end);
    }
    if (!progress.is_done) return text;
    if (call_.stream_usage) text += event(with_usage(Json::array(), progress.usage));
    return text + "data: [DONE]\n\n";
  }

 private:
  bool is_chat() const { return call_.endpoint == Endpoint::chat; }

  std::string chunk(const Update& update) {
    envelope_["choices"] = Json::array({choice(update)});
    return event(envelope_);
  }

  Json with_usage(Json choices, const Usage& usage) const {
    Json json = envelope_;
    json["choices"] = std::move(choices);
    json["usage"] = {{"prompt_tokens", usage.prompt_tokens},
                     {"completion_tokens", usage.completion_tokens},
                     {"total_tokens", usage.prompt_tokens + usage.completion_tokens},
                     {"prompt_tokens_details", {{"cached_tokens", usage.reused_tokens}}}};
    return json;
  }

  Json choice(const Update& update) {
    const bool is_first = !is_begun_[update.choice];
    is_begun_[update.choice] = true;
    Json json = {{"index", update.choice}, {"logprobs", nullptr}, {"finish_reason", nullptr}};
    if (update.finish_reason) {
      json["finish_reason"] = update.is_blocked ? "content_filter" : name_of(*update.finish_reason);
    }
    if (call_.request.options.logprobs) {
      const std::vector<ShownToken> tokens = filtered(update.tokens, filters_[update.choice]);
      json["logprobs"] = is_chat() ? chat_logprobs(tokens) : completion_logprobs(tokens);
    }
    if (!is_chat()) {
      const bool echoes = call_.echo && is_first;
      json["text"] = echoes ? call_.texts[update.choice / call_.request.samples] + update.text : update.text;
    } else if (!call_.stream) {
      json["message"] = {{"role", "assistant"}, {"content", update.text}, {"refusal", nullptr}};
    } else {
      json["delta"] = {{"content", update.text}};
      if (is_first) json["delta"]["role"] = "assistant";
    }
    return json;
  }

  /// Without the alternatives that would have completed a phrase of the blocklist.
  std::vector<ShownToken> filtered(std::vector<ShownToken> tokens, PhraseFilter& text_so_far) const {
    for (ShownToken& token : tokens) {
      std::erase_if(token.logprobs.alternatives, [&](TokenLogprob alternative) {
        PhraseFilter branch = text_so_far;
        branch.push(tokenizer_.token_bytes(alternative.id), false);
        return branch.is_blocked();
      });
      text_so_far.push(tokenizer_.token_bytes(token.logprobs.chosen.id), false);
    }
    return tokens;
  }

  /// Part of a character is spelled as OpenAI spells it: bytes:\xe6\x9c
  std::string spelled(TokenId id) const {
    const std::string_view bytes = tokenizer_.token_bytes(id);
    if (!find_invalid_utf8(bytes)) return std::string(bytes);
    std::string text = "bytes:";
    for (const unsigned char byte : bytes) text += message("\\x", std::hex, byte / 16, byte % 16);
    return text;
  }

  Json completion_logprobs(const std::vector<ShownToken>& tokens) const {
    Json json;
    for (const char* key : {"tokens", "token_logprobs", "top_logprobs", "text_offset"})
      json[key] = Json::array();
    for (const auto& [step, offset] : tokens) {
      Json top = {{spelled(step.chosen.id), step.chosen.logprob}};
      for (const auto& [id, logprob] : step.alternatives) top[spelled(id)] = logprob;
      json["tokens"].push_back(spelled(step.chosen.id));
      json["token_logprobs"].push_back(step.chosen.logprob);
      json["top_logprobs"].push_back(std::move(top));
      json["text_offset"].push_back(offset);
    }
    return json;
  }

  Json chat_logprobs(const std::vector<ShownToken>& tokens) const {
    const auto entry = [&](TokenLogprob token) -> Json {
      const std::string_view bytes = tokenizer_.token_bytes(token.id);
      return {{"token", spelled(token.id)},
              {"logprob", token.logprob},
              {"bytes", std::vector<unsigned char>(bytes.begin(), bytes.end())}};
    };
    Json content = Json::array();
    for (const auto& [step, offset] : tokens) {
      Json& top = content.emplace_back(entry(step.chosen))["top_logprobs"] = Json::array();
      for (const TokenLogprob alternative : step.alternatives) top.push_back(entry(alternative));
    }
    return {{"content", std::move(content)}, {"refusal", nullptr}};
  }

  const Tokenizer& tokenizer_;
  Call call_;
  std::vector<bool> is_begun_;         // by choice
  std::vector<PhraseFilter> filters_;  // by choice, if log-probabilities are asked for
  Json envelope_;                      // what every chunk repeats
};

}  // namespace tinylm::serve
