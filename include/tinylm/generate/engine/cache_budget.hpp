// How much memory the KV caches of a long-running process may take.
#pragma once

#include <algorithm>

#include "tinylm/core/system/spare_memory.hpp"

namespace tinylm {

/// `wanted_bytes`, or half of what the process can still take if that is less. The other half is for the
/// passes, the samplers and the caller. Ask once the model is loaded.
inline Index affordable_cache_bytes(Index wanted_bytes, Index page_bytes) {
  if (page_bytes == 0) return wanted_bytes;  // no layer keeps anything
  Index pages = spare_memory_bytes() / 2 / page_bytes;
  if (const auto addresses = spare_address_bytes()) {
    constexpr Index huge = huge_page_bytes;
    const Index padding = page_bytes >= huge ? huge : 0;  // a large page is aligned to that size
    pages = std::min(pages, *addresses / 2 / (page_bytes + padding));
  }
  return std::min(wanted_bytes, std::max<Index>(pages, 1) * page_bytes);
}

}  // namespace tinylm
