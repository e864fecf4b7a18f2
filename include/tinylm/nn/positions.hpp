// Two ways to tell a model where a token stands that have no weights. The third, learned, is an Embedding.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <optional>
#include <span>

#include "tinylm/tensor/rows.hpp"

namespace tinylm {

using Position = std::int32_t;

/// Llama 3 stretches its context by slowing down the frequencies whose waves are long.
struct RopeScaling {
  double factor = 8;
  double low_frequency_factor = 1;
  double high_frequency_factor = 4;
  Index original_context = 8192;

  bool operator==(const RopeScaling&) const = default;

  double apply(double frequency) const {
    const double turns = static_cast<double>(original_context) * frequency / (2 * std::numbers::pi);
    const double kept =
        std::clamp((turns - low_frequency_factor) / (high_frequency_factor - low_frequency_factor), 0.0, 1.0);
    return frequency * (kept + (1 - kept) / factor);
  }
};

/// transformers' `inv_freq`: pair j of a token's features has the angle position · θ^(−2j/size).
template <class Scalar>
class InverseFrequencies {
 public:
  InverseFrequencies(Index size, double theta, std::optional<RopeScaling> scaling = {})
      : frequencies_(1, ceil_div(size, 2)) {
    for (Index j = 0; j < count(); ++j) {
      const double frequency = std::pow(theta, -2 * static_cast<double>(j) / static_cast<double>(size));
      frequencies_(0, j) = static_cast<Scalar>(scaling ? scaling->apply(frequency) : frequency);
    }
  }

  Index count() const { return frequencies_.cols(); }

  /// The sines of a position's angles in row 0, and their cosines in row 1.
  Tensor<Scalar> sin_cos(Position position) const {
    auto result = Tensor<Scalar>::scratch(2, count());
    const auto angles = row_of(frequencies_, 0) * static_cast<Scalar>(position);
    row_of(result, 0) = angles.sin();
    row_of(result, 1) = angles.cos();
    return result;
  }

 private:
  Tensor<Scalar> frequencies_;
};

/// Adds sines to a token's even features and cosines to its odd ones. Any position works, so a model can run
/// past the length that it was trained at. A constant passes a gradient on unchanged, so there is no
/// backward.
template <class Scalar>
class SinusoidalPositions {
 public:
  explicit SinusoidalPositions(Index width) : width_(width), frequencies_(width, 10000) {}

  void add_to(std::span<const Position> positions, View<Scalar> x) const {
    const Timed timed("positions");
    check_shape("sinusoidal positions", x, {std::ssize(positions), width_});
    for_each_row(x, [&](Index row) {
      const Tensor<Scalar> sin_cos = frequencies_.sin_cos(positions[row]);
      for (Index j = 0; j < width_ / 2; ++j) {
        x(row, 2 * j) += sin_cos(0, j);
        x(row, 2 * j + 1) += sin_cos(1, j);
      }
      if (width_ % 2 == 1) x(row, width_ - 1) += sin_cos(0, width_ / 2);
    });
  }

 private:
  Index width_;
  InverseFrequencies<Scalar> frequencies_;
};

/// RoPE: turns features j and j + size/2 of each query and key head by angle j, as a point in a plane.
/// The dot product of two turned heads then depends only on the distance between their positions.
template <class Scalar>
class RotaryPositions {
 public:
  RotaryPositions(Index head_size, double theta, std::optional<RopeScaling> scaling = {})
      : frequencies_(head_size, theta, scaling) {}

  /// heads [rows, any number of heads × head size], in place
  void forward(std::span<const Position> positions, View<Scalar> heads) const { turn(positions, heads, 1); }

  /// The transpose of a rotation turns the other way.
  void backward(std::span<const Position> positions, View<Scalar> d_heads) const {
    turn(positions, d_heads, -1);
  }

 private:
  void turn(std::span<const Position> positions, View<Scalar> heads, Position direction) const {
    const Timed timed("positions");
    const Index half = frequencies_.count();
    check_shape("rotary positions", heads, {std::ssize(positions), round_up(heads.cols(), 2 * half)});
    for_each_row(heads, [&](Index row) {
      const Tensor<Scalar> sin_cos = frequencies_.sin_cos(direction * positions[row]);
      const auto sin = row_of(sin_cos, 0);
      const auto cos = row_of(sin_cos, 1);
      auto turned = Tensor<Scalar>::scratch(1, half);
      for (Index first = 0; first < heads.cols(); first += 2 * half) {
        auto a = row_part(heads, row, first, half);
        auto b = row_part(heads, row, first + half, half);
        row_of(turned, 0) = a * cos - b * sin;
        b = b * cos + a * sin;
        a = row_of(turned, 0);
      }
    });
  }

  InverseFrequencies<Scalar> frequencies_;
};

}  // namespace tinylm
