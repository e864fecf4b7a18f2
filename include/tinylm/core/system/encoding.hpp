// Text in another encoding to UTF-8, by iconv.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "tinylm/core/error.hpp"
#include "tinylm/core/system/platform.hpp"

// Linux has it in its C library. Elsewhere it must be linked, so a program asks for it.
#if TINYLM_LINUX && !defined(TINYLM_WITH_ICONV)
#define TINYLM_WITH_ICONV
#endif

#if defined(TINYLM_WITH_ICONV)
#include <iconv.h>
#endif

namespace tinylm {

#if defined(TINYLM_WITH_ICONV)

class Utf8Converter {
 public:
  explicit Utf8Converter(const std::string& encoding) : state_(iconv_open("UTF-8", encoding.c_str())) {
    if (reinterpret_cast<std::intptr_t>(state_) == -1) throw ConfigError("unknown encoding '", encoding, "'");
  }
  Utf8Converter(const Utf8Converter&) = delete;
  ~Utf8Converter() { iconv_close(state_); }

  /// Appends `bytes` to `text`, up to the first character that is invalid or unfinished, and says how many
  /// it took. No bytes mean the end, which releases a letter that awaits an accent.
  std::size_t convert(std::string& bytes, std::string& text) {
    std::size_t input_left = bytes.size();
    std::size_t output_left = 4 * (input_left + 1);  // A character takes four bytes at most.
    text.resize(text.size() + output_left);
    char* input = bytes.empty() ? nullptr : bytes.data();
    char* output = text.data() + text.size() - output_left;
    iconv(state_, &input, &input_left, &output, &output_left);
    text.resize(text.size() - output_left);
    return bytes.size() - input_left;
  }

 private:
  iconv_t state_;
};

#else

struct Utf8Converter {
  explicit Utf8Converter(const std::string& encoding) {
    throw ConfigError("converting from ", encoding, " needs a build with TINYLM_WITH_ICONV and -liconv");
  }
  std::size_t convert(std::string&, std::string&) { return 0; }
};

#endif

}  // namespace tinylm
