// Writes a safetensors file, laid out as the reference library would.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "tinylm/core/file.hpp"
#include "tinylm/io/safetensors/header.hpp"
#include "tinylm/tensor/formats/stored_tensors.hpp"

namespace tinylm {

/// Holds one tensor in memory at a time, and adds "format": "pt", which transformers looks for.
/// The caller commits the file.
inline void write_safetensors(AtomicFile& file, std::vector<TensorToWrite> tensors,
                              const std::map<std::string, std::string>& metadata = {}) {
  Index largest = 0;
  for (const TensorToWrite& tensor : tensors) {
    try {
      largest = std::max(largest, detail::tensor_bytes(tensor.dtype, tensor.shape));
    } catch (const ShapeError& error) {
      throw ShapeError("cannot write tensor '", tensor.name, "': ", error.what());
    }
  }
  // With the widest types first and a padded header, every tensor is aligned for readers that map the file.
  std::sort(tensors.begin(), tensors.end(), [](const TensorToWrite& a, const TensorToWrite& b) {
    const Index wider_by = detail::dtype_bits(a.dtype) - detail::dtype_bits(b.dtype);
    return wider_by != 0 ? wider_by > 0 : a.name < b.name;
  });

  nlohmann::json header;
  header[detail::metadata_key] = metadata;
  header[detail::metadata_key]["format"] = "pt";
  Index end = 0;
  for (const TensorToWrite& tensor : tensors) {
    if (header.contains(tensor.name)) throw ShapeError("cannot write two entries named '", tensor.name, "'");
    const Index begin = end;
    end += detail::tensor_bytes(tensor.dtype, tensor.shape);
    header[tensor.name] = {{"dtype", tensor.dtype}, {"shape", tensor.shape}, {"data_offsets", {begin, end}}};
  }
  // Metadata may quote a path that is not UTF-8, which is no reason to lose a checkpoint.
  std::string text = header.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  text.resize(round_up(std::ssize(text), 8), ' ');
  const std::uint64_t length = text.size();
  file.write(std::as_bytes(std::span(&length, 1)));
  file.write(text);

  std::vector<std::byte> buffer(largest);
  for (const TensorToWrite& tensor : tensors) {
    const std::span<std::byte> bytes =
        std::span(buffer).first(detail::tensor_bytes(tensor.dtype, tensor.shape));
    if (!bytes.empty()) tensor.fill(bytes);
    file.write(bytes);
  }
}

}  // namespace tinylm
