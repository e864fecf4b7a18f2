// Finds the largest of many values without sorting them.
//
// Whether a logit passes a threshold is a coin toss to the branch predictor, so the loops here do not
// branch on it: they write every value, and move on to the next slot only if it passed.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <span>
#include <utility>

#include "tinylm/core/parts/numbers.hpp"
#include "tinylm/core/random.hpp"
#include "tinylm/generate/sampling/softmax.hpp"
#include "tinylm/tensor/tensor.hpp"
#include "tinylm/text/tokenizer.hpp"

namespace tinylm::detail {

/// Working memory that only grows. It is not cleared, so room for the worst case costs nothing until used.
template <class Item>
class Scratch {
 public:
  Item* room_for(Index count) {
    if (count > capacity_) {
      items_.reset(new Item[count]);
      capacity_ = count;
    }
    return items_.get();
  }

 private:
  std::unique_ptr<Item[]> items_;
  Index capacity_ = 0;
};

/// Where a walk from the largest value downward first reaches a goal.
struct Cutoff {
  float value;
  double goal_left;  ///< The goal minus the worth of all larger values.
};

/// The median of three values, picked at random so that no order of the logits is slow.
inline float choose_pivot(std::span<const float> values, Random& random) {
  const auto pick = [&] { return values[(random.next() >> 32) * values.size() >> 32]; };  // No division.
  const float a = pick();
  const float b = pick();
  return std::clamp(pick(), std::min(a, b), std::max(a, b));
}

/// Quickselect, in expected linear time. `worth` maps a range of values to what they add toward the goal:
/// their count for top-k, their sum for top-p. Overwrites `values`, and as many floats at `spare`.
template <class Worth>
Cutoff find_cutoff(std::span<float> values, float* spare, double goal, Worth worth) {
  Random random(0);
  while (true) {
    const float pivot = choose_pivot(values, random);
    std::size_t larger = 0;
    std::size_t smaller = 0;
    for (const float value : values) {
      spare[larger] = values[smaller] = value;
      larger += value > pivot ? 1 : 0;
      smaller += value < pivot ? 1 : 0;
    }
    const double goal_left = goal - worth(std::span(spare, larger));
    const double tied_worth =
        worth(std::span(&pivot, 1)) * static_cast<double>(values.size() - larger - smaller);
    if (goal_left <= 0 && larger > 0) {
      values = {std::exchange(spare, values.data()), larger};
    } else if (goal_left > tied_worth && smaller > 0) {
      values = values.first(smaller);
      goal = goal_left - tied_worth;
    } else {
      return {pivot, goal_left};
    }
  }
}

/// Tokens and their logits, side by side.
struct Candidates {
  std::span<const TokenId> ids;
  std::span<const float> logits;
};

/// Finds the k largest logits through a pyramid of maxima.
///
/// The logits are the bottom level. Each level is cut into four slices, whose elementwise maximum is the
/// level above; that is the only work on the whole vocabulary, and it vectorizes. The top has a few times k
/// entries. Its k-th largest is a floor for the k-th largest logit, so the way back down follows only the
/// entries that reach that floor, hardly more than k.
class TopK {
 public:
  /// The k largest logits and their ties, never a banned one, in an order that depends only on their ids.
  /// Needs k >= 1 and no NaN. The result lasts until the next call.
  Candidates find(std::span<const float> logits, Index k) {
    const Index size = std::ssize(logits);
    values_ = value_memory_.room_for(2 * size);
    ids_ = id_memory_.room_for(size);
    spare_ids_ = spare_id_memory_.room_for(size);
    const Index reached = descend(logits, k, maxima_memory_.room_for(size));

    for (Index i = 0; i < reached; ++i) values_[i] = logits[ids_[i]];
    raise_floor(reached, k);
    Index count = 0;
    for (Index i = 0; i < reached; ++i) {
      const float logit = logits[ids_[i]];
      ids_[count] = ids_[i];
      values_[count] = logit;
      count += logit >= floor_ ? 1 : 0;
    }
    return {std::span(ids_, count), std::span(values_, count)};
  }

 private:
  static constexpr Index slices = 4;

  /// Builds the pyramid above `level` at `above`. Leaves in `ids_` the places in `level` that reach the
  /// floor, and returns their count.
  Index descend(std::span<const float> level, Index k, float* above) {
    const Index size = std::ssize(level);
    const Index width = size / slices;
    if (2 * width / 3 < k) {  // The top: a narrower one would give a floor that lets too many through.
      std::copy(level.begin(), level.end(), values_);
      floor_ = std::nextafter(banned_logit, 0.0F);
      raise_floor(size, k);
      return collect(level, 0, 0);
    }
    const auto slice = [&](Index number) { return Eigen::ArrayXf::Map(&level[number * width], width); };
    Eigen::ArrayXf::Map(above, width) = slice(0).max(slice(1)).max(slice(2).max(slice(3)));
    const Index parents = descend(std::span(above, width), k, above + width);

    std::swap(ids_, spare_ids_);
    Index count = 0;
    for (const TokenId parent : std::span(spare_ids_, parents)) {
      for (Index number = 0; number < slices; ++number) {
        const Index place = number * width + parent;
        ids_[count] = static_cast<TokenId>(place);
        count += level[place] >= floor_ ? 1 : 0;
      }
    }
    return collect(level, slices * width, count);  // The last few entries are in no slice.
  }

  /// Appends to the first `count` of `ids_` the places from `first` on that reach the floor.
  Index collect(std::span<const float> level, Index first, Index count) {
    for (Index place = first; place < std::ssize(level); ++place) {
      ids_[count] = static_cast<TokenId>(place);
      count += level[place] >= floor_ ? 1 : 0;
    }
    return count;
  }

  /// To the k-th largest of the first `count` of `values_`.
  void raise_floor(Index count, Index k) {
    if (count <= k) return;
    const auto how_many = [](std::span<const float> values) { return static_cast<double>(values.size()); };
    floor_ = std::max(
        floor_,
        find_cutoff(std::span(values_, count), values_ + count, static_cast<double>(k), how_many).value);
  }

  Scratch<float> value_memory_, maxima_memory_;
  Scratch<TokenId> id_memory_, spare_id_memory_;
  float* values_ = nullptr;
  TokenId *ids_ = nullptr, *spare_ids_ = nullptr;
  float floor_ = 0;
};

}  // namespace tinylm::detail
