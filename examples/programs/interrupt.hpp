// Turns Ctrl-C, SIGTERM and a closed terminal into a request to stop.
#pragma once

#include <atomic>
#include <csignal>

namespace tinylm {

/// The signal that came, or 0.
inline std::atomic<int> interrupting_signal = 0;

/// A second signal does no more than the first: `timeout` sends two, and the checkpoint must be written.
inline void catch_interrupts() {
  const auto note = [](int signal) { interrupting_signal = signal; };
  std::signal(SIGINT, note);
  std::signal(SIGTERM, note);
  if (std::signal(SIGHUP, note) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);  // under nohup
  std::signal(SIGPIPE, SIG_IGN);  // Ctrl-C also ends a `tee` that reads our progress
}

}  // namespace tinylm
