// From a job's progress to OpenAI's response objects and server-sent events.
#pragma once

#include <ctime>
#include <string>
#include <utility>
#include <vector>

#include "call.hpp"
#include "logprobs_writer.hpp"

namespace tinylm::serve {

inline std::string event(JsonText json) { return "data: " + std::move(json).release() + "\n\n"; }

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
    for (Index choice = 0; choice < std::ssize(is_begun_); ++choice) {
      logprobs_.emplace_back(tokenizer_, blocklist, call_.request.prompts[choice / call_.request.samples],
                             call_.echo);
    }
  }

  Answer(const Answer&) = delete;

  bool is_streamed() const { return call_.stream; }

  /// For a job that is done, and from which nothing was taken before.
  std::string whole(const JobProgress& progress) {
    JsonText choices;
    for (const Update& update : progress.updates) choices.add_item(choice(update));
    return with_usage(choices, progress.usage).release();
  }

  std::string events(JobProgress progress) {
    std::string text = is_chat() && !std::exchange(has_sent_roles_, true) ? role_events() : "";
    for (Update& update : progress.updates) {
      // The reason comes in a chunk of its own, since some clients read no text from that one.
      const Update end = {.choice = update.choice,
                          .finish_reason = std::exchange(update.finish_reason, std::nullopt),
                          .is_blocked = update.is_blocked};
      if (!update.text.empty() || !update.tokens.empty() || owes_echo(update.choice))
        text += chunk(choice(update));
      if (end.finish_reason) text += chunk(choice(end));
    }
    if (!progress.is_done) return text;
    if (call_.stream_usage) text += event(with_usage(JsonText(), progress.usage));
    return text + "data: [DONE]\n\n";
  }

 private:
  bool is_chat() const { return call_.endpoint == Endpoint::chat; }

  bool owes_echo(Index choice) const { return call_.echo && !is_begun_[choice]; }

  /// OpenAI's client lists the choices in the order that it first sees them, and would count the
  /// log-probabilities of a first chunk twice. So each choice opens with an empty one.
  std::string role_events() const {
    std::string text;
    for (Index index = 0; index < std::ssize(is_begun_); ++index) {
      text += chunk(JsonText({{"index", index},
                              {"delta", {{"role", "assistant"}, {"content", ""}}},
                              {"logprobs", nullptr},
                              {"finish_reason", nullptr}}));
    }
    return text;
  }

  std::string chunk(const JsonText& choice) const {
    JsonText choices, json(envelope_);
    choices.add_item(choice);
    json.add_field("choices", choices);
    return event(std::move(json));
  }

  JsonText with_usage(const JsonText& choices, const Usage& usage) const {
    Json json = envelope_;
    json["usage"] = {{"prompt_tokens", usage.prompt_tokens},
                     {"completion_tokens", usage.completion_tokens},
                     {"total_tokens", usage.prompt_tokens + usage.completion_tokens},
                     {"prompt_tokens_details", {{"cached_tokens", usage.reused_tokens}}}};
    JsonText text(json);
    text.add_field("choices", choices);
    return text;
  }

  JsonText choice(const Update& update) {
    Json json = {{"index", update.choice}, {"finish_reason", nullptr}};
    if (update.finish_reason) {
      json["finish_reason"] = update.is_blocked ? "content_filter" : name_of(*update.finish_reason);
    }
    if (!is_chat()) {
      json["text"] = owes_echo(update.choice) ? echo(update.choice) + update.text : update.text;
    } else if (call_.stream) {
      json["delta"] = {{"content", update.text}};
    } else {
      json["message"] = {{"role", "assistant"}, {"content", update.text}, {"refusal", nullptr}};
    }
    is_begun_[update.choice] = true;
    if (logprobs_.empty()) json["logprobs"] = nullptr;
    JsonText text(json);
    if (logprobs_.empty()) return text;
    LogprobsWriter& writer = logprobs_[update.choice];
    text.add_field("logprobs", is_chat() ? writer.for_chat(update) : writer.for_completion(update));
    return text;
  }

  /// Offsets point into the prompt as the model read it, which a tokenizer may have normalized.
  std::string echo(Index choice) const {
    const Index prompt = choice / call_.request.samples;
    if (logprobs_.empty()) return call_.texts[prompt];
    Utf8Stream characters;
    const std::string text = characters.push(tokenizer_.decode(call_.request.prompts[prompt]));
    return text + characters.finish();
  }

  const Tokenizer& tokenizer_;
  Call call_;
  std::vector<bool> is_begun_;            // by choice
  std::vector<LogprobsWriter> logprobs_;  // by choice, if they are asked for
  Json envelope_;                         // what every chunk repeats
  bool has_sent_roles_ = false;
};

}  // namespace tinylm::serve
