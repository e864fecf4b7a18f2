// Opens a model: a folder of ours, or one from Hugging Face.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <utility>

#include "tinylm/core/parts/function_ref.hpp"
#include "tinylm/io/parts/memory_files.hpp"
#include "tinylm/model/language_model.hpp"

namespace tinylm {

using Weights = Format;

struct LoadOptions {
  std::optional<Weights> weights = {};                 // by default, as they are stored
  bool trainable = false;                              // for fine-tuning: also keep the exact values
  Granularity granularity = Granularity::per_channel;  // when quantizing to int8
};

namespace detail {

struct ModelSource {
  std::filesystem::path path = {};
  const MemoryFiles* files = nullptr;  // in place of a folder
};

/// Makes the network whose weights are to be filled in, in place of any that it made before.
using MakeNetwork = FunctionRef<Model<float>&(const ModelOptions&, Storage)>;

/// All of a language model but its network.
struct ModelText {
  std::shared_ptr<const Tokenizer> tokenizer;
  TextFormat format;
};

/// Defined in parts/model_reader.hpp.
template <class = CompiledIfUsed>
ModelText read_model(const ModelSource& source, const LoadOptions& options, MakeNetwork make);

template <class Network>
LanguageModelOf<Network> load_from(const ModelSource& source, const LoadOptions& options) {
  std::optional<Network> network;
  const auto make = [&](const ModelOptions& model, Storage storage) -> Model<float>& {
    return network.emplace(model, storage);
  };
  ModelText text = read_model(source, options, make);
  return {*std::move(network), std::move(text.tokenizer), std::move(text.format)};
}

}  // namespace detail

/// `Network` is the class that the model was saved from.
template <class Network = Transformer<float>>
LanguageModelOf<Network> load(const std::filesystem::path& path, const LoadOptions& options = {}) {
  return detail::load_from<Network>({.path = path}, options);
}

/// From files that are embedded in a program or have come over a network. The model keeps none of their
/// bytes.
template <class Network = Transformer<float>>
LanguageModelOf<Network> load_from_memory(const MemoryFiles& files, const LoadOptions& options = {}) {
  return detail::load_from<Network>({.files = &files}, options);
}

}  // namespace tinylm

#if !defined(TINYLM_COMPILED)  // which holds the readers, so that a program need not even parse them
#include "tinylm/io/parts/model_reader.hpp"
#endif
