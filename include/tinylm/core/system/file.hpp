// Files, as the operating system gives them. Without POSIX, the standard library does what it can.
#pragma once

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "tinylm/core/error.hpp"
#include "tinylm/core/parts/numbers.hpp"
#include "tinylm/core/system/platform.hpp"

#if !TINYLM_POSIX
#include <fstream>
#include <mutex>
#endif

namespace tinylm {

/// An open file or folder. A failure is a FileError with the path and the system's reason.
class SystemFile {
 public:
  enum class Mode { read, create, append };  // `append` creates a file that is missing

  /// `name` is what errors call the file.
  SystemFile(const std::filesystem::path& path, Mode mode, std::string name);
  SystemFile(const SystemFile&) = delete;
  SystemFile& operator=(const SystemFile&) = delete;
  ~SystemFile();

  /// Reads on from the last read, also on a pipe. Returns the count of bytes, which is 0 only at the end.
  Index read_some(std::span<std::byte> bytes);
  /// As `read_some`, from `offset`. Any number of threads may call it at once.
  Index read_some_at(Index offset, std::span<std::byte> bytes) const;
  Index size() const;
  void write(std::span<const std::byte> bytes);
  /// Waits until what was written is on the disk.
  void sync();
  /// Takes an advisory lock, which lasts until the file is closed or the process dies.
  void lock();
  /// Whether someone else holds the lock, if the file system can tell. If not, nobody gets it until we close.
  std::optional<bool> is_locked();
  /// Takes the lock if that needs no waiting. On a file system without locks it goes ahead.
  bool claim();
  /// Gives this file, now at `from`, the name `to`, replacing what is there in one step.
  void rename(const std::filesystem::path& from, const std::filesystem::path& to);

 private:
  [[noreturn]] void fail(std::string_view verb) const {
    throw FileError("cannot ", verb, " ", name_, ": ", std::generic_category().message(errno));
  }

  std::string name_;
#if TINYLM_POSIX
  /// Repeats a call that a signal interrupted.
  template <class Call>
  Index checked(std::string_view verb, Call call) const {
    while (true) {
      if (const Index result = call(); result >= 0) return result;
      if (errno != EINTR) fail(verb);
    }
  }

  static constexpr std::size_t largest_transfer = std::size_t{1} << 30;  // macOS refuses 2 GiB at once.
  int descriptor_ = -1;
#else
  mutable std::mutex mutex_;
  mutable std::fstream stream_;
#endif
};

#if TINYLM_POSIX

inline SystemFile::SystemFile(const std::filesystem::path& path, Mode mode, std::string name)
    : name_(std::move(name)) {
  const int writing = O_WRONLY | O_CREAT | (mode == Mode::create ? O_EXCL : O_APPEND);
  const int flags = O_CLOEXEC | (mode == Mode::read ? O_RDONLY : writing);
  descriptor_ =
      checked(mode == Mode::read ? "open" : "write", [&] { return ::open(path.c_str(), flags, 0666); });
}

inline SystemFile::~SystemFile() { ::close(descriptor_); }

inline Index SystemFile::read_some(std::span<std::byte> bytes) {
  return checked("read",
                 [&] { return ::read(descriptor_, bytes.data(), std::min(bytes.size(), largest_transfer)); });
}

inline Index SystemFile::read_some_at(Index offset, std::span<std::byte> bytes) const {
  const std::size_t count = std::min(bytes.size(), largest_transfer);
  return checked("read", [&] { return ::pread(descriptor_, bytes.data(), count, offset); });
}

inline Index SystemFile::size() const {
  return checked("seek in", [&] { return ::lseek(descriptor_, 0, SEEK_END); });
}

inline void SystemFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const std::size_t count = std::min(bytes.size(), largest_transfer);
    bytes = bytes.subspan(checked("write", [&] { return ::write(descriptor_, bytes.data(), count); }));
  }
}

inline void SystemFile::sync() {
#if defined(F_FULLFSYNC)
  // On macOS, fsync leaves the data in the drive's own cache. Not every file system has this call.
  if (::fcntl(descriptor_, F_FULLFSYNC) == 0) return;
#endif
  // EINVAL means that this file system has nothing to flush.
  checked("write", [&] { return ::fsync(descriptor_) == 0 || errno == EINVAL ? 0 : -1; });
}

inline void SystemFile::lock() {
  // Some cluster file systems have no locks, which is no reason to refuse all saves.
  checked("lock", [&] { return ::flock(descriptor_, LOCK_EX) != 0 && errno == EINTR ? -1 : 0; });
}

inline std::optional<bool> SystemFile::is_locked() {
  // A shared lock, since NFS gives an exclusive one only on a file that is open for writing.
  if (::flock(descriptor_, LOCK_SH | LOCK_NB) == 0) return false;
  return errno == EWOULDBLOCK ? std::optional(true) : std::nullopt;
}

inline bool SystemFile::claim() {
  return ::flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

inline void SystemFile::rename(const std::filesystem::path& from, const std::filesystem::path& to) {
  checked("replace", [&] { return std::rename(from.c_str(), to.c_str()); });
}

#else  // Streams have no locks and no fsync, and a folder is not opened at all.

inline SystemFile::SystemFile(const std::filesystem::path& path, Mode mode, std::string name)
    : name_(std::move(name)) {
  if (std::filesystem::is_directory(path)) return;
  const auto writing = mode == Mode::create ? std::ios::out : std::ios::app;
  stream_.open(path, std::ios::binary | (mode == Mode::read ? std::ios::in : writing));
  if (!stream_) fail(mode == Mode::read ? "open" : "write");
}

inline SystemFile::~SystemFile() = default;

inline Index SystemFile::read_some(std::span<std::byte> bytes) {
  return stream_.rdbuf()->sgetn(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes));
}

inline Index SystemFile::read_some_at(Index offset, std::span<std::byte> bytes) const {
  const std::lock_guard guard(mutex_);
  return stream_.seekg(offset).rdbuf()->sgetn(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes));
}

inline Index SystemFile::size() const { return stream_.seekg(0, std::ios::end).tellg(); }

inline void SystemFile::write(std::span<const std::byte> bytes) {
  if (!stream_.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes)).flush()) fail("write");
}

inline void SystemFile::sync() {}
inline void SystemFile::lock() {}
inline std::optional<bool> SystemFile::is_locked() { return std::nullopt; }
inline bool SystemFile::claim() { return true; }

inline void SystemFile::rename(const std::filesystem::path& from, const std::filesystem::path& to) {
  stream_.close();  // Windows does not rename an open file.
  std::error_code error;
  std::filesystem::rename(from, to, error);
  if (error) throw FileError("cannot replace ", name_, ": ", error.message());
}

#endif

}  // namespace tinylm
