// The parts of a drawing of losses by step, as SVG: axes, curves and a legend.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "svg.hpp"
#include "tinylm/run/parts/log.hpp"

namespace tinylm {

struct LossPoint {
  double step = 0, loss = 0;
};

struct LossCurves {
  std::vector<LossPoint> training, validation;

  /// One batch's loss is noisy, so a point of `training` is the mean of its share of the steps.
  explicit LossCurves(std::span<const LoggedLoss> losses, Index most_points = 250) {
    const std::size_t share = ceil_div(std::ssize(losses), most_points);
    for (std::size_t first = 0; first < losses.size(); first += share) {
      const auto part = losses.subspan(first, std::min(share, losses.size() - first));
      const auto count = static_cast<double>(part.size());
      LossPoint& mean = training.emplace_back();
      for (const auto& [step, of_batch, held_out] : part) {
        mean = {mean.step + static_cast<double>(step) / count, mean.loss + of_batch / count};
        if (held_out) validation.push_back({static_cast<double>(step), *held_out});
      }
    }
  }
};

/// The losses that a chart must have room for.
struct LossRange {
  double lowest, highest = lowest;

  void include(const LossCurves& curves, double from_step = 0) {
    for (const auto* points : {&curves.training, &curves.validation}) {
      for (const auto& [step, loss] : *points) {
        lowest = std::min(lowest, loss);
        if (step >= from_step) highest = std::max(highest, loss);
      }
    }
  }
};

struct Pen {
  const char* colour;
  double width = 1.5;
  bool is_dashed = false;
  double opacity = 1;
};

class LossChart {
 public:
  static constexpr double left = 64, right = 730, top = 44, bottom = 368;

  /// Draws the axes. A curve that rises above them is cut off.
  LossChart(Index last_step, LossRange range)
      : steps_(0, static_cast<double>(std::max<Index>(last_step, 8)), left, right),
        losses_(range.lowest,
                std::max(range.highest, range.lowest + 0.01 * std::max(1.0, range.lowest / 100)), bottom,
                top) {
    constexpr Pen grid = {"#e4e4e4", 1};
    for (int i = 0; i <= losses_.intervals; ++i) {
      const double y = losses_.place(losses_.tick(i));
      body_ += line(left, y, right, y, grid) + label(left - 8, y + 4, "end", message(losses_.tick(i)));
    }
    for (int i = 0; i <= steps_.intervals; ++i) {
      const double x = steps_.place(steps_.tick(i));
      body_ += line(x, top, x, bottom, grid) +
               label(x, bottom + 18, "middle", message(std::llround(steps_.tick(i))));
    }
    body_ += label((left + right) / 2, bottom + 40, "middle", "step") + "<g transform=\"rotate(-90)\">" +
             label(-(top + bottom) / 2, 20, "middle", "loss, in nats a token") + "</g>\n";
  }

  static double rounded(double value) { return std::round(value * 100) / 100; }

  /// A few points get a dot each, so that even a single one shows.
  void add_curve(std::span<const LossPoint> points, Pen pen) {
    std::string places, dots;
    for (const LossPoint& point : points) {
      places += message(steps_.place(point.step), ",", losses_.place(point.loss), " ");
      if (points.size() <= 40) dots += circle(point, 2 * pen.width, pen.colour, pen.colour);
    }
    body_ += message("<g clip-path=\"url(#chart)\" opacity=\"", pen.opacity, R"("><polyline fill="none" )",
                     stroke(pen), R"( points=")", places, "\"/>\n", dots, "</g>\n");
  }

  void add_level(double loss, Pen pen) {
    body_ += line(left, losses_.place(loss), right, losses_.place(loss), pen);
  }

  /// A ring around `point`, with `words` above it.
  void mark(LossPoint point, std::string_view words) {
    const double x = std::clamp(steps_.place(point.step), left + 40, right - 20);
    body_ += circle(point, 7, "none", "black") + label(x, losses_.place(point.loss) - 14, "middle", words);
  }

  /// At a place in pixels. The drawing grows downwards to hold it.
  void add_legend(double x, double y, Pen pen, std::string_view words) {
    body_ += message("<g opacity=\"", pen.opacity, "\">", line(x, y, x + 24, y, pen), "</g>",
                     label(x + 30, y + 4, "start", words));
    height_ = std::max(height_, y + 20);
  }

  std::string svg() const {
    return message(R"(<svg xmlns="http://www.w3.org/2000/svg" width="760" height=")", height_,
                   R"(" viewBox="0 0 760 )", height_, R"(" font-family="sans-serif" font-size="13">)",
                   "\n<title>Loss by step</title>\n", R"(<clipPath id="chart"><rect y=")", top - 4,
                   R"(" width="760" height=")", bottom - top + 8, "\"/></clipPath>\n",
                   R"(<rect width="760" height=")", height_, "\" fill=\"white\"/>\n", body_, "</svg>\n");
  }

 private:
  /// Maps values to pixels, from one tick to another. Ticks are 1, 2 or 5 times a power of ten apart.
  struct Axis {
    Axis(double lowest, double highest, double start, double end) : start(start), end(end) {
      const double least = (highest - lowest) / 8, power = std::pow(10, std::floor(std::log10(least)));
      spacing = power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
      first = std::floor(lowest / spacing) * spacing;
      intervals = static_cast<int>(std::ceil((highest - first) / spacing));
    }

    double tick(int i) const { return first + i * spacing; }
    double place(double value) const {
      return rounded(start + (value - first) / (intervals * spacing) * (end - start));
    }

    double start = 0, end = 0, first = 0, spacing = 1;
    int intervals = 1;
  };

  static std::string stroke(Pen pen) {
    return message(R"(stroke=")", pen.colour, R"(" stroke-width=")", pen.width,
                   pen.is_dashed ? R"(" stroke-dasharray="6 4")" : "\"");
  }

  static std::string line(double x1, double y1, double x2, double y2, Pen pen) {
    return message(R"(<path d="M)", x1, " ", y1, "L", x2, " ", y2, "\" ", stroke(pen), "/>\n");
  }

  static std::string label(double x, double y, const char* anchor, std::string_view words) {
    return message(R"(<text x=")", x, R"(" y=")", y, R"(" text-anchor=")", anchor, "\">", escape_svg(words),
                   "</text>\n");
  }

  std::string circle(LossPoint point, double radius, const char* fill, const char* edge) const {
    return message(R"(<circle cx=")", steps_.place(point.step), R"(" cy=")", losses_.place(point.loss),
                   R"(" r=")", radius, R"(" fill=")", fill, R"(" stroke=")", edge, "\"/>\n");
  }

  Axis steps_, losses_;
  std::string body_;
  double height_ = 420;
};

}  // namespace tinylm
