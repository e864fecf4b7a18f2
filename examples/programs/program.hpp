// What all programs share: the common flags, JSON output, and errors as messages with an exit code.
#pragma once

#include <CLI/CLI.hpp>
#include <cstdio>
#include <functional>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "arguments.hpp"
#include "process.hpp"
#include "tinylm/core/thread_pool.hpp"
#include "tinylm/core/version.hpp"
#include "tinylm/io/json/fields.hpp"

namespace tinylm {

/// Throws if any write to standard output has failed.
inline void flush_output() {
  if (!std::cout.flush() || std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    throw FileError("cannot write to standard output");
}

class Program : public CLI::App {
 public:
  Program(const std::string& name, const std::string& description);
  ~Program() override;

  bool wants_json() const { return json_; }

  /// Parses the flags, runs `job`, and prints the JSON object that it returns if --json asks for it.
  int run(int argc, char** argv, const std::function<nlohmann::json()>& job);

 private:
  std::string with_flags(std::string text) const;

  int threads_ = thread_count();
  bool json_ = false;
};

/// An enumeration's values by the names that they have in our files.
template <class Enum>
std::map<std::string, Enum> choices_of() {
  std::map<std::string, Enum> choices;
  for (const char* name : enum_names<Enum>) choices.emplace(name, static_cast<Enum>(choices.size()));
  return choices;
}

/// Adds a flag that takes one of several names, such as `--precision f32|bf16`.
template <class Target, class Value>
CLI::Option* add_choice(CLI::App& app, const std::string& flag, Target& target,
                        const std::map<std::string, Value>& choices, const std::string& help) {
  const auto choose = [&target, choices](const std::string& name) { target = choices.at(name); };
  return app.add_option_function<std::string>(flag, choose, help)->check(CLI::IsMember(choices));
}

}  // namespace tinylm
