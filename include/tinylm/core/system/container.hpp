// The limits that Linux's control groups put on a container. Where their files are missing, there are none.
#pragma once

#include <algorithm>
#include <fstream>
#include <limits>
#include <locale>
#include <string>

#include "tinylm/core/parts/numbers.hpp"

namespace tinylm {

struct ContainerLimits {
  Index cpus = std::numeric_limits<Index>::max();  // the whole ones that its quota pays for, rounded up
  Index memory_bytes = std::numeric_limits<Index>::max();
};

namespace detail {

/// "No limit" reads as 0 in version 2 ("max"), and as -1 or a huge number in version 1.
[[gnu::cold]] inline Index number_in(const std::string& group, const char* file, int place = 0) {
  Index numbers[2] = {};
  std::ifstream text(group + "/" + file);
  text.imbue(std::locale::classic());  // in French, "200000 100000" would be one number
  text >> numbers[0] >> numbers[1];
  return std::max<Index>(numbers[place], 0);
}

[[gnu::cold]] inline void tighten(ContainerLimits& limits, const std::string& group) {
  const Index quota = number_in(group, "cpu.max") + number_in(group, "cpu.cfs_quota_us");
  const Index period = number_in(group, "cpu.max", 1) + number_in(group, "cpu.cfs_period_us");
  const Index bytes = number_in(group, "memory.max") + number_in(group, "memory.limit_in_bytes");
  if (quota > 0 && period > 0) limits.cpus = std::min(limits.cpus, ceil_div(quota, period));
  if (bytes > 0) limits.memory_bytes = std::min(limits.memory_bytes, bytes);
}

/// The tightest limits of the groups listed in `membership` and of their ancestors.
[[gnu::cold]] inline ContainerLimits read_container_limits(const std::string& membership,
                                                           const std::string& mount) {
  ContainerLimits limits;
  std::ifstream lines(membership);
  std::string hierarchy, controllers, name;  // A line is "hierarchy:controllers:/name".
  while (getline(lines, hierarchy, ':') && getline(lines, controllers, ':') && getline(lines, name)) {
    // Version 1 has a folder for each controller, and version 2 names none.
    const bool is_cpu = ("," + controllers + ",").find(",cpu,") != std::string::npos;
    if (!is_cpu && controllers != "memory" && !controllers.empty()) continue;
    const std::string root = mount + "/" + (is_cpu ? "cpu" : controllers);
    tighten(limits, root);
    for (; name.size() > 1 && name[0] == '/'; name.resize(name.rfind('/'))) tighten(limits, root + name);
  }
  return limits;
}

}  // namespace detail

inline ContainerLimits container_limits() {
  static const ContainerLimits limits = detail::read_container_limits("/proc/self/cgroup", "/sys/fs/cgroup");
  return limits;
}

}  // namespace tinylm
