// This folder holds every call into the operating system. Each has a path that needs only the standard
// library, which other systems get, and which -DTINYLM_POSIX=0 chooses anywhere.
#pragma once

#if !defined(TINYLM_POSIX)
#if defined(__unix__) || defined(__APPLE__)
#define TINYLM_POSIX 1
#else
#define TINYLM_POSIX 0
#endif
#endif

#if TINYLM_POSIX && defined(__linux__)
#define TINYLM_LINUX 1
#else
#define TINYLM_LINUX 0
#endif

#if TINYLM_POSIX
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#endif

#if TINYLM_LINUX
#include <malloc.h>
#include <sched.h>
#endif
