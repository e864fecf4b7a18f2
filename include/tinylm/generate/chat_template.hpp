// Turns a conversation into the ids that transformers' apply_chat_template gives.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/generate/chat/conversation.hpp"
#include "tinylm/generate/chat/known_templates.hpp"
#include "tinylm/model/language_model.hpp"
#include "tinylm/text/bpe_tokenizer.hpp"

namespace tinylm {

struct ChatOptions {
  std::optional<ChatFormat> chat_format = {};  // in place of the model's template
  std::string date = {};                       // for Llama 3.1 and 3.2, such as "26 Jul 2024"
};

/// A model's template is a Jinja program. This does not run it, but recognizes the programs whose output it
/// can write exactly.
class ChatTemplate {
 public:
  /// Throws a ConfigError if the template is not one of those, and `options` name no format.
  explicit ChatTemplate(LanguageModelView model, const ChatOptions& options = {})
      : tokenizer_(model.tokenizer),
        cleaning_(model.text.cleaning),
        layout_(options.chat_format ? named_layout(*options.chat_format, model) : recognized_layout(model)),
        date_(options.date),
        turn_end_(marker_id(layout_.markers.end)) {
    std::vector<TokenId> controls = model.text.end_ids;
    controls.insert(controls.end(), {turn_end_, marker_id(layout_.markers.start)});
    if (!layout_.markers.role_end.empty()) controls.push_back(marker_id(layout_.markers.role_end));
    if (const auto id = find_token(*tokenizer_, bos_token(model))) controls.push_back(*id);
    make_special(controls);
  }

  /// The prompt for the assistant's next turn. A control token's name in a message stays text.
  std::vector<TokenId> encode(std::span<const ChatMessage> messages) const {
    std::vector<ChatMessage> cleaned(messages.begin(), messages.end());
    for (ChatMessage& turn : cleaned) turn.content = cleaning_.rewrite(turn.content);

    // All text between two control tokens is encoded at once, since a token may span two pieces.
    std::vector<TokenId> ids;
    std::string text;
    for (const auto& piece : detail::ConversationWriter(layout_, cleaned, date_).prompt()) {
      if (piece.is_message) {
        text += piece.text;
        continue;
      }
      for (const TokenId id : tokenizer_->encode(piece.text, {.parse_special = true})) {
        if (tokenizer_->is_special(id)) {
          tokenizer_->append_ids(std::exchange(text, ""), {}, ids);
          ids.push_back(id);
        } else {
          text += tokenizer_->token_bytes(id);
        }
      }
    }
    tokenizer_->append_ids(text, {}, ids);
    return ids;
  }

  /// It ends an answer, though not every model lists it among its `end_ids`.
  TokenId end_of_turn() const { return turn_end_; }

 private:
  /// A model that stored no name for it has its begin token, unless that is the start of every turn.
  static std::string bos_token(LanguageModelView model) {
    const TextFormat& text = model.text;
    if (text.follows_tokenizer || !text.bos_token.empty()) return text.bos_token;
    if (!text.begin_id || !model.tokenizer->is_special(*text.begin_id)) return "";
    const std::string_view name = model.tokenizer->token_bytes(*text.begin_id);
    return std::string(name == detail::chatml_markers.start ? "" : name);
  }

  /// It begins as any prompt of this model does.
  static detail::ChatLayout named_layout(ChatFormat format, LanguageModelView model) {
    detail::ChatLayout layout = detail::layout_of(format);
    layout.lead = model.tokenizer->decode(model.text.prefix(*model.tokenizer, model.text.is_wrapped()), true);
    if (layout.lead == layout.markers.start) layout.lead.clear();
    if (layout.lead.empty() && layout.markers.start == detail::llama3_markers.start) {
      layout.lead = bos_token(model);
    }
    return layout;
  }

  static detail::ChatLayout recognized_layout(LanguageModelView model) {
    const TextFormat& text = model.text;
    if (auto layout = detail::recognize_template(text.chat_template, bos_token(model), text.eos_token)) {
      return *std::move(layout);
    }
    if (dynamic_cast<const BpeTokenizer*>(model.tokenizer.get()) == nullptr)
      throw ConfigError(
          "this model has no chat template, and its vocabulary has no tokens to mark the turns of a chat");
    std::string names;
    for (const char* name : chat_format_names) names += message(names.empty() ? "" : ", ", name);
    throw ConfigError(text.chat_template.empty() ? "this model has no chat template"
                                                 : "this model's chat template, which " +
                                                       detail::describe_template(text.chat_template) +
                                                       ", cannot be rendered exactly",
                      "; `chat_format` names a format to use instead (", names, ")");
  }

  TokenId marker_id(std::string_view name) const {
    if (const auto id = find_token(*tokenizer_, name)) return *id;
    throw ConfigError("the chat format needs the token ", name, ", which the tokenizer lacks");
  }

  /// An added token that is not flagged special would be found in a message too.
  void make_special(const std::vector<TokenId>& ids) {
    const auto* bpe = dynamic_cast<const BpeTokenizer*>(tokenizer_.get());
    const auto lacks_flag = [&](const AddedToken& token) {
      return !token.special && std::ranges::count(ids, token.id) > 0;
    };
    if (bpe == nullptr || std::ranges::none_of(bpe->definition().added_tokens, lacks_flag)) return;
    BpeDefinition flagged = bpe->definition();
    for (AddedToken& token : flagged.added_tokens) token.special = token.special || lacks_flag(token);
    tokenizer_ = std::make_shared<BpeTokenizer>(std::move(flagged));
  }

  std::shared_ptr<const Tokenizer> tokenizer_;
  Cleaning cleaning_;
  detail::ChatLayout layout_;
  std::string date_;
  TokenId turn_end_;
};

}  // namespace tinylm
