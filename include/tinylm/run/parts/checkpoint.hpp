// A trainer's whole state in one safetensors file, so that replacing it is one rename.
#pragma once

#include <cstring>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "tinylm/core/parts/digest.hpp"
#include "tinylm/io/model_folder.hpp"
#include "tinylm/io/safetensors/weights_reader.hpp"
#include "tinylm/io/safetensors/weights_writer.hpp"
#include "tinylm/run/parts/progress_json.hpp"

namespace tinylm {
namespace detail {

inline std::span<const float> row_values(const Tensor<float>& tensor, Index row) {
  return {tensor.row(row).data(), static_cast<std::size_t>(tensor.cols())};
}

inline std::string checkpoint_digest(Trainer<float>& trainer, const std::string& description) {
  Digest digest;
  trainer.for_each_state([&](const std::string&, const Tensor<float>& tensor) {
    for (Index row = 0; row < tensor.rows(); ++row)
      digest.add(as_text(std::as_bytes(row_values(tensor, row))));
  });
  return digest.add(description).text();
}

}  // namespace detail

/// A state that holds a NaN never replaces a good one.
template <class = CompiledIfUsed>
void write_checkpoint(const std::filesystem::path& path, Trainer<float>& trainer,
                      const TrainProgress& progress, const nlohmann::json& settings) {
  std::vector<TensorToWrite> tensors;
  trainer.for_each_state([&](const std::string& name, const Tensor<float>& tensor) {
    const auto fill = [name, &tensor, &progress](std::span<std::byte> bytes) {
      for (Index row = 0; row < tensor.rows(); ++row) {
        const std::span<const float> values = detail::row_values(tensor, row);
        if (!all_finite(values))
          throw NumericError("'", name, "' holds a NaN or an infinity after step ", progress.step);
        std::memcpy(bytes.data() + row * values.size_bytes(), values.data(), values.size_bytes());
      }
    };
    tensors.push_back({name, "F32", {tensor.rows(), tensor.cols()}, fill});
  });
  const std::string run =
      nlohmann::json{{"progress", progress_to_json(progress)}, {"settings", settings}}.dump();
  AtomicFile file(path);
  write_safetensors(file, std::move(tensors),
                    {{"run", run}, {"digest", detail::checkpoint_digest(trainer, run)}});
  file.commit();
}

class Checkpoint {
 public:
  explicit Checkpoint(const std::filesystem::path& path)
      : file_(path), run_(parse_json(metadata("run"), path.string())) {
    if (!run_.contains("settings") || !run_.contains("progress")) refuse("it does not describe a run");
  }

  const nlohmann::json& settings() const { return run_["settings"]; }

  /// Fills the tensors of a trainer that has the same settings, and returns what it is to continue from.
  TrainProgress read_into(Trainer<float>& trainer) const {
    trainer.for_each_state([&](const std::string& name, Tensor<float>& tensor) {
      const StoredTensor* stored = file_.find(name);
      if (stored == nullptr || stored->shape != std::vector{tensor.rows(), tensor.cols()})
        refuse(message("it lacks tensor '", name, "' of shape ", shape_of(tensor)));
      detail::read_rows(file_, name, 0, tensor);
    });
    if (detail::checkpoint_digest(trainer, metadata("run")) != metadata("digest"))
      refuse("its contents do not match their checksum");
    return progress_from_json(run_["progress"]);
  }

 private:
  [[noreturn]] void refuse(const std::string& reason) const {
    throw FileError(file_.path().string(), " is damaged: ", reason);
  }

  const std::string& metadata(const std::string& key) const {
    if (!file_.metadata().contains(key)) refuse(message("it has no '", key, "' in its metadata"));
    return file_.metadata().at(key);
  }

  SafetensorsReader file_;
  nlohmann::json run_;
};

}  // namespace tinylm
