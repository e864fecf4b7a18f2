// Shows training on standard error: a bar that redraws itself on a terminal, and plain lines anywhere else.
#pragma once

#include <cmath>
#include <cstdio>
#include <string>

#include "process.hpp"
#include "tinylm/tinylm.hpp"

namespace tinylm {

class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  void show_step(const TrainProgress& progress) {
    loss_sum_ += progress.loss;
    ++losses_;
    if (first_step_ == 0) {
      first_step_ = progress.step;
      first_seconds_ = progress.seconds;
    }
    const bool is_due = progress.seconds - shown_at_ >= (is_terminal_ ? 0.1 : 5);
    if (!is_due && progress.step < progress.steps) return;

    const auto done = static_cast<double>(progress.step);
    const auto all = static_cast<double>(progress.steps);
    const double step_seconds =
        (progress.seconds - first_seconds_) / std::max(done - static_cast<double>(first_step_), 1.0);
    const long left = std::lround((all - done) * step_seconds);
    erase();
    if (is_terminal_)
      std::fprintf(stderr, "[%-16s] ", std::string(std::lround(16 * done / all), '#').c_str());
    std::fprintf(stderr, "step %td/%td  loss %.3f  %.0f tokens/s  %ld:%02ld left%s", progress.step,
                 progress.steps, loss_sum_ / losses_, progress.tokens_per_second, left / 60, left % 60,
                 is_terminal_ ? "" : "\n");
    shown_at_ = progress.seconds;
    loss_sum_ = losses_ = 0;
  }

  void show_evaluation(const TrainProgress& progress) const {
    erase();
    std::fprintf(stderr, "step %td  validation loss %.4f  perplexity %.1f%s\n", progress.step,
                 *progress.valid_loss, std::exp(*progress.valid_loss),
                 progress.best_step == progress.step ? "  (best, saved)" : "");
  }

  void erase() const {
    if (is_terminal_) std::fputs("\r\033[K", stderr);
  }

 private:
  bool is_terminal_ = errors_go_to_terminal();
  double loss_sum_ = 0;  // since the last line, which is steadier than one batch
  double losses_ = 0;
  double shown_at_ = 0;
  Index first_step_ = 0;
  double first_seconds_ = 0;
};

}  // namespace tinylm
