// The files of a model, on a disk or in memory.
#pragma once

#include <filesystem>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/io/json/file.hpp"
#include "tinylm/io/parts/memory_files.hpp"
#include "tinylm/io/text_file.hpp"

namespace tinylm {

class Folder {
 public:
  explicit Folder(std::filesystem::path path) : path_(std::move(path)) {}
  /// They must outlive all that is opened through this.
  explicit Folder(const MemoryFiles& files) : path_("memory"), memory_(&files) {}

  const std::filesystem::path& path() const { return path_; }
  /// What errors call a file.
  std::string path_of(const std::string& name) const { return (path_ / name).string(); }

  bool has(const std::string& name) const {
    return memory_ != nullptr ? memory_->contains(name) : is_present(path_ / name);
  }

  /// Of the files directly in a subfolder, or in this one for "". `error` tells of a folder that cannot be
  /// read.
  std::vector<std::filesystem::path> names_in(const std::filesystem::path& subfolder,
                                              std::error_code& error) const {
    std::vector<std::filesystem::path> names;
    if (memory_ == nullptr) {
      for (const auto& entry : std::filesystem::directory_iterator(path_ / subfolder, error))
        names.push_back(subfolder / entry.path().filename());
      return names;
    }
    for (const auto& [name, bytes] : *memory_) {
      if (std::filesystem::path(name).parent_path() == subfolder) names.emplace_back(name);
    }
    return names;
  }

  InputFile open(const std::string& name) const {
    return memory_ != nullptr ? InputFile(path_ / name, bytes_of(name)) : InputFile(path_ / name);
  }

  std::string read_bytes(const std::string& name) const {
    if (memory_ == nullptr) return read_small_file(path_ / name);
    detail::check_file_size(std::ssize(bytes_of(name)), path_of(name));
    return std::string(bytes_of(name));
  }

  std::string read_text(const std::string& name) const {
    std::stringbuf bytes(read_bytes(name));
    return TextReader(bytes, path_of(name)).read_all();
  }

  nlohmann::json read_json(const std::string& name) const {
    return parse_json(read_bytes(name), path_of(name), detail::JsonLimits::most_values_in_a_file);
  }

 private:
  std::string_view bytes_of(const std::string& name) const {
    const auto found = memory_->find(name);
    if (found == memory_->end()) throw FileError("the files in memory lack ", name);
    return found->second;
  }

  std::filesystem::path path_;
  const MemoryFiles* memory_ = nullptr;
};

}  // namespace tinylm
