// Attention weights as SVG: a panel for each head, with a row for each token and a column for each that it
// draws on.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <string_view>

#include "svg.hpp"
#include "tinylm/tensor/tensor.hpp"
#include "tinylm/text/tokenizer.hpp"

namespace tinylm {

/// A token's text with its spaces and newlines visible. One that holds part of a character shows those bytes
/// in hexadecimal.
inline std::string token_label(std::string_view bytes) {
  std::string label;
  split_at_invalid_utf8(
      bytes,
      [&](std::string_view valid) {
        for (const char byte : valid)
          label += byte == ' ' ? "␣" : byte == '\n' ? "\\n" : std::string(1, byte);
      },
      [&](std::string_view byte) { label += message(std::hex, std::uppercase, byte[0] & 0xFF); });
  return label;
}

class AttentionPlot {
 public:
  /// The panels will stand in rows of `columns`.
  AttentionPlot(const Tokenizer& tokenizer, std::span<const TokenId> tokens, Index columns)
      : columns_(columns), side_(std::ssize(tokens) * cell) {
    for (Index i = 0; i < std::ssize(tokens); ++i)
      add_label(i, token_label(tokenizer.token_bytes(tokens[i])));
  }

  /// weights [tokens, tokens]
  void add_panel(std::string_view title, ConstView<float> weights) {
    const Index x = panel_count_ % columns_ * panel_width() + gap + label_room_;
    const Index y = legend_height + panel_count_ / columns_ * panel_height() + title_height;
    ++panel_count_;
    panels_ += message("<g transform='translate(", x, ",", y, ")'>\n<text y='-8' font-weight='bold'>",
                       escape_svg(title), "</text>\n<use xlink:href='#axes'/>\n<g fill='", ink, "'>");
    for (Index row = 0; row < weights.rows(); ++row) {
      for (Index col = 0; col <= row; ++col) {
        if (weights(row, col) >= faintest) panels_ += square(col * cell, row * cell, weights(row, col));
      }
      panels_ += '\n';
    }
    panels_ += "</g></g>\n";
  }

  std::string svg() const {
    const Index width = std::max(columns_ * panel_width() + gap, legend_width);
    const Index height = legend_height + ceil_div(panel_count_, columns_) * panel_height();
    return message(
        "<svg xmlns='http://www.w3.org/2000/svg' xmlns:xlink='http://www.w3.org/1999/xlink' width='", width,
        "' height='", height, "' viewBox='0 0 ", width, " ", height, "' font-size='", font_size,
        "' font-family='Noto Sans CJK SC, PingFang SC, Microsoft YaHei, sans-serif'>\n",
        "<rect width='100%' height='100%' fill='white'/>\n<defs><g id='axes'>\n<rect width='", side_,
        "' height='", side_, "' fill='none' stroke='#ccc'/>\n", labels_, "</g></defs>\n", legend(), panels_,
        "</svg>\n");
  }

 private:
  // In pixels.
  static constexpr Index cell = 16, font_size = 14, baseline = 13, gap = 16, padding = 4;
  static constexpr Index title_height = 28, legend_height = 56, legend_width = 440;
  static constexpr const char* ink = "#08306b";
  static constexpr float faintest = 0.002F;  // that is drawn

  Index panel_width() const { return gap + label_room_ + side_; }
  Index panel_height() const { return title_height + side_ + label_room_ + gap; }

  /// Beside row i and under column i. There a single character stands upright, and a longer label is turned.
  void add_label(Index i, const std::string& label) {
    Index width = padding;
    for_each_character(
        label, [&](char32_t character) { width += character < 0x80 ? font_size * 2 / 3 : font_size; });
    label_room_ = std::max(label_room_, width);
    const std::string content = escape_svg(label) + "</text>\n";
    labels_ += message("<text x='", -padding, "' y='", i * cell + baseline, "' text-anchor='end'>", content);
    labels_ += count_code_points(label) == 1
                   ? message("<text x='", i * cell + cell / 2, "' y='", side_ + padding + baseline,
                             "' text-anchor='middle'>", content)
                   : message("<text transform='translate(", i * cell + cell - baseline, ",", side_ + padding,
                             ") rotate(90)'>", content);
  }

  /// The shade is the square root of the weight, since most weights in a long row are small.
  static std::string square(Index x, Index y, float weight) {
    return message("<rect x='", x, "' y='", y, "' width='", cell, "' height='", cell, "' fill-opacity='",
                   std::round(100 * std::sqrt(weight)) / 100, "'/>");
  }

  static std::string legend() {
    std::string legend = message(
        "<text x='", gap, "' y='22'>How much the token of a row draws on the token of a column</text>\n");
    Index x = gap;
    for (const float weight : {0.01F, 0.1F, 0.25F, 0.5F, 1.0F}) {
      legend += message("<g fill='", ink, "'>", square(x, 32, weight), "</g><text x='", x + cell + padding,
                        "' y='", 32 + baseline, "'>", weight, "</text>\n");
      x += 4 * cell;
    }
    return legend;
  }

  Index columns_;
  Index side_;  // of a panel's square
  Index label_room_ = 0;
  Index panel_count_ = 0;
  std::string labels_;  // the same for all panels, so they are written once
  std::string panels_;
};

}  // namespace tinylm
