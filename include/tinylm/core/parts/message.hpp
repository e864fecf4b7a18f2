// Text from values of any printable types, the same in every locale.
#pragma once

#include <initializer_list>
#include <locale>
#include <sstream>
#include <string>

namespace tinylm {
namespace detail {

/// A value and the way to print it. Hiding its type lets all messages share one copy of the stream's code.
struct MessagePart {
  using Manipulator = std::ios_base& (*)(std::ios_base&);

  // Implicit, for lists of parts.
  template <class Value>
  MessagePart(const Value& value) : value(static_cast<const void*>(&value)), print(print_as<Value>) {}
  MessagePart(const Manipulator& value)
      : value(static_cast<const void*>(&value)), print(print_as<Manipulator>) {}
  MessagePart(const char* text) : value(text), print(print_text) {}

  template <class Value>
  static void print_as(std::ostream& out, const void* value) {
    out << *static_cast<const Value*>(value);
  }

  static void print_text(std::ostream& out, const void* text) { out << static_cast<const char*>(text); }

  const void* value;
  void (*print)(std::ostream&, const void*);
};

[[gnu::noinline]] inline std::string join(std::initializer_list<MessagePart> parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  for (const MessagePart& part : parts) part.print(text, part.value);
  return text.str();
}

}  // namespace detail

/// message("line ", 3) is "line 3".
template <class... Parts>
std::string message(const Parts&... parts) {
  return detail::join({parts...});
}

}  // namespace tinylm
