// The files of a run beside its model, and whether a run or a save may start among those that are there.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tinylm/io/model_folder.hpp"
#include "tinylm/run/parts/step_table.hpp"

namespace tinylm {

struct RunOptions {
  bool resume = false;     // go on with the run in the folder, if there is one
  bool overwrite = false;  // replace a model or a run that is there
  double checkpoint_seconds = 60;
  bool logs_gradients = false;
  // For the record.
  std::string commit = {};
  std::vector<std::string> command = {};
  std::string start_fingerprint = {};  // of the model that is fine-tuned
};

namespace detail {

/// Or else `is_present` would take a folder that cannot be searched for an empty one.
inline void check_can_open(const std::filesystem::path& folder) {
  std::error_code error;
  if (!std::filesystem::exists(folder / record_file, error) && error)
    throw FileError("cannot open the folder ", folder.string(), ": ", error.message());
}

[[noreturn]] inline void refuse_used_folder(const std::filesystem::path& folder,
                                            const std::string& contents) {
  throw FileError(folder.string(), " already holds ", contents,
                  "; choose another folder, or pass `overwrite`");
}

inline void check_holds_no_model(const std::filesystem::path& folder, const char* remark = "") {
  if (const auto file = model_file_in(folder))
    refuse_used_folder(folder, message("a model's ", *file, remark));
}

}  // namespace detail

/// The folder's run.json, if it has one that a run wrote.
inline std::optional<nlohmann::json> read_run_record(const std::filesystem::path& folder) {
  detail::check_can_open(folder);
  if (!is_present(folder / record_file)) return std::nullopt;
  detail::open_for_reading(folder / record_file);  // throws, since a file that cannot be read may be a run's
  try {
    nlohmann::json record = read_json_file(folder / record_file);
    if (record.contains("tinylm_version") && record.contains("settings")) return record;
  } catch (const FileError&) {  // Then it is someone else's file.
  }
  return std::nullopt;
}

/// Throws unless a run with these options would lose nothing that the user has not given up.
inline void check_run_may_start(const std::filesystem::path& folder, const RunOptions& options) {
  if (options.overwrite) return;
  const std::optional<nlohmann::json> record = read_run_record(folder);
  const bool has_checkpoint = is_present(folder / checkpoint_file);
  if (options.resume && (record || has_checkpoint)) return;
  if (has_checkpoint && !(record && record->contains("result"))) {
    throw FileError(folder.string(), " already holds an unfinished run; pass `resume` to go on with it, ",
                    "or `overwrite` to start again");
  }
  detail::check_holds_no_model(folder, options.resume ? ", but no run to resume" : "");
  if (record) return;  // of a run that saved nothing
  for (const char* name : {record_file, log_file, gradients_file, plot_file}) {
    std::error_code absent;
    if (std::filesystem::file_size(folder / name, absent) > 0 && !absent)
      detail::refuse_used_folder(folder, message("a ", name));
  }
}

/// Refuses to replace a model without `overwrite`, and always that of a run in progress.
inline void check_save_may_start(const std::filesystem::path& folder, bool overwrite) {
  detail::check_can_open(folder);
  if (is_present(folder / log_file) && !StepTable(folder / log_file).claim())
    throw FileError("a run is training in ", folder.string());
  if (!overwrite) detail::check_holds_no_model(folder);
}

}  // namespace tinylm
