// A source of its own, so that all programs share one compilation of CLI11's parser.
#include "program.hpp"

#include <algorithm>
#include <exception>

namespace tinylm {

Program::Program(const std::string& name, const std::string& description) : CLI::App(description, name) {
  option_defaults()->always_capture_default();
  fallthrough();  // the common flags may follow a subcommand
  set_version_flag("--version", name + " " + tinylm::version);
  add_option("--threads", threads_, "Threads to compute on")->take_last();
  add_flag("--json", json_, "End standard output with one JSON object");
}

Program::~Program() = default;

int Program::run(int argc, char** argv, const std::function<nlohmann::json()>& job) {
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

/// The library's errors name an option as `valid_fraction`. Our users know it as --valid-fraction.
std::string Program::with_flags(std::string text) const {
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

}  // namespace tinylm
