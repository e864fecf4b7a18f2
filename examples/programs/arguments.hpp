// Keeps the values of flags as they were typed. CLI11 would read [a,b] as a list, {} as none, and 010 as 8.
#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <string>
#include <vector>

namespace tinylm {

/// No argument can hold a NUL, so one at the start of a value can hide the rest from CLI11.
inline std::string unhidden(const std::string& value) {
  return value.starts_with('\0') ? value.substr(1) : value;
}

/// The arguments last to first, as CLI11 takes them.
inline std::vector<std::string> hidden_arguments(int argc, char** argv) {
  std::vector<std::string> arguments;
  while (--argc > 0) {
    std::string& argument = arguments.emplace_back(argv[argc]);
    const std::size_t value = argument.starts_with("--") ? argument.find('=') + 1 : 0;
    const bool is_empty_value = value > 0 && value == argument.size();
    if (is_empty_value || argument.find_first_of("[{%", value) == value) argument.insert(value, 1, '\0');
  }
  return arguments;
}

/// Drops leading zeros, and refuses all but a sign and digits.
inline std::string decimal(std::string number) {
  const std::size_t first = number.starts_with('-') || number.starts_with('+') ? 1 : 0;
  if (number.size() == first || number.find_first_not_of("0123456789", first) != number.npos)
    throw CLI::ValidationError("'" + number + "' is not a whole number");
  return number.erase(first, std::min(number.find_first_not_of('0', first), number.size() - 1) - first);
}

/// To be called once all flags are added.
inline void take_values_as_typed(CLI::App& app) {
  for (CLI::App* command : app.get_subcommands({})) take_values_as_typed(*command);
  const auto takes_values = [](CLI::Option* flag) { return flag->get_expected_min() > 0; };
  for (CLI::Option* flag : app.get_options(takes_values)) {
    const std::string type = flag->get_type_name();
    if (flag->get_expected_max() != 1 && type.starts_with("TEXT")) continue;  // see add_list
    if (type.starts_with("INT") || type.starts_with("UINT")) flag->transform(decimal);
    flag->transform(unhidden);
  }
}

/// A flag or an argument that takes any number of texts.
template <class Text>
CLI::Option* add_list(CLI::App& app, const std::string& name, std::vector<Text>& list,
                      const std::string& help) {
  const auto take = [&list, name](const std::vector<std::string>& values) {
    for (const std::string& value : values) {
      if (list.emplace_back(unhidden(value)).empty()) throw CLI::ValidationError(name, "it is empty");
    }
  };
  return app.add_option_function<std::vector<std::string>>(name, take, help);
}

}  // namespace tinylm
