// Cuts a Jinja source into text and tags, with white space as transformers' settings leave it. It runs
// nothing.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/generate/chat/strip.hpp"
#include "tinylm/text/unicode/code_points.hpp"

namespace tinylm::detail {

/// Names, numbers and signs. A string is a double quote and then its value.
using JinjaWords = std::vector<std::string>;

struct JinjaPart {
  enum class Kind { text, output, statement };  // the last two are {{ ... }} and {% ... %}
  Kind kind;
  std::string text = {};
  JinjaWords words = {};
};

class JinjaLexer {
 public:
  explicit JinjaLexer(std::string_view source) {
    for (std::size_t at = 0; at < source.size(); ++at) {
      if (source.substr(at, 2) != "\r\n") source_ += source[at] == '\r' ? '\n' : source[at];
    }
    if (source_.ends_with('\n')) source_.pop_back();
  }

  /// Nothing for a source that is malformed, or that holds a raw block or a rare escape.
  std::optional<std::vector<JinjaPart>> parts() && {
    rest_ = source_;
    for (read_text(); !rest_.empty(); read_text()) {
      if (!read_tag()) return std::nullopt;
    }
    return std::move(parts_);
  }

 private:
  std::string_view take(std::size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool skip(std::string_view start) { return rest_.starts_with(start) && !take(start.size()).empty(); }

  void read_text() {
    const std::size_t start = source_.size() - rest_.size();
    std::size_t tag = rest_.find('{');
    while (tag != rest_.npos && rest_.substr(tag + 1, 1).find_first_of("{%#") == rest_.npos) {
      tag = rest_.find('{', tag + 1);
    }
    std::string_view text = take(tag);
    const std::string_view sign = rest_.size() > 2 ? rest_.substr(2, 1) : "";
    if (sign == "-") {
      text = strip_right(text);
    } else if (!rest_.empty() && rest_[1] != '{' && sign != "+") {  // Jinja's lstrip_blocks
      const std::size_t line = text.rfind('\n') + 1;
      const bool starts_a_line = line > 0 || start == 0 || source_[start - 1] == '\n';
      if (starts_a_line && strip_left(text.substr(line)).empty()) text = text.substr(0, line);
    }
    parts_.push_back({JinjaPart::Kind::text, std::string(text)});
  }

  bool read_tag() {
    const char kind = take(2)[1];
    if (!skip("-")) skip("+");
    if (kind == '#') {
      const std::size_t end = rest_.find("#}");
      if (end == rest_.npos) return false;
      take(end > 0 && (rest_[end - 1] == '-' || rest_[end - 1] == '+') ? end - 1 : end);
      return skip_end("#}");
    }
    JinjaWords words;
    for (int braces = 0;;) {
      rest_ = strip_left(rest_);
      if (braces == 0 && skip_end(kind == '{' ? "}}" : "%}")) break;
      std::optional<std::string> word = read_word();
      if (!word) return false;
      braces += (word == "{") - (word == "}");
      words.push_back(*std::move(word));
    }
    if (words.empty() || words[0] == "raw") return false;
    parts_.push_back({kind == '{' ? JinjaPart::Kind::output : JinjaPart::Kind::statement, "", words});
    return true;
  }

  bool skip_end(const std::string& end) {
    if (skip("-" + end)) {
      rest_ = strip_left(rest_);
      return true;
    }
    if (end == "}}") return skip(end);
    return skip("+" + end) || skip(end + "\n") || skip(end);  // Jinja's trim_blocks
  }

  std::optional<std::string> read_word() {
    if (rest_.empty()) return std::nullopt;
    if (rest_[0] == '"' || rest_[0] == '\'') return read_string();
    constexpr std::string_view of_names = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
    return std::string(take(std::max<std::size_t>(rest_.find_first_not_of(of_names), 1)));
  }

  std::optional<std::string> read_string() {
    const std::string_view quote = take(1);
    std::string word = "\"";
    while (!skip(quote)) {
      if (rest_.empty()) return std::nullopt;
      const std::optional<std::string> next = skip("\\") ? read_escape() : std::string(take(1));
      if (!next) return std::nullopt;
      word += *next;
    }
    return word;
  }

  std::optional<std::string> read_escape() {
    constexpr std::string_view letters = "nrt\\'\"", meanings = "\n\r\t\\'\"";
    const std::string_view letter = take(1);
    if (letter.empty()) return std::nullopt;
    if (const std::size_t at = letters.find(letter); at != letters.npos) return std::string(1, meanings[at]);
    const std::string_view digits = take(letter == "x" ? 2 : letter == "u" ? 4 : letter == "U" ? 8 : 0);
    std::uint32_t code = 0;
    const char* end = digits.data() + digits.size();
    if (digits.empty() || std::from_chars(end - digits.size(), end, code, 16).ptr != end) return std::nullopt;
    if (code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) return std::nullopt;
    return to_utf8(static_cast<char32_t>(code));
  }

  std::string source_;
  std::string_view rest_;
  std::vector<JinjaPart> parts_;
};

}  // namespace tinylm::detail
