// Ends streamed text at a stop string, which may lie across tokens or inside one.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/core/error.hpp"
#include "tinylm/text/utf8.hpp"

namespace tinylm {

/// Holds back any tail that might begin a stop string. Stop strings are whole characters, so text that
/// comes in as whole characters goes out as whole characters.
class StopMatcher {
 public:
  explicit StopMatcher(std::vector<std::string> stops) : stops_(std::move(stops)) {
    for (const std::string& stop : stops_) {
      if (stop.empty()) throw ConfigError("a stop string must not be empty");
      if (find_invalid_utf8(stop)) throw ConfigError("a stop string must be valid UTF-8");
    }
  }

  /// Returns the text that is now safe to show. Of several matches, the one that begins first wins.
  std::string push(std::string_view text) {
    if (stopped_) return {};
    held_ += text;
    std::size_t match = std::string::npos;
    for (const std::string& stop : stops_) match = std::min(match, held_.find(stop));
    stopped_ = match != std::string::npos;
    std::string released = held_.substr(0, stopped_ ? match : first_possible_start());
    held_.erase(0, stopped_ ? held_.size() : released.size());
    return released;
  }

  bool stopped() const { return stopped_; }

  /// Ends the text, and returns what was held back for a stop string that never came.
  std::string finish() { return std::exchange(held_, {}); }

 private:
  std::size_t first_possible_start() const {
    for (std::size_t start = 0; start < held_.size(); ++start) {
      for (const std::string& stop : stops_) {
        if (stop.starts_with(std::string_view(held_).substr(start))) return start;
      }
    }
    return held_.size();
  }

  std::vector<std::string> stops_;
  std::string held_;
  bool stopped_ = false;
};

}  // namespace tinylm
