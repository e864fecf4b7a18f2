// The server's figures in Prometheus' text format.
#pragma once

#include <array>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "tinylm/core/system/memory.hpp"
#include "tinylm/generate/scheduler.hpp"

namespace tinylm::serve {

inline std::string metric_heading(std::string_view name, const char* type, const char* help) {
  return message("# HELP ", name, ' ', help, "\n# TYPE ", name, ' ', type, '\n');
}

template <class Number>
std::string metric(std::string_view name, const char* help, Number value, std::string_view labels = "") {
  const char* type = name.ends_with("_total") ? "counter" : "gauge";
  return message(metric_heading(name, type, help), name, labels, ' ', std::fixed, value, '\n');
}

class Histogram {
 public:
  void add(double seconds) {
    for (std::size_t i = 0; i < bounds.size(); ++i) counts_[i] += seconds <= bounds[i] ? 1 : 0;
    ++count_;
    sum_ += seconds;
  }

  std::string text(std::string_view name, const char* help) const {
    std::string text = metric_heading(name, "histogram", help);
    for (std::size_t i = 0; i < bounds.size(); ++i) {
      text += message(name, "_bucket{le=\"", bounds[i], "\"} ", counts_[i], '\n');
    }
    return message(text, name, "_bucket{le=\"+Inf\"} ", count_, '\n', name, "_sum ", std::fixed, sum_, '\n',
                   name, "_count ", count_, '\n');
  }

 private:
  static constexpr std::array bounds = {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,  0.25,
                                        0.5,   1.0,    2.5,   5.0,  10.0,  30.0, 60.0, 300.0};

  std::array<Index, bounds.size()> counts_{};
  Index count_ = 0;
  double sum_ = 0;
};

/// For any thread.
class Metrics {
 public:
  void add_response(int status) {
    const std::lock_guard lock(mutex_);
    ++responses_[status];
  }

  void add_generation(double seconds, std::optional<double> first_token_seconds) {
    const std::lock_guard lock(mutex_);
    latency_.add(seconds);
    if (first_token_seconds) first_token_.add(*first_token_seconds);
  }

  std::string text(const SchedulerStats& stats, const std::string& fingerprint) const {
    const std::lock_guard lock(mutex_);
    std::string text = metric_heading("tinylm_responses_total", "counter", "Responses by HTTP status.");
    for (const auto& [status, count] : responses_) {
      text += message("tinylm_responses_total{status=\"", status, "\"} ", count, '\n');
    }
    return text + latency_.text("tinylm_request_duration_seconds", "From a request to its last token.") +
           first_token_.text("tinylm_time_to_first_token_seconds",
                             "From joining the queue to the first token.") +
           metric("tinylm_prompt_tokens_total", "Tokens of prompts.", stats.total.prompt_tokens) +
           metric("tinylm_prefix_cache_hit_tokens_total", "Tokens of prompts that were not computed again.",
                  stats.total.reused_tokens) +
           metric("tinylm_completion_tokens_total", "Tokens generated.", stats.total.completion_tokens) +
           metric("tinylm_busy_seconds_total", "Time spent generating.", stats.busy_seconds) +
           metric("tinylm_requests_running", "Requests in the batch.", stats.running_requests) +
           metric("tinylm_requests_waiting", "Requests in the queue.", stats.waiting_requests) +
           metric("tinylm_cache_bytes", "KV caches, as counted against their limit.", stats.cache_bytes) +
           metric("process_resident_memory_bytes", "Resident memory.", resident_memory_bytes()) +
           metric("tinylm_model_info", "The model that is served.", 1,
                  "{fingerprint=\"" + fingerprint + "\"}");
  }

 private:
  mutable std::mutex mutex_;
  std::map<int, Index> responses_;
  Histogram latency_, first_token_;
};

}  // namespace tinylm::serve
