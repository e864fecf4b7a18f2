// Finds the best poem for each choice, which the scheduler then gives out like any text.
#pragma once

#include <chrono>
#include <mutex>
#include <utility>

#include "call.hpp"
#include "http_server.hpp"
#include "turns.hpp"

namespace tinylm::serve {

/// A search has a batch of its own, under the scheduler's limits, so only one runs at a time.
class PoemChooser {
 public:
  explicit PoemChooser(const SchedulerOptions& limits)
      : limits_(limits), places_(static_cast<int>(std::min<Index>(limits.max_waiting, 1 << 20)) + 1) {}

  void choose(Call& call) {
    const std::vector<Poet> poets = std::exchange(call.poets, {});
    std::unique_lock place(places_, std::defer_lock);
    const bool searches = std::ranges::any_of(poets, [](const Poet& poet) { return poet.drafts() > 1; });
    if (searches && !place.try_lock_for(std::chrono::milliseconds(0)))
      throw BusyError("the queue of ", limits_.max_waiting, " requests for poems is full");
    auto& constraints = call.request.constraints;
    for (const Poet& poet : poets) {
      for (Index sample = 0; sample < call.request.samples; ++sample) {
        std::unique_lock turn(searchers_, std::defer_lock);
        while (searches && !turn.try_lock_for(std::chrono::milliseconds(50))) check_is_wanted();
        const std::uint64_t seed = sample_seed(*call.request.options.seed, std::ssize(constraints));
        constraints.push_back(poet.choose(seed, [this] { check_is_wanted(); }, limits_.batch));
      }
    }
  }

 private:
  void check_is_wanted() const {
    if (HttpServer::exchange().connection.client_has_left()) throw ApiError(499, "the client has left");
    if (HttpServer::exchange().clock.seconds() > limits_.timeout_seconds)
      throw BusyError("no poem was chosen in the ", limits_.timeout_seconds,
                      " s allowed; lower 'best_of' or 'n'");
  }

  const SchedulerOptions& limits_;
  Turns places_;  // for the request that searches, and those that wait
  Turns searchers_{1};
};

}  // namespace tinylm::serve
