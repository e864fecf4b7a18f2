// Typed fields of a JSON object. An error names the key, what it should hold and what it holds.
#pragma once

#include <array>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "tinylm/core/error.hpp"
#include "tinylm/core/parts/numbers.hpp"
#include "tinylm/text/utf8.hpp"

namespace tinylm {

/// Specialize it for an enumeration with its values' names, in order.
template <class Enum>
inline constexpr auto enum_names = nullptr;

template <class Enum>
std::string enum_name(Enum value) {
  return enum_names<Enum>[static_cast<std::size_t>(value)];
}

/// A value for a message: valid UTF-8, and cut short.
inline std::string shown(const nlohmann::json& value) {
  constexpr std::size_t longest = 200;
  const std::string text = value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  return text.size() <= longest ? text : Utf8Stream().push(text.substr(0, longest)) + "...";
}

template <class Value>
Value json_value(const nlohmann::json& json, std::string_view key) {
  const auto require = [&](bool fits, std::string_view wanted) {
    if (!fits) throw ConfigError("'", key, "' must be ", wanted, ", not ", shown(json));
  };
  if constexpr (std::is_enum_v<Value>) {
    std::string names = "one of";
    for (std::size_t i = 0; i < enum_names<Value>.size(); ++i) {
      if (json == enum_names<Value>[i]) return static_cast<Value>(i);
      names += message(i == 0 ? " " : ", ", enum_names<Value>[i]);
    }
    require(false, names);
    return {};
  } else {
    if constexpr (std::is_same_v<Value, bool>) {
      require(json.is_boolean(), "true or false");
    } else if constexpr (std::is_integral_v<Value>) {
      const double number = json.is_number() ? json.get<double>() : 0.5;
      const auto limit = static_cast<double>(std::numeric_limits<Value>::max());
      require(number == std::floor(number) && std::abs(number) < limit, "a whole number");
    } else if constexpr (std::is_floating_point_v<Value>) {
      require(json.is_number(), "a number");
    } else {
      require(json.is_string(), "a string");
    }
    return json.get<Value>();
  }
}

/// A key that holds null counts as absent.
inline bool has_field(const nlohmann::json& object, const std::string& key) {
  if (!object.is_object()) throw ConfigError("expected a JSON object that holds '", key, "'");
  return object.contains(key) && !object[key].is_null();
}

template <class Value>
std::optional<Value> optional_field(const nlohmann::json& object, const std::string& key) {
  if (!has_field(object, key)) return std::nullopt;
  return json_value<Value>(object[key], key);
}

template <class Value>
Value field_or(const nlohmann::json& object, const std::string& key, Value fallback) {
  return optional_field<Value>(object, key).value_or(std::move(fallback));
}

template <class Value>
Value required_field(const nlohmann::json& object, const std::string& key) {
  if (auto value = optional_field<Value>(object, key)) return *std::move(value);
  throw ConfigError("'", key, "' is missing");
}

/// A key that may hold one value, a list of them, or nothing.
template <class Value>
std::vector<Value> list_field(const nlohmann::json& object, const std::string& key) {
  std::vector<Value> values;
  if (!has_field(object, key)) return values;
  if (!object[key].is_array()) return {json_value<Value>(object[key], key)};
  for (const nlohmann::json& item : object[key]) values.push_back(json_value<Value>(item, key));
  return values;
}

template <class Value>
nlohmann::json value_or_null(const std::optional<Value>& value) {
  return value ? nlohmann::json(*value) : nlohmann::json();
}

/// Runs `read`, and puts the file's name before a complaint about a setting in it.
template <class Read>
auto naming_file(const std::string& file, const Read& read) {
  try {
    return read();
  } catch (const ConfigError& error) {
    throw ConfigError(file, ": ", error.what());
  }
}

}  // namespace tinylm
