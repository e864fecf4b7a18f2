// A copy of a tiny model that transformers saved, for a test to rewrite.
#pragma once

#include <cstring>

#include "reference_values.hpp"

namespace tinylm::test {

inline constexpr std::array hugging_face_families = {"gpt2", "llama", "qwen2", "qwen3"};

/// The tokens, and what transformers makes of them.
inline const SafetensorsReader& transformers_results() {
  static const SafetensorsReader file(fixture("hugging_face/expected.safetensors"));
  return file;
}

inline Matrix<float> logits_of(const LanguageModel& model) {
  Workspace<float> workspace;
  return model.network.logits(Batch<float>().add(read_ids(transformers_results(), "tokens")), workspace);
}

template <class Stored = float>
TensorToWrite tensor_of(std::string name, std::vector<Index> shape, const Matrix<float>& values,
                        std::string dtype = "F32") {
  return {std::move(name), std::move(dtype), std::move(shape),
          [stored = Matrix<Stored>(values.cast<Stored>())](std::span<std::byte> bytes) {
            std::memcpy(bytes.data(), stored.data(), bytes.size());
          }};
}

class HuggingFaceFolder : public ScratchFolder {
 public:
  explicit HuggingFaceFolder(const std::string& family)
      : original(fixture("hugging_face/" + family) / weights_file), family_(family) {
    std::filesystem::copy(original.path().parent_path(), path);
    // Two rows of the 32 stay without a token.
    write(tokenizer_file, tokenizer_to_json(CharTokenizer("abcdefghijklmnopqrstuvwxyz")).dump());
  }

  /// Sets the keys of the JSON object `changes`.
  void set(std::string_view changes, const char* file = config_file) const {
    nlohmann::json json = read_json_file(path / file);
    json.update(nlohmann::json::parse(changes));
    write(file, json.dump());
  }

  void erase(const char* key) const {
    nlohmann::json json = read_json_file(path / config_file);
    REQUIRE(json.erase(key) == 1);
    write(config_file, json.dump());
  }

  template <class Stored = float>
  std::vector<TensorToWrite> tensors(const char* dtype = "F32") const {
    std::vector<TensorToWrite> all;
    for (const StoredTensor& tensor : original.tensors()) {
      all.push_back(tensor_of<Stored>(tensor.name, tensor.shape, read_matrix(original, tensor.name), dtype));
    }
    return all;
  }

  void write_tensors(const std::vector<TensorToWrite>& tensors,
                     const std::string& name = weights_file) const {
    AtomicFile file(path / name);
    write_safetensors(file, tensors);
    file.commit();
  }

  LanguageModel load_f32() const { return load(path, {.weights = Weights::f32}); }

  /// By default, those of the folder as it was saved.
  void check_logits(const std::string& of = "") const {
    const Matrix<float> theirs = read_matrix(transformers_results(), (of.empty() ? family_ : of) + ".logits");
    CHECK_MESSAGE(largest_difference(logits_of(load_f32()), theirs) < reference_tolerance, family_);
  }

  template <class Kind = FileError>
  void check_refused(std::initializer_list<std::string_view> words) const {
    check_error<Kind>([&] { load(path); }, words);
  }

  const SafetensorsReader original;

 private:
  std::string family_;
};

}  // namespace tinylm::test
