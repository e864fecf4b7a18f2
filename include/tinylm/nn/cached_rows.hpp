#pragma once

#include <algorithm>

#include "tinylm/core/parts/checks.hpp"
#include "tinylm/nn/parameter_table.hpp"
#include "tinylm/nn/segments.hpp"

namespace tinylm {

/// A layer's own place in the KV cache, with a row for each token: what Mamba calls its `conv_state`. A layer
/// that reads earlier tokens through it gives the same results with a cache as without.
template <class Scalar>
class CachedRows {
 public:
  /// A token may read its own row and the `window` − 1 before it, or with 0 all before it.
  CachedRows(ParameterTable<Scalar>& table, Index width, Index window) : shape_{width, window} {
    check_count("`width`", width, 1);
    check_count("`window`", window, 0);
    number_ = table.add_cached_rows(shape_);
  }

  Index width() const { return shape_.width; }

  /// Stores x [rows, width] in the caches of the segments that have one.
  void append(ConstView<Scalar> x, const Segments<Scalar>& segments) const {
    check_shape("cached rows", x, {segments.rows(), width()});
    for (const Segment<Scalar>& segment : segments) {
      if (segment.cache == nullptr) continue;
      const auto& rows = segment.cache->layout().rows;
      if (number_ >= std::ssize(rows) || rows[number_] != shape_)
        throw ShapeError("cached rows: the cache was made for another model");
      segment.cache->open(segment.start, segment.rows);
      for (Index i = 0; i < segment.rows; ++i) {
        std::copy_n(x.row(segment.first_row + i).data(), width(),
                    segment.cache->row(number_, segment.start + i));
      }
    }
  }

  /// After `append`, the row at `position` of a segment's sequence, as an Eigen array. It is one of x, or one
  /// that an earlier pass stored.
  auto at(const ConstView<Scalar>& x, const Segment<Scalar>& segment, Index position) const {
    const Index first = shape_.window == 0 ? 0 : std::max<Index>(segment.start - shape_.window + 1, 0);
    if (position < first || position >= segment.start + segment.rows) {
      throw InputError("cached rows: position ", position, " is outside the sequence or the `window`");
    }
    const Scalar* row = position < segment.start ? segment.cache->row(number_, position)
                                                 : x.row(segment.first_row + position - segment.start).data();
    return Eigen::Array<Scalar, 1, Eigen::Dynamic>::Map(row, width());
  }

 private:
  RowShape shape_;
  Index number_ = 0;
};

}  // namespace tinylm
