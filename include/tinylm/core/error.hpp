// The library's exceptions. It never prints and never exits.
#pragma once

#include <locale>
#include <sstream>
#include <stdexcept>
#include <string>

namespace tinylm {

/// Joins its arguments into a message, the same in every locale.
template <class... Parts>
std::string message(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

/// Base of everything that the library throws: `throw InputError("line ", 3, " is empty")`.
class Error : public std::runtime_error {
 public:
  template <class... Parts>
  explicit Error(const std::string& first, const Parts&... rest)
      : std::runtime_error(message(first, rest...)) {}
};

/// Operands whose shapes do not fit together.
class ShapeError : public Error {
  using Error::Error;
};

/// A setting that is out of range or not supported.
class ConfigError : public Error {
  using Error::Error;
};

/// Text or token ids that cannot be used.
class InputError : public Error {
  using Error::Error;
};

/// A file that is missing, damaged or cannot be written.
class FileError : public Error {
  using Error::Error;
};

/// A NaN or an infinity where a number is needed.
class NumericError : public Error {
  using Error::Error;
};

}  // namespace tinylm
