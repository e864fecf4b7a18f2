// Every call into the operating system. Without POSIX, the standard library does what it can.
#pragma once

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "tinylm/core/error.hpp"
#include "tinylm/core/numbers.hpp"

#if !defined(TINYLM_POSIX) && (defined(__unix__) || defined(__APPLE__))
#define TINYLM_POSIX 1
#endif

#if TINYLM_POSIX
#include <fcntl.h>
#include <iconv.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>
#else
#include <mutex>
#endif

namespace tinylm {
namespace detail {

/// The whole CPUs that one control group's quota pays for, rounded up; 0 if it sets no quota.
inline Index cgroup_cpus(const std::filesystem::path& group) {
  Index quota = 0;  // "No quota" reads as 0 in version 2 ("max") and as -1 in version 1.
  Index period = 0;
  std::ifstream(group / "cpu.max") >> quota >> period;
  std::ifstream(group / "cpu.cfs_quota_us") >> quota;
  std::ifstream(group / "cpu.cfs_period_us") >> period;
  return quota > 0 && period > 0 ? ceil_div(quota, period) : 0;
}

/// `cpus`, lowered to the tightest quota of the groups listed in `membership` and of their ancestors.
inline int within_cpu_quota(int cpus, const std::filesystem::path& membership = "/proc/self/cgroup",
                            const std::filesystem::path& mount = "/sys/fs/cgroup") {
  std::ifstream lines(membership);
  std::string hierarchy, controllers, name;  // A line is "hierarchy:controllers:/name".
  while (getline(lines, hierarchy, ':') && getline(lines, controllers, ':') && getline(lines, name)) {
    const bool version_2 = controllers.empty();
    if (!version_2 && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    std::filesystem::path group = version_2 ? mount : mount / "cpu";
    for (const std::filesystem::path& part : std::filesystem::path(name)) {
      group /= part.relative_path();
      if (const Index quota = cgroup_cpus(group); quota > 0 && quota < cpus) cpus = static_cast<int>(quota);
    }
  }
  return cpus;
}

}  // namespace detail

/// How many threads can run at once, given the affinity mask and a container's CPU quota.
inline int available_cpu_count() {
  int cpus = static_cast<int>(std::thread::hardware_concurrency());
#if TINYLM_POSIX && defined(CPU_COUNT)
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0) cpus = CPU_COUNT(&allowed);
#endif
  return detail::within_cpu_quota(std::max(cpus, 1));
}

/// glibc keeps freed small blocks, such as those of parsed JSON, though the weights cannot reuse them.
inline void return_freed_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

/// Asks for huge pages inside a block, best before its first use. Only a hint, so it never fails.
inline void advise_huge_pages([[maybe_unused]] void* block, [[maybe_unused]] std::size_t bytes) {
#if TINYLM_POSIX && defined(MADV_HUGEPAGE)
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  if (std::align(huge_page, huge_page, block, bytes))
    madvise(block, bytes - bytes % huge_page, MADV_HUGEPAGE);
#endif
}

/// The machine's memory; the largest size if that is unknown, so that nothing is refused for it.
inline std::size_t physical_memory_bytes() {
#if TINYLM_POSIX
  if (const long pages = sysconf(_SC_PHYS_PAGES); pages > 0) return pages * sysconf(_SC_PAGESIZE);
#endif
  return std::numeric_limits<std::size_t>::max();
}

/// This process's peak resident memory; 0 without /proc. (getrusage inherits the parent's peak across exec.)
inline std::size_t peak_memory_bytes() {
  std::ifstream status("/proc/self/status");
  for (std::string line; getline(status, line);) {
    if (line.starts_with("VmHWM:")) return std::stoull(line.substr(6)) * 1024;
  }
  return 0;
}

/// Converts `bytes`, which came from `origin`, from the named encoding to UTF-8.
inline std::string convert_to_utf8([[maybe_unused]] std::string bytes, const std::string& encoding,
                                   const std::string& origin) {
#if TINYLM_POSIX
  std::string text(4 * bytes.size(), '\0');  // A character takes four bytes at most.
  char* input = bytes.data();
  char* output = text.data();
  std::size_t input_left = bytes.size();
  std::size_t output_left = text.size();
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(converter) == -1)
    throw ConfigError("unknown encoding '", encoding, "'");
  iconv(converter, &input, &input_left, &output, &output_left);
  iconv(converter, nullptr, nullptr, &output, &output_left);  // Releases a letter that awaits an accent.
  iconv_close(converter);
  if (input_left > 0)
    throw InputError(origin, ": invalid ", encoding, " at byte ", bytes.size() - input_left);
  text.resize(text.size() - output_left);
  return text;
#else
  throw ConfigError(origin, ": this system has no iconv to convert from ", encoding);
#endif
}

/// An open file or folder. A failure is a FileError with the path and the system's reason.
class SystemFile {
 public:
  enum class Mode { read, create };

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
  /// Takes the lock only if that needs no waiting.
  bool try_lock();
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
  const int flags = O_CLOEXEC | (mode == Mode::read ? O_RDONLY : O_WRONLY | O_CREAT | O_EXCL);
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
  // EINVAL means that this file system has nothing to flush.
  checked("write", [&] { return ::fsync(descriptor_) == 0 || errno == EINVAL ? 0 : -1; });
}

inline void SystemFile::lock() {
  // Some cluster file systems have no locks, which is no reason to refuse all saves.
  checked("lock", [&] { return ::flock(descriptor_, LOCK_EX) != 0 && errno == EINTR ? -1 : 0; });
}

inline bool SystemFile::try_lock() { return ::flock(descriptor_, LOCK_EX | LOCK_NB) == 0; }

inline void SystemFile::rename(const std::filesystem::path& from, const std::filesystem::path& to) {
  checked("replace", [&] { return std::rename(from.c_str(), to.c_str()); });
}

#else  // Streams have no locks and no fsync, and a folder is not opened at all.

inline SystemFile::SystemFile(const std::filesystem::path& path, Mode mode, std::string name)
    : name_(std::move(name)) {
  if (std::filesystem::is_directory(path)) return;
  stream_.open(path, std::ios::binary | (mode == Mode::read ? std::ios::in : std::ios::out));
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
  if (!stream_.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes))) fail("write");
}

inline void SystemFile::sync() {
  if (!stream_.flush()) fail("write");
}

inline void SystemFile::lock() {}
inline bool SystemFile::try_lock() { return false; }

inline void SystemFile::rename(const std::filesystem::path& from, const std::filesystem::path& to) {
  stream_.close();  // Windows does not rename an open file.
  std::error_code error;
  std::filesystem::rename(from, to, error);
  if (error) throw FileError("cannot replace ", name_, ": ", error.message());
}

#endif

}  // namespace tinylm
