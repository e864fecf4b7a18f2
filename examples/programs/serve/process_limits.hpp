// Fits a thread for each connection into what `ulimit` allows.
#pragma once

#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>

#include "tinylm/core/system/spare_memory.hpp"

namespace tinylm::serve {

/// glibc reserves 64 MB of addresses for each thread's own heap. Call it before other threads allocate.
inline void share_one_heap_if_addresses_are_limited() {
#if defined(M_ARENA_MAX)
  if (spare_address_bytes()) mallopt(M_ARENA_MAX, 1);
#endif
}

/// For the threads that start from now on. The usual stack reserves 8 MB.
inline void shrink_stacks_if_addresses_are_limited() {
  if (!spare_address_bytes()) return;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, std::size_t{256} << 10);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

/// How many sockets may be open, after a few descriptors for the process's own use.
inline Index most_sockets() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<Index>(std::min<rlim_t>(limit.rlim_cur, 1 << 20)) - 16;
}

}  // namespace tinylm::serve
