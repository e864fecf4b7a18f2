// One choice's log-probabilities in OpenAI's two shapes, a piece at a time.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "json_text.hpp"

namespace tinylm::serve {

class LogprobsWriter {
 public:
  /// With `echoes`, the prompt's tokens come before those of the first update.
  LogprobsWriter(const Tokenizer& tokenizer, const Blocklist& blocklist, std::span<const TokenId> prompt,
                 bool echoes)
      : tokenizer_(tokenizer),
        unwritten_prompt_(prompt.first(echoes ? prompt.size() : 0)),
        text_so_far_(blocklist, echoes ? "" : tokenizer.decode(prompt)) {}

  JsonText for_completion(const Update& update) {
    Columns columns;
    if (!unwritten_prompt_.empty()) add_prompt(update.prompt_logprobs, columns);
    for (const auto& [step, offset] : update.tokens) add(step, prompt_characters_ + offset, columns);
    JsonText json(Json::object());
    json.add_field("tokens", columns.tokens);
    json.add_field("token_logprobs", columns.logprobs);
    json.add_field("top_logprobs", columns.alternatives);
    json.add_field("text_offset", columns.offsets);
    return json;
  }

  JsonText for_chat(const Update& update) {
    JsonText content;
    for (const auto& [step, offset] : update.tokens) {
      Json entry = chat_entry(step.chosen);
      Json& top = entry["top_logprobs"] = Json::array();
      for (const TokenLogprob alternative : allowed_alternatives(step))
        top.push_back(chat_entry(alternative));
      content.add_item(entry);
      move_past(step.chosen.id);
    }
    JsonText json(Json::object({{"refusal", nullptr}}));
    json.add_field("content", content);
    return json;
  }

 private:
  struct Columns {
    JsonText tokens, logprobs, alternatives, offsets;

    void add_row(const Json& token, const Json& logprob, const Json& top, const Json& offset) {
      tokens.add_item(token);
      logprobs.add_item(logprob);
      alternatives.add_item(top);
      offsets.add_item(offset);
    }
  };

  /// Nothing predicts the first token, so it has nulls.
  void add_prompt(std::span<const StepLogprobs> scores, Columns& columns) {
    const TokenId first = std::exchange(unwritten_prompt_, {}).front();
    columns.add_row(spelled(first), nullptr, nullptr, 0);
    move_past(first);
    Utf8Stream characters;
    prompt_characters_ = count_code_points(characters.push(text_of(first)));
    for (const StepLogprobs& step : scores) {
      add(step, prompt_characters_, columns);
      prompt_characters_ += count_code_points(characters.push(text_of(step.chosen.id)));
    }
    prompt_characters_ += count_code_points(characters.finish());
  }

  void add(const StepLogprobs& step, Index offset, Columns& columns) {
    Json top = Json::object({{spelled(step.chosen.id), step.chosen.logprob}});
    for (const auto& [id, logprob] : allowed_alternatives(step)) top[spelled(id)] = logprob;
    columns.add_row(spelled(step.chosen.id), step.chosen.logprob, top, offset);
    move_past(step.chosen.id);
  }

  Json chat_entry(TokenLogprob token) const {
    const std::string_view bytes = tokenizer_.token_bytes(token.id);
    return {{"token", spelled(token.id)},
            {"logprob", token.logprob},
            {"bytes", std::vector<unsigned char>(bytes.begin(), bytes.end())}};
  }

  /// Without those that would have completed a phrase of the blocklist.
  std::vector<TokenLogprob> allowed_alternatives(const StepLogprobs& step) const {
    std::vector<TokenLogprob> allowed = step.alternatives;
    std::erase_if(allowed, [&](TokenLogprob alternative) {
      PhraseFilter branch = text_so_far_;
      branch.push(text_of(alternative.id), false);
      return branch.is_blocked();
    });
    return allowed;
  }

  void move_past(TokenId id) { text_so_far_.push(text_of(id), false); }
  std::string text_of(TokenId id) const { return tokenizer_.decode({&id, 1}); }

  /// Part of a character is spelled as OpenAI spells it: bytes:\xe6\x9c
  std::string spelled(TokenId id) const {
    const std::string_view bytes = tokenizer_.token_bytes(id);
    if (!find_invalid_utf8(bytes)) return std::string(bytes);
    std::string text = "bytes:";
    for (const unsigned char byte : bytes) text += message("\\x", std::hex, byte / 16, byte % 16);
    return text;
  }

  const Tokenizer& tokenizer_;
  std::span<const TokenId> unwritten_prompt_;
  Index prompt_characters_ = 0;  // that are echoed
  PhraseFilter text_so_far_;
};

}  // namespace tinylm::serve
