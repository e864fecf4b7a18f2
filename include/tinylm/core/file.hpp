// Reading files, and replacing them so that a crash never leaves half of one.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <filesystem>
#include <iostream>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "tinylm/core/error.hpp"
#include "tinylm/core/parts/numbers.hpp"
#include "tinylm/core/random.hpp"
#include "tinylm/core/system/file.hpp"

namespace tinylm {
namespace detail {

inline std::unique_ptr<SystemFile> open_for_reading(const std::filesystem::path& path) {
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) {
    throw FileError(path.string(), " is a folder, not a file");
  }
  return std::make_unique<SystemFile>(path, SystemFile::Mode::read, path.string());
}

}  // namespace detail

/// All the bytes of a file or a pipe.
inline std::string read_file(const std::filesystem::path& path) {
  const auto file = detail::open_for_reading(path);
  std::error_code no_size;  // A pipe has none.
  const std::uintmax_t expected_size = std::filesystem::file_size(path, no_size);
  std::string bytes(no_size ? 4096 : expected_size + 1,
                    '\0');  // One spare byte, to meet the end without growing.
  std::size_t filled = 0;
  while (const Index count = file->read_some(std::as_writable_bytes(std::span(bytes)).subspan(filled))) {
    filled += count;
    if (filled == bytes.size()) bytes.resize(2 * filled);
  }
  bytes.resize(filled);
  return bytes;
}

/// As `read_file`, with "-" for standard input.
inline std::string read_file_or_input(const std::filesystem::path& path) {
  if (path != "-") return read_file(path);
  std::string bytes;
  char block[16384];
  while (const std::streamsize count = std::cin.rdbuf()->sgetn(block, sizeof block))
    bytes.append(block, count);
  return bytes;
}

/// A file to read pieces of. It keeps the contents it was opened with when an AtomicFile replaces it.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path)
      : path_(std::move(path)), file_(detail::open_for_reading(path_)), size_(file_->size()) {}

  /// A file in memory, which must outlive this. `path` only names it.
  InputFile(std::filesystem::path path, std::string_view bytes)
      : path_(std::move(path)), size_(std::ssize(bytes)), memory_(bytes) {}

  const std::filesystem::path& path() const { return path_; }
  Index size() const { return size_; }

  /// Fills `bytes` from `offset` on, or throws. Any number of threads may call it at once.
  void read_at(Index offset, std::span<std::byte> bytes) const {
    while (!bytes.empty()) {
      const Index count = file_ ? file_->read_some_at(offset, bytes) : copy_from_memory(offset, bytes);
      if (count == 0) throw FileError(path_.string(), " is truncated: it has no byte ", offset);
      offset += count;
      bytes = bytes.subspan(count);
    }
  }

 private:
  Index copy_from_memory(Index offset, std::span<std::byte> bytes) const {
    return static_cast<Index>(
        memory_.copy(reinterpret_cast<char*>(bytes.data()), bytes.size(), std::min(offset, size_)));
  }

  std::filesystem::path path_;
  std::unique_ptr<SystemFile> file_;  // null for one in memory
  Index size_;
  std::string_view memory_;
};

/// Whether they are one file, or copies. Never true of a pipe, which a look would use up.
inline bool have_same_bytes(const std::filesystem::path& first, const std::filesystem::path& second) {
  std::error_code first_error, second_error;
  const bool has_same_size = file_size(first, first_error) == file_size(second, second_error);
  if (first_error || second_error || !has_same_size) return false;
  const InputFile a(first), b(second);
  std::string block_a, block_b;
  for (Index offset = 0; offset < a.size() && block_a == block_b; offset += std::ssize(block_a)) {
    block_a.resize(std::min<Index>(a.size() - offset, 1 << 16));
    block_b.resize(block_a.size());
    a.read_at(offset, std::as_writable_bytes(std::span(block_a)));
    b.read_at(offset, std::as_writable_bytes(std::span(block_b)));
  }
  return block_a == block_b;
}

/// Writes to a temporary file beside the target, which stays as it was until `commit`.
/// A writer locks its temporary file, so an unlocked one was left by a killed process and may go.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path target)
      : target_(std::move(target)), folder_(target_.has_parent_path() ? target_.parent_path() : ".") {
    std::error_code ignored;
    const std::filesystem::file_status old = std::filesystem::status(target_, ignored);
    if (exists(old) && !is_regular_file(old)) {
      throw FileError("cannot write ", target_.string(), ": it is ",
                      is_directory(old) ? "a folder" : "not a regular file");
    }
    remove_leftovers();
    do {  // Until it is locked, another writer may take our new file for a leftover.
      temporary_ = folder_ / message(temporary_prefix, fresh_seed());
      file_.emplace(temporary_, SystemFile::Mode::create, target_.string());
      file_->lock();
    } while (!std::filesystem::exists(temporary_, ignored));
    if (exists(old)) std::filesystem::permissions(temporary_, old.permissions(), ignored);
  }

  ~AtomicFile() { discard(); }

  void write(std::span<const std::byte> bytes) {
    attempt([&] { file_->write(bytes); });
  }
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }

  /// Replaces the target. The data reaches the disk before the new name does, so a power cut is safe too.
  void commit() {
    attempt([&] {
      file_->sync();
      file_->rename(temporary_, target_);
    });
    file_.reset();
    is_committed_ = true;
    SystemFile(folder_, SystemFile::Mode::read, folder_.string()).sync();
  }

  /// Whether the target was replaced, which it may be even though `commit` threw.
  bool is_committed() const { return is_committed_; }

 private:
  static constexpr std::string_view temporary_prefix = ".tinylm-partial-";

  /// After one failure the contents are unknown, so the file can never be committed.
  template <class Step>
  void attempt(Step step) {
    if (!file_) throw FileError("cannot write ", target_.string(), ": it was already committed, or failed");
    try {
      step();
    } catch (const FileError&) {
      discard();
      throw;
    }
  }

  void discard() {
    if (!file_) return;
    file_.reset();
    std::error_code ignored;
    std::filesystem::remove(temporary_, ignored);
  }

  void remove_leftovers() const {
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(folder_, ignored)) {
      if (!entry.path().filename().string().starts_with(temporary_prefix)) continue;
      try {
        const auto leftover = detail::open_for_reading(entry.path());
        // Where there are no locks, only its age tells.
        const auto age = std::filesystem::file_time_type::clock::now() - entry.last_write_time(ignored);
        if (!leftover->is_locked().value_or(age < std::chrono::hours(24)))
          std::filesystem::remove(entry.path(), ignored);
      } catch (const FileError&) {  // Its writer has just finished, or it belongs to another user.
      }
    }
  }

  std::filesystem::path target_, folder_, temporary_;
  std::optional<SystemFile> file_;
  bool is_committed_ = false;
};

inline void write_file_atomically(const std::filesystem::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

/// A file that is not there is no error.
inline void remove_file(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::remove(path, error);
  if (error) throw FileError("cannot remove ", path.string(), ": ", error.message());
}

/// Waits until no other thread or process holds a FolderLock on an existing folder. It is not re-entrant.
/// The lock is on the folder itself, so it leaves no file behind and ends when its holder dies.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& folder)
      : folder_(folder, SystemFile::Mode::read, folder.string()) {
    folder_.lock();
  }

 private:
  SystemFile folder_;
};

}  // namespace tinylm
