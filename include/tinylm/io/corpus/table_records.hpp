// Reads the rows of a CSV or TSV file as records, a row at a time. Cells are quoted as in RFC 4180.
#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tinylm/io/corpus/record_text.hpp"
#include "tinylm/io/json/file.hpp"
#include "tinylm/io/text_file.hpp"

namespace tinylm::detail {

class TableRecords {
 public:
  /// `field` names the column with the text, if it has none of the usual names.
  TableRecords(TextReader& text, FileKind kind, std::string field)
      : text_(text),
        field_(std::move(field)),
        is_tsv_(kind == FileKind::tsv),
        separator_(is_tsv_ ? '\t' : ',') {}

  /// The header as a record with empty cells; null if there is none.
  nlohmann::json blank_record() {
    nlohmann::json record;
    if (!read_header()) return record;
    for (const std::string& name : columns_) record[name] = "";
    return record;
  }

  /// Calls `visit` with each row after the header until it returns false, and puts the row's place before any
  /// InputError.
  template <class Visit>
  void for_each(const Visit& visit) {
    if (!read_header()) return;
    while (read_row()) {
      if (cells_.size() != columns_.size()) {
        throw FileError(place(), ": the row has ", cells_.size(), " cells and the header ", columns_.size(),
                        "; a cell that holds the separator or a line break needs double quotes");
      }
      nlohmann::json record;
      for (std::size_t i = 0; i < cells_.size(); ++i) record[columns_[i]] = std::move(cells_[i]);
      try {
        if (!visit(record)) return;
      } catch (const InputError& error) {
        throw InputError(place(), ": ", error.what());
      }
    }
  }

 private:
  static constexpr int end_of_file = -1;

  /// A spreadsheet separates by comma, semicolon or tab, as its locale likes. The header's first one tells.
  bool read_header() {
    if (peek(0) != end_of_file) refuse_failed_download(buffer_, text_.name());
    if (buffer_.starts_with("sep=") && peek(5) == '\n') {  // Excel's own note of it
      separator_ = buffer_[4];
      advance(6);
    } else if (separator_ == ',') {
      separator_ = first_separator();
    }
    if (!read_row()) return false;
    skips_spaces_ =
        cells_.size() > 1 && std::all_of(cells_.begin() + 1, cells_.end(),
                                         [](const std::string& cell) { return cell.starts_with(' '); });
    for (const std::string& cell : cells_) columns_.push_back(column_name(cell));
    for (const std::string& name : columns_) {
      if (is_text_field(name, field_) && std::ranges::count(columns_, name) > 1)
        throw FileError(place(), ": the header has two columns named '", name, "'");
    }
    return true;
  }

  char first_separator() {
    bool is_quoted = false, has_begun = false;
    for (std::size_t at = 0; peek(at) != end_of_file && (peek(at) != '\n' || !has_begun); ++at) {
      const char next = static_cast<char>(peek(at));
      is_quoted = is_quoted != (next == '"');
      if (!is_quoted && (next == ',' || next == ';' || next == '\t')) return next;
      has_begun = has_begun || (next != '\n' && next != ' ');
    }
    return separator_;
  }

  /// Letter case and spaces around a name do not matter.
  std::string column_name(std::string_view cell) const {
    while (cell.starts_with(' ')) cell.remove_prefix(1);
    while (cell.ends_with(' ')) cell.remove_suffix(1);
    const std::string lower = ascii_lower_case(cell);
    if (!field_.empty() && lower == ascii_lower_case(field_)) return field_;
    return is_text_field(lower, "") ? lower : std::string(cell);
  }

  /// The next row that is not blank, without empty cells past the header's.
  bool read_row() {
    while (peek(0) != end_of_file) {
      row_line_ = line_;
      cells_.clear();
      for (bool has_more = true; has_more;) {
        check_count_of_cells();
        cells_.push_back(read_cell());
        has_more = peek(0) == separator_;
        if (peek(0) != end_of_file) advance(1);
      }
      if (std::ranges::all_of(cells_, is_blank)) continue;
      while (cells_.size() > columns_.size() && cells_.back().empty()) cells_.pop_back();
      return true;
    }
    return false;
  }

  void check_count_of_cells() const {
    if (std::ssize(cells_) < JsonLimits::most_values_in_a_file) return;
    throw FileError(place(), ": the row has more than ", JsonLimits::most_values_in_a_file, " cells");
  }

  /// Stops before the separator or the line's end. Most TSV files quote nothing, so a quote there may be
  /// text.
  std::string read_cell() {
    while (skips_spaces_ && peek(0) == ' ') advance(1);
    std::size_t length = 0;
    while (peek(length) == ' ') ++length;
    if (peek(length) == '"' && (length == 0 || !is_tsv_)) {
      if (std::optional<std::string> cell = read_quoted(length + 1)) return *std::move(cell);
      if (!is_tsv_ && length == 0) {
        throw FileError(place(), ": a quoted cell is not closed, or goes on after its closing quote; ",
                        "a quote inside one is written twice");
      }
    }
    while (!ends_cell(peek(length))) ++length;
    std::string cell = buffer_.substr(next_, length);
    advance(length);
    return cell;
  }

  std::optional<std::string> read_quoted(std::size_t at) {
    std::string cell;
    // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): || fixes the order
    for (; peek(at) != '"' || peek(++at) == '"'; ++at) {  // two quotes stand for one
      if (peek(at) == end_of_file) return std::nullopt;
      cell += static_cast<char>(peek(at));
    }
    while (peek(at) == ' ') ++at;
    if (!ends_cell(peek(at)) || (is_tsv_ && spans_whole_rows(cell))) return std::nullopt;
    advance(at);
    return cell;
  }

  /// Whether each line break in it would end a full row, so that its two quotes belong to the text of two
  /// rows.
  bool spans_whole_rows(std::string_view cell) const {
    std::size_t cells = cells_.size() + 1, breaks = 0;
    for (const char byte : cell) {
      cells += byte == separator_ ? 1 : 0;
      if (byte != '\n') continue;
      if (std::exchange(cells, 1) != columns_.size()) return false;
      ++breaks;
    }
    return breaks > 0 && columns_.size() > 1;
  }

  bool ends_cell(int byte) const { return byte == separator_ || byte == '\n' || byte == end_of_file; }

  /// The byte that lies `ahead` of the next one.
  int peek(std::size_t ahead) {
    while (next_ + ahead >= buffer_.size()) {
      const std::string block = text_.next_block();
      if (block.empty()) return end_of_file;
      check_file_size(static_cast<Index>(ahead), place() + ": a cell");
      buffer_.erase(0, std::exchange(next_, 0)).append(block);
    }
    return static_cast<unsigned char>(buffer_[next_ + ahead]);
  }

  void advance(std::size_t bytes) {
    line_ += std::ranges::count(std::string_view(buffer_).substr(next_, bytes), '\n');
    next_ += bytes;
  }

  std::string place() const { return message(text_.name(), ", line ", row_line_); }

  TextReader& text_;
  std::string field_;
  bool skips_spaces_ = false;  // after a separator, if the header has them too
  bool is_tsv_;
  char separator_;
  std::string buffer_;
  std::size_t next_ = 0;  // in the buffer
  Index line_ = 1, row_line_ = 1;
  std::vector<std::string> columns_, cells_;
};

}  // namespace tinylm::detail
