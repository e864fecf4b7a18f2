// Aligned storage. Eigen's allocator differs between files built with and without AVX; this one does not.
#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <new>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/core/error.hpp"
#include "tinylm/core/parts/numbers.hpp"
#include "tinylm/core/system/memory.hpp"
#include "tinylm/core/thread_pool.hpp"

namespace tinylm {

inline constexpr Index cache_line_bytes = 64;

/// The system would grant more than there is, and kill the process when it is touched.
inline void check_fits_in_memory(std::string_view what, Index bytes) {
  if (const Index limit = memory_limit_bytes(); bytes > limit) {
    throw Error("out of memory: ", what, " needs ", bytes >> 20, " MB, and this process may use ",
                limit >> 20, " MB");
  }
}

/// Plain numbers that start on a cache line. It only grows, so a buffer in steady use never allocates.
template <class Number>
class Buffer {
 public:
  Buffer() = default;
  Buffer(Buffer&&) noexcept = default;
  Buffer& operator=(Buffer&&) noexcept = default;

  /// For a local variable: takes over the memory of this thread's latest such variable, and hands it on.
  [[gnu::noinline]] static Buffer scratch() {
    Buffer buffer;
    buffer.is_scratch_ = true;
    if (std::vector<Memory>& spares = spare_memory(); !spares.empty()) {
      buffer.memory_ = std::move(spares.back());
      spares.pop_back();
    }
    return buffer;
  }

  [[gnu::noinline]] ~Buffer() {
    if (is_scratch_ && memory_) spare_memory().push_back(std::move(memory_));
  }

  Number* data() const { return memory_.get(); }
  Index capacity() const { return memory_ ? memory_.get_deleter().count : 0; }

  /// Makes room for `count` numbers. If it has to grow, the contents become zeros.
  void reserve(Index count) {
    if (count <= capacity()) return;
    // Room to spare keeps sizes that creep up, as in decoding, from allocating at each step.
    memory_ = allocate(std::max({count, capacity() + capacity() / 4, Index{is_scratch_ ? 4096 : 0}}));
  }

 private:
  struct Extent {
    Index count;

    std::size_t bytes() const { return static_cast<std::size_t>(count) * sizeof(Number); }
    bool is_huge() const { return bytes() >= huge_page_bytes; }
    std::align_val_t alignment() const { return std::align_val_t{is_huge() ? huge_page_bytes : 64}; }
    void operator()(Number* memory) const { ::operator delete(memory, alignment()); }
  };
  using Memory = std::unique_ptr<Number, Extent>;

  [[gnu::noinline]] static Memory allocate(Index count) {
    const Extent extent{count};
    if (extent.is_huge()) check_fits_in_memory("a tensor", count * Index{sizeof(Number)});
    void* memory = ::operator new(extent.bytes(), extent.alignment(), std::nothrow);
    if (memory == nullptr) throw Error("out of memory: cannot allocate ", extent.bytes() >> 20, " MB");
    // Huge pages spare the address translations that would slow a pass over large weights.
    if (extent.is_huge()) advise_huge_pages(memory, extent.bytes());
    // The first touch of a page is slow, so all threads share the clearing.
    parallel_for(ceil_div(extent.bytes(), huge_page_bytes), [&](Index page) {
      const std::size_t first = page * huge_page_bytes;
      std::memset(static_cast<char*>(memory) + first, 0, std::min(huge_page_bytes, extent.bytes() - first));
    });
    return {static_cast<Number*>(memory), extent};
  }

  static std::vector<Memory>& spare_memory() {
    static thread_local std::vector<Memory> spares;
    return spares;
  }

  Memory memory_;
  bool is_scratch_ = false;
};

}  // namespace tinylm
