// Bounds on a JSON text, checked before the parser takes memory for it. docs/limits.md gives the reasons.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "tinylm/core/error.hpp"
#include "tinylm/core/parts/numbers.hpp"

namespace tinylm::detail {

/// Follows one JSON text, which may come in parts, and throws FileError as soon as it is past a limit.
class JsonLimits {
 public:
  /// Copying or printing a value recurses.
  static constexpr Index deepest_nesting = 100;
  /// A parsed value takes up to 200 bytes, however few it has in the text.
  static constexpr Index most_values_in_a_file = 5'000'000;

  explicit JsonLimits(Index most_values = most_values_in_a_file) : most_values_(most_values) {}

  void add(std::string_view part, std::string_view origin) {
    for (const char byte : part) {
      if (std::exchange(is_escaped_, !is_escaped_ && byte == '\\')) continue;
      if (byte == '"') is_in_string_ = !is_in_string_;
      if (is_in_string_) continue;
      const bool opens = byte == '[' || byte == '{';
      depth_ += opens - (byte == ']' || byte == '}');
      values_ += opens || byte == ',';
      if (depth_ > deepest_nesting) {
        throw FileError(std::string(origin), " is nested more than ", deepest_nesting, " levels deep");
      }
      if (values_ > most_values_) {
        throw FileError(std::string(origin), " holds more than ", most_values_, " values");
      }
    }
  }

 private:
  Index most_values_;
  Index values_ = 0, depth_ = 0;
  bool is_in_string_ = false, is_escaped_ = false;
};

}  // namespace tinylm::detail
