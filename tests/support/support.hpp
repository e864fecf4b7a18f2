// What all tests share: scratch folders, fixtures and a check on error messages.
#pragma once

#include <doctest/doctest.h>

#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <iterator>
#include <string>
#include <string_view>

#include "tinylm/core/error.hpp"
#include "tinylm/core/random.hpp"

namespace tinylm::test {

#if defined(TINYLM_INSTRUMENTED) && defined(__aarch64__)
inline constexpr bool has_encodings = false;  // Debian's C library for cross builds lacks iconv's tables
#else
inline constexpr bool has_encodings = true;
#endif

inline std::filesystem::path fixture(std::string_view name) {
  return std::filesystem::path(TINYLM_FIXTURES) / name;
}

inline std::string contents(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  return {std::istreambuf_iterator<char>(stream), {}};
}

inline void overwrite(const std::filesystem::path& file, std::string_view bytes) {
  std::ofstream(file, std::ios::binary) << bytes;
}

/// A new folder that is removed with this object.
class ScratchFolder {
 public:
  ScratchFolder() { std::filesystem::create_directories(path); }
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(path); }

  std::filesystem::path write(std::string_view name, std::string_view bytes) const {
    std::filesystem::create_directories((path / name).parent_path());
    overwrite(path / name, bytes);
    return path / name;
  }

  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / message("tinylm-test-", fresh_seed());
};

/// Checks that `action` throws `Kind` and that the message holds each of `words`.
template <class Kind, class Action>
void check_error(Action action, std::initializer_list<std::string_view> words) {
  try {
    action();
    FAIL_CHECK("no error that says: " << std::string(*words.begin()));
  } catch (const Kind& error) {
    const std::string text = error.what();
    for (const std::string_view word : words) {
      CHECK_MESSAGE(text.contains(word), text << " lacks: " << std::string(word));
    }
  }
}

}  // namespace tinylm::test
