// Lays out a conversation in ChatML, the format of SmolLM2 and Qwen. Each turn is
//   <|im_start|>ROLE\nCONTENT<|im_end|>\n
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/model/language_model.hpp"

namespace tinylm {

enum class Speaker { system, user, assistant };

struct ChatMessage {
  Speaker speaker;
  std::string content;
};

/// A model's template is a Jinja program. This does not run it, but reads from it the three things in which
/// ChatML models differ: a begin token, a default system message, and whether old reasoning is dropped.
class ChatTemplate {
 public:
  /// Throws a ConfigError that names the model's format if it is not ChatML.
  explicit ChatTemplate(const LanguageModel& model)
      : tokenizer_(model.tokenizer), cleaning_(model.text.cleaning) {
    const std::string source = replaced(model.text.chat_template, "\\n", "\n");
    check_is_chatml(source);
    turn_start_ = control_token("<|im_start|>");
    turn_end_ = control_token("<|im_end|>");
    if (holds(source, "bos_token") && model.text.begin_id != turn_start_) begin_ = model.text.begin_id;
    default_system_ = find_default_system(source);
    drops_reasoning_ = holds(source, "split('</think>')");
  }

  /// The prompt for the assistant's next turn. A control token's name in a message stays text.
  std::vector<TokenId> encode(std::span<const ChatMessage> messages) const {
    if (messages.empty()) throw InputError("a conversation needs at least one message");
    std::vector<TokenId> ids;
    if (begin_) ids.push_back(*begin_);
    if (default_system_ && messages[0].speaker != Speaker::system) {
      append_turn(Speaker::system, *default_system_, ids);
    }
    for (const auto& [speaker, content] : messages) {
      const bool has_reasoned = drops_reasoning_ && speaker == Speaker::assistant;
      append_turn(speaker, has_reasoned ? without_reasoning(content) : content, ids);
    }
    open_turn(Speaker::assistant, "", ids);
    return ids;
  }

  /// It ends an answer, though not every model lists it among its `end_ids`.
  TokenId end_of_turn() const { return turn_end_; }

 private:
  void open_turn(Speaker speaker, std::string_view content, std::vector<TokenId>& ids) const {
    constexpr std::array roles = {"system\n", "user\n", "assistant\n"};
    ids.push_back(turn_start_);
    tokenizer_->append_ids(std::string(roles[static_cast<int>(speaker)]).append(cleaning_.rewrite(content)),
                           {}, ids);
  }

  void append_turn(Speaker speaker, std::string_view content, std::vector<TokenId>& ids) const {
    open_turn(speaker, content, ids);
    ids.push_back(turn_end_);
    tokenizer_->append_ids("\n", {}, ids);
  }

  static std::string_view without_reasoning(std::string_view content) {
    constexpr std::string_view end = "</think>";
    if (!holds(content, end)) return content;
    content.remove_prefix(content.rfind(end) + end.size());
    return content.substr(std::min(content.find_first_not_of('\n'), content.size()));
  }

  static void check_is_chatml(std::string_view source) {
    if (source.empty()) throw ConfigError("this model has no chat template");
    if (holds(source, "<|im_start|>assistant\n") && holds(source, "<|im_end|>")) return;
    constexpr std::array<std::pair<const char*, const char*>, 6> formats = {
        {{"<|start_header_id|>", "Llama 3"},
         {"[INST]", "Llama 2 or Mistral"},
         {"<start_of_turn>", "Gemma"},
         {"<|im_sep|>", "Phi-4"},
         {"<|user|>", "Zephyr or Phi-3"},
         {"<｜User｜>", "DeepSeek"}}};
    for (const auto& [marker, name] : formats) {
      if (holds(source, marker)) {
        throw ConfigError("this model's chat template is that of ", name, ", and only ChatML is supported");
      }
    }
    throw ConfigError("this model's chat template is not ChatML, the only one supported; it begins: ",
                      Utf8Stream().push(source.substr(0, 60)));
  }

  /// A whole system turn inside one string literal.
  static std::optional<std::string> find_default_system(std::string_view source) {
    constexpr std::string_view opening = "<|im_start|>system\n";
    for (std::size_t at = 0; (at = source.find(opening, at + 1)) != source.npos;) {
      const std::string quote(1, source[at - 1]);
      const std::size_t start = at + opening.size();
      const std::string text(source.substr(start, source.find("<|im_end|>", start) - start));
      const bool is_literal = quote == "'" || quote == "\"";
      if (is_literal && !holds(replaced(text, "\\" + quote, ""), quote)) {
        return replaced(text, "\\" + quote, quote);
      }
    }
    return std::nullopt;
  }

  TokenId control_token(const char* name) const {
    if (const auto id = tokenizer_->find_special(name)) return *id;
    throw ConfigError("the chat template is ChatML, but the tokenizer has no control token ", name);
  }

  static bool holds(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

  static std::string replaced(std::string text, std::string_view from, std::string_view to) {
    for (std::size_t at = 0; (at = text.find(from, at)) != text.npos; at += to.size()) {
      text.replace(at, from.size(), to);
    }
    return text;
  }

  std::shared_ptr<const Tokenizer> tokenizer_;
  Cleaning cleaning_;
  TokenId turn_start_ = 0;
  TokenId turn_end_ = 0;
  std::optional<TokenId> begin_;
  std::optional<std::string> default_system_;
  bool drops_reasoning_ = false;
};

}  // namespace tinylm
