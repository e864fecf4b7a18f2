// The one rule for where a program may write: never over its input or a model's file, and over anything else
// only with --overwrite.
#pragma once

#include <filesystem>
#include <vector>

#include "tinylm/io/model_files.hpp"

namespace tinylm {

using Paths = std::vector<std::filesystem::path>;

/// An input that is a folder is a model, and stands for the files in it, wherever links lead.
inline void check_replaces_no_input(const std::filesystem::path& output, const Paths& inputs) {
  std::error_code absent;
  const auto check = [&](const std::filesystem::path& input) {
    if (!equivalent(output, input, absent)) return;
    throw FileError("writing ", output.string(), " would replace the input ", input.string(),
                    "; choose another --out");
  };
  for (const std::filesystem::path& input : inputs) {
    check(input);
    for (const auto& entry : std::filesystem::directory_iterator(input, absent)) {
      if (belongs_to_a_model(entry.path())) check(entry.path());
    }
  }
}

/// For an --out that is one file.
inline void check_output_file(const std::filesystem::path& output, const Paths& inputs, bool overwrite) {
  check_replaces_no_input(output, inputs);
  std::error_code ignored;
  if (belongs_to_a_model(output) || belongs_to_a_model(weakly_canonical(output, ignored)))
    throw FileError(output.string(), " is a part of a model or its run; choose another --out");
  if (is_directory(output, ignored)) throw FileError("cannot write ", output.string(), ": it is a folder");
  if (!is_directory(absolute(output, ignored).parent_path(), ignored))
    throw FileError("cannot write ", output.string(), ": its folder does not exist");
  if (is_present(output) && !overwrite)
    throw FileError(output.string(), " already exists; choose another --out, or pass --overwrite");
}

/// For an --out that receives a model or a run. Whether it may replace one is the library's to check.
inline void check_output_folder(const std::filesystem::path& folder, const Paths& inputs) {
  for (const char* name : {config_file, tokenizer_file, weights_file, generation_file, tokenizer_config_file,
                           record_file, checkpoint_file, log_file, gradients_file, plot_file}) {
    if (is_present(folder / name)) check_replaces_no_input(folder / name, inputs);
  }
}

}  // namespace tinylm
