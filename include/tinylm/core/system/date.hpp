// The date in the local time zone.
#pragma once

#include <array>
#include <ctime>
#include <mutex>
#include <string>

#include "tinylm/core/parts/message.hpp"
#include "tinylm/core/system/platform.hpp"

namespace tinylm::detail {

/// Such as "04 Jan 2027", in English whatever the locale.
inline std::string local_date(std::time_t time) {
  constexpr std::array months = {"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                 "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
  std::tm local = {};
#if TINYLM_POSIX
  localtime_r(&time, &local);
#else
  static std::mutex mutex;  // std::localtime has one result for all threads
  const std::lock_guard lock(mutex);
  local = *std::localtime(&time);
#endif
  return message(local.tm_mday < 10 ? "0" : "", local.tm_mday, " ", months[local.tm_mon], " ",
                 local.tm_year + 1900);
}

}  // namespace tinylm::detail
