// Continuous batching: any thread submits requests, and one thread runs them all in a batch that they join
// and leave.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "tinylm/generate/engine/cache_budget.hpp"
#include "tinylm/generate/generator.hpp"
#include "tinylm/generate/job.hpp"

namespace tinylm {

/// Others are ahead: the queue is full, or the time ran out before the first token. A retry may succeed.
class BusyError : public Error {
  using Error::Error;
};

/// The time ran out while the text was being written.
class TimeoutError : public Error {
  using Error::Error;
};

struct SchedulerOptions {
  /// The scheduler lowers `cache_bytes` to what the process can afford.
  BatchOptions batch = {.prefill_rows = 128, .kept_sequences = 128, .cache_bytes = Index{2048} << 20};
  Index max_waiting = 64;        // requests beyond those in the batch
  double timeout_seconds = 300;  // for each request, its wait included
  Blocklist blocklist = {};      // output ends before any of its phrases
};

struct Request {
  std::vector<std::vector<TokenId>> prompts;
  Index samples = 1;  // of each prompt; choice i takes its seed from `sample_seed`
  SamplingOptions sampling = {};
  GenerateOptions options = {};  // callbacks in it run on the scheduler's thread
  std::vector<std::shared_ptr<const Constraint>> constraints =
      {};  // by choice, in place of that in `options`
};

struct SchedulerStats {
  Index running_requests = 0;
  Index waiting_requests = 0;
  Index cache_bytes = 0;
  Usage total;              // of the requests whose prompt was read
  double busy_seconds = 0;  // spent in the generator's steps
};

/// The model must outlive it. While there is no request, its thread sleeps.
class Scheduler {
 public:
  explicit Scheduler(LanguageModelView model, SchedulerOptions options = {})
      : model_(model), options_(fitted(std::move(options))), generator_(model, options_.batch) {
    check_count("max_waiting", options_.max_waiting, 0);
    check_positive("timeout_seconds", options_.timeout_seconds);
    thread_ = std::thread([this] { run(); });
  }

  template <class Network>
  explicit Scheduler(LanguageModelOf<Network>&&, SchedulerOptions = {}) = delete;

  /// Cancels what is not done.
  ~Scheduler() {
    {
      const std::lock_guard lock(mutex_);
      is_stopping_ = true;
    }
    work_.notify_one();
    thread_.join();
  }

  /// Returns at once. Throws whatever is wrong with the request, or BusyError.
  std::shared_ptr<Job> submit(const Request& request) {
    std::shared_ptr<Job> job = make_job(request);
    {
      const std::lock_guard lock(mutex_);
      jobs_.push_back(job);
      if (count_waiting() > options_.max_waiting) {
        jobs_.pop_back();
        throw BusyError("the batch is full, and so is the queue of ", options_.max_waiting, " requests");
      }
    }
    work_.notify_one();
    return job;
  }

  /// For a caller that has run out of memory: the caches give way, as in `Generator::give_way`.
  void give_way() {
    {
      const std::lock_guard lock(mutex_);
      must_give_way_ = true;
    }
    work_.notify_one();
  }

  Index context_for(const GenerateOptions& options) const { return generator_.context_for(options); }
  const SchedulerOptions& options() const { return options_; }

  SchedulerStats stats() const {
    const std::lock_guard lock(mutex_);
    const Index waiting = count_waiting();
    return {std::ssize(jobs_) - waiting, waiting, cache_bytes_, total_, busy_seconds_};
  }

 private:
  SchedulerOptions fitted(SchedulerOptions options) const {
    const Index largest_page_bytes = model_.network.make_cache(Format::f32).page_bytes();
    options.batch.cache_bytes = affordable_cache_bytes(options.batch.cache_bytes, largest_page_bytes);
    return options;
  }

  std::shared_ptr<Job> make_job(const Request& request) const {
    check_count("the number of prompts", std::ssize(request.prompts), 1);
    check_count("samples", request.samples, 1);
    if (const Index count = std::ssize(request.prompts) * request.samples; !request.constraints.empty())
      check_count("the number of constraints", std::ssize(request.constraints), count, count);
    GenerateOptions options = request.options;
    const std::uint64_t seed = options.seed ? *options.seed : fresh_seed();
    std::vector<Choice> choices;
    Index prompt_tokens = 0;
    for (const std::vector<TokenId>& prompt : request.prompts) {
      prompt_tokens += std::ssize(prompt);
      const PhraseFilter filter(options_.blocklist, decode_prompt(model_, prompt));
      for (Index sample = 0; sample < request.samples; ++sample) {
        options.seed = sample_seed(seed, std::ssize(choices));
        if (!request.constraints.empty()) options.constraint = request.constraints[choices.size()];
        choices.emplace_back(generator_.make_sequence(prompt, request.sampling, options), *model_.tokenizer,
                             filter);
      }
    }
    return std::make_shared<Job>(std::move(choices), request.samples, prompt_tokens);
  }

