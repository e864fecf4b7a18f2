// The programs' calls into the operating system: signals and the terminal. Without POSIX, Ctrl-C still works.
#pragma once

#include <atomic>
#include <csignal>

#include "tinylm/core/system/platform.hpp"

#if TINYLM_POSIX
#include <unistd.h>
#endif

namespace tinylm {

/// The signal that came, or 0.
inline std::atomic<int> interrupting_signal = 0;

/// Turns Ctrl-C, SIGTERM and a closed terminal into a request to stop. A second signal does no more than the
/// first: `timeout` sends two, and the checkpoint must be written.
inline void catch_interrupts() {
  const auto note = [](int signal) { interrupting_signal = signal; };
  std::signal(SIGINT, note);
  std::signal(SIGTERM, note);
#if TINYLM_POSIX
  if (std::signal(SIGHUP, note) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);  // under nohup
  std::signal(SIGPIPE, SIG_IGN);  // Ctrl-C also ends a `tee` that reads our progress
#endif
}

#if TINYLM_POSIX
/// Makes a limit on file size an error, like a full disk.
inline void survive_file_size_limit() { std::signal(SIGXFSZ, SIG_IGN); }
inline bool errors_go_to_terminal() { return isatty(STDERR_FILENO) != 0; }
#else
inline void survive_file_size_limit() {}
inline bool errors_go_to_terminal() { return false; }
#endif

}  // namespace tinylm
