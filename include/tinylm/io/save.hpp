// Writes a model in our format, or as transformers would.
#pragma once

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tinylm/io/hugging_face/equivalent.hpp"
#include "tinylm/io/hugging_face/weights.hpp"
#include "tinylm/io/json/config.hpp"
#include "tinylm/io/model_folder.hpp"
#include "tinylm/io/tokenizer_json.hpp"

namespace tinylm {

struct SaveOptions {
  std::optional<Format> weights = {};  // by default, all the precision that the model has
};

namespace detail {

/// bf16 if that loses nothing.
inline Format format_to_export(const ParameterTable<float>& table) {
  for (Index id = 0; id < table.size(); ++id) {
    if (table[id].is_packable() && table[id].precision() != Format::bf16) return Format::f32;
  }
  return Format::bf16;
}

/// The ids that the tokenizer's own template must be made to put first, for transformers to begin a prompt as
/// training began each document. None if it does so already.
inline std::vector<TokenId> missing_prefix(LanguageModelView model) {
  std::vector<TokenId> prefix = model.text.prefix(*model.tokenizer, model.text.is_wrapped());
  if (std::ranges::equal(prefix, model.tokenizer->template_prefix())) prefix.clear();
  return prefix;
}

inline std::vector<std::string> export_remarks(LanguageModelView model, Family family) {
  const Config& config = model.network.config();
  std::vector<std::string> remarks;
  if (model.text.cleaning.rewrites()) {
    remarks.emplace_back(
        "cleaning is not exported: transformers takes a prompt as it is, while tinylm first "
        "rewrites it as it did the corpus");
  }
  if (!model.text.conditions.empty()) {
    const std::string& name = model.text.conditions[0];
    remarks.push_back(message("conditions and tunes are not exported: write a ", name, " into the prompt as ",
                              model.text.write_conditions({{name, "TEXT"}})));
  }
  if (!missing_prefix(model).empty() && !has_own_layout(*model.tokenizer)) {
    remarks.emplace_back(
        "the tokenizer is changed to put first the token that each document began with in "
        "training; tools that tell tokenizers by their ids may not know it");
  }
  if (config.positions == PositionKind::sinusoidal) {
    remarks.push_back(
        message("sinusoidal positions become a table, so the context cannot grow beyond ", config.context));
  }
  if (config.dropout > 0 && family != Family::gpt2) {
    remarks.push_back(
        message("dropout is not exported, since ", enum_name(family), " has none in those places"));
  }
  return remarks;
}

/// transformers would prefer these parts of a model that was replaced to what an export writes.
inline void remove_overriding_files(const std::filesystem::path& folder) {
  for (const char* name : {chat_template_file, special_tokens_file, added_tokens_file})
    remove_file(folder / name);
  std::error_code is_absent;
  for (const auto& file : std::filesystem::directory_iterator(folder / chat_templates_folder, is_absent)) {
    if (file.path().extension() == ".jinja") remove_file(file.path());
  }
}

}  // namespace detail

/// Replaces any model in `folder`, all at once.
template <class = CompiledIfUsed>
void save(LanguageModelView model, const std::filesystem::path& folder, const SaveOptions& options = {}) {
  model.network.parameters().check_has_no_late_additions("saving");
  write_model_folder(folder,
                     {{config_file, config_to_json(model.network.config(), model.text)},
                      {tokenizer_file, tokenizer_to_json(*model.tokenizer)}},
                     tensors_to_write(model.network.parameters(), options.weights, own_layout));
}

/// Writes a folder that transformers loads, or throws a ConfigError that says why none can hold this model.
/// Returns a sentence for each thing that the folder cannot carry.
template <class = CompiledIfUsed>
std::vector<std::string> export_to_transformers(const LanguageModel& model,
                                                const std::filesystem::path& folder,
                                                const SaveOptions& options = {}) {
  model.network.parameters().check_has_no_late_additions("an export");
  const Format format = options.weights.value_or(detail::format_to_export(model.network.parameters()));
  if (is_quantized(format)) {
    throw ConfigError("transformers would read ", name_of(format),
                      " weights without their scales; export f32 or bf16");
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

  nlohmann::json config = hugging_face_config(target.config(), model.text, family);
  config["dtype"] = config["torch_dtype"] = format == Format::bf16 ? "bfloat16" : "float32";
  nlohmann::json generation = detail::settings_json(model.text.generation_settings);
  for (const char* key : {"bos_token_id", "eos_token_id"}) generation[key] = config[key];
  nlohmann::json tokenizer = tokenizer_to_json(*model.tokenizer);
  if (const std::vector<TokenId> prefix = detail::missing_prefix(model); !prefix.empty()) {
    tokenizer["post_processor"] = detail::TokenizerWriter::prefix_template(*model.tokenizer, prefix);
  }
  const bool replaces_a_model = model_file_in(folder).has_value();
  const WeightLayout layout = hugging_face_layout(family, target.config(), hugging_face_prefix(family));
  write_model_folder(folder,
                     {{config_file, config},
                      {tokenizer_file, tokenizer},
                      {tokenizer_config_file, detail::tokenizer_config(model)},
                      {generation_file, generation}},
                     tensors_to_write(target.parameters(), format, layout, rows));
  if (replaces_a_model) detail::remove_overriding_files(folder);
  return detail::export_remarks(model, family);
}

}  // namespace tinylm
