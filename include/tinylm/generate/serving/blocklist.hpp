// Phrases that must not appear in a prompt or in the output. They match as stop strings do: byte for byte.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/generate/engine/stop_strings.hpp"
#include "tinylm/generate/serving/listed_lines.hpp"

namespace tinylm {

class Blocklist {
 public:
  Blocklist() = default;

  /// One phrase a line. White space around it and empty lines are dropped.
  explicit Blocklist(std::string_view lines) : Blocklist(phrases_in(lines)) {}

  Index size() const { return size_; }
  bool is_empty() const { return matcher_.is_empty(); }
  StopMatcher make_matcher() const { return matcher_; }

  bool occurs_in(std::string_view text) const {
    StopMatcher matcher = make_matcher();
    matcher.push(text);
    return matcher.stopped();
  }

 private:
  explicit Blocklist(const std::vector<std::string>& phrases)
      : size_(std::ssize(phrases)), matcher_(phrases) {}

  static std::vector<std::string> phrases_in(std::string_view lines) {
    if (const auto offset = find_invalid_utf8(lines)) {
      throw ConfigError("the blocklist is not valid UTF-8 at byte ", *offset);
    }
    return listed_lines(lines);
  }

  Index size_ = 0;
  StopMatcher matcher_{std::vector<std::string>()};  // before any text
};

/// Lets output through up to the first listed phrase, even one that the prompt has begun.
class PhraseFilter {
 public:
  PhraseFilter(const Blocklist& blocklist, std::string_view prompt) : matcher_(blocklist.make_matcher()) {
    const std::string_view last_line = prompt.substr(prompt.rfind('\n') + 1);
    held_of_prompt_ = last_line.size() - matcher_.push(last_line).size();
  }

  /// Returns the output that is now safe to show. The last call releases what was held back.
  std::string push(std::string_view text, bool is_last) {
    std::string safe = matcher_.push(text);
    if (is_last) safe += matcher_.finish();
    const std::size_t of_prompt = std::min(held_of_prompt_, safe.size());
    held_of_prompt_ -= of_prompt;
    return safe.substr(of_prompt);
  }

  bool is_blocked() const { return matcher_.stopped(); }

 private:
  StopMatcher matcher_;
  std::size_t held_of_prompt_ = 0;
};

}  // namespace tinylm
