// Writes a model in our format, or as transformers would.
#pragma once

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string>

#include "tinylm/io/config_json.hpp"
#include "tinylm/io/hugging_face_equivalent.hpp"
#include "tinylm/io/hugging_face_weights.hpp"
#include "tinylm/io/model_folder.hpp"
#include "tinylm/io/tokenizer_json.hpp"

namespace tinylm {

struct SaveOptions {
  std::optional<Format> weights = {};  // by default, all the precision that the model has
};

namespace detail {

inline Format format_to_save(const LanguageModel& model, const SaveOptions& options) {
  const Storage storage = model.network.parameters().storage();
  return options.weights.value_or(storage.trainable ? Format::f32 : storage.format);
}

}  // namespace detail

/// Replaces any model in `folder`, all at once.
inline void save(const LanguageModel& model, const std::filesystem::path& folder,
                 const SaveOptions& options = {}) {
  const Format format = detail::format_to_save(model, options);
  if (format == Format::int8 && model.network.parameters().storage().format != format) {
    return save({model.network.converted({format, false}), model.tokenizer, model.text}, folder);
  }
  write_model_folder(folder,
                     {{config_file, config_to_json(model.network.config(), model.text)},
                      {tokenizer_file, tokenizer_to_json(*model.tokenizer)}},
                     tensors_to_write(model.network.parameters(), format, own_layout));
}

/// Writes a folder that transformers loads, or throws a ConfigError that says why none can hold this model.
inline void export_to_transformers(const LanguageModel& model, const std::filesystem::path& folder,
                                   const SaveOptions& options = {}) {
  if (options.weights == Format::int8) {
    throw ConfigError("transformers would read int8 weights without their scales; export f32 or bf16");
  }
  const auto [family, target_options] =
      detail::transformers_equivalent(model.network.config(), detail::is_qwen_tokenizer(*model.tokenizer));
  const Transformer<float> target(target_options, Storage{});  // only names and shapes

  // What the target has and we lack is a bias of zeros, or the sinusoids as a table.
  const SinusoidalPositions<float> sinusoids(target_options.width);
  const auto rows = [&](const Parameter<float>& wanted, Index row, float* out) {
    if (const auto* ours = model.network.parameters().find(wanted.name)) return ours->read_row(row, out);
    auto values = Tensor<float>::scratch(1, wanted.shape.cols);
    values.setZero();
    if (wanted.role == Role::positions) sinusoids.add_to(std::array{static_cast<Position>(row)}, values);
    std::copy_n(values.data(), values.cols(), out);
  };

  const Format format = detail::format_to_save(model, options) == Format::bf16 ? Format::bf16 : Format::f32;
  nlohmann::json config = hugging_face_config(target.config(), model.text, family);
  config["dtype"] = config["torch_dtype"] = format == Format::bf16 ? "bfloat16" : "float32";
  const nlohmann::json generation = {{"bos_token_id", config["bos_token_id"]},
                                     {"eos_token_id", config["eos_token_id"]}};
  nlohmann::json tokenizer = tokenizer_to_json(*model.tokenizer);
  if (const auto begin = model.text.opening_id(); begin && model.text.is_wrapped()) {
    // So that transformers begins a prompt as training began each document.
    tokenizer["post_processor"] =
        detail::TokenizerWriter::prefix_template(*model.tokenizer, std::array{*begin});
  }
  const WeightLayout layout = hugging_face_layout(family, target.config(), hugging_face_prefix(family));
  write_model_folder(folder,
                     {{config_file, config},
                      {tokenizer_file, tokenizer},
                      {tokenizer_config_file, detail::tokenizer_config(model)},
                      {generation_file, generation}},
                     tensors_to_write(target.parameters(), format, layout, rows));
}

}  // namespace tinylm
