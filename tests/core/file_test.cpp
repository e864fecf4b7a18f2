#include "tinylm/core/file.hpp"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <csignal>
#include <functional>
#include <limits>
#include <set>
#include <thread>
#include <vector>

#include "support.hpp"
#include "tinylm/core/parts/float_scan.hpp"
#include "tinylm/core/system/memory.hpp"
#include "tinylm/core/system/processors.hpp"
#include "tinylm/io/json/file.hpp"

namespace tinylm::test {
namespace {

namespace fs = std::filesystem;
using Names = std::set<std::string>;

Names names_in(const fs::path& folder) {
  Names names;
  for (const auto& entry : fs::directory_iterator(folder)) names.insert(entry.path().filename().string());
  return names;
}

/// Runs `action`, which must end by raising SIGKILL, in a child process.
void run_until_killed(const std::function<void()>& action) {
  const pid_t child = fork();
  if (child == 0) {
    try {
      action();
    } catch (const Error&) {  // Then the exit code tells the parent.
    }
    _exit(1);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  REQUIRE(WIFSIGNALED(status));
}

/// Makes writes beyond `bytes` fail, as on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) {
    getrlimit(RLIMIT_FSIZE, &old_);
    const rlimit limit{bytes, old_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &old_);
    std::signal(SIGXFSZ, old_handler_);
  }

