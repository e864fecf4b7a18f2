// How much more this process can take, beside what it holds now.
#pragma once

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>
#include <string>
#include <utility>

#include "tinylm/core/system/memory.hpp"

namespace tinylm {

/// Memory to write to: within the process's limit, and not in use by other programs.
inline Index spare_memory_bytes() {
  Index bytes = memory_limit_bytes() - static_cast<Index>(resident_memory_bytes());
  std::ifstream machine("/proc/meminfo");
  for (std::string name, amount; getline(machine, name, ':') && getline(machine, amount);) {
    if (name == "MemAvailable") bytes = std::min<Index>(bytes, std::stoll(amount) * 1024);
  }
  return std::max<Index>(bytes, 0);
}

/// Addresses, if `ulimit -v` or `ulimit -d` limits them. Stacks and padding count too, though never written.
inline std::optional<Index> spare_address_bytes() {
  std::optional<Index> least;
#if TINYLM_POSIX
  for (const auto& [resource, field] : {std::pair{RLIMIT_AS, "VmSize:"}, std::pair{RLIMIT_DATA, "VmData:"}}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0) continue;
    if (limit.rlim_cur >= static_cast<rlim_t>(std::numeric_limits<Index>::max())) continue;
    const Index spare = static_cast<Index>(limit.rlim_cur - detail::process_status_bytes(field));
    least = std::clamp<Index>(spare, 0, least.value_or(std::numeric_limits<Index>::max()));
  }
#endif
  return least;
}

}  // namespace tinylm
