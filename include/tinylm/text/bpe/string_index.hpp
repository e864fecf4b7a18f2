// A hash table from short strings to numbers. Encoding looks up every word, and std::unordered_map would
// follow three pointers for each.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/core/parts/numbers.hpp"

namespace tinylm::detail {

/// Spreads a key over the high bits, from which the hash tables take a slot (Fibonacci hashing).
constexpr std::uint64_t scatter(std::uint64_t key) { return key * 0x9E3779B97F4A7C15; }

/// Open addressing with linear probing. It holds views, so the strings must outlive it.
class StringIndex {
 public:
  static constexpr Index absent = -1;

  explicit StringIndex(std::size_t expected_size = 0) { rebuild(std::bit_ceil(2 * expected_size + 16)); }

  Index find(std::string_view key) const { return slots_[slot_of(key, digest(key))].value; }

  /// Gives `key` the value if it has none yet. Returns the value that it has afterwards.
  Index insert(std::string_view key, Index value) {
    if (2 * size_ >= slots_.size()) rebuild(2 * slots_.size());
    const std::uint64_t key_digest = digest(key);
    Slot& slot = slots_[slot_of(key, key_digest)];
    if (slot.value == absent) {
      slot = {key_digest, key, value};
      ++size_;
    }
    return slot.value;
  }

 private:
  struct Slot {
    std::uint64_t digest = 0;
    std::string_view key;
    Index value = absent;
  };

  template <class Word>
  static std::uint64_t load(const char* bytes) {
    Word word;
    std::memcpy(&word, bytes, sizeof word);
    return word;
  }

  /// Holds every byte of a key of up to 8, so such keys compare without being read. Longer keys are hashed.
  static std::uint64_t digest(std::string_view key) {
    const char* const bytes = key.data();
    const std::size_t size = key.size();
    if (size == 0) return 0;
    if (size < 4) {
      using Byte = std::uint8_t;
      return load<Byte>(bytes) << 16 | load<Byte>(bytes + size / 2) << 8 | load<Byte>(bytes + size - 1);
    }
    if (size <= 8) return load<std::uint32_t>(bytes) << 32 | load<std::uint32_t>(bytes + size - 4);
    std::uint64_t hash = size;
    for (std::size_t i = 0; i + 8 < size; i += 8) {
      hash = std::rotl(scatter(hash ^ load<std::uint64_t>(bytes + i)), 29);
    }
    return hash ^ load<std::uint64_t>(bytes + size - 8);
  }

  /// The slot that holds `key`, or the free one where it belongs.
  std::size_t slot_of(std::string_view key, std::uint64_t key_digest) const {
    for (std::size_t i = scatter(key_digest + key.size()) >> shift_;; i = (i + 1) & (slots_.size() - 1)) {
      const Slot& slot = slots_[i];
      const bool alike = slot.digest == key_digest && slot.key.size() == key.size();
      if ((alike && (key.size() <= 8 || slot.key == key)) || slot.value == absent) return i;
    }
  }

  void rebuild(std::size_t slot_count) {
    shift_ = 64 - std::countr_zero(slot_count);
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(slot_count))) {
      if (slot.value != absent) slots_[slot_of(slot.key, slot.digest)] = slot;
    }
  }

  std::vector<Slot> slots_;
  std::size_t size_ = 0;
  int shift_ = 0;
};

}  // namespace tinylm::detail
