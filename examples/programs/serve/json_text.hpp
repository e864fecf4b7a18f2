// Large JSON, built as text. As a tree of Json values it would take ten times the memory.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "api_error.hpp"

namespace tinylm::serve {

class JsonText {
 public:
  /// A list or an object, which may then grow.
  explicit JsonText(const Json& start = Json::array()) : text_(to_text(start)) {}

  void add_item(const Json& item) { insert("", to_text(item)); }
  void add_item(const JsonText& item) { insert("", item.text_); }
  void add_field(const char* key, const JsonText& value) { insert(to_text(key) + ':', value.text_); }

  std::string release() && { return std::move(text_); }

 private:
  void insert(std::string_view label, std::string_view value) {
    const char closing = text_.back();
    text_.pop_back();
    text_.append(text_.size() > 1 ? "," : "").append(label).append(value).push_back(closing);
  }

  std::string text_;
};

}  // namespace tinylm::serve
