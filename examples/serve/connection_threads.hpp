// A thread for each connection. Unlike those of a pool, it gives its stack and its cached memory back.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <system_error>
#include <thread>

#include "sockets.hpp"

namespace tinylm::serve {

class ConnectionThreads : public httplib::TaskQueue {
 public:
  explicit ConnectionThreads(Index limit) : limit_(limit) {}

  /// Waits while at the limit, and new connections then stay in the system's backlog.
  void enqueue(std::function<void()> serve) override {
    std::unique_lock lock(mutex_);
    ended_.wait(lock, [&] { return count_ < limit_; });
    ++count_;
    lock.unlock();
    const auto run = [this, serve] {
      serve();
      const std::lock_guard ending(mutex_);
      --count_;
      ended_.notify_one();
    };
    try {
      std::thread(run).detach();
    } catch (const std::system_error&) {
      run();  // the system allows no more threads, which must not end the server
    }
  }

  void shutdown() override {
    std::unique_lock lock(mutex_);
    ended_.wait(lock, [&] { return count_ == 0; });
  }

 private:
  const Index limit_;
  std::mutex mutex_;
  std::condition_variable ended_;
  Index count_ = 0;
};

}  // namespace tinylm::serve
