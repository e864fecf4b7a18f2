// The keys and values of the tokens that a model has seen, so that it need not compute them again.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <vector>

#include "tinylm/tensor/packed.hpp"

namespace tinylm {

struct KvLayout {
  Index layers = 1;
  Index heads = 1;  // key/value heads
  Index head_size = 1;
  Format format = Format::f32;

  bool operator==(const KvLayout&) const = default;
};

/// A list of pages of 64 positions, already packed for the matrix product. It grows a page at a time and
/// never moves what it holds. A copy shares its pages with the original until one of the two writes to them.
template <class Scalar>
class KvCache {
 public:
  static constexpr Index page_size = 64;

  explicit KvCache(const KvLayout& layout)
      : layout_(layout),
        key_cells_(PackedView<Scalar>::cells_needed(layout.format, key_shape())),
        head_cells_(key_cells_ + PackedView<Scalar>::cells_needed(layout.format, value_shape())) {
    if (layout.format == Format::int8) throw ConfigError("a KV cache is f32 or bf16, not int8");
  }

  const KvLayout& layout() const { return layout_; }
  Index size() const { return size_; }
  Index capacity() const { return std::ssize(pages_) * page_size; }
  Index page_bytes() const { return page_cells() * Index{sizeof(Scalar)}; }
  Index bytes() const { return std::ssize(pages_) * page_bytes(); }

  /// Allocates ahead, so that growing to `positions` allocates nothing.
  void reserve(Index positions) {
    if (capacity() >= positions) return;
    const Index new_pages = ceil_div(positions - capacity(), page_size);
    check_fits_in_memory("the KV cache", bytes_of_all_caches + new_pages * page_bytes());
    while (capacity() < positions) pages_.push_back(new_page());
  }

  /// Forgets all but the first `positions`, and keeps the memory.
  void truncate(Index positions) {
    if (positions < 0 || positions > size_) {
      throw InputError("cannot cut a cache of ", size_, " positions back to ", positions);
    }
    size_ = positions;
  }

  /// A cache of the first `positions` that shares their pages with this one.
  KvCache prefix(Index positions) const {
    KvCache copy = *this;
    copy.truncate(positions);
    copy.pages_.resize(ceil_div(positions, page_size));
    return copy;
  }

  /// Makes [start, start + count) writable and the end of the cache.
  void open(Index start, Index count) {
    reserve(start + count);
    for (Index page = start / page_size; page < ceil_div(start + count, page_size); ++page) {
      if (pages_[page].use_count() == 1) continue;
      auto own = new_page();
      std::copy_n(pages_[page]->data(), page_cells(), own->data());
      pages_[page] = std::move(own);
    }
    size_ = start + count;
  }

  /// Stores one head's keys and values [count, head size] at positions that `open` has prepared.
  void write(Index layer, Index head, Index start, ConstView<Scalar> new_keys, ConstView<Scalar> new_values) {
    for (Index row = 0; row < new_keys.rows();) {
      const Index page = (start + row) / page_size;
      const Index slot = (start + row) % page_size;
      const Index rows = std::min(new_keys.rows() - row, page_size - slot);
      keys(layer, head, page).write(new_keys.middleRows(row, rows).transpose(), 0, slot);
      values(layer, head, page).write(new_values.middleRows(row, rows), slot, 0);
      row += rows;
    }
  }

  /// Kᵀ [head size, 64]
  PackedView<Scalar> keys(Index layer, Index head, Index page) const {
    return {cells(layer, head, page), layout_.format, key_shape()};
  }

  /// V [64, head size]
  PackedView<Scalar> values(Index layer, Index head, Index page) const {
    return {cells(layer, head, page) + key_cells_, layout_.format, value_shape()};
  }

 private:
  /// Many sequences can exhaust memory although each one's cache is small, so pages count themselves.
  static inline std::atomic<Index> bytes_of_all_caches = 0;

  struct Page : Buffer<Scalar> {
    explicit Page(Index cells) {
      this->reserve(cells);
      bytes_of_all_caches += cells * Index{sizeof(Scalar)};
    }
    ~Page() { bytes_of_all_caches -= this->capacity() * Index{sizeof(Scalar)}; }
  };

  Shape key_shape() const { return {layout_.head_size, page_size}; }
  Shape value_shape() const { return {page_size, layout_.head_size}; }
  Index page_cells() const { return layout_.layers * layout_.heads * head_cells_; }

  Scalar* cells(Index layer, Index head, Index page) const {
    return pages_[page]->data() + (layer * layout_.heads + head) * head_cells_;
  }

  std::shared_ptr<Page> new_page() const { return std::make_shared<Page>(page_cells()); }

  KvLayout layout_;
  Index key_cells_;
  Index head_cells_;
  Index size_ = 0;
  std::vector<std::shared_ptr<Page>> pages_;
};

}  // namespace tinylm
