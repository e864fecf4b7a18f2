// Aligned storage. Eigen's allocator differs between files built with and without AVX; this one does not.
#pragma once

#include <cstring>
#include <memory>
#include <new>
#include <utility>

#include "tinylm/core/error.hpp"
#include "tinylm/core/numbers.hpp"
#include "tinylm/core/system.hpp"

namespace tinylm {

inline constexpr Index cache_line_bytes = 64;

/// Plain numbers that start on a cache line. It only grows, so a buffer in steady use never allocates.
template <class Number>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Index count) { reserve(count); }

  Number* data() const { return memory_.get(); }
  Index capacity() const { return memory_ ? capacity_ : 0; }

  /// Makes room for `count` numbers. If it has to grow, the contents become zeros.
  void reserve(Index count) {
    if (count <= capacity()) return;
    const auto bytes = static_cast<std::size_t>(count) * sizeof(Number);
    // Huge pages spare the address translations that would slow a pass over large weights.
    constexpr std::size_t huge_page_bytes = 2 << 20;
    const bool is_huge = bytes >= huge_page_bytes;
    const Release release{std::align_val_t{is_huge ? huge_page_bytes : cache_line_bytes}};
    void* memory = bytes <= physical_memory_bytes() || !is_huge
                       ? ::operator new(bytes, release.alignment, std::nothrow)
                       : nullptr;
    if (memory == nullptr) throw Error("out of memory: cannot allocate ", bytes >> 20, " MB");
    if (is_huge) advise_huge_pages(memory, bytes);
    std::memset(memory, 0, bytes);
    memory_ = {static_cast<Number*>(memory), release};
    capacity_ = count;
  }

 private:
  struct Release {
    std::align_val_t alignment;
    void operator()(Number* memory) const { ::operator delete(memory, alignment); }
  };

  std::unique_ptr<Number, Release> memory_{nullptr, Release{}};
  Index capacity_ = 0;
};

}  // namespace tinylm
