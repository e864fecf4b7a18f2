// From the body of /v1/completions or /v1/chat/completions to a request for the scheduler.
#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "messages.hpp"
#include "options_reader.hpp"
#include "other_features.hpp"
#include "served_model.hpp"
#include "tinylm/io/json/file.hpp"

namespace tinylm::serve {

enum class Endpoint { completions, chat };

/// What to generate, and how to answer.
struct Call {
  Endpoint endpoint;
  Request request = {};
  PoemOptions poem = {};
  std::vector<std::string> texts = {};  // the client's own words: each prompt, or each message
  Conditions conditions = {};
  std::vector<Poet> poets = {};  // by prompt, if a poem is asked for
  bool echo = false;
  bool stream = false;
  bool stream_usage = false;

  const char* prompt_field() const { return endpoint == Endpoint::chat ? "messages" : "prompt"; }
};

inline void add_poet(Poet poet, Call& call) {
  call.request.prompts.push_back(poet.prompt());
  call.request.options.slide |= poet.options().slide;
  call.poets.push_back(std::move(poet));
}

inline void add_prompt(std::vector<TokenId> ids, const LanguageModel& model, Call& call) {
  if (!call.conditions.empty())
    throw ApiError(400, "a title, an author or other conditions need a prompt that is text", "",
                   call.prompt_field());
  if (!call.poem.asks_for_a_poem()) return call.request.prompts.push_back(std::move(ids));
  add_poet(Poet(model, call.poem, std::move(ids), call.request.sampling, call.request.options), call);
}

inline void add_prompt(Fields& fields, const std::string& text, const LanguageModel& model, Call& call) {
  GenerateOptions options = call.request.options;
  options.conditions = call.conditions;
  if (call.poem.asks_for_a_poem())
    return add_poet(Poet(model, call.poem, text, call.request.sampling, options), call);
  call.request.prompts.push_back(
      fields.blaming("prompt", [&] { return encode_prompt(model, text, {}, call.conditions); }));
}

/// A prompt is a text or a list of ids, and there may be a list of either. A poem or a condition needs none.
inline void read_prompts(Fields& fields, const LanguageModel& model, Call& call) {
  const Json empty = "";
  const bool needs_none = call.poem.asks_for_a_poem() || !call.conditions.empty();
  const Json& given = needs_none && fields.find("prompt") == nullptr ? empty : fields.required("prompt");
  if (given.is_array() && given.empty()) fields.refuse("prompt", "is an empty list");
  const bool is_list = given.is_array() && !given[0].is_number();
  const auto prompts = is_list ? std::span(given.get_ref<const Json::array_t&>()) : std::span(&given, 1);
  if (std::ssize(prompts) * call.request.samples > most_choices) {
    fields.refuse("prompt", message("times 'n' makes more than ", most_choices, " choices"));
  }
  for (const Json& prompt : prompts) {
    if (prompt.is_array()) {
      std::vector<TokenId> ids;
      for (const Json& id : prompt) ids.push_back(fields.convert<TokenId>("prompt", id));
      call.texts.push_back(fields.blaming("prompt", [&] { return model.tokenizer->decode(ids); }));
      add_prompt(std::move(ids), model, call);
    } else {
      call.texts.push_back(fields.convert<std::string>("prompt", prompt));
      add_prompt(fields, call.texts.back(), model, call);
    }
  }
}

inline void read_completion_fields(Fields& fields, const ServedModel& served, Call& call) {
  read_prompts(fields, served.model, call);
  GenerateOptions& options = call.request.options;
  const Json* logprobs = fields.find("logprobs");
  if (logprobs != nullptr && *logprobs != false)
    options.logprobs = fields.number<Index>("logprobs", 0, most_alternatives);
  call.echo = fields.get<bool>("echo").value_or(false);
  options.score_prompt = call.echo && options.logprobs;
}

inline void read_chat_fields(Fields& fields, const ServedModel& served, Call& call) {
  if (!served.chat) {
    throw ApiError(400, served.why_no_chat + "; use /v1/completions", "unsupported_chat_template", "model");
  }
  const Json& list = fields.required("messages");
  if (!list.is_array()) fields.refuse("messages", "must be a list");
  std::vector<ChatMessage> messages;
  for (const Json& item : list) {
    messages.push_back(read_message(item, message("messages[", messages.size(), "]")));
    call.texts.push_back(messages.back().content);
  }
  add_prompt(fields.blaming("messages", [&] { return served.chat->encode(messages); }), served.model, call);

  const std::optional<Index> alternatives = fields.number<Index>("top_logprobs", 0, most_alternatives);
  if (fields.get<bool>("logprobs").value_or(false)) {
    call.request.options.logprobs = alternatives.value_or(0);
  } else if (alternatives > 0) {
    fields.refuse("top_logprobs", "needs 'logprobs' to be true");
  }
  fields.allow_only("echo", {false});
}

inline void read_streaming(Fields& fields, Call& call) {
  call.stream = fields.get<bool>("stream").value_or(false);
  const Json* object = fields.find("stream_options");
  if (object == nullptr) return;
  const std::optional<bool> include_usage = Fields(*object, "stream_options").get<bool>("include_usage");
  call.stream_usage = call.stream && include_usage.value_or(false);
}

inline Json parse_body(std::string_view body) {
  try {
    return parse_json(body, "the body");
  } catch (const FileError& error) {
    throw ApiError(400, error.what(), "invalid_json");
  }
}

inline Call read_call(Endpoint endpoint, std::string_view body, const ServedModel& served) {
  const Json json = parse_body(body);
  Fields fields(json);
  served.check_name(fields.get<std::string>("model").value_or(served.name));
  GenerateOptions defaults = served.defaults;
  const bool is_chat = endpoint == Endpoint::chat;
  const PoemOptions poem = read_poem(fields, is_chat);
  const bool is_poem = poem.asks_for_a_poem();
  defaults.max_tokens = is_chat || is_poem ? static_cast<Index>(most_tokens) : 16;
  Call call = {endpoint, read_options(fields, defaults, is_poem), poem, {}, read_conditions(fields)};
  (is_chat ? read_chat_fields : read_completion_fields)(fields, served, call);
  read_streaming(fields, call);
  if (!is_poem) fields.allow_only("best_of", {call.request.samples, 1});
  check_other_features(fields);
  fields.refuse_unread();
  return call;
}

}  // namespace tinylm::serve
