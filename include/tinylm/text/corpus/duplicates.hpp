// Finds the documents that occur more than once.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <string_view>
#include <vector>

#include "tinylm/text/corpus.hpp"

namespace tinylm {

/// For each of `count` documents, the number of the first that equals it; its own, if none comes before it.
template <class DocumentAt>
std::vector<std::uint32_t> first_copies(Index count, const DocumentAt& document_at) {
  constexpr std::uint32_t vacant = std::numeric_limits<std::uint32_t>::max();
  check_count("the number of documents", count, 0, vacant);
  // Open addressing takes 8 bytes a document, where std::unordered_map would take more than most texts.
  std::vector<std::uint32_t> slots(2 * count, vacant), firsts(count);
  const std::hash<std::string_view> hash;
  for (std::uint32_t i = 0; i < count; ++i) {
    const Document document = document_at(i);
    std::size_t slot = (31 * hash(document.prompt) + hash(document.text)) % slots.size();
    while (slots[slot] != vacant && document_at(slots[slot]) != document) slot = (slot + 1) % slots.size();
    if (slots[slot] == vacant) slots[slot] = i;
    firsts[i] = slots[slot];
  }
  return firsts;
}

}  // namespace tinylm