 private:
  rlimit old_{};
  void (*old_handler_)(int) = std::signal(SIGXFSZ, SIG_IGN);
};

TEST_CASE("read_file returns any bytes, from a file or a pipe") {
  const ScratchFolder folder;
  Random random(1);
  for (const Index size : {0, 1, 4096, 100'000}) {
    std::string bytes(size, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random.next());
    CHECK(read_file(folder.write("月.bin", bytes)) == bytes);

    const fs::path pipe = folder.path / message("pipe", size);
    REQUIRE(mkfifo(pipe.c_str(), 0600) == 0);
    const std::jthread writer([&] { overwrite(pipe, bytes); });
    CHECK(read_file(pipe) == bytes);
  }
}

TEST_CASE("a file that cannot be read is named, with the reason") {
  const ScratchFolder folder;
  check_error<FileError>([&] { read_file(folder.path / "absent"); }, {"absent", "No such file"});
  check_error<FileError>([&] { read_file(folder.path); }, {folder.path.string(), "is a folder"});
  check_error<FileError>([&] { return InputFile(folder.path); }, {"is a folder"});
}

TEST_CASE("InputFile reads pieces of the file that it opened") {
  const ScratchFolder folder;
  const InputFile file(folder.write("digits", "0123456789"));
  std::string piece(3, ' ');
  const auto read = [&](Index offset) { file.read_at(offset, std::as_writable_bytes(std::span(piece))); };
  write_file_atomically(file.path(), "new");
  read(7);
  CHECK(piece == "789");
  CHECK(file.size() == 10);
  check_error<FileError>([&] { read(8); }, {"digits", "truncated"});
}

TEST_CASE("AtomicFile changes the target only at commit, and keeps its permissions") {
  const ScratchFolder folder;
  const fs::path target = folder.write("model", "old");
  fs::permissions(target, fs::perms::owner_all);
  AtomicFile(target).write("abandoned");
  CHECK(names_in(folder.path) == Names{"model"});

  AtomicFile file(target);
  file.write("ne");
  file.write("w");
  CHECK(contents(target) == "old");
  file.commit();
  CHECK(contents(target) == "new");
  CHECK(fs::status(target).permissions() == fs::perms::owner_all);
  CHECK(names_in(folder.path) == Names{"model"});
  check_error<FileError>([&] { file.write("more"); }, {"model", "already committed"});
}

TEST_CASE("a failed write leaves the old file, cannot be committed, and can be retried") {
  const ScratchFolder folder;
  const fs::path target = folder.write("model", "old");
  AtomicFile file(target);
  const auto write_too_much = [&] {
    const FileSizeLimit limit(100);
    file.write(std::string(200, 'x'));
  };
  check_error<FileError>(write_too_much, {target.string(), "too large"});
  check_error<FileError>([&] { file.commit(); }, {"failed"});
  CHECK(contents(target) == "old");
  CHECK(names_in(folder.path) == Names{"model"});
  write_file_atomically(target, "new");
  CHECK(contents(target) == "new");
}

TEST_CASE("a target that cannot be replaced is an error, and leaves nothing behind") {
  const ScratchFolder folder;
  check_error<FileError>([&] { write_file_atomically(folder.path / "no/model", ""); },
                         {"no/model", "No such"});
  REQUIRE(mkfifo((folder.path / "pipe").c_str(), 0600) == 0);
  check_error<FileError>([&] { write_file_atomically(folder.path / "pipe", ""); }, {"not a regular file"});
  AtomicFile file(folder.path / "model");
  fs::create_directory(folder.path / "model");
  check_error<FileError>([&] { file.commit(); }, {"cannot replace", "model"});
  check_error<FileError>([&] { write_file_atomically(folder.path / "model", ""); }, {"a folder"});
  CHECK(names_in(folder.path) == Names{"model", "pipe"});
}

TEST_CASE("the next save clears what a killed writer left, and spares a live writer") {
  const ScratchFolder folder;
  const fs::path target = folder.write("model", "old");
  folder.write("notes.tmp", "the user's");
  AtomicFile live(folder.path / "config");
  run_until_killed([&] {
    AtomicFile file(target);
    file.write("half");
    std::raise(SIGKILL);
  });
  CHECK(contents(target) == "old");
  CHECK(names_in(folder.path).size() == 4);
  write_file_atomically(target, "new");
  live.commit();
  CHECK(names_in(folder.path) == Names{"config", "model", "notes.tmp"});
}

TEST_CASE("racing writers never show a reader a mixed file") {
  const ScratchFolder folder;
  const fs::path target = folder.write("model", std::string(5000, 'a'));
  std::atomic<int> writers = 2;
  const auto write = [&](char letter) {
    for (int i = 0; i < 10; ++i) write_file_atomically(target, std::string(5000, letter));
    --writers;
  };
  const std::jthread first(write, 'a'), second(write, 'b');
  bool whole = true;
  while (writers > 0) {
    const std::string seen = read_file(target);
    whole = whole && seen == std::string(5000, seen[0]);
  }
  CHECK(whole);
  CHECK(names_in(folder.path) == Names{"model"});
}

TEST_CASE("FolderLock admits one holder, ends with its process, and leaves no file") {
  const ScratchFolder folder;
  run_until_killed([&] {
    const FolderLock lock(folder.path);
    std::raise(SIGKILL);
  });
  SystemFile rival(folder.path, SystemFile::Mode::read, "folder");
  std::atomic<bool> entered = false;
  std::jthread waiter;
  {
    const FolderLock lock(folder.path);
    waiter = std::jthread([&] {
      const FolderLock second(folder.path);
      entered = true;
    });
    CHECK(rival.is_locked() == true);
    CHECK_FALSE(entered);
  }
  waiter.join();
  CHECK(entered);
  CHECK(rival.is_locked() == false);
  CHECK(names_in(folder.path).empty());
}

TEST_CASE("a damaged JSON file is named, with the cause") {
  const ScratchFolder folder;
  const auto refused = [&](std::string_view text, std::string_view cause) {
    check_error<FileError>([&] { read_json_file(folder.write("config.json", text)); },
                           {"config.json", cause});
  };
  const std::string whole = R"({"name": "月\"[\\", "sizes": [1.5e3, true, null]})";
  CHECK(read_json_file(folder.write("config.json", whole))["name"] == "月\"[\\");
  for (std::size_t length = 0; length < whole.size(); ++length) refused(whole.substr(0, length), "truncated");
  refused("{\n\"a\": 1,}", "line 2");
  refused("{} x", "not valid JSON");
  refused("[1e999]", "not valid JSON");
  refused(std::string("{}\0\0", 4), "NUL");
  refused("version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "Git LFS pointer");
  refused("\n<!DOCTYPE html><html></html>", "HTML page");
  refused(std::string(100'000, '[') + std::string(100'000, ']'), "nested");
  CHECK(parse_json('"' + std::string(500, '[') + '"', "text").is_string());
}

TEST_CASE("the limits on CPUs and memory follow the tightest control group") {
  const ScratchFolder mount;
  fs::create_directories(mount.path / "pod/job");
  fs::create_directories(mount.path / "cpu/old");
  mount.write("pod/cpu.max", "250000 100000\n");
  mount.write("pod/job/cpu.max", "max 100000\n");
  mount.write("cpu/cpu.cfs_quota_us", "-1\n");
  mount.write("cpu/cpu.cfs_period_us", "100000\n");
  mount.write("cpu/old/cpu.cfs_quota_us", "50000\n");
  mount.write("cpu/old/cpu.cfs_period_us", "100000\n");
  fs::create_directories(mount.path / "memory/old");
  mount.write("pod/memory.max", "max\n");
  mount.write("pod/job/memory.max", "5000000000\n");
  mount.write("memory/memory.limit_in_bytes", "9223372036854771712\n");
  mount.write("memory/old/memory.limit_in_bytes", "4096\n");
  const auto limits = [&](std::string_view groups) {
    return detail::read_container_limits(mount.write("groups", groups).string(), mount.path.string());
  };
  CHECK(limits("0::/pod/job\n").cpus == 3);
  CHECK(limits("4:memory:/\n3:cpu,cpuacct:/old\n0::/\n").cpus == 1);
  CHECK(limits("3:cpuset:/old\n2:cpu:/\n").cpus == ContainerLimits().cpus);
  CHECK(limits("0::/pod/job\n").memory_bytes == 5'000'000'000);
  CHECK(limits("0::/pod\n").memory_bytes == ContainerLimits().memory_bytes);
  CHECK(limits("4:memory:/old\n").memory_bytes == 4096);

  struct SpacesInNumbers : std::numpunct<char> {
    char do_thousands_sep() const override { return ' '; }
    std::string do_grouping() const override { return "\3"; }
  };
  const std::locale usual = std::locale::global(std::locale(std::locale(), new SpacesInNumbers));
  CHECK(limits("0::/pod/job\n").cpus == 3);
  std::locale::global(usual);
}

#ifdef __linux__
TEST_CASE("the CPU count follows affinity") {
  int count = 0;
  std::thread([&] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one) == 0) count = available_cpu_count();
  }).join();
  CHECK(count == 1);
}

TEST_CASE("peak memory counts a block that was used") {
  std::vector<char> block(16 << 20, 1);
  advise_huge_pages(block.data(), block.size());
  CHECK(peak_memory_bytes() >= block.size());
  CHECK(resident_memory_bytes() >= block.size());
  CHECK(std::cmp_less(peak_memory_bytes(), memory_limit_bytes()));
}
#endif

TEST_CASE("a NaN or an infinity is found at any place") {
  using Limits = std::numeric_limits<float>;
  std::vector<float> values(150, Limits::lowest());
  CHECK(all_finite(values));
  for (float& value : values) {
    for (const float sign : {1.0F, -1.0F}) {
      value = std::copysign(Limits::infinity(), sign);
      CHECK((!all_finite(values) && !any_nan(values)));
      value = std::copysign(Limits::quiet_NaN(), sign);
      CHECK((!all_finite(values) && any_nan(values)));
    }
    value = Limits::max();
  }
}

}  // namespace
}  // namespace tinylm::test
