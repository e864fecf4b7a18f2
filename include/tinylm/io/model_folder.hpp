// A folder of JSON files and one weights file, which changes as a whole or not at all.
//
// The weights' metadata holds a digest of each JSON file. A save first writes a changed one under a hidden
// name that contains its digest, then renames the weights into place, and only then renames the JSON files.
// So whichever weights a reader finds after a crash, their JSON files are there too.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tinylm/io/json/file.hpp"
#include "tinylm/io/model_files.hpp"
#include "tinylm/io/safetensors/digests.hpp"
#include "tinylm/io/safetensors/folder.hpp"
#include "tinylm/io/safetensors_writer.hpp"

namespace tinylm {

/// A file that saving into `folder` would replace.
inline std::optional<std::string> model_file_in(const std::filesystem::path& folder) {
  for (const char* name : {config_file, tokenizer_file, weights_file, shard_index_file, tokenizer_config_file,
                           generation_file}) {
    if (is_present(folder / name)) return name;
  }
  return std::nullopt;
}

inline void make_folder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw FileError("cannot create the folder ", folder.string(), ": ", error.message());
}

namespace detail {

inline constexpr const char* staged_prefix = ".tinylm-staged-";

inline std::string digest_key(const std::string& file) { return "digest:" + file; }

}  // namespace detail

/// Replaces the model in `folder`, and leaves other files alone.
template <class = CompiledIfUsed>
void write_model_folder(const std::filesystem::path& folder,
                        const std::map<std::string, nlohmann::json>& parts,
                        std::vector<TensorToWrite> tensors) {
  namespace fs = std::filesystem;
  std::map<std::string, std::string> metadata = {
      {detail::digest_key(weights_file), detail::weights_digest(tensors)}};
  make_folder(folder);
  const FolderLock lock(folder);
  std::map<fs::path, fs::path> renames;
  AtomicFile weights(folder / weights_file);
  for (const auto& [name, json] : parts) metadata[detail::digest_key(name)] = detail::json_digest(json);
  write_safetensors(weights, std::move(tensors), metadata);
  std::vector<fs::path> created;  // One that was staged already may belong to the weights that are there.
  std::error_code error;
  try {
    for (const auto& [name, json] : parts) {
      const std::string text = json.dump(2) + "\n";
      if (fs::is_regular_file(folder / name, error) && read_file(folder / name) == text) continue;
      const fs::path staged = folder / (detail::staged_prefix + metadata[detail::digest_key(name)]);
      if (!is_present(staged)) created.push_back(staged);
      write_file_atomically(staged, text);
      renames[staged] = folder / name;
    }
    weights.commit();
  } catch (const FileError&) {
    if (weights.is_committed()) throw;
    for (const fs::path& staged : created) fs::remove(staged, error);
    throw;
  }

  for (const auto& [staged, target] : renames) {
    fs::rename(staged, target, error);
    if (error) throw FileError("cannot write ", target.string(), ": ", error.message());
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (entry.path().filename().string().starts_with(detail::staged_prefix)) fs::remove(entry, error);
  }
}

/// A folder opened for reading. A later save does not disturb it.
class ModelFolder {
 public:
  explicit ModelFolder(const std::filesystem::path& folder) : ModelFolder(Folder(folder)) {}

  explicit ModelFolder(const Folder& folder) : folder_(folder), weights_(folder) {
    if (const std::vector<std::string> names = weights_.names(); !names.empty()) {
      metadata_ = weights_.file_of(names[0])->metadata();
    }
  }

  const Folder& files() const { return folder_; }
  const SafetensorsFolder& weights() const { return weights_; }
  std::string path_of(const std::string& name) const { return folder_.path_of(name); }

  nlohmann::json read(const std::string& name) const {
    const std::string staged = detail::staged_prefix + saved_digest(name);
    return folder_.read_json(folder_.has(staged) ? staged : name);
  }

  void check_part(const std::string& name, const nlohmann::json& json) const {
    if (!saved_digest(name).empty() && saved_digest(name) != detail::json_digest(json)) {
      throw FileError(path_of(name), " does not belong with ", weights_file,
                      ": it was edited, or it comes from another model");
    }
  }

  void check_weights() const {
    if (!saved_digest(weights_file).empty() &&
        saved_digest(weights_file) != detail::weights_digest(weights_)) {
      throw FileError(path_of(weights_file), " is damaged: its weights do not match their checksum");
    }
  }

  /// One value for the weights, the configuration and the tokenizer. It reads all three.
  std::string fingerprint() const {
    return detail::json_digest(
        std::map<std::string, std::string>{{weights_file, detail::weights_digest(weights_)},
                                           {config_file, detail::json_digest(read(config_file))},
                                           {tokenizer_file, tokenizer_digest()}});
  }

 private:
  std::string tokenizer_digest() const {
    if (folder_.has(tokenizer_file) || !folder_.has(vocab_file)) {
      return detail::json_digest(read(tokenizer_file));
    }
    return Digest().add(read(vocab_file).dump()).add(folder_.read_bytes(merges_file)).text();
  }

  std::string saved_digest(const std::string& name) const {
    const auto found = metadata_.find(detail::digest_key(name));
    return found == metadata_.end() ? "" : found->second;
  }

  Folder folder_;
  SafetensorsFolder weights_;
  std::map<std::string, std::string> metadata_;
};

}  // namespace tinylm
