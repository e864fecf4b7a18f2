#pragma once

#include <algorithm>

#include "tinylm/nn/cache/page_table.hpp"
#include "tinylm/tensor/packed.hpp"

namespace tinylm {

/// One head's keys and values in a KV cache, already packed for the matrix product.
template <class Scalar>
class KvView {
 public:
  static constexpr Index page_size = PageTable<Scalar>::page_size;

  /// What one head takes of a page: its keys, then its values.
  static Index cells_needed(Format format, Index head_size) {
    return key_cells(format, head_size) + PackedView<Scalar>::cells_needed(format, {page_size, head_size});
  }

  KvView(const PageTable<Scalar>& pages, Index offset, Format format, Index head_size)
      : pages_(pages),
        keys_offset_(offset),
        values_offset_(offset + key_cells(format, head_size)),
        format_(format),
        head_size_(head_size) {}

  /// Kᵀ [head size, 64]
  PackedView<Scalar> keys(Index page) const {
    return {pages_.page(page) + keys_offset_, format_, {head_size_, page_size}};
  }

  /// V [64, head size]
  PackedView<Scalar> values(Index page) const {
    return {pages_.page(page) + values_offset_, format_, {page_size, head_size_}};
  }

  /// Stores keys and values [count, head size] from `start` on, at positions that the cache has opened.
  void append(Index start, ConstView<Scalar> new_keys, ConstView<Scalar> new_values) const {
    for (Index row = 0; row < new_keys.rows();) {
      const Index page = (start + row) / page_size;
      const Index slot = (start + row) % page_size;
      const Index rows = std::min(new_keys.rows() - row, page_size - slot);
      keys(page).write(new_keys.middleRows(row, rows).transpose(), 0, slot);
      values(page).write(new_values.middleRows(row, rows), slot, 0);
      row += rows;
    }
  }

 private:
  static Index key_cells(Format format, Index head_size) {
    return PackedView<Scalar>::cells_needed(format, {head_size, page_size});
  }

  const PageTable<Scalar>& pages_;
  Index keys_offset_;
  Index values_offset_;
  Format format_;
  Index head_size_;
};

}  // namespace tinylm
