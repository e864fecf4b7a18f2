// A CSV file of numbers that grows by a row for each step, and can be cut back to a checkpoint.
#pragma once

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/core/file.hpp"

namespace tinylm {

class StepTable {
 public:
  using Cell = std::optional<double>;

  /// Only `claim`, `restart_after` and `flush` need the right to write, and create a file that is missing.
  explicit StepTable(std::filesystem::path path) : path_(std::move(path)) {}

  /// False if another StepTable, in any process, has claimed this file. A claim ends with its holder.
  bool claim() { return file().claim(); }

  /// Calls visit(step, cells) for the whole rows up to `last_step`, and returns where they end in the file.
  template <class Visit>
  std::size_t read(Index last_step, const Visit& visit) const {
    const std::string text = std::filesystem::exists(path_) ? read_file(path_) : "";
    std::size_t start = text.find('\n') + 1;
    std::vector<Cell> cells;
    for (std::size_t end = 0; (end = text.find('\n', start)) != std::string::npos; start = end + 1) {
      parse_row(std::string_view(text).substr(start, end - start), cells);
      if (!cells[0] || *cells[0] > static_cast<double>(last_step)) break;
      visit(static_cast<Index>(*cells[0]), std::span<const Cell>(cells).subspan(1));
    }
    return start;
  }

  /// Forgets the rows after `step`: a run that was killed will compute them again.
  void restart_after(Index step, std::string_view columns) {
    const std::size_t kept = step == 0 ? 0 : read(step, [](Index, std::span<const Cell>) {});
    file();
    std::error_code error;
    std::filesystem::resize_file(path_, kept, error);
    if (error) throw FileError("cannot write ", path_.string(), ": ", error.message());
    unwritten_ = kept == 0 ? message("step,", columns, "\n") : "";
  }

  /// The row reaches the file at the next `flush`.
  void add(Index step, std::span<const Cell> cells) {
    unwritten_ += std::to_string(step);
    for (const Cell& cell : cells) {
      char digits[32] = {','};
      char* end = digits + 1;
      if (cell) end = std::to_chars(end, std::end(digits), *cell, std::chars_format::general, 7).ptr;
      unwritten_.append(digits, end);
    }
    unwritten_ += '\n';
  }

  void flush() {
    const std::string rows = std::exchange(unwritten_, "");
    file().write(std::as_bytes(std::span(rows)));
  }

 private:
  SystemFile& file() {
    return file_ ? *file_ : file_.emplace(path_, SystemFile::Mode::append, path_.string());
  }

  static void parse_row(std::string_view row, std::vector<Cell>& cells) {
    cells.clear();
    for (std::size_t start = 0, end = 0; start <= row.size(); start = end + 1) {
      end = std::min(row.find(',', start), row.size());
      // Unlike strtod it ignores the locale, and unlike from_chars every standard library has it.
      const auto cell = end > start ? nlohmann::json::parse(row.substr(start, end - start), nullptr, false)
                                    : nlohmann::json();
      cells.push_back(cell.is_number() ? Cell(cell.get<double>()) : Cell());
    }
  }

  std::filesystem::path path_;
  std::optional<SystemFile> file_;
  std::string unwritten_;
};

}  // namespace tinylm
