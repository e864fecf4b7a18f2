// What the operating system says about the processors.
#pragma once

#include <algorithm>
#include <thread>

#include "tinylm/core/system/container.hpp"
#include "tinylm/core/system/platform.hpp"

#if TINYLM_LINUX && defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace tinylm {

/// How many threads can run at once, given the affinity mask and a container's CPU quota.
inline int available_cpu_count() {
  Index cpus = std::thread::hardware_concurrency();
#if TINYLM_LINUX
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0) cpus = CPU_COUNT(&allowed);
#endif
  return static_cast<int>(std::clamp<Index>(cpus, 1, container_limits().cpus));
}

#if defined(__aarch64__)
/// Unlike an x86, an Arm CPU tells only the kernel what it can do. Apple's compiler assumes this extension.
inline bool has_arm_dot_product() {
#if defined(__ARM_FEATURE_DOTPROD)
  return true;
#elif TINYLM_LINUX
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}
#endif

}  // namespace tinylm
