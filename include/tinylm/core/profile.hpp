// Where a thread's time goes, by operation. Without a Profile, a Timed costs one test of a pointer.
#pragma once

#include <map>
#include <string_view>
#include <utility>

#include "tinylm/core/parts/stopwatch.hpp"

namespace tinylm {

/// Records the thread that creates it, for as long as it lives. That thread has its share in every parallel
/// job, so its times add up to the wall clock's.
class Profile {
 public:
  Profile() : outer_(std::exchange(current, this)) {}
  ~Profile() { current = outer_; }
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;

  /// Each operation's seconds, without those of the operations inside it.
  const std::map<std::string_view, double>& seconds() const { return seconds_; }

 private:
  friend class Timed;

  /// Returns the operation that was running.
  std::string_view switch_to(std::string_view operation) {
    seconds_[running_] += std::exchange(clock_, {}).seconds();
    return std::exchange(running_, operation);
  }

  static inline thread_local Profile* current = nullptr;
  Profile* outer_;
  std::map<std::string_view, double> seconds_;
  std::string_view running_ = "other";
  Stopwatch clock_;
};

/// Charges the rest of its scope to `operation`, a string literal.
class Timed {
 public:
  explicit Timed(std::string_view operation) : profile_(Profile::current) {
    if (profile_ != nullptr) outer_ = profile_->switch_to(operation);
  }
  ~Timed() {
    if (profile_ != nullptr) profile_->switch_to(outer_);
  }
  Timed(const Timed&) = delete;
  Timed& operator=(const Timed&) = delete;

 private:
  Profile* profile_;
  std::string_view outer_;
};

}  // namespace tinylm
