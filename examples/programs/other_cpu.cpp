// Linked into every program that is built for one CPU, and itself built for any, so that on an older CPU the
// program says why it stops.
#include <csignal>
#include <cstdio>
#include <cstdlib>

namespace {

void explain(int) {
  // NOLINTNEXTLINE(bugprone-signal-handler): unbuffered, and the process ends here
  std::fputs(
      "tinylm: illegal instruction. This program was built for another CPU: build it on this machine, "
      "or with -DTINYLM_NATIVE=OFF\n",
      stderr);
  std::_Exit(1);
}

/// Before all other start-up code, which may already use the newer instructions.
[[gnu::constructor(101)]] void watch_for_illegal_instructions() { std::signal(SIGILL, explain); }

}  // namespace
