// Reads tensors from a safetensors file.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/core/file.hpp"
#include "tinylm/core/parts/float_scan.hpp"
#include "tinylm/io/safetensors/header.hpp"

namespace tinylm {
namespace detail {

inline float widen_bf16(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

/// Exact. Masks stand in for branches so that a loop over it vectorizes, which one over Eigen::half does not.
inline float widen_f16(std::uint16_t bits) {
  const std::int32_t magnitude = bits & 0x7FFF;
  const std::int32_t normal = (magnitude << 13) + ((127 - 15) << 23);  // The exponents' biases differ.
  const auto subnormal = std::bit_cast<std::int32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  const std::int32_t if_subnormal = -(magnitude < 0x0400);
  const std::int32_t if_not_finite = -(magnitude >= 0x7C00);
  const std::int32_t sign = (bits & 0x8000) << 16;
  return std::bit_cast<float>(sign | (subnormal & if_subnormal) | (normal & ~if_subnormal) |
                              (infinity_bits & if_not_finite));
}

template <float (*widen)(std::uint16_t)>
void widen_all(const std::uint16_t* stored, std::span<float> values) {
  constexpr std::size_t block = 32;  // At -O2 g++ vectorizes only loops of a fixed length.
  std::size_t start = 0;
  for (; start + block <= values.size(); start += block) {
    for (std::size_t i = 0; i < block; ++i) values[start + i] = widen(stored[start + i]);
  }
  for (std::size_t i = start; i < values.size(); ++i) values[i] = widen(stored[i]);
}

}  // namespace detail

/// One file, checked when opened. Any number of threads may read at once. It copies rather than maps, so
/// data need not be aligned and a file that shrinks gives an error, not SIGBUS.
class SafetensorsReader {
 public:
  explicit SafetensorsReader(std::filesystem::path path) : SafetensorsReader(InputFile(std::move(path))) {}

  explicit SafetensorsReader(InputFile file)
      : file_(std::move(file)), header_(detail::read_safetensors_header(file_)) {
    for (const StoredTensor& tensor : header_.tensors) by_name_[tensor.name] = &tensor;
  }

  const std::filesystem::path& path() const { return file_.path(); }
  /// In the order of their data.
  const std::vector<StoredTensor>& tensors() const { return header_.tensors; }
  const std::map<std::string, std::string>& metadata() const { return header_.metadata; }

  /// Null if there is no such tensor.
  const StoredTensor* find(std::string_view name) const {
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? nullptr : found->second;
  }

  /// Fills `bytes` with part of a tensor as it is stored.
  void read_bytes(const StoredTensor& tensor, Index first_byte, std::span<std::byte> bytes) const {
    check_range(tensor, first_byte, std::ssize(bytes), tensor.byte_count, " bytes");
    file_.read_at(tensor.offset + first_byte, bytes);
  }

  /// Fills `values` with part of an F32, F16 or BF16 tensor. Throws FileError for a NaN or an infinity.
  void read_floats(const StoredTensor& tensor, Index first_element, std::span<float> values) const {
    if (tensor.dtype != "F32" && tensor.dtype != "F16" && tensor.dtype != "BF16") {
      throw FileError(describe(tensor), " has dtype ", tensor.dtype, ", expected F32, F16 or BF16");
    }
    check_range(tensor, first_element, std::ssize(values), tensor.element_count(), " elements");
    for (Index done = 0; done < std::ssize(values); done += chunk_elements) {
      const std::span<float> chunk =
          values.subspan(done, std::min(chunk_elements, std::ssize(values) - done));
      read_chunk(tensor, first_element + done, chunk);
      if (!all_finite(chunk)) {
        const auto bad = std::find_if(chunk.begin(), chunk.end(), [](float x) { return !is_finite(x); });
        throw FileError(describe(tensor), " holds a NaN or an infinity at element ",
                        first_element + done + (bad - chunk.begin()));
      }
    }
  }

 private:
  /// Few enough to be still in the cache when they are widened and checked.
  static constexpr Index chunk_elements = 32768;

  void read_chunk(const StoredTensor& tensor, Index first_element, std::span<float> values) const {
    if (tensor.dtype == "F32") return read_bytes(tensor, 4 * first_element, std::as_writable_bytes(values));
    std::uint16_t stored[chunk_elements];
    read_bytes(tensor, 2 * first_element, std::as_writable_bytes(std::span(stored, values.size())));
    if (tensor.dtype == "BF16") return detail::widen_all<detail::widen_bf16>(stored, values);
    detail::widen_all<detail::widen_f16>(stored, values);
  }

  std::string describe(const StoredTensor& tensor) const {
    return message(path().string(), ": tensor '", tensor.name, "'");
  }

  void check_range(const StoredTensor& tensor, Index first, Index count, Index size, const char* unit) const {
    if (first < 0 || first > size - count) {
      throw ShapeError(describe(tensor), " has ", size, unit, ": cannot read ", count, " from position ",
                       first);
    }
  }

  InputFile file_;
  detail::SafetensorsHeader header_;
  std::map<std::string_view, const StoredTensor*> by_name_;
};

}  // namespace tinylm
