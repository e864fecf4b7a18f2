// The chat formats that we can write, each as the few facts in which it differs from the others.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace tinylm {

enum class ChatFormat { chatml, qwen3, qwen3_thinking, qwq, llama3, llama3_1, llama3_2 };

inline constexpr std::array chat_format_names = {"chatml", "qwen3",    "qwen3-thinking", "qwq",
                                                 "llama3", "llama3.1", "llama3.2"};

namespace detail {

/// A turn is: start, role, role_end, after_role, content, end, after_end.
struct TurnMarkers {
  std::string_view start, role_end, after_role, end, after_end;
};

inline constexpr TurnMarkers chatml_markers = {"<|im_start|>", "", "\n", "<|im_end|>", "\n"};
inline constexpr TurnMarkers llama3_markers = {"<|start_header_id|>", "<|end_header_id|>", "\n\n",
                                               "<|eot_id|>", ""};

/// What becomes of the <think> section of an earlier answer.
enum class Reasoning { kept, dropped, kept_after_last_question };

/// Llama 3.1 and 3.2 always have a system turn, which begins with a date.
enum class SystemDate { none, fixed, today };

struct ChatLayout {
  TurnMarkers markers = chatml_markers;
  bool trims_content = false;
  SystemDate date = SystemDate::none;
  Reasoning reasoning = Reasoning::kept;
  std::string answer_opening = {};
  std::string lead = {};
  std::optional<std::string> default_system = {};
  /// The model's template agrees with this layout only if, after any system message, the user and the
  /// assistant take turns and the user has the first and the last.
  bool needs_alternation = false;
};

inline ChatLayout layout_of(ChatFormat format) {
  switch (format) {
    case ChatFormat::chatml:
      break;
    case ChatFormat::qwen3:
      return {.reasoning = Reasoning::kept_after_last_question};
    case ChatFormat::qwen3_thinking:
      return {.reasoning = Reasoning::kept_after_last_question, .answer_opening = "<think>\n"};
    case ChatFormat::qwq:
      return {.reasoning = Reasoning::dropped, .answer_opening = "<think>\n"};
    case ChatFormat::llama3:
      return {.markers = llama3_markers, .trims_content = true};
    case ChatFormat::llama3_1:
      return {.markers = llama3_markers, .trims_content = true, .date = SystemDate::fixed};
    case ChatFormat::llama3_2:
      return {.markers = llama3_markers, .trims_content = true, .date = SystemDate::today};
  }
  return {};
}

}  // namespace detail
}  // namespace tinylm
