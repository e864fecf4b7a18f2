// A chat template without what cannot change its output: comments, spacing, the kind of quotes, how its text
// is cut into strings, the name of its loop variable and the branches for tools. Three texts are taken out of
// it, since models vary them. A digest of the rest tells whether it is a template that we know.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/core/parts/digest.hpp"
#include "tinylm/generate/chat/jinja_lexer.hpp"

namespace tinylm::detail {

class TemplateOutline {
 public:
  /// The two tokens are the values of the template's variables of those names.
  TemplateOutline(std::string_view source, std::string_view bos_token, std::string_view eos_token)
      : bos_token_(bos_token), eos_token_(eos_token) {
    std::vector<JinjaPart> parts = JinjaLexer(source).parts().value_or(std::vector<JinjaPart>());
    unify_names(parts);
    add_text("");
    add_all_but_tool_branches(parts);
    lead = std::exchange(parts_[0].text, "");
    for (std::size_t i = 1; i < parts_.size(); ++i) {
      if (!default_system) take_default_system(parts_[i]);
      const bool is_on_request = parts_[i - 1].words == JinjaWords{"if", "add_generation_prompt"};
      if (!answer_opening && (is_on_request || i + 1 == parts_.size())) take_answer_opening(parts_[i]);
    }
  }

  std::string lead;  // what it writes before anything else
  std::optional<std::string> default_system;
  std::optional<std::string> answer_opening;  // after the header of the turn that the model is to write

  std::uint64_t digest() const {
    Digest digest;
    const auto add = [&](const std::string& text) { digest.add(message(text.size(), ":", text)); };
    for (const JinjaPart& part : parts_) {
      add(message(static_cast<int>(part.kind), " ", part.words.size(), " ", part.text));
      std::ranges::for_each(part.words, add);
    }
    return digest.value();
  }

 private:
  using Kind = JinjaPart::Kind;

  /// The loop variable becomes `message`, and message['role'] becomes message.role.
  static void unify_names(std::vector<JinjaPart>& parts) {
    const auto loop = std::ranges::find_if(parts, [](const JinjaPart& part) {
      return part.words.size() == 4 && part.words[0] == "for" && part.words[3].ends_with("messages");
    });
    const std::string variable = loop == parts.end() ? "message" : loop->words[1];
    for (JinjaPart& part : parts) {
      JinjaWords words;
      for (const std::string& word : part.words) {
        const std::size_t count = words.size();
        const bool is_key = word == "]" && count >= 2 && words[count - 2] == "[";
        if (is_key && (words.back() == "\"role" || words.back() == "\"content")) {
          words[count - 2] = ".";
          words.back().erase(0, 1);
        } else if (count > 0 && words.back() == ".") {
          words.push_back(word);
        } else {
          words.push_back(word == variable ? "message" : word == "message" ? variable : word);
        }
      }
      part.words = std::move(words);
    }
  }

  static bool opens_tool_branch(const JinjaWords& words) {
    const JinjaWords condition(words.begin() + 1, words.end());
    return (words[0] == "if" || words[0] == "elif") &&
           (condition == JinjaWords{"tools"} || condition == JinjaWords{"message", ".", "tool_calls"} ||
            condition == JinjaWords{"message", ".", "role", "=", "=", "\"tool"});
  }

  void add_all_but_tool_branches(const std::vector<JinjaPart>& parts) {
    int skipped_depth = 0;
    for (const JinjaPart& part : parts) {
      const std::string keyword = part.kind == Kind::statement ? part.words[0] : "";
      if (skipped_depth > 0) {
        skipped_depth += (keyword == "if" || keyword == "for") - (keyword == "endif" || keyword == "endfor");
        if (skipped_depth == 1 && (keyword == "else" || keyword == "elif")) skipped_depth = 0;
        if (skipped_depth > 0) continue;
      }
      if (part.kind == Kind::text) add_text(part.text);
      if (part.kind == Kind::output) add_output(part.words);
      if (part.kind != Kind::statement) continue;
      parts_.push_back(part);
      if (opens_tool_branch(part.words)) skipped_depth = 1;
    }
  }

  /// {{ 'a' + b }} is a{{ b }}, unless an operator that binds less tightly is there too.
  static std::vector<JinjaWords> joined_terms(const JinjaWords& words) {
    std::vector<JinjaWords> terms(1);
    int depth = 0;
    for (const std::string& word : words) {
      depth += (word == "(" || word == "[" || word == "{") - (word == ")" || word == "]" || word == "}");
      for (const char* other : {"if", "or", "and", "not", "in", "is", "=", "<", ">", "-", ","}) {
        if (depth == 0 && word == other) return {words};
      }
      if (depth == 0 && (word == "+" || word == "~")) {
        terms.emplace_back();
      } else {
        terms.back().push_back(word);
      }
    }
    return terms;
  }

  void add_output(const JinjaWords& words) {
    for (const JinjaWords& term : joined_terms(words)) {
      const std::string word = term.size() == 1 ? term[0] : "";
      if (word.starts_with('"')) {
        add_text(word.substr(1));
      } else if (word == "eos_token") {
        add_text(eos_token_);
      } else if (word == "bos_token" && parts_.size() == 1) {
        add_text(bos_token_);
      } else {
        parts_.push_back({Kind::output, "", term});
      }
    }
  }

  void add_text(const std::string& text) {
    if (parts_.empty() || (parts_.back().kind != Kind::text && !text.empty())) parts_.push_back({Kind::text});
    parts_.back().text += text;
  }

  /// From a whole system turn in ChatML, or from {% set system_message = '...' %}.
  void take_default_system(JinjaPart& part) {
    constexpr std::string_view header = "<|im_start|>system\n";
    const std::size_t end = part.text.find("<|im_end|>");
    JinjaWords& words = part.words;
    if (part.text.starts_with(header) && end != part.text.npos) {
      default_system = part.text.substr(header.size(), end - header.size());
      part.text.erase(header.size(), default_system->size());
    } else if (words.size() == 4 && words[0] == "set" && words[1] == "system_message" &&
               words[3].starts_with('"') && words[3].size() > 1) {
      default_system = std::exchange(words[3], "some text").substr(1);
    }
  }

  void take_answer_opening(JinjaPart& part) {
    constexpr std::string_view header = "<|im_start|>assistant\n";
    if (!part.text.starts_with(header)) return;
    answer_opening = part.text.substr(header.size());
    part.text = header;
  }

  std::string bos_token_, eos_token_;
  std::vector<JinjaPart> parts_;  // the first is always text
};

}  // namespace tinylm::detail
