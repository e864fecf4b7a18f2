// What the fuzz targets share. A tinylm::Error is the right answer to bad input; all else is a finding.
#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <optional>
#include <random>
#include <stdexcept>
#include <string>
#include <string_view>

#include "tinylm/core/error.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t capacity);

namespace tinylm::fuzz {

/// Each target defines it. It runs in a scratch folder.
void try_input(std::string_view input);

inline void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

inline std::filesystem::path write(const std::filesystem::path& file, std::string_view bytes) {
  std::filesystem::remove(file);  // some file systems flush a file that is truncated
  std::ofstream(file, std::ios::binary) << bytes;
  return file;
}

template <class Read>
auto unless_refused(const Read& read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const Error&) {
    return std::nullopt;
  }
}

inline nlohmann::json& random_part(nlohmann::json& json, std::minstd_rand& random) {
  if (!json.is_structured() || json.empty()) return json;
  nlohmann::json& part = *std::next(json.begin(), random() % json.size());
  return random() % 4 == 0 ? part : random_part(part, random);
}

/// Replaces one value by another of the same text, or by one at the edge of its type.
inline void mutate(nlohmann::json& json, std::minstd_rand random) {
  static const nlohmann::json edges = nlohmann::json::parse(R"([null, true, false, "", "\u0000", "月", [], {},
      [[]], 0, 1, 2, 3, -1, 0.5, 1024, 65536, 16777216, 2147483647, -2147483648, 4294967297, 1e-300, 1e39, 1e300,
      9223372036854775807, -9223372036854775808, 18446744073709551615])");
  nlohmann::json value = random() % 3 == 0 ? random_part(json, random) : edges[random() % edges.size()];
  random_part(json, random) = std::move(value);
}

}  // namespace tinylm::fuzz

// NOLINTBEGIN(misc-definitions-in-headers, readability-identifier-naming): libFuzzer's entry points
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  tinylm::fuzz::try_input({reinterpret_cast<const char*>(data), size});
  return 0;
}

/// Changed bytes seldom leave JSON valid, so half of the mutations change a value instead.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t capacity,
                                               unsigned seed) {
  nlohmann::json json = seed % 2 == 0 ? nlohmann::json::parse(data, data + size, nullptr, false) : nullptr;
  if (!json.is_structured()) return LLVMFuzzerMutate(data, size, capacity);
  tinylm::fuzz::mutate(json, std::minstd_rand(seed));
  return json.dump().copy(reinterpret_cast<char*>(data), capacity);
}
// NOLINTEND(misc-definitions-in-headers, readability-identifier-naming)
