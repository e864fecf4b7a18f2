// Reads a request's JSON object so that no field is passed over in silence.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "api_error.hpp"
#include "tinylm/io/json/fields.hpp"

namespace tinylm::serve {

/// A field that holds null counts as absent. Each error names its field.
class Fields {
 public:
  /// `place` is the field that holds this object, if another does.
  explicit Fields(const Json& object, const std::string& place = "")
      : object_(object), prefix_(place.empty() ? "" : place + ".") {
    if (object.is_object()) return;
    throw ApiError(400, (place.empty() ? "the body" : "'" + place + "'") + " must be a JSON object", "",
                   place);
  }

  const Json* find(const std::string& key) {
    known_.insert(key);
    return has_field(object_, key) ? &object_[key] : nullptr;
  }

  const Json& required(const std::string& key) {
    if (const Json* value = find(key)) return *value;
    refuse(key, "is missing");
  }

  template <class Value>
  std::optional<Value> get(const std::string& key) {
    const Json* value = find(key);
    if (value == nullptr) return std::nullopt;
    return convert<Value>(key, *value);
  }

  template <class Number>
  std::optional<Number> number(const std::string& key, double lowest, double highest) {
    const Json* value = find(key);
    if (value == nullptr) return std::nullopt;
    return in_range<Number>(key, *value, lowest, highest);
  }

  /// For a value in or under the field `key`.
  template <class Value>
  Value convert(const std::string& key, const Json& value) const {
    return blaming(key, [&] { return json_value<Value>(value, prefix_ + key); });
  }

  template <class Number>
  Number in_range(const std::string& key, const Json& value, double lowest, double highest) const {
    const auto number = convert<double>(key, value);
    if (number < lowest || number > highest) {
      refuse(key, message("must be from ", lowest, " to ", highest, ", not ", number));
    }
    return convert<Number>(key, value);
  }

  /// For a feature that is not supported: accepts only the values that leave it off.
  void allow_only(const std::string& key, const std::vector<Json>& harmless) {
    const Json* value = find(key);
    if (value == nullptr || std::ranges::contains(harmless, *value)) return;
    refuse(key, "is not supported, except as " + to_text(harmless[0]), "unsupported_value");
  }

  /// Call it last.
  void refuse_unread() const {
    for (const auto& field : object_.items()) {
      if (field.value().is_null() || known_.contains(field.key())) continue;
      refuse(field.key(), "is not supported", "unsupported_parameter");
    }
  }

  [[noreturn]] void refuse(const std::string& key, const std::string& complaint,
                           const char* code = "") const {
    throw ApiError(400, "'" + prefix_ + key + "' " + complaint, code, prefix_ + key);
  }

  /// Runs `read`, and lays a complaint of the library's at the field `key`.
  template <class Read>
  auto blaming(const std::string& key, const Read& read) const -> decltype(read()) {
    try {
      return read();
    } catch (const Error& error) {
      throw ApiError(400, error.what(), "", prefix_ + key);
    }
  }

 private:
  const Json& object_;
  std::string prefix_;
  std::set<std::string> known_;
};

}  // namespace tinylm::serve
