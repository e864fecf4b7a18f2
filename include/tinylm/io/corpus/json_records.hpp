// Reads the records of a JSON or JSON Lines file one at a time, so that its size does not matter.
#pragma once

#include <algorithm>
#include <istream>
#include <optional>
#include <streambuf>
#include <string>
#include <string_view>
#include <utility>

#include "tinylm/io/json/file.hpp"
#include "tinylm/io/text_file.hpp"

namespace tinylm::detail {

/// A file is any number of records and lists of records, which covers both formats under either name.
/// The JSON parser reads each record from this stream buffer; only the lists' commas are read here.
class JsonRecords : private std::streambuf {
 public:
  explicit JsonRecords(TextReader& text) : text_(text) {}

  /// Calls `visit` with each record until it returns false, and puts the record's place before any
  /// InputError.
  template <class Visit>
  void for_each(const Visit& visit) {
    if (!is_at_end()) refuse_failed_download(block_, text_.name());
    while (!is_at_end()) {
      if (!take('[')) {
        if (!read_record(0, visit)) return;
      } else if (!take(']')) {
        Index number = 0;
        do {
          if (!read_record(++number, visit)) return;
        } while (take(','));
        if (!take(']')) refuse(place(number, line()), "expected ',' or ']' after it");
      }
    }
  }

  /// For `visit` to ask: whether the file is that one object and no more.
  bool is_only_record() const { return is_only_record_; }

 private:
  template <class Visit>
  bool read_record(Index number, const Visit& visit) {
    skip_space();
    const Index first_line = line();
    limits_.emplace();
    record_bytes_ = 0;
    nlohmann::json record;
    try {
      stream_ >> record;
      catch_up();
    } catch (const nlohmann::json::exception& error) {
      // Without the parser's own line number, which counts from the record's start.
      const std::string reason = json_error_reason(error);
      const std::size_t colon = reason.find(": ");
      const char* hint =
          reason.ends_with("invalid literal") ? "; JSON has no NaN, None or single quotes" : "";
      refuse(place(number, first_line), reason.substr(colon == std::string::npos ? 0 : colon + 2) + hint);
    } catch (const FileError& error) {
      throw FileError(place(number, first_line), ": ", error.what());
    }
    limits_.reset();
    is_only_record_ = ++records_ == 1 && number == 0 && is_at_end();
    try {
      return visit(record);
    } catch (const InputError& error) {
      throw InputError(place(number, first_line), ": ", error.what());
    }
  }

  /// A record outside a list has number 0.
  std::string place(Index number, Index line) const {
    return message(text_.name(), number > 0 ? message(", record ", number) : "", ", line ", line);
  }

  [[noreturn]] void refuse(const std::string& place, std::string_view reason) const {
    if (block_.empty()) throw FileError(place, ": the file is truncated, and its JSON unfinished");
    throw FileError(place, ": not valid JSON: ", reason);
  }

  /// Returns the next character, and leaves it unread.
  int_type skip_space() {
    int_type next = sgetc();
    while (next == ' ' || next == '\n' || next == '\t' || next == '\r') next = snextc();
    return next;
  }

  bool is_at_end() { return skip_space() == traits_type::eof(); }
  bool take(char wanted) { return skip_space() == wanted && sbumpc() == wanted; }

  /// Counts what was read since the last call. At each block's end, it stops a record that is too large.
  void catch_up() {
    const std::string_view read(std::exchange(counted_, gptr()), gptr());
    line_ += std::ranges::count(read, '\n');
    if (!limits_) return;
    check_file_size(record_bytes_ += std::ssize(read), "the record");
    limits_->add(read, "the record");
  }

  /// The line of the next character.
  Index line() {
    catch_up();
    return line_;
  }

  int_type underflow() override {
    catch_up();
    block_ = text_.next_block();
    counted_ = block_.data();
    setg(block_.data(), block_.data(), block_.data() + block_.size());
    return block_.empty() ? traits_type::eof() : traits_type::to_int_type(block_[0]);
  }

  TextReader& text_;
  std::istream stream_{this};
  std::string block_;
  char* counted_ = nullptr;  // `line_` includes the line ends before this place in the block
  Index line_ = 1;
  std::optional<JsonLimits> limits_;  // inside a record
  Index record_bytes_ = 0, records_ = 0;
  bool is_only_record_ = false;
};

}  // namespace tinylm::detail
