// The one way to read a user's text: corpora, prompts, blocklists and keys.
// It comes as UTF-8, with LF at each line's end and without byte-order marks. Text with a NUL is refused.
#pragma once

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "tinylm/core/file.hpp"
#include "tinylm/core/system/encoding.hpp"
#include "tinylm/io/json/small_file.hpp"
#include "tinylm/text/corpus/edition.hpp"
#include "tinylm/text/utf8.hpp"

namespace tinylm {
namespace detail {

/// Turns CRLF and CR into LF, and drops a byte-order mark at the start of any line: `cat` leaves them there.
inline void normalize_lines(std::string& text, Edition edition, bool starts_a_line = true) {
  if (edition != Edition::first) {
    for (std::size_t at = 0; (at = text.find('\r', at)) != text.npos; ++at) {
      if (text[at + 1] != '\n') text[at] = '\n';
    }
  }
  std::size_t kept = 0;
  for (std::string_view rest = text; !rest.empty(); starts_a_line = true) {
    std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
    rest.remove_prefix(line.size());
    if (starts_a_line) line = without_byte_order_mark(line);
    const bool crlf = line.ends_with("\r\n");
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it has its size
    std::string::traits_type::move(text.data() + kept, line.data(), line.size());
    kept += line.size() - (crlf ? 1 : 0);
    if (crlf) text[kept - 1] = '\n';
  }
  text.resize(kept);
}

inline bool has_forbidden_nul(std::string_view text, Edition edition) {
  return edition != Edition::first && text.find('\0') != text.npos;
}

inline std::string name_of_input(const std::filesystem::path& path) {
  return path == "-" ? "standard input" : path.string();
}

}  // namespace detail

/// Reads a file of any size, a block at a time.
class TextReader {
 public:
  static constexpr std::size_t block_bytes = 1 << 16;

  /// "-" is standard input. `encoding` is a name that iconv knows; without one, the user has no choice.
  explicit TextReader(const std::filesystem::path& path, std::optional<std::string> encoding = {},
                      Edition edition = Edition::latest)
      : name_(detail::name_of_input(path)), encoding_(std::move(encoding)), edition_(edition) {
    if (encoding_.value_or("UTF-8") != "UTF-8") converter_.emplace(*encoding_);
    if (path != "-") file_ = detail::open_for_reading(path);
  }

  /// For UTF-8 from anywhere else. `name` is what errors call it.
  TextReader(std::streambuf& stream, std::string name) : name_(std::move(name)), stream_(&stream) {}

  /// What errors call the file.
  const std::string& name() const { return name_; }

  /// Some more whole characters; none only at the end.
  std::string next_block() {
    std::string text;
    while (text.empty() && !has_ended_) {
      read_bytes();
      if (std::exchange(holds_return_, false)) text.push_back('\r');
      decode_into(text);
      holds_return_ = !has_ended_ && text.ends_with('\r');  // its LF may be in the next block
      if (holds_return_) text.pop_back();
      detail::normalize_lines(text, edition_, starts_a_line_);
    }
    starts_a_line_ = text.ends_with('\n');
    return text;
  }

  std::string read_all() {
    std::string text;
    for (std::string block; !(block = next_block()).empty(); text += block)
      detail::check_file_size(std::ssize(text) + std::ssize(block), name_);
    return text;
  }

 private:
  void read_bytes() {
    const std::size_t held = bytes_.size();
    bytes_.resize(held + block_bytes);
    const Index count = file_ ? file_->read_some(std::as_writable_bytes(std::span(bytes_)).subspan(held))
                              : stream_->sgetn(bytes_.data() + held, block_bytes);
    bytes_.resize(held + count);
    has_ended_ = count == 0;
  }

  /// The block's end may cut a character, so bytes that make no sense wait for the next.
  void decode_into(std::string& text) {
    constexpr std::size_t longest_character = 8;
    const std::size_t taken =
        converter_ ? converter_->convert(bytes_, text) : find_invalid_utf8(bytes_).value_or(bytes_.size());
    if (!converter_) text.append(bytes_, 0, taken);
    bytes_.erase(0, taken);
    offset_ += taken;
    const bool is_stuck = taken == 0 && bytes_.size() > (has_ended_ ? 0 : longest_character);
    if (is_stuck || (converter_ && find_invalid_utf8(text)))
      refuse(message("invalid ", encoding_.value_or("UTF-8"), " at byte ", offset_), "GB18030 or UTF-16");
    if (detail::has_forbidden_nul(text, edition_))
      refuse("it holds NUL characters, as UTF-16 does but no text", "UTF-16LE or UTF-16BE");
  }

  [[noreturn]] void refuse(const std::string& fault, const char* likely_encodings) const {
    if (converter_)
      throw InputError(name_, ": ", fault, "; all files must be in the one `encoding` that is named");
    if (!encoding_) throw InputError(name_, ": ", fault, "; save it as UTF-8");
    throw InputError(name_, ": ", fault,
                     "; if it is in another encoding, name that with `encoding` (such as ", likely_encodings,
                     "), and if it is compressed, unpack it");
  }

  std::string name_;
  std::optional<std::string> encoding_;
  Edition edition_ = Edition::latest;
  std::unique_ptr<SystemFile> file_;  // if null, the stream is read
  std::streambuf* stream_ = std::cin.rdbuf();
  std::optional<Utf8Converter> converter_;
  std::string bytes_;       // read, but not yet decoded
  std::size_t offset_ = 0;  // of those in the file
  bool has_ended_ = false;
  bool holds_return_ = false;
  bool starts_a_line_ = true;
};

/// All of a small text.
inline std::string read_text_file(const std::filesystem::path& path,
                                  std::optional<std::string> encoding = {}) {
  return TextReader(path, std::move(encoding)).read_all();
}

}  // namespace tinylm
