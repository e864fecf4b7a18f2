// The memory of a cache, in pages as in PagedAttention.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <utility>
#include <vector>

#include "tinylm/core/parts/buffer.hpp"

namespace tinylm {

/// The pages of all layers that have one window. Page n holds positions [64 n, 64 n + 64), and never moves.
/// A copy shares the pages with the original until one of the two writes to them.
template <class Scalar>
class PageTable {
 public:
  static constexpr Index page_size = 64;

  /// Many sequences can exhaust memory although each one's cache is small, so pages count themselves.
  static inline std::atomic<Index> bytes_of_all_pages = 0;

  explicit PageTable(Index window) : window_(window) {}

  /// Gives a layer `cells` of each page, before there are any. Returns their offset in a page.
  Index claim(Index cells) { return std::exchange(page_cells_, page_cells_ + cells); }

  Index window() const { return window_; }
  Index page_bytes() const { return page_cells_ * Index{sizeof(Scalar)}; }
  Index bytes() const { return held() * page_bytes(); }
  Scalar* page(Index number) const { return pages_[number - first_page_]->data(); }

  /// Whether all that a token at `position` reads is still here.
  bool reaches(Index position) const { return first_page_read_by(position) >= first_page_; }

  /// The most that it takes while it grows to `positions`, by up to `rows` at a time.
  Index bytes_to_hold(Index positions, Index rows) const {
    return std::max(held(), pages_to_hold(positions, rows)) * page_bytes();
  }

  void reserve(Index positions) { grow_to(pages_to_hold(positions, 1)); }

  /// The pages that `open(start, count)` would add take these bytes.
  Index bytes_to_open(Index start, Index count) const {
    const Index needed = ceil_div(start + count, page_size) - first_page_read_by(start);
    return std::max<Index>(needed - held(), 0) * page_bytes();
  }

  /// Makes [start, start + count) writable. The pages that have left the window go to the end, to be used
  /// again, or are freed if the window has no use for so many.
  void open(Index start, Index count) {
    if (const Index left = first_page_read_by(start) - first_page_; left > 0) {
      std::rotate(pages_.begin(), pages_.begin() + left, pages_.end());
      first_page_ += left;
      shrink_to(pages_to_hold(start + count, count));
    }
    const Index end = ceil_div(start + count, page_size) - first_page_;
    grow_to(end);
    for (Index i = start / page_size - first_page_; i < end; ++i) {
      if (pages_[i].use_count() == 1) continue;
      auto own = std::make_shared<Page>(page_cells_);
      std::copy_n(pages_[i]->data(), page_cells_, own->data());
      pages_[i] = std::move(own);
    }
  }

  /// Keeps the pages as room for a new sequence.
  void restart() { first_page_ = 0; }

  /// Lets go of the pages that hold none of the first `positions`.
  void release_after(Index positions) { shrink_to(ceil_div(positions, page_size) - first_page_); }

 private:
  struct Page : Buffer<Scalar> {
    explicit Page(Index cells) {
      this->reserve(cells);
      bytes_of_all_pages += cells * Index{sizeof(Scalar)};
    }
    ~Page() { bytes_of_all_pages -= this->capacity() * Index{sizeof(Scalar)}; }
  };

  Index held() const { return std::ssize(pages_); }

  Index first_page_read_by(Index position) const {
    return window_ == 0 ? 0 : std::max<Index>(position - window_ + 1, 0) / page_size;
  }

  /// `rows` new tokens read window − 1 + rows positions, the first of which may be the last of its page.
  Index pages_to_hold(Index positions, Index rows) const {
    const Index all = ceil_div(positions, page_size);
    return window_ == 0 ? all : std::min(all, 1 + ceil_div(window_ + rows - 2, page_size));
  }

  void grow_to(Index pages) {
    while (held() < pages) pages_.push_back(std::make_shared<Page>(page_cells_));
  }

  void shrink_to(Index pages) {
    while (held() > pages) pages_.pop_back();
  }

  Index window_;
  Index page_cells_ = 0;
  Index first_page_ = 0;  // the number of pages_[0]
  std::vector<std::shared_ptr<Page>> pages_;
};

}  // namespace tinylm
