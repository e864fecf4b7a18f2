// Finds each tensor of a model folder, in its one safetensors file or in its shards.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "tinylm/io/model_files.hpp"
#include "tinylm/io/parts/folder.hpp"
#include "tinylm/io/safetensors_reader.hpp"
#include "tinylm/tensor/formats/stored_tensors.hpp"

namespace tinylm {

/// The weights of a model folder: model.safetensors, or else the shards that its index lists.
class SafetensorsFolder final : public TensorSource {
 public:
  explicit SafetensorsFolder(const std::filesystem::path& folder) : SafetensorsFolder(Folder(folder)) {}

  explicit SafetensorsFolder(const Folder& folder) {
    if (folder.has(weights_file)) {
      const SafetensorsReader& file = open(folder, weights_file);
      for (const StoredTensor& tensor : file.tensors()) file_of_[tensor.name] = &file;
    } else if (folder.has(shard_index_file)) {
      open_shards(folder);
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

  /// Null if there is no such tensor.
  const StoredTensor* find(std::string_view tensor) const {
    const SafetensorsReader* file = file_of(tensor);
    return file == nullptr ? nullptr : file->find(tensor);
  }

  std::string_view dtype(const std::string& name) const override {
    const StoredTensor* tensor = find(name);
    return tensor == nullptr ? std::string_view() : tensor->dtype;
  }
  void read_bytes(const std::string& name, Index first, std::span<std::byte> bytes) const override {
    file_of_.at(name)->read_bytes(*find(name), first, bytes);
  }
  void read_floats(const std::string& name, Index first, std::span<float> values) const override {
    file_of_.at(name)->read_floats(*find(name), first, values);
  }

 private:
  const SafetensorsReader& open(const Folder& folder, const std::string& name) {
    if (!files_.contains(name)) files_.try_emplace(name, folder.open(name));
    return files_.at(name);
  }

  void open_shards(const Folder& folder) {
    const std::filesystem::path index_path = folder.path_of(shard_index_file);
    const nlohmann::json index = folder.read_json(shard_index_file);
    const auto shards = index.find("weight_map");
    if (shards == index.end() || !shards->is_object())
      throw FileError(index_path.string(), " has no object 'weight_map'");
    for (const auto& [tensor, shard] : shards->get_ref<const nlohmann::json::object_t&>()) {
      const std::filesystem::path name = shard.is_string() ? shard.get<std::string>() : "";
      if (name.empty() || name != name.filename()) {
        throw FileError(index_path.string(), " puts '", tensor, "' in ", shown(shard),
                        ", which is not a plain file name");
      }
      const SafetensorsReader& file = open(folder, name.string());
      if (file.find(tensor) == nullptr) {
        throw FileError(file.path().string(), " lacks tensor '", tensor, "', which the index puts there");
      }
      file_of_[tensor] = &file;
    }
  }

  [[noreturn]] static void refuse(const Folder& folder) {
    std::error_code error;
    for (const std::filesystem::path& name : folder.names_in("", error)) {
      const std::filesystem::path extension = name.extension();
      if (name == "training_args.bin") continue;
      if (extension == ".bin" || extension == ".pt" || extension == ".pth" || extension == ".gguf") {
        throw FileError(folder.path_of(name.string()),
                        " is not supported, and there is no model.safetensors beside it: ",
                        "load the model in transformers and call save_pretrained");
      }
    }
    if (error)
      throw FileError("cannot open the model folder ", folder.path().string(), ": ", error.message());
    throw FileError(folder.path().string(),
                    " has neither model.safetensors nor model.safetensors.index.json");
  }

  std::map<std::string, SafetensorsReader> files_;
  std::map<std::string, const SafetensorsReader*, std::less<>> file_of_;
};

}  // namespace tinylm
