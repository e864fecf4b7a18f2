// A thread for each connection. Unlike those of a pool, it gives its stack and its cached memory back.
#pragma once

#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

#include "sockets.hpp"

namespace tinylm::serve {

class ConnectionThreads : public httplib::TaskQueue {
 public:
  ConnectionThreads(Index limit, const Alarm& idle_alarm) : limit_(limit), idle_alarm_(idle_alarm) {}

  /// Waits while at the limit, and new connections then stay in the system's backlog.
  void enqueue(std::function<void()> serve) override {
    std::unique_lock lock(mutex_);
    ended_.wait(lock, [&] { return count_ < limit_; });
    if (start(serve)) return;
    // The system allows no more threads, so idle connections give up theirs. A thread is free only a moment
    // after it has reported its end.
    idle_alarm_.ring();
    bool is_started = false;
    while (!is_started && count_ > 0) {
      ended_.wait_for(lock, std::chrono::milliseconds(10));
      is_started = start(serve);
    }
    if (!is_started) serve();
    idle_alarm_.silence();
  }

  void shutdown() override {
    std::unique_lock lock(mutex_);
    ended_.wait(lock, [&] { return count_ == 0; });
  }

 private:
  /// Call it with the lock held.
  bool start(const std::function<void()>& serve) {
    try {
      std::thread([this, serve] {
        serve();
        const std::lock_guard ending(mutex_);
        --count_;
        ended_.notify_one();
      }).detach();
    } catch (const std::exception&) {
      return false;
    }
    ++count_;
    return true;
  }

  const Index limit_;
  const Alarm& idle_alarm_;
  std::mutex mutex_;
  std::condition_variable ended_;
  Index count_ = 0;
};

}  // namespace tinylm::serve
