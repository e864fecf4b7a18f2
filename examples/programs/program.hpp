// What all programs share: the common flags, JSON output, and errors as messages with an exit code.
#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <exception>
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
  Program(const std::string& name, const std::string& description) : CLI::App(description, name) {
    option_defaults()->always_capture_default();
    fallthrough();  // the common flags may follow a subcommand
    set_version_flag("--version", name + " " + tinylm::version);
    add_option("--threads", threads_, "Threads to compute on")->take_last();
    add_flag("--json", json_, "End standard output with one JSON object");
  }

  bool wants_json() const { return json_; }

  /// Parses the flags, runs `job`, and prints the JSON object that it returns if --json asks for it.
  template <class Job>
  int run(int argc, char** argv, Job job) {
    survive_file_size_limit();
    try {
      take_values_as_typed(*this);
      parse(hidden_arguments(argc, argv));
      set_thread_count(threads_);
      const nlohmann::json result = job();
      if (json_) std::cout << result.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) << '\n';
      flush_output();
      return 0;
    } catch (const CLI::ParseError& error) {
      return exit(error) == 0 ? 0 : 2;
    } catch (const std::bad_alloc&) {
      std::cerr << get_name() << ": out of memory\n";
    } catch (const std::exception& error) {
      std::cerr << get_name() << ": " << with_flags(error.what()) << '\n';
    }
    return 1;
  }

 private:
  /// The library's errors name an option as `valid_fraction`. Our users know it as --valid-fraction.
  std::string with_flags(std::string text) const {
    std::vector<const CLI::App*> commands = {this};
    for (const CLI::App* command : get_subcommands()) commands.push_back(command);
    for (const CLI::App* command : commands) {
      for (const CLI::Option* flag : command->get_options()) {
        for (const std::string& name : flag->get_lnames()) {
          std::string option = '`' + name + '`';
          std::ranges::replace(option, '-', '_');
          for (std::size_t at = 0; (at = text.find(option, at)) != text.npos;)
            text.replace(at, option.size(), "--" + name);
        }
      }
    }
    return text;
  }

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