  /// Places go to the jobs in order, so a job waits if those before it take them all.
  Index count_waiting() const {
    auto job = jobs_.begin();
    for (Index taken = 0; job != jobs_.end() && taken < places_; ++job) taken += (*job)->unfinished_;
    return jobs_.end() - job;
  }

  void run() {
    std::unique_lock lock(mutex_);
    while (true) {
      work_.wait(lock,
                 [&] { return is_stopping_ || must_give_way_ || !jobs_.empty() || !generator_.is_idle(); });
      if (is_stopping_ && jobs_.empty()) return;
      if (std::exchange(must_give_way_, false)) generator_.give_way();
      for (; jobs_started_ < std::ssize(jobs_); ++jobs_started_) start(*jobs_[jobs_started_]);
      lock.unlock();
      const Stopwatch clock;
      const std::exception_ptr failure = step();
      const double seconds = clock.seconds();
      lock.lock();
      busy_seconds_ += seconds;
      places_ = generator_.waiting_count() > 0 ? generator_.running_count() : options_.batch.max_sequences;
      cache_bytes_ = generator_.cache_bytes();
      for (Index i = 0; i < jobs_started_; ++i) follow_up(jobs_[i], failure);
      jobs_started_ -= std::erase_if(jobs_, [](const auto& job) { return job->progress_.is_done; });
    }
  }

  void start(Job& job) {
    try {
      for (const Choice& choice : job.choices_) generator_.add(choice.sequence());
    } catch (...) {
      cancel_sequences(job);
      job.fail(std::current_exception());
    }
  }

  /// Returns a failure of the whole batch, such as a lack of memory.
  std::exception_ptr step() {
    try {
      generator_.step();
      return nullptr;
    } catch (...) {
      return std::current_exception();
    }
  }

  /// Publishes a job's news, and ends it if it has failed, is not wanted or has run out of time.
  void follow_up(const std::shared_ptr<Job>& job, const std::exception_ptr& batch_failure) {
    const Usage before = job->progress_.usage;
    const bool had_read_a_prompt = job->has_read_a_prompt_;
    try {
      if (batch_failure) std::rethrow_exception(batch_failure);
      if (job->is_cancelled_ || job.use_count() == 1 || is_stopping_) cancel_sequences(*job);
      job->publish();
      if (!job->progress_.is_done) check_time(*job);
    } catch (...) {
      cancel_sequences(*job);
      job->fail(std::current_exception());
    }
    if (job->has_read_a_prompt_ && !had_read_a_prompt) total_.prompt_tokens += before.prompt_tokens;
    add_to_total(before, job->progress_.usage);
    if (job->progress_.is_done) job->choices_.clear();
  }

  void cancel_sequences(const Job& job) {
    for (const Choice& choice : job.choices_) generator_.cancel(choice.sequence());
  }

  void check_time(const Job& job) const {
    const double limit = options_.timeout_seconds;
    if (job.age_.seconds() <= limit) return;
    if (!job.progress_.first_token_seconds) throw BusyError("no token came in the ", limit, " s allowed");
    throw TimeoutError("the text was not finished in the ", limit, " s allowed; ask for fewer tokens");
  }

  void add_to_total(const Usage& before, const Usage& after) {
    total_.reused_tokens += after.reused_tokens - before.reused_tokens;
    total_.completion_tokens += after.completion_tokens - before.completion_tokens;
  }

  LanguageModelView model_;
  const SchedulerOptions options_;
  Generator generator_;
  std::thread thread_;

  mutable std::mutex mutex_;  // for all below
  std::condition_variable work_;
  std::vector<std::shared_ptr<Job>> jobs_;       // in the order that they came
  Index jobs_started_ = 0;                       // the generator has the sequences of these first ones
  Index places_ = options_.batch.max_sequences;  // fewer while the cache's memory is the limit
  Index cache_bytes_ = 0;
  Usage total_;
  double busy_seconds_ = 0;
  bool must_give_way_ = false;
  bool is_stopping_ = false;
};

}  // namespace tinylm
