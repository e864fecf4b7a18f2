// Seeded random numbers. <random>'s distributions differ between standard libraries; these do not.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <random>
#include <span>
#include <utility>

#include "tinylm/core/parts/numbers.hpp"

namespace tinylm {

/// SplitMix64. The whole state is one integer, so a generator is cheap to copy and to save.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
  }

  /// Uniform in [0, 1).
  double uniform() { return static_cast<double>(next() >> 11) * 0x1p-53; }

  /// Uniform in [0, bound).
  Index below(Index bound) { return static_cast<Index>(next() % static_cast<std::uint64_t>(bound)); }

  /// Standard normal, by the Box-Muller transform.
  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

  template <class Item>
  void shuffle(std::span<Item> items) {
    for (Index last = std::ssize(items) - 1; last > 0; --last) std::swap(items[last], items[below(last + 1)]);
  }

 private:
  std::uint64_t state_;
};

/// The seed of an independent stream: one for each sample, layer or step of a seeded job.
inline std::uint64_t derive_seed(std::uint64_t seed, std::uint64_t stream) {
  return Random(Random(seed).next() + stream).next();
}

/// A seed for a job that was given none; short enough to retype.
inline std::uint64_t fresh_seed() { return std::random_device()(); }

}  // namespace tinylm
