#pragma once

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "tinylm/core/parts/stopwatch.hpp"

namespace tinylm {

/// A stopwatch that stands still while the process does: after Ctrl-Z, or in a paused container or machine.
/// Nothing tells a process of that, so a thread looks at the time now and then, and a long gap was sleep.
/// Copies show the same time.
class AwakeClock {
 public:
  double seconds() const {
    const std::lock_guard guard(state_->mutex);
    return state_->look();
  }

 private:
  struct State {
    static constexpr auto interval = std::chrono::milliseconds(50);
    static constexpr double longest_gap_seconds = 0.3;

    ~State() {
      {
        const std::lock_guard guard(mutex);
        is_over = true;
      }
      ending.notify_one();
      watcher.join();
    }

    double look() {
      const double now = wall.seconds();
      if (now - last_look > longest_gap_seconds) asleep += now - last_look;
      last_look = now;
      return now - asleep;
    }

    Stopwatch wall;
    double last_look = 0, asleep = 0;
    bool is_over = false;
    std::mutex mutex;
    std::condition_variable ending;
    std::thread watcher{[this] {
      std::unique_lock lock(mutex);
      while (!ending.wait_for(lock, interval, [this] { return is_over; })) look();
    }};
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace tinylm
