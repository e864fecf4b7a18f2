#pragma once

#include "tinylm/nn/cached_rows.hpp"

namespace tinylm {

/// RWKV's token shift: y[t] = x[t − distance] within each sequence, and zeros before its start.
template <class Scalar>
class TokenShift {
 public:
  TokenShift(ParameterTable<Scalar>& table, Index width, Index distance = 1)
      : distance_(validated(distance)), earlier_(table, width, distance + 1) {}

  /// x [rows, width] → y [rows, width]. It goes from the last token to the first, so `y` may be `x`.
  void forward(ConstView<Scalar> x, const Segments<Scalar>& segments, View<Scalar> y) const {
    check_shape("token shift's output", y, shape_of(x));
    earlier_.append(x, segments);
    for (const Segment<Scalar>& segment : segments) {
      for (Index i = segment.rows - 1; i >= 0; --i) {
        auto row = row_of(y, segment.first_row + i);
        if (const Index source = segment.start + i - distance_; source >= 0) {
          row = earlier_.at(x, segment, source);
        } else {
          row.setZero();
        }
      }
    }
  }

  /// dx[t] = dy[t + distance], for segments that start at position 0. `dx` may be `dy`.
  void backward(const Segments<Scalar>& segments, ConstView<Scalar> dy, View<Scalar> dx) const {
    check_shape("token shift's backward pass", dy, {segments.rows(), earlier_.width()});
    check_shape("token shift's backward pass", dx, shape_of(dy));
    segments.check_whole_sequences();
    for (const Segment<Scalar>& segment : segments) {
      for (Index i = 0; i < segment.rows; ++i) {
        auto row = row_of(dx, segment.first_row + i);
        if (i + distance_ < segment.rows) {
          row = row_of(dy, segment.first_row + i + distance_);
        } else {
          row.setZero();
        }
      }
    }
  }

 private:
  static Index validated(Index distance) {
    check_count("`distance`", distance, 1);
    return distance;
  }

  Index distance_;
  CachedRows<Scalar> earlier_;
};

}  // namespace tinylm
