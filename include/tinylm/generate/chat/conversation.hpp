// Writes a conversation in a layout, as pieces that tell the template's text from the messages'.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/core/error.hpp"
#include "tinylm/core/system/date.hpp"
#include "tinylm/generate/chat/chat_layout.hpp"
#include "tinylm/generate/chat/strip.hpp"

namespace tinylm {

enum class Speaker { system, user, assistant };

struct ChatMessage {
  Speaker speaker;
  std::string content;
};

namespace detail {

struct ChatPiece {
  std::string text;
  bool is_message;
};

class ConversationWriter {
 public:
  /// An empty `date` is the layout's own.
  ConversationWriter(const ChatLayout& layout, std::span<const ChatMessage> messages, std::string date)
      : layout_(layout), messages_(messages), date_(std::move(date)) {}

  /// Up to where the assistant's next turn begins.
  std::vector<ChatPiece> prompt() && {
    if (messages_.empty()) throw InputError("a conversation needs at least one message");
    add_markup(layout_.lead);
    const bool has_system = messages_[0].speaker == Speaker::system;
    if (has_system || layout_.default_system || layout_.date != SystemDate::none) add_system_turn(has_system);
    if (has_system) messages_ = messages_.subspan(1);
    if (layout_.needs_alternation) check_alternation();
    const auto last_question = std::find_if(messages_.rbegin(), messages_.rend(), is_question);
    for (const ChatMessage& turn : messages_) {
      open_turn(turn.speaker);
      if (turn.speaker == Speaker::assistant && layout_.reasoning != Reasoning::kept) {
        const bool is_recent = last_question != messages_.rend() && &turn > &*last_question;
        add_answer(turn.content, is_recent, &turn == &messages_.back());
      } else {
        add_content(turn.content);
      }
      close_turn();
    }
    open_turn(Speaker::assistant);
    add_markup(layout_.answer_opening);
    return std::move(pieces_);
  }

 private:
  void check_alternation() const {
    bool alternates = messages_.size() % 2 == 1;
    for (std::size_t i = 0; i < messages_.size(); ++i) {
      alternates = alternates && messages_[i].speaker == (i % 2 == 0 ? Speaker::user : Speaker::assistant);
    }
    if (alternates) return;
    throw InputError("with this model's chat template, only the first message may be the system's; then ",
                     "the user and the assistant must take turns, and the user must begin and end");
  }

  /// Qwen3 takes a tool's result in a user's turn for part of the answer that is under way.
  static bool is_question(const ChatMessage& turn) {
    return turn.speaker == Speaker::user &&
           !(turn.content.starts_with("<tool_response>") && turn.content.ends_with("</tool_response>"));
  }

  void add_system_turn(bool is_given) {
    open_turn(Speaker::system);
    if (layout_.date != SystemDate::none) {
      if (date_.empty()) {
        date_ = layout_.date == SystemDate::today ? local_date(std::time(nullptr)) : "26 Jul 2024";
      }
      add_markup("Cutting Knowledge Date: December 2023\nToday Date: " + date_ + "\n\n");
    }
    if (is_given) {
      add_content(messages_[0].content);
    } else {
      add_markup(layout_.default_system.value_or(""));
    }
    close_turn();
  }

  void add_answer(std::string_view answer, bool is_recent, bool is_last) {
    constexpr std::string_view start = "<think>", end = "</think>";
    std::string_view thoughts;
    if (const std::size_t first_end = answer.find(end); first_end != answer.npos) {
      thoughts = answer.substr(0, first_end);
      if (const std::size_t at = thoughts.rfind(start); at != answer.npos) {
        thoughts.remove_prefix(at + start.size());
      }
      thoughts = strip_left_newlines(strip_right_newlines(thoughts));
      answer = strip_left_newlines(answer.substr(answer.rfind(end) + end.size()));
    }
    const bool shows_thoughts = layout_.reasoning == Reasoning::kept_after_last_question && is_recent &&
                                (is_last || !thoughts.empty());
    if (shows_thoughts) {
      add_markup("<think>\n");
      add_content(thoughts);
      add_markup("\n</think>\n\n");
    }
    add_content(shows_thoughts || layout_.reasoning == Reasoning::dropped ? strip_left_newlines(answer)
                                                                          : answer);
  }

  void open_turn(Speaker speaker) {
    constexpr std::array roles = {"system", "user", "assistant"};
    const TurnMarkers& markers = layout_.markers;
    add_markup(
        message(markers.start, roles[static_cast<int>(speaker)], markers.role_end, markers.after_role));
  }

  void close_turn() { add_markup(message(layout_.markers.end, layout_.markers.after_end)); }

  void add_markup(std::string text) { pieces_.push_back({std::move(text), false}); }

  void add_content(std::string_view text) {
    pieces_.push_back({std::string(layout_.trims_content ? strip_left(strip_right(text)) : text), true});
  }

  const ChatLayout& layout_;
  std::span<const ChatMessage> messages_;
  std::string date_;
  std::vector<ChatPiece> pieces_;
};

}  // namespace detail
}  // namespace tinylm
