// The keys and values of the tokens that a model has seen, so that it need not compute them again.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "tinylm/nn/cache/kv_view.hpp"
#include "tinylm/nn/cache/layout.hpp"
#include "tinylm/tensor/formats/weight_format.hpp"

namespace tinylm {

/// A paged KV cache for one sequence: transformers' `past_key_values`. It grows by pages of 64 positions. A
/// copy shares its pages with the original until one of the two writes to them.
///
/// Layers with the same window share their pages, so the usual model has one page for all its layers. A
/// windowed layer forgets the pages that no new token reads.
template <class Scalar>
class KvCache {
 public:
  static constexpr Index page_size = PageTable<Scalar>::page_size;

  explicit KvCache(KvLayout layout) : layout_(std::move(layout)) {
    if (is_quantized(layout_.format))
      throw ConfigError("a KV cache is f32 or bf16, not ", name_of(layout_.format));
    for (const KvShape& layer : layout_.layers) {
      const Index head_cells = KvView<Scalar>::cells_needed(layout_.format, layer.head_size);
      layer_places_.push_back(place(layer.window, layer.heads, head_cells));
    }
    for (const RowShape& rows : layout_.rows) {
      const Index row_cells = round_up(rows.width, cache_line_bytes / Index{sizeof(Scalar)});  // as a Tensor
      row_places_.push_back(place(rows.window, page_size, row_cells));
    }
  }

  const KvLayout& layout() const { return layout_; }
  Index size() const { return size_; }
  Index bytes() const { return sum(&Pages::bytes); }
  /// Of 64 positions in every layer.
  Index page_bytes() const { return sum(&Pages::page_bytes); }

  /// The most that `bytes` can be while it grows to `positions`, by up to `rows` in a pass.
  Index bytes_to_hold(Index positions, Index rows = 1) const {
    return sum(&Pages::bytes_to_hold, positions, rows);
  }

  /// Allocates ahead, so that growing to `positions` a token at a time allocates nothing.
  void reserve(Index positions) {
    check_room_for(bytes_to_hold(positions) - bytes());
    for (Pages& pages : tables_) pages.reserve(positions);
  }

  /// Whether it can be cut back to `positions`. Without a window it always can. With one it can go back to 0,
  /// and at least to where its last pass began.
  bool can_truncate(Index positions) const {
    const auto reaches = [&](const Pages& pages) { return pages.reaches(positions); };
    return positions == 0 || (positions > 0 && positions <= size_ && std::ranges::all_of(tables_, reaches));
  }

  /// Forgets all but the first `positions`, and keeps the memory.
  void truncate(Index positions) {
    if (!can_truncate(positions)) {
      throw InputError("cannot cut a cache of ", size_, " positions back to ", positions,
                       positions > 0 && positions < size_ ? ": a layer's `window` has moved past it" : "");
    }
    size_ = positions;
    if (positions > 0) return;
    for (Pages& pages : tables_) pages.restart();
  }

  /// A cache of the first `positions` that shares their pages with this one.
  KvCache prefix(Index positions) const {
    KvCache copy = *this;
    copy.truncate(positions);
    copy.release_spare_pages();
    return copy;
  }

  /// Forgets everything, and frees the memory.
  void clear() {
    truncate(0);
    release_spare_pages();
  }

  // The rest is for layers.

  /// Makes [start, start + count) writable and the end of the cache. Each layer of a pass may ask for it.
  void open(Index start, Index count) {
    truncate(start);
    check_room_for(sum(&Pages::bytes_to_open, start, count));
    for (Pages& pages : tables_) pages.open(start, count);
    size_ = start + count;
  }

  KvView<Scalar> head(Index layer, Index head) const {
    const Place& place = layer_places_[layer];
    return {tables_[place.table], place.offset + head * place.stride, layout_.format,
            layout_.layers[layer].head_size};
  }

  /// The row at `position` of those that layout().rows[number] describes.
  Scalar* row(Index number, Index position) const {
    const Place& place = row_places_[number];
    return tables_[place.table].page(position / page_size) + place.offset +
           position % page_size * place.stride;
  }

 private:
  using Pages = PageTable<Scalar>;

  /// Where a layer's heads or rows lie in the pages of tables_[table], in cells.
  struct Place {
    Index table;
    Index offset;
    Index stride;
  };

  Place place(Index window, Index count, Index cells_each) {
    const Index table = std::ranges::find(tables_, window, &Pages::window) - tables_.begin();
    if (table == std::ssize(tables_)) tables_.emplace_back(window);
    return {table, tables_[table].claim(count * cells_each), cells_each};
  }

  Index sum(auto measure, auto... arguments) const {
    Index total = 0;
    for (const Pages& pages : tables_) total += (pages.*measure)(arguments...);
    return total;
  }

  static void check_room_for(Index new_bytes) {
    if (new_bytes > 0) check_fits_in_memory("the KV cache", Pages::bytes_of_all_pages + new_bytes);
  }

  void release_spare_pages() {
    for (Pages& pages : tables_) pages.release_after(size_);
  }

  KvLayout layout_;
  std::vector<Place> layer_places_;
  std::vector<Place> row_places_;
  std::vector<Pages> tables_;  // one for each window
  Index size_ = 0;
};

}  // namespace tinylm
