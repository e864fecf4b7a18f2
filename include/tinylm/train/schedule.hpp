#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>

#include "tinylm/core/parts/checks.hpp"

namespace tinylm {

enum class Decay { none, cosine, linear };

/// The learning rate over a run: up in a line to `peak_rate`, then down to `final_rate`.
struct Schedule {
  double peak_rate = 3e-4;
  Decay decay = Decay::none;
  double final_rate = 0;
  double warmup_fraction = 0;              // of the run
  std::optional<Index> warmup_steps = {};  // in place of the fraction
  double hold_fraction = 0;                // of the steps after the warm-up, spent at the peak

  void validate() const {
    check_positive("learning rate", peak_rate);
    check_not_negative("final learning rate", final_rate);
    check_fraction("warm-up fraction", warmup_fraction);
    check_fraction("hold fraction", hold_fraction);
    check_count("warm-up steps", warmup_steps.value_or(0), 0);
  }

  /// For step 0 to steps − 1. It is never zero, since that would waste the step.
  double rate(Index step, Index steps) const {
    const auto now = static_cast<double>(step);
    const auto end = static_cast<double>(steps);
    const double warmup =
        warmup_steps ? static_cast<double>(*warmup_steps) : std::floor(warmup_fraction * end);
    if (now < warmup) return peak_rate * (now + 1) / warmup;
    if (decay == Decay::none) return peak_rate;

    const double decay_start = warmup + hold_fraction * (end - warmup);
    const double progress = std::clamp((now - decay_start) / std::max(end - decay_start, 1.0), 0.0, 1.0);
    const double height =
        decay == Decay::cosine ? (1 + std::cos(std::numbers::pi * progress)) / 2 : 1 - progress;
    const double lowest = std::min(final_rate, peak_rate);
    return lowest + (peak_rate - lowest) * height;
  }
};

}  // namespace tinylm
