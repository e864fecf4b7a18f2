// The files of a model folder that are read whole.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <system_error>

#include "tinylm/core/file.hpp"

namespace tinylm {
namespace detail {

/// Of a file that is read whole, and of one record of a corpus.
inline constexpr Index most_file_bytes = Index{256} << 20;

inline void check_file_size(Index bytes, std::string_view origin) {
  if (bytes <= most_file_bytes) return;
  throw FileError(std::string(origin), " is larger than the limit of ", most_file_bytes >> 20, " MB");
}

}  // namespace detail

/// True for a broken link and false for a path that cannot be looked at. Unlike `exists`, it never throws.
inline bool is_present(const std::filesystem::path& path) {
  std::error_code ignored;
  return exists(symlink_status(path, ignored));
}

/// As `read_file`, but it gives up at the limit, since a pipe or a device may never end.
inline std::string read_small_file(const std::filesystem::path& path) {
  const auto file = detail::open_for_reading(path);
  std::string text;
  char block[1 << 16];
  while (const Index count = file->read_some(std::as_writable_bytes(std::span(block)))) {
    detail::check_file_size(std::ssize(text) + count, path.string());
    text.append(block, count);
  }
  return text;
}

}  // namespace tinylm
