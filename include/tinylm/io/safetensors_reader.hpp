// Reads tensors from a safetensors file, or from a folder of shards.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "tinylm/core/file.hpp"
#include "tinylm/core/float_scan.hpp"
#include "tinylm/io/json_file.hpp"
#include "tinylm/io/safetensors_header.hpp"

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
  explicit SafetensorsReader(std::filesystem::path path)
      : file_(std::move(path)), header_(detail::read_safetensors_header(file_)) {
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

/// The weights of a model folder: model.safetensors, or else the shards that its index lists.
class SafetensorsFolder {
 public:
  explicit SafetensorsFolder(const std::filesystem::path& folder) {
    if (is_present(folder / "model.safetensors")) {
      const SafetensorsReader& file = open(folder / "model.safetensors");
      for (const StoredTensor& tensor : file.tensors()) file_of_[tensor.name] = &file;
    } else if (is_present(folder / "model.safetensors.index.json")) {
      open_shards(folder / "model.safetensors.index.json");
    } else {
      refuse(folder);
    }
  }

  /// Sorted.
  std::vector<std::string> names() const {
    std::vector<std::string> names;
    names.reserve(file_of_.size());
    for (const auto& [name, file] : file_of_) names.push_back(name);
    return names;
  }

  /// The file whose `find` gives this tensor; null if there is none.
  const SafetensorsReader* file_of(std::string_view tensor) const {
    const auto found = file_of_.find(tensor);
    return found == file_of_.end() ? nullptr : found->second;
  }

 private:
  const SafetensorsReader& open(const std::filesystem::path& path) {
    return files_.try_emplace(path, path).first->second;
  }

  void open_shards(const std::filesystem::path& index_path) {
    const nlohmann::json index = read_json_file(index_path);
    const auto shards = index.find("weight_map");
    if (shards == index.end() || !shards->is_object())
      throw FileError(index_path.string(), " has no object 'weight_map'");
    for (const auto& [tensor, shard] : shards->get_ref<const nlohmann::json::object_t&>()) {
      const std::filesystem::path name = shard.is_string() ? shard.get<std::string>() : "";
      if (name.empty() || name != name.filename()) {
        throw FileError(index_path.string(), " puts '", tensor, "' in ", shown(shard),
                        ", which is not a plain file name");
      }
      const SafetensorsReader& file = open(index_path.parent_path() / name);
      if (file.find(tensor) == nullptr) {
        throw FileError(file.path().string(), " lacks tensor '", tensor, "', which the index puts there");
      }
      file_of_[tensor] = &file;
    }
  }

  [[noreturn]] static void refuse(const std::filesystem::path& folder) {
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
      const std::filesystem::path extension = entry.path().extension();
      if (entry.path().filename() == "training_args.bin") continue;
      if (extension == ".bin" || extension == ".pt" || extension == ".pth" || extension == ".gguf") {
        throw FileError(entry.path().string(),
                        " is not supported, and there is no model.safetensors beside it: ",
                        "load the model in transformers and call save_pretrained");
      }
    }
    if (error) throw FileError("cannot open the model folder ", folder.string(), ": ", error.message());
    throw FileError(folder.string(), " has neither model.safetensors nor model.safetensors.index.json");
  }

  std::map<std::filesystem::path, SafetensorsReader> files_;
  std::map<std::string, const SafetensorsReader*, std::less<>> file_of_;
};

}  // namespace tinylm
