// The library's exceptions. It never prints and never exits.
#pragma once

#include <stdexcept>
#include <string>

#include "tinylm/core/parts/compiled.hpp"
#include "tinylm/core/parts/message.hpp"

namespace tinylm {

/// Base of everything that the library throws: `throw InputError("line ", 3, " is empty")`.
class Error : public std::runtime_error {
 public:
  template <class... Parts>
  explicit Error(detail::MessagePart first, const Parts&... rest) : Error(Joined(), {first, rest...}) {}

 private:
  struct Joined {};
  [[gnu::cold, gnu::noinline]] Error(Joined, std::initializer_list<detail::MessagePart> parts)
      : std::runtime_error(detail::join(parts)) {}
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
