// Checksums of a model's parts. Weights have the same one in memory and in any division into files.
#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tinylm/core/parts/digest.hpp"
#include "tinylm/core/thread_pool.hpp"
#include "tinylm/io/safetensors/folder.hpp"
#include "tinylm/io/safetensors_writer.hpp"

namespace tinylm::detail {

/// Of the meaning, so that line ends and indentation may change.
inline std::string json_digest(const nlohmann::json& json) { return Digest().add(json.dump()).text(); }

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline std::string weights_digest(const std::vector<TensorToWrite>& tensors) {
  std::map<std::string, std::string> digests;
  std::vector<std::byte> bytes;
  for (const TensorToWrite& tensor : tensors) {
    bytes.resize(tensor_bytes(tensor.dtype, tensor.shape));
    tensor.fill(bytes);
    digests[tensor.name] = Digest().add(as_text(bytes)).text();
  }
  return json_digest(digests);
}

inline std::string weights_digest(const SafetensorsFolder& files) {
  const std::vector<std::string> names = files.names();
  std::map<std::string, std::string> digests;
  for (const std::string& name : names) digests[name];
  parallel_for(std::ssize(names), [&](Index i) {
    const SafetensorsReader& file = *files.file_of(names[i]);
    const StoredTensor& tensor = *file.find(names[i]);
    std::vector<std::byte> chunk(std::min<Index>(tensor.byte_count, 1 << 18));
    Digest digest;
    for (Index first = 0; first < tensor.byte_count; first += std::ssize(chunk)) {
      chunk.resize(std::min(std::ssize(chunk), tensor.byte_count - first));
      file.read_bytes(tensor, first, chunk);
      digest.add(as_text(chunk));
    }
    digests.at(names[i]) = digest.text();
  });
  return json_digest(digests);
}

}  // namespace tinylm::detail
