# Turns the ```cpp blocks of Markdown pages into one C++ source, whose errors name the page and the line.
#
# A block that has `int main(`, or that begins with a class, a template or a namespace, stands in a namespace of its
# own. One that begins with `#pragma once` is a header, and stands as it is.
# Any other is the body of a function, and may use `model` without declaring it.
BEGIN { head = "#include <iostream>\n#include <tinylm/tinylm.hpp>\n" }

!in_block && $0 == "```cpp" {
  in_block = 1
  has_code = is_file = is_header = 0
  code = "#line " (FNR + 1) " \"" FILENAME "\"\n"
  next
}
!in_block && tolower($0) ~ /(```|~~~) *(cpp|c\+\+|cxx)/ {
  head = head "#line " FNR " \"" FILENAME "\"\n#error a block of C++ begins with ```cpp at the start of a line\n"
}
!in_block { next }

$0 == "```" {
  in_block = 0
  if (!is_file) code = "void run(const tinylm::LanguageModel& model) {{\n" code "}}\n"
  ++blocks
  body = body (is_header ? code : "namespace snippet_" blocks " {\n" code "}\n")
  next
}
!has_code && $0 == "#pragma once" {
  is_file = is_header = 1
  $0 = ""
}
!is_header && /^#include/ {
  head = head "#line " FNR " \"" FILENAME "\"\n" $0 "\n"
  code = code "\n"
  next
}
{
  if (/^int main\(/ || (!has_code && /^(class|struct|template|namespace) /)) is_file = 1
  if ($0 !~ /^ *(\/\/|$)/) has_code = 1
  code = code $0 "\n"
}

END {
  print head body
  if (in_block || !blocks) print "#error a block is not closed, or there is none"
}
