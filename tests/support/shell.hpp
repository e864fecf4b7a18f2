// Runs the programs as a user does.
#pragma once

#include <sys/wait.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "support.hpp"

namespace tinylm::test {

/// A folder with a corpus, in which the programs are on the path.
class Shell : public ScratchFolder {
 public:
  static constexpr const char* small = " --width 16 --heads 2 --context 16 ";

  /// LeakSanitizer cannot work in a process that is traced.
  static inline const std::string strace = "strace -E ASAN_OPTIONS=detect_leaks=0 ";

  Shell() {
    std::string text;
    for (int i = 0; i < 60; ++i) text += "風過寒江月滿樓。\n";
    write("poems.txt", text);
  }

  int run(const std::string& command) const {
    const int status = std::system(message("cd '", path.string(), "' && PATH='", TINYLM_PROGRAMS,
                                           "':$PATH && (", command, ") >out 2>err")
                                       .c_str());
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  nlohmann::json json(const std::string& command) const {
    const int code = run(command + " --json");
    REQUIRE_MESSAGE(code == 0, contents(path / "err"));
    const std::string out = contents(path / "out");
    return nlohmann::json::parse(out.substr(out.rfind('\n', out.size() - 2) + 1));
  }

  nlohmann::json train(const std::string& flags) const {
    return json(message("tinylm-train poems.txt", small, flags));
  }

  void check_fails(const std::string& command, std::initializer_list<std::string_view> words) const {
    const int code = run(command);
    CHECK_MESSAGE((code >= 1 && code <= 125), command);
    check_error<Error>([&] { throw Error(contents(path / "err")); }, words);
  }
};

}  // namespace tinylm::test
