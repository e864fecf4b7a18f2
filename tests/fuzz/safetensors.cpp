// A safetensors file that opens can be read to its end, and written again with the same tensors.
#include "tinylm/io/safetensors/folder.hpp"
#include "tinylm/io/safetensors_writer.hpp"

#include "fuzz.hpp"

namespace tinylm::fuzz {
namespace {

/// An input that begins with the header gets that header's length, which a mutation would seldom hit.
std::string with_length(std::string_view input) {
  if (!input.starts_with("{\"")) return std::string(input);
  const std::uint64_t length = std::min(input.find_first_not_of("} ", input.find("}}")), input.size());
  return std::string(reinterpret_cast<const char*>(&length), sizeof length).append(input);
}

std::vector<std::byte> bytes_of(const SafetensorsReader& file, const StoredTensor& tensor) {
  std::vector<std::byte> bytes(tensor.byte_count);
  file.read_bytes(tensor, 0, bytes);
  return bytes;
}

}  // namespace

void try_input(std::string_view input) {
  const auto file = unless_refused([&] { return SafetensorsReader(write("input", with_length(input))); });
  if (!file) return;
  std::vector<TensorToWrite> tensors;
  for (const StoredTensor& tensor : file->tensors()) {
    std::vector<float> values(tensor.element_count());
    unless_refused([&] { return file->read_floats(tensor, 0, values), true; });
    tensors.push_back({tensor.name, tensor.dtype, tensor.shape,
                       [&](std::span<std::byte> bytes) { file->read_bytes(tensor, 0, bytes); }});
  }
  AtomicFile output("copy");
  write_safetensors(output, tensors, file->metadata());
  output.commit();
  const SafetensorsReader copy("copy");
  for (const StoredTensor& tensor : file->tensors()) {
    const StoredTensor* same = copy.find(tensor.name);
    require(same != nullptr && same->shape == tensor.shape && same->dtype == tensor.dtype &&
                bytes_of(copy, *same) == bytes_of(*file, tensor),
            "a copy has the same tensors");
  }
}

}  // namespace tinylm::fuzz
