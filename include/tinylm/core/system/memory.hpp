// How much memory this process may use and does use, and hints about it to the operating system.
#pragma once

#include <algorithm>
#include <cstddef>
#include <fstream>
#include <memory>
#include <string>
#include <string_view>

#include "tinylm/core/system/container.hpp"
#include "tinylm/core/system/platform.hpp"

namespace tinylm {

inline constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

/// The least of the machine's memory, a container's, and `ulimit -v`. What is unknown sets no limit.
inline Index memory_limit_bytes() {
  Index bytes = container_limits().memory_bytes;
#if TINYLM_POSIX
  static const Index physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  if (physical > 0) bytes = std::min(bytes, physical);
  if (rlimit limit; getrlimit(RLIMIT_AS, &limit) == 0)
    bytes = static_cast<Index>(std::min(static_cast<rlim_t>(bytes), limit.rlim_cur));
#endif
  return bytes;
}

namespace detail {

/// 0 without /proc. (getrusage would inherit the parent's peak across exec.)
inline std::size_t process_status_bytes(std::string_view field) {
  std::ifstream status("/proc/self/status");
  for (std::string line; getline(status, line);) {
    if (line.starts_with(field)) return std::stoull(line.substr(field.size())) * 1024;
  }
  return 0;
}

}  // namespace detail

inline std::size_t resident_memory_bytes() { return detail::process_status_bytes("VmRSS:"); }
inline std::size_t peak_memory_bytes() { return detail::process_status_bytes("VmHWM:"); }

/// glibc keeps freed small blocks, such as those of parsed JSON, though the weights cannot reuse them.
inline void return_freed_memory() {
#if TINYLM_LINUX && defined(__GLIBC__)
  malloc_trim(0);
#endif
}

/// Asks for huge pages inside a block, best before its first use. Only a hint, so it never fails.
inline void advise_huge_pages([[maybe_unused]] void* block, [[maybe_unused]] std::size_t bytes) {
#if TINYLM_LINUX
  if (std::align(huge_page_bytes, huge_page_bytes, block, bytes))
    madvise(block, bytes - bytes % huge_page_bytes, MADV_HUGEPAGE);
#endif
}

/// Returns the whole pages inside a block whose contents are no longer needed. Only a hint.
inline void discard_pages([[maybe_unused]] void* block, [[maybe_unused]] std::size_t bytes) {
#if TINYLM_POSIX
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  if (std::align(page, page, block, bytes)) madvise(block, bytes - bytes % page, MADV_DONTNEED);
#endif
}

}  // namespace tinylm
