// A request that a Scheduler has accepted: the scheduler's thread writes to it, and the caller's reads.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "tinylm/core/parts/stopwatch.hpp"
#include "tinylm/generate/serving/choice.hpp"

namespace tinylm {

using Seconds = std::chrono::duration<double>;

struct Usage {
  Index prompt_tokens = 0;  // each prompt once, however many samples continue it
  Index reused_tokens = 0;  // of those, the ones that another request had computed
  Index completion_tokens = 0;
};

struct JobProgress {
  std::vector<Update> updates;  // since the last look, in order of choice
  Usage usage;                  // since the start
  std::optional<double> first_token_seconds;
  bool is_done = false;
};

/// The work stops when the caller lets go of it.
class Job {
 public:
  /// `choices` holds `samples` for the first prompt, then as many for the second, and so on.
  Job(std::vector<Choice> choices, Index samples, Index prompt_tokens)
      : choices_(std::move(choices)), samples_(samples), updates_(choices_.size()) {
    progress_.usage.prompt_tokens = prompt_tokens;
  }

  /// Returns whether a token has come since the last `take`, or the end.
  bool wait_for_news(Seconds patience) {
    std::unique_lock lock(mutex_);
    return news_.wait_for(lock, patience, [&] { return has_news_ || progress_.is_done; });
  }

  /// Returns whether the job is done. Unlike `wait_for_news`, it sleeps through the tokens.
  bool wait_until_done(Seconds patience) {
    std::unique_lock lock(mutex_);
    return end_.wait_for(lock, patience, [&] { return progress_.is_done; });
  }

  /// Never waits. If the job has failed, this throws what stopped it.
  JobProgress take() {
    const std::lock_guard lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
    JobProgress progress = progress_;
    for (Index i = 0; i < std::ssize(updates_); ++i) {
      if (updates_[i].text.empty() && updates_[i].tokens.empty() && !updates_[i].finish_reason) continue;
      progress.updates.emplace_back(std::exchange(updates_[i], {})).choice = i;
    }
    has_news_ = false;
    return progress;
  }

  /// Waits for the end, and takes all that is left.
  JobProgress finish() {
    while (!wait_until_done(std::chrono::hours(1))) continue;
    return take();
  }

  /// Its unfinished choices end as `cancelled` after the current step.
  void cancel() { is_cancelled_ = true; }

 private:
  friend class Scheduler;

  /// Hands the reader what the last step has written. Throws if a sequence has failed.
  void publish() {
    std::unique_lock lock(mutex_);
    bool has_moved = false;
    Usage usage = {.prompt_tokens = progress_.usage.prompt_tokens};
    unfinished_ = 0;
    for (Index i = 0; i < std::ssize(choices_); ++i) {
      has_moved |= choices_[i].read_into(updates_[i]);
      usage.completion_tokens += choices_[i].token_count();
      if (i % samples_ == 0) usage.reused_tokens += choices_[i].sequence()->result().reused_tokens;
      has_read_a_prompt_ |= choices_[i].has_read_prompt();
      if (!choices_[i].is_finished()) ++unfinished_;
    }
    if (!has_moved) return;
    progress_.usage = usage;
    if (!progress_.first_token_seconds && usage.completion_tokens > 0) {
      progress_.first_token_seconds = age_.seconds();
    }
    progress_.is_done = unfinished_ == 0;
    has_news_ = true;
    wake_reader(std::move(lock));
  }

  void fail(std::exception_ptr failure) {
    std::unique_lock lock(mutex_);
    failure_ = std::move(failure);
    progress_.is_done = true;
    wake_reader(std::move(lock));
  }

  void wake_reader(std::unique_lock<std::mutex> lock) {
    lock.unlock();  // or the reader would wake only to wait for it
    news_.notify_all();
    if (progress_.is_done) end_.notify_all();
  }

  // The scheduler's alone.
  std::vector<Choice> choices_;
  Index samples_;
  Index unfinished_ = std::ssize(choices_);
  bool has_read_a_prompt_ = false;
  Stopwatch age_;

  std::atomic<bool> is_cancelled_ = false;
  std::mutex mutex_;  // for all below
  std::condition_variable news_, end_;
  std::vector<Update> updates_;  // by choice
  JobProgress progress_;         // only the scheduler writes it
  bool has_news_ = false;
  std::exception_ptr failure_;
};

}  // namespace tinylm
