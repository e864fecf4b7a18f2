// Checks on settings, whose errors name the setting.
#pragma once

#include <string>
#include <string_view>

#include "tinylm/core/error.hpp"
#include "tinylm/core/parts/numbers.hpp"

namespace tinylm {

inline void check_count(std::string_view name, Index count, Index lowest, Index highest = Index{1} << 40) {
  if (count < lowest) throw ConfigError(std::string(name), " must be at least ", lowest, ", not ", count);
  if (count > highest) throw ConfigError(std::string(name), " must be at most ", highest, ", not ", count);
}

inline void check_positive(std::string_view name, double value) {
  if (!is_finite(value) || value <= 0) throw ConfigError(std::string(name), " must be positive, not ", value);
}

inline void check_not_negative(std::string_view name, double value) {
  if (!is_finite(value) || value < 0) throw ConfigError(std::string(name), " must be 0 or more, not ", value);
}

inline void check_fraction(std::string_view name, double value) {
  if (!is_finite(value) || value < 0 || value >= 1) {
    throw ConfigError(std::string(name), " must be at least 0 and below 1, not ", value);
  }
}

}  // namespace tinylm
