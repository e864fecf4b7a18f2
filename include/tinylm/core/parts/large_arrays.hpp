// Turning one array of gigabytes into another without ever holding both. Memory that was reserved but not
// yet written costs nothing, and memory that was read for the last time goes back to the system at once.
#pragma once

#include <algorithm>
#include <cstddef>

#include "tinylm/core/system/memory.hpp"

namespace tinylm {

/// How much of a large array is handled at a time.
inline constexpr std::size_t piece_bytes = std::size_t{4} << 20;

/// Follows the last reader of an array, and discards what lies behind it.
class MemoryTrail {
 public:
  explicit MemoryTrail(void* array) : start_(static_cast<char*>(array)) {}

  void discard_before(const void* place) {
    const auto bytes = static_cast<std::size_t>(static_cast<const char*>(place) - start_);
    if (bytes < piece_bytes) return;
    discard_pages(start_, bytes);
    start_ += bytes;
  }

 private:
  char* start_;
};

/// Lets a string or a vector of numbers take `count` more. Its own growth would hold two copies for a moment.
template <class Array>
void make_room(Array& array, std::size_t count) {
  if (array.size() + count <= array.capacity()) return;
  Array larger;
  larger.reserve(std::max(2 * array.size(), array.size() + count));
  MemoryTrail trail(array.data());
  while (larger.size() < array.size()) {
    const auto* first = array.data() + larger.size();
    const auto* last = first + std::min(piece_bytes / sizeof *first, array.size() - larger.size());
    larger.insert(larger.end(), first, last);
    trail.discard_before(last);
  }
  array.swap(larger);
}

}  // namespace tinylm
