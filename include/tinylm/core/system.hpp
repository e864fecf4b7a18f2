// What the operating system says about processors and memory. Without POSIX, it says less.
#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <fstream>
#include <limits>
#include <memory>
#include <string>
#include <thread>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "tinylm/core/error.hpp"
#include "tinylm/core/numbers.hpp"

#if !defined(TINYLM_POSIX) && (defined(__unix__) || defined(__APPLE__))
#define TINYLM_POSIX 1
#endif

#if TINYLM_POSIX
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace tinylm {
namespace detail {

/// The whole CPUs that one control group's quota pays for, rounded up; 0 if it sets no quota.
inline Index cgroup_cpus(const std::filesystem::path& group) {
  Index quota = 0;  // "No quota" reads as 0 in version 2 ("max") and as -1 in version 1.
  Index period = 0;
  std::ifstream(group / "cpu.max") >> quota >> period;
  std::ifstream(group / "cpu.cfs_quota_us") >> quota;
  std::ifstream(group / "cpu.cfs_period_us") >> period;
  return quota > 0 && period > 0 ? ceil_div(quota, period) : 0;
}

/// `cpus`, lowered to the tightest quota of the groups listed in `membership` and of their ancestors.
inline int within_cpu_quota(int cpus, const std::filesystem::path& membership = "/proc/self/cgroup",
                            const std::filesystem::path& mount = "/sys/fs/cgroup") {
  std::ifstream lines(membership);
  std::string hierarchy, controllers, name;  // A line is "hierarchy:controllers:/name".
  while (getline(lines, hierarchy, ':') && getline(lines, controllers, ':') && getline(lines, name)) {
    const bool version_2 = controllers.empty();
    if (!version_2 && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    std::filesystem::path group = version_2 ? mount : mount / "cpu";
    for (const std::filesystem::path& part : std::filesystem::path(name)) {
      group /= part.relative_path();
      if (const Index quota = cgroup_cpus(group); quota > 0 && quota < cpus) cpus = static_cast<int>(quota);
    }
  }
  return cpus;
}

}  // namespace detail

/// How many threads can run at once, given the affinity mask and a container's CPU quota.
inline int available_cpu_count() {
  int cpus = static_cast<int>(std::thread::hardware_concurrency());
#if TINYLM_POSIX && defined(CPU_COUNT)
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0) cpus = CPU_COUNT(&allowed);
#endif
  return detail::within_cpu_quota(std::max(cpus, 1));
}

/// glibc keeps freed small blocks, such as those of parsed JSON, though the weights cannot reuse them.
inline void return_freed_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

/// Asks for huge pages inside a block, best before its first use. Only a hint, so it never fails.
inline void advise_huge_pages([[maybe_unused]] void* block, [[maybe_unused]] std::size_t bytes) {
#if TINYLM_POSIX && defined(MADV_HUGEPAGE)
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  if (std::align(huge_page, huge_page, block, bytes))
    madvise(block, bytes - bytes % huge_page, MADV_HUGEPAGE);
#endif
}

/// Returns the whole pages inside a block whose contents are no longer needed. Only a hint.
inline void discard_pages([[maybe_unused]] void* block, [[maybe_unused]] std::size_t bytes) {
#if TINYLM_POSIX && defined(MADV_DONTNEED)
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  if (std::align(page, page, block, bytes)) madvise(block, bytes - bytes % page, MADV_DONTNEED);
#endif
}

/// The machine's memory; the largest size if that is unknown, so that nothing is refused for it.
inline std::size_t physical_memory_bytes() {
#if TINYLM_POSIX
  if (const long pages = sysconf(_SC_PHYS_PAGES); pages > 0) return pages * sysconf(_SC_PAGESIZE);
#endif
  return std::numeric_limits<std::size_t>::max();
}

/// This process's peak resident memory; 0 without /proc. (getrusage inherits the parent's peak across exec.)
inline std::size_t peak_memory_bytes() {
  std::ifstream status("/proc/self/status");
  for (std::string line; getline(status, line);) {
    if (line.starts_with("VmHWM:")) return std::stoull(line.substr(6)) * 1024;
  }
  return 0;
}

}  // namespace tinylm
