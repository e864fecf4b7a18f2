// A lock that several threads can hold at once.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

namespace tinylm::serve {

class Turns {
 public:
  explicit Turns(int count) : free_(count) {}

  void lock() {
    std::unique_lock guard(mutex_);
    freed_.wait(guard, [&] { return free_ > 0; });
    --free_;
  }

  bool try_lock_for(std::chrono::milliseconds patience) {
    std::unique_lock guard(mutex_);
    const bool is_free = freed_.wait_for(guard, patience, [&] { return free_ > 0; });
    free_ -= is_free ? 1 : 0;
    return is_free;
  }

  void unlock() {
    const std::lock_guard guard(mutex_);
    ++free_;
    freed_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable freed_;
  int free_;
};

}  // namespace tinylm::serve
