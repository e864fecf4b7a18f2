// The tokens of all sequences in a batch are rows of one matrix. Only positions and the layers that mix
// tokens need to know which rows belong together, so sequences of different lengths need no padding.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <span>
#include <vector>

#include "tinylm/nn/kv_cache.hpp"
#include "tinylm/nn/positions.hpp"

namespace tinylm {

/// The rows of one sequence.
template <class Scalar>
struct Segment {
  Index first_row;
  Index rows;
  Index start;             // the position of its first row
  KvCache<Scalar>* cache;  // holds the positions before `start`; null if nothing is kept
};

template <class Scalar>
class Segments {
 public:
  /// How keys and values are rounded for sequences that bring no cache; by default, as the weights suggest.
  std::optional<Format> own_cache_format;

  Segments() = default;

  /// Whole sequences of these lengths.
  Segments(std::initializer_list<Index> lengths) {
    for (const Index length : lengths) add(length);
  }

  /// Appends a sequence's rows. With a cache they continue what it holds.
  void add(Index rows, KvCache<Scalar>* cache = nullptr) {
    if (rows <= 0) throw InputError("a sequence needs at least one token");
    for (Index i = 0; cache != nullptr && i < size(); ++i) {
      if (list_[i].cache == cache) throw InputError("two sequences of a batch cannot share one cache");
    }
    const Index start = cache == nullptr ? 0 : cache->size();
    list_.push_back({this->rows(), rows, start, cache});
    for (Index row = 0; row < rows; ++row) positions_.push_back(static_cast<Position>(start + row));
  }

  void clear() {
    list_.clear();
    positions_.clear();
  }

  Index size() const { return std::ssize(list_); }
  Index rows() const { return std::ssize(positions_); }
  const Segment<Scalar>& operator[](Index i) const { return list_[i]; }
  auto begin() const { return list_.begin(); }
  auto end() const { return list_.end(); }

  /// Each row's position in its sequence.
  std::span<const Position> positions() const { return positions_; }

  bool continues_a_cache() const {
    return std::ranges::any_of(list_, [](const Segment<Scalar>& segment) { return segment.start > 0; });
  }

  /// For a backward pass.
  void check_whole_sequences() const {
    if (continues_a_cache()) throw InputError("gradients cannot flow into a cache: train on whole sequences");
  }

  /// Counts the rows into their caches. A layer that keeps something there does this itself.
  void open_caches() const {
    for (const Segment<Scalar>& segment : list_) {
      if (segment.cache != nullptr) segment.cache->open(segment.start, segment.rows);
    }
  }

 private:
  std::vector<Segment<Scalar>> list_;
  std::vector<Position> positions_;
};

}  // namespace tinylm
