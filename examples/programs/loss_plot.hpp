// Draws a run's losses as SVG. It writes only numbers and its own words, so nothing needs escaping.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "library.hpp"

namespace tinylm {

class LossPlot {
 public:
  /// There must be a loss.
  LossPlot(std::span<const LoggedLoss> losses, const TrainProgress& progress) : progress_(progress) {
    // One batch's loss is noisy, so a point is the mean of its share of the steps.
    const std::size_t share = ceil_div(std::ssize(losses), most_points);
    for (std::size_t first = 0; first < losses.size(); first += share) {
      const auto part = losses.subspan(first, std::min(share, losses.size() - first));
      const auto count = static_cast<double>(part.size());
      Point& mean = training_.emplace_back();
      for (const auto& [step, training, validation] : part) {
        mean = {mean.step + static_cast<double>(step) / count, mean.loss + training / count};
        if (validation) validation_.push_back({static_cast<double>(step), *validation});
      }
    }
    double lowest = progress.baseline_loss.value_or(training_[0].loss), highest = lowest;
    for (const auto* points : {&training_, &validation_}) {
      for (const Point& point : *points) {
        lowest = std::min(lowest, point.loss);
        highest = std::max(highest, point.loss);
      }
    }
    steps_ = Axis(0, static_cast<double>(std::max<Index>(losses.back().step, 8)), left, right);
    losses_ = Axis(lowest, std::max(highest, lowest + 0.01), bottom, top);
  }

  std::string svg() const {
    std::string body = axes() + curve(training_, blue) + legend(0, blue, "training");
    if (const auto baseline = progress_.baseline_loss) {
      const std::string dashed = message(grey, R"(" stroke-dasharray="6 4)");
      body += line(left, losses_.place(*baseline), right, losses_.place(*baseline), dashed) +
              legend(2, dashed, message("baseline ", rounded(*baseline), " (guessing by frequency)"));
    }
    if (!validation_.empty()) body += curve(validation_, orange) + legend(1, orange, "validation");
    for (const Point& point : validation_) {
      if (point.step == static_cast<double>(progress_.best_step)) body += mark_best(point);
    }
    return message(
        R"(<svg xmlns="http://www.w3.org/2000/svg" width="760" height="420" viewBox="0 0 760 420")",
        R"( font-family="sans-serif" font-size="13">)", "\n<title>Loss by step</title>\n",
        R"(<rect width="760" height="420" fill="white"/>)", "\n", body, "</svg>\n");
  }

 private:
  static constexpr Index most_points = 250;
  static constexpr double left = 64, right = 730, top = 44, bottom = 368;
  static constexpr const char *blue = "#0072b2", *orange = "#d55e00", *grey = "#666";

  struct Point {
    double step = 0, loss = 0;
  };

  /// Maps values to pixels, from one tick to another. Ticks are 1, 2 or 5 times a power of ten apart.
  struct Axis {
    Axis() = default;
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

  static double rounded(double value) { return std::round(value * 100) / 100; }

  static std::string line(double x1, double y1, double x2, double y2, const std::string& stroke) {
    return message(R"(<path d="M)", x1, " ", y1, "L", x2, " ", y2, R"(" stroke=")", stroke, "\"/>\n");
  }

  static std::string label(double x, double y, const char* anchor, const std::string& words) {
    return message(R"(<text x=")", x, R"(" y=")", y, R"(" text-anchor=")", anchor, "\">", words, "</text>\n");
  }

  static std::string legend(int place, const std::string& stroke, const std::string& name) {
    const double x = left + 120 * place;
    return line(x, 20, x + 24, 20, stroke + R"(" stroke-width="2)") + label(x + 30, 24, "start", name);
  }

  std::string axes() const {
    std::string text;
    for (int i = 0; i <= losses_.intervals; ++i) {
      const double y = losses_.place(losses_.tick(i));
      text += line(left, y, right, y, "#e4e4e4") + label(left - 8, y + 4, "end", message(losses_.tick(i)));
    }
    for (int i = 0; i <= steps_.intervals; ++i) {
      const double x = steps_.place(steps_.tick(i));
      text += line(x, top, x, bottom, "#e4e4e4") +
              label(x, bottom + 18, "middle", message(std::llround(steps_.tick(i))));
    }
    return text + label((left + right) / 2, bottom + 40, "middle", "step") + "<g transform=\"rotate(-90)\">" +
           label(-(top + bottom) / 2, 20, "middle", "loss, in nats a token") + "</g>\n";
  }

  /// A few points get a dot each, so that even a single one shows.
  std::string curve(const std::vector<Point>& points, const char* colour) const {
    std::string places, dots;
    for (const Point& point : points) {
      places += message(steps_.place(point.step), ",", losses_.place(point.loss), " ");
      if (points.size() <= 40) dots += circle(point, 3, colour, colour);
    }
    return message(R"(<polyline fill="none" stroke-width="1.5" stroke=")", colour, R"(" points=")", places,
                   "\"/>\n", dots);
  }

  std::string circle(Point point, int radius, const char* fill, const char* stroke) const {
    return message(R"(<circle cx=")", steps_.place(point.step), R"(" cy=")", losses_.place(point.loss),
                   R"(" r=")", radius, R"(" fill=")", fill, R"(" stroke=")", stroke, "\"/>\n");
  }

  std::string mark_best(Point best) const {
    const double x = std::clamp(steps_.place(best.step), left + 40, right - 20);
    return circle(best, 7, "none", "black") +
           label(x, losses_.place(best.loss) - 14, "middle", message("best ", rounded(best.loss)));
  }

  TrainProgress progress_;
  std::vector<Point> training_, validation_;
  Axis steps_, losses_;
};

}  // namespace tinylm
