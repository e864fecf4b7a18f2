// A fork-join pool. Workers spin briefly between jobs, because a decoding step is many tiny ones, then sleep.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "tinylm/core/parts/checks.hpp"
#include "tinylm/core/parts/function_ref.hpp"
#include "tinylm/core/parts/numbers.hpp"
#include "tinylm/core/system/processors.hpp"

namespace tinylm {

using Task = FunctionRef<void(Index)>;

class ThreadPool {
 public:
  /// `threads` counts the caller, which works too.
  explicit ThreadPool(int threads) : queues_(threads) {
    for (int self = 1; self < threads; ++self) workers_.emplace_back([this, self] { serve(self); });
  }

  ~ThreadPool() {
    stopping_ = true;
    wake_sleepers();
    for (std::thread& worker : workers_) worker.join();
  }

  Index size() const { return std::ssize(queues_); }

  /// Whether the calling thread is running a task. Jobs that it starts then run inline.
  static bool in_task() { return is_in_task; }

  /// Calls task(0) to task(count - 1), waits for all, and rethrows the first exception.
  void run(Index count, Task task) {
    if (count <= 1 || workers_.empty() || is_in_task || busy_.exchange(true, std::memory_order_acquire)) {
      for (Index i = 0; i < count; ++i) task(i);
      return;
    }
    task_ = task;
    fork_and_join(count);
  }

 private:
  /// A thread's share of the tasks: the next one in the low half, the end in the high half. A thread gets the
  /// same share in every job, so its weights stay in its own cache.
  struct alignas(64) Queue {
    std::atomic<std::uint64_t> range = 0;

    static bool is_empty(std::uint64_t tasks) { return (tasks & 0xFFFFFFFF) >= tasks >> 32; }
    bool has_tasks() const { return !is_empty(range); }

    /// Returns the next task, or -1.
    Index take() {
      for (std::uint64_t tasks = range; !is_empty(tasks);) {
        if (range.compare_exchange_weak(tasks, tasks + 1)) return static_cast<Index>(tasks & 0xFFFFFFFF);
      }
      return -1;
    }
  };

  void fork_and_join(Index count) {
    unfinished_.store(count, std::memory_order_relaxed);
    const Index threads = std::ssize(queues_);
    for (Index t = threads - 1; t >= 0; --t) {
      queues_[t].range =
          static_cast<std::uint64_t>(ceil_div(count * (t + 1), threads) << 32 | ceil_div(count * t, threads));
    }
    if (sleepers_ > 0) wake_sleepers();
    work(0);
    while (!spin_until([this] { return unfinished_ == 0; })) std::this_thread::sleep_for(spin_time / 20);
    const std::exception_ptr failure = std::exchange(failure_, nullptr);
    busy_.store(false, std::memory_order_release);
    if (failure) std::rethrow_exception(failure);
  }

  /// Empties the thread's own queue, then the others', so that nobody waits for a thread that is not running.
  /// The job cannot end while a task is taken, so `task_` is safe to read only after `take`.
  void work(Index self) {
    is_in_task = true;
    for (Index offset = 0; offset < std::ssize(queues_); ++offset) {
      Queue& queue = queues_[(self + offset) % std::ssize(queues_)];
      Index finished = 0;
      for (Index i = queue.take(); i >= 0; i = queue.take(), ++finished) {
        try {
          task_(i);
        } catch (...) {
          const std::lock_guard lock(mutex_);
          if (!failure_) failure_ = std::current_exception();
        }
      }
      if (finished > 0) unfinished_ -= finished;
    }
    is_in_task = false;
  }

  void serve(Index self) {
    const auto is_needed = [&] { return queues_[self].has_tasks() || stopping_; };
    while (!stopping_) {
      if (spin_until(is_needed)) {
        work(self);
        continue;
      }
      // Any wake-up leads back to spinning: the job may be over by then, but the next one is near.
      std::unique_lock lock(mutex_);
      ++sleepers_;
      if (!is_needed()) alarm_.wait(lock);
      --sleepers_;
    }
  }

  void wake_sleepers() {
    const std::lock_guard lock(mutex_);
    alarm_.notify_all();
  }

  /// Returns whether `condition` came true within `spin_time`.
  template <class Condition>
  static bool spin_until(const Condition& condition) {
    std::chrono::steady_clock::time_point deadline;
    for (int round = 0;; ++round) {
      for (int spin = 0; spin < 4096; ++spin) {
        if (condition()) return true;
      }
      const auto now = std::chrono::steady_clock::now();
      if (round == 0) deadline = now + spin_time;
      if (now > deadline) return false;
      if (round > 8) std::this_thread::yield();  // the thread that we wait for may need this core
    }
  }

  static constexpr std::chrono::microseconds spin_time{1000};
  static inline thread_local bool is_in_task = false;

  std::vector<Queue> queues_;
  std::atomic<bool> stopping_ = false;
  alignas(64) Task task_;
  std::atomic<Index> unfinished_ = 0;
  alignas(64) std::atomic<bool> busy_ = false;
  std::atomic<int> sleepers_ = 0;
  std::exception_ptr failure_;
  std::mutex mutex_;
  std::condition_variable alarm_;
  std::vector<std::thread> workers_;
};

namespace detail {

struct SharedThreads {
  int count = available_cpu_count();
  std::unique_ptr<ThreadPool> pool = std::make_unique<ThreadPool>(count);
};

inline SharedThreads& shared_threads() {
  static SharedThreads threads;
  return threads;
}

}  // namespace detail

/// How many ways work is divided. By default, the CPUs that affinity and quota leave to this process.
inline int thread_count() { return detail::shared_threads().count; }

/// Call it while no thread is computing. No more threads start than there are CPUs; they share the parts.
inline void set_thread_count(int count) {
  check_count("threads", count, 1, 1024);
  if (count == thread_count()) return;
  detail::shared_threads() = {count, std::make_unique<ThreadPool>(std::min(count, available_cpu_count()))};
}

/// Calls task(0) to task(count - 1) on the library's threads.
[[gnu::noinline]] inline void parallel_for(Index count, Task task) {
  detail::shared_threads().pool->run(count, task);
}

/// Into how many parts to cut a job of about `nanoseconds`: handing a part to a thread takes a few hundred.
inline Index useful_parts(Index nanoseconds) {
  return ThreadPool::in_task()
             ? 1
             : std::clamp<Index>(nanoseconds / 600, 1, detail::shared_threads().pool->size());
}

/// A long job gets several parts a thread, so that a thread that is done early can take some over.
inline Index balanced_parts(Index nanoseconds) {
  const Index threads = useful_parts(nanoseconds);
  return threads == 1 ? 1 : threads * std::clamp<Index>(nanoseconds / threads / 10'000, 1, 32);
}

/// Calls visit(0) to visit(count - 1), on several threads if the job's `nanoseconds` pay for it.
template <class Visit>
void for_each_index(Index count, Index nanoseconds, const Visit& visit) {
  const Index parts = std::min(count, balanced_parts(nanoseconds));
  parallel_for(parts, [&](Index part) {
    for (Index i = count * part / parts, end = count * (part + 1) / parts; i < end; ++i) visit(i);
  });
}

}  // namespace tinylm
