// Several runs' losses, read from their logs and drawn together.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <iomanip>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "loss_chart.hpp"
#include "tinylm/io/model_files.hpp"

namespace tinylm {

/// A run, finished or not.
struct ComparedRun {
  std::string name;
  std::vector<LoggedLoss> losses;  // never empty
  std::optional<LoggedLoss> best;  // by validation loss

  explicit ComparedRun(const std::string& folder) : name(folder) {
    const auto file = std::filesystem::path(folder) / log_file;
    if (std::error_code absent; !is_regular_file(file, absent))
      throw FileError(folder, " is not the folder of a run: it has no ", log_file);
    LossLog log(file);
    log.read_losses(Index{1} << 40);
    losses = log.losses();
    if (losses.empty()) throw FileError(file.string(), " holds no step");
    const auto is_a_loss = [](double loss) { return loss > -1 && loss < 1e38; };
    for (Index last = -1; const LoggedLoss& loss : losses) {
      if (loss.step <= last || !is_a_loss(loss.training) || !is_a_loss(loss.validation.value_or(0)))
        throw FileError(file.string(), " is damaged at step ", loss.step);
      if (loss.validation && (!best || *loss.validation < *best->validation)) best = loss;
      last = loss.step;
    }
  }

  std::string outcome() const {
    if (!best) return "no validation loss";
    return message("best validation loss ", std::fixed, std::setprecision(3), *best->validation, " at step ",
                   best->step);
  }
};

/// The end of a path that is too long for the legend.
inline std::string shortened(std::string_view path) {
  constexpr std::size_t most_bytes = 42;
  if (path.size() <= most_bytes) return std::string(path);
  path.remove_prefix(path.size() - most_bytes);
  while (!path.empty() && (path.front() & 0xC0) == 0x80) path.remove_prefix(1);
  return "…" + std::string(path);
}

inline std::string plot_comparison(std::span<const ComparedRun> runs) {
  // Okabe and Ito's colours, which the colour-blind can tell apart, without their yellow.
  constexpr std::array colours = {"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000"};
  check_count("the number of runs", std::ssize(runs), 1, 2 * std::ssize(colours));
  const auto pen_of = [&](std::size_t run) {
    return Pen{colours[run % colours.size()], 2, run >= colours.size()};
  };
  const auto faint = [](Pen pen) { return Pen{pen.colour, 1, pen.is_dashed, 0.55}; };

  std::vector<LossCurves> curves;
  LossRange range = {runs[0].losses.back().training};
  Index last_step = 0;
  for (const ComparedRun& run : runs) {
    // The first steps' losses can be so large that all the rest would be one flat line.
    const LossCurves& added = curves.emplace_back(run.losses, 100);
    range.include(added, added.training.back().step / 20);
    last_step = std::max(last_step, run.losses.back().step);
  }

  LossChart chart(last_step, range);
  chart.add_legend(LossChart::left, 20, faint({"#666"}), "training");
  chart.add_legend(LossChart::left + 120, 20, {"#666", 2}, "validation");
  for (std::size_t i = 0; i < runs.size(); ++i) chart.add_curve(curves[i].training, faint(pen_of(i)));
  for (std::size_t i = 0; i < runs.size(); ++i) {
    if (runs[i].best) chart.add_curve(curves[i].validation, pen_of(i));
    chart.add_legend(LossChart::left, LossChart::bottom + 62 + 20 * static_cast<double>(i), pen_of(i),
                     shortened(runs[i].name) + ": " + runs[i].outcome());
  }
  return chart.svg();
}

}  // namespace tinylm
