// Draws a run's losses as SVG.
#pragma once

#include <span>
#include <string>

#include "loss_chart.hpp"
#include "tinylm/tinylm.hpp"

namespace tinylm {

/// There must be a loss.
inline std::string plot_losses(std::span<const LoggedLoss> losses, const TrainProgress& progress) {
  constexpr Pen blue = {"#0072b2"}, orange = {"#d55e00"}, dashed = {"#666", 1, true};
  const LossCurves curves(losses);
  LossRange range = {progress.baseline_loss.value_or(curves.training[0].loss)};
  range.include(curves);
  LossChart chart(losses.back().step, range);

  chart.add_curve(curves.training, blue);
  chart.add_legend(LossChart::left, 20, blue, "training");
  if (const auto baseline = progress.baseline_loss) {
    chart.add_level(*baseline, dashed);
    chart.add_legend(LossChart::left + 240, 20, dashed,
                     message("baseline ", LossChart::rounded(*baseline), " (guessing by frequency)"));
  }
  if (!curves.validation.empty()) {
    chart.add_curve(curves.validation, orange);
    chart.add_legend(LossChart::left + 120, 20, orange, "validation");
  }
  for (const LossPoint& point : curves.validation) {
    if (point.step == static_cast<double>(progress.best_step))
      chart.mark(point, message("best ", LossChart::rounded(point.loss)));
  }
  return chart.svg();
}

}  // namespace tinylm
