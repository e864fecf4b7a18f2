// Ends streamed text at a stop string, which may lie across tokens or inside one.
#pragma once

#include <algorithm>
#include <memory>
#include <set>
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
  /// Copies share the list.
  explicit StopMatcher(const std::vector<std::string>& stops) {
    for (const std::string& stop : stops) {
      if (stop.empty()) throw ConfigError("a stop string must not be empty");
      if (find_invalid_utf8(stop)) throw ConfigError("a stop string must be valid UTF-8");
    }
    auto shortest = std::make_shared<std::vector<std::string>>();
    for (const std::string& stop : std::set(stops.begin(), stops.end())) {
      if (shortest->empty() || !stop.starts_with(shortest->back())) shortest->push_back(stop);
    }
    stops_ = std::move(shortest);
  }

  bool is_empty() const { return stops_->empty(); }

  /// Returns the text that is now safe to show. Of several matches, the one that begins first wins.
  std::string push(std::string_view text) {
    if (stopped_) return {};
    held_ += text;
    const std::size_t match = first_tail([&](auto next, std::string_view tail) {
      return next != stops_->begin() && tail.starts_with(*std::prev(next));
    });
    stopped_ = match < held_.size();
    const auto may_become_a_stop = [&](auto next, std::string_view tail) {
      return next != stops_->end() && next->starts_with(tail);
    };
    std::string released = held_.substr(0, stopped_ ? match : first_tail(may_become_a_stop));
    held_.erase(0, stopped_ ? held_.size() : released.size());
    return released;
  }

  bool stopped() const { return stopped_; }

  /// Ends the text, and returns what was held back for a stop string that never came.
  std::string finish() { return std::exchange(held_, {}); }

 private:
  /// Where the first tail of the held text begins that passes test(next, tail), or its end. `next` is the
  /// first stop that sorts after the tail.
  std::size_t first_tail(const auto& test) const {
    for (std::size_t start = 0; start < held_.size(); ++start) {
      const std::string_view tail = std::string_view(held_).substr(start);
      if (test(std::upper_bound(stops_->begin(), stops_->end(), tail), tail)) return start;
    }
    return held_.size();
  }

  /// Sorted, and none begins with another, so only a tail's two neighbours can match it.
  std::shared_ptr<const std::vector<std::string>> stops_;
  std::string held_;
  bool stopped_ = false;
};

}  // namespace tinylm
