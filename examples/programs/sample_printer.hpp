// Prints samples one after another while they are generated together.
#pragma once

#include <iostream>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "program.hpp"
#include "tinylm/tinylm.hpp"

namespace tinylm {

/// Streams the earliest unfinished sample. The later ones catch up when their turn comes.
class SamplePrinter {
 public:
  /// Each sample follows `heading` and `prompt`. With `in_rows`, each line of verse gets a row.
  SamplePrinter(std::string heading, std::string prompt, bool in_rows,
                const std::vector<std::shared_ptr<Sequence>>& samples)
      : heading_(std::move(heading)), prompt_(std::move(prompt)), in_rows_(in_rows), samples_(samples) {}

  void print_news() {
    for (; current_ < samples_.size(); ++current_, printed_ = 0, is_begun_ = false) {
      std::string_view text = samples_[current_]->result().text;
      const std::string rows = in_rows_ ? in_rows(prompt_ + std::string(text)) : "";
      if (in_rows_) text = rows;
      if (!std::exchange(is_begun_, true))
        std::cout << (current_ > 0 ? "\n" : "") << heading_ << (in_rows_ ? "" : prompt_);
      std::cout << text.substr(printed_);
      printed_ = text.size();
      if (!samples_[current_]->is_finished()) break;
      std::cout << '\n';
    }
    if (since_flush_.seconds() < 0.005 && current_ < samples_.size())
      return;  // a write for each token would slow a small model down
    flush_output();
    since_flush_ = {};
  }

 private:
  std::string heading_, prompt_;
  bool in_rows_;
  const std::vector<std::shared_ptr<Sequence>>& samples_;
  std::size_t current_ = 0;
  std::size_t printed_ = 0;
  bool is_begun_ = false;
  Stopwatch since_flush_;
};

}  // namespace tinylm
