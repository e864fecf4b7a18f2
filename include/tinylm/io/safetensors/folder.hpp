// Finds each tensor of a model folder, in its one safetensors file or in its shards.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "tinylm/io/json/file.hpp"
#include "tinylm/io/safetensors_reader.hpp"

namespace tinylm {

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

  /// Null if there is no such tensor.
  const StoredTensor* find(std::string_view tensor) const {
    const SafetensorsReader* file = file_of(tensor);
    return file == nullptr ? nullptr : file->find(tensor);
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
