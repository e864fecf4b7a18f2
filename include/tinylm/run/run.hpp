// A training run that lives in a folder: its best model, its checkpoint, its log and its record.
//
// Each file changes by one rename, and the checkpoint is written last, after the log and the best model. A
// run that is killed at any moment goes back to its checkpoint and computes the same steps and files again.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tinylm/core/version.hpp"
#include "tinylm/io/save.hpp"
#include "tinylm/run/parts/log.hpp"
#include "tinylm/run/resume.hpp"

namespace tinylm {

struct RunCallbacks {
  TrainCallbacks::Callback on_step = {};
  TrainCallbacks::Callback on_evaluation = {};
  TrainCallbacks::Callback on_save = {};  // after each checkpoint and at the end: the time to draw the losses
  std::function<bool()> is_interrupted = {};
};

class Run {
 public:
  /// Takes the folder for itself, and resumes the run in it or starts one. The job must outlive this object.
  /// On a resume, the job is given the settings of that run.
  template <class Network>
  Run(std::filesystem::path folder, TrainingJobOf<Network>& job, RunOptions options = {},
      AwakeClock clock = {})
      : folder_(std::move(folder)),
        options_(std::move(options)),
        model_(job.model),
        settings_(settle(job)),
        trainer_(job.model.network, job.data, without_restoring(job.options), std::move(clock)),
        log_(folder_ / log_file) {
    check_not_negative("checkpoint-seconds", options_.checkpoint_seconds);
    if (options_.resume) recall_finished_run();  // which writes nothing, so the folder may be read-only
    if (was_finished()) return;
    claim_folder();
    if (options_.resume) take_over();
    if (was_finished()) return;
    if (start_.step == 0) start_anew();
    log_.restart_after(start_.step);
    if (options_.logs_gradients)
      gradients_.emplace(folder_ / gradients_file, model_.network.parameters(), start_.step);
  }

  /// The steps that were done before this object was made.
  Index resumed_from_step() const { return start_.step; }
  bool was_finished() const { return start_.step > 0 && start_.is_over(); }
  /// What run.json holds.
  const nlohmann::json& record() const { return record_; }
  const std::vector<LoggedLoss>& losses() const { return log_.losses(); }

  /// Trains to the end or to an interrupt, which `is_over` of the result tells apart. The job's model then
  /// has the latest weights; the best are in the folder.
  template <class = CompiledIfUsed>
  TrainProgress train(const RunCallbacks& callbacks = {}) {
    if (was_finished()) return start_;
    TrainProgress result;
    try {
      result = trainer_.run({.on_step = callbacks.on_step,
                             .on_evaluation = callbacks.on_evaluation,
                             .on_best = [&](const TrainProgress& now) { keep_best(now); },
                             .should_pause = [&](const TrainProgress& now) { return rest(now, callbacks); }});
    } catch (const NumericError&) {
      flush_logs();  // they show how it came to that
      throw;
    }
    if (result.is_over()) {
      finish(result, callbacks);
    } else if (result.evaluated_step == 0 && !result.best_valid_loss &&
               !(options_.overwrite && model_file_in(folder_))) {
      save(model_, folder_);  // not evaluated yet, but better than none, or than that of an earlier interrupt
    }
    return result;
  }

 private:
  static TrainOptions without_restoring(TrainOptions options) {
    options.restore_best = false;
    return options;
  }

  /// The settings of the run: the job's, or those of the one to resume.
  template <class Network>
  nlohmann::json settle(TrainingJobOf<Network>& job) const {
    job.model.network.parameters().check_has_no_late_additions("a run");
    const std::optional<nlohmann::json> settings =
        options_.resume ? detail::settings_in(folder_) : std::nullopt;
    if (!settings) return run_settings(job);
    const SavedSettings saved = naming_file(folder_.string(), [&] { return SavedSettings(*settings); });
    const bool has_progress = is_present(folder_ / checkpoint_file) ||
                              read_run_record(folder_).value_or(nlohmann::json()).contains("result");
    if (!has_progress && options_.overwrite) return run_settings(job);
    if (const std::string changes = detail::conflicts(job, *settings, saved); !changes.empty()) {
      throw ConfigError("cannot resume the run in ", folder_.string(), ", because this is another:", changes,
                        "\nUse the command that ", record_file,
                        " gives, or fine-tune its model into another folder");
    }
    if (!has_progress) return run_settings(job);  // it starts again, and replaces only its own model

    if (job.model.network.config() != Config(saved.recipe.model)) {
      if (job.model.network.parameters().trainable_count() < job.model.network.parameters().count())
        throw ConfigError("cannot resume the run in ", folder_.string(),
                          " on a frozen model with other options");
      job.model.network = Network(saved.recipe.model, InitOptions());
    }
    const Cleaning cleaning = job.model.text.cleaning;
    job.model.text = saved.text;
    job.model.text.cleaning = cleaning;
    job.options = saved.recipe.training;
    return *settings;
  }

  /// The model to fine-tune may be in this very folder, and then stays as it is until a better one comes.
  void keep_best(const TrainProgress& now) const {
    const bool may_be_there =
        now.step == 0 && !options_.start_fingerprint.empty() && is_present(folder_ / weights_file);
    try {
      if (may_be_there && ModelFolder(folder_).fingerprint() == options_.start_fingerprint) return;
    } catch (const FileError&) {  // Then it is a damaged model, which the user has given up.
    }
    save(model_, folder_);
  }

  void claim_folder() {
    check_run_may_start(folder_, options_);
    make_folder(folder_);
    if (!log_.claim()) throw FileError("another run is training in ", folder_.string());
    check_run_may_start(folder_, options_);  // again, now that no other run can change the answer
  }

  void recall_finished_run() {
    record_ = read_run_record(folder_).value_or(new_record());
    if (!record_.contains("result")) return;
    check_same_run(record_["settings"]);
    if (ModelFolder(folder_).fingerprint() != record_.value("fingerprint", ""))
      throw FileError("the run in ", folder_.string(), " is finished, but the model there is not its own");
    start_ = naming_file(record_file, [&] { return progress_from_json(record_["result"]); });
    log_.read_losses(start_.step);
  }

  void take_over() {
    recall_finished_run();  // it may have finished just before our claim
    if (was_finished()) return;
    if (std::filesystem::exists(folder_ / checkpoint_file)) {
      const Checkpoint checkpoint(folder_ / checkpoint_file);
      check_same_run(checkpoint.settings());
      start_ = checkpoint.read_into(trainer_);
      if (!std::filesystem::exists(folder_ / weights_file)) start_.best_valid_loss.reset();  // save the next
      trainer_.continue_from(start_);
    }
  }

  void check_same_run(const nlohmann::json& settings) const {
    if (settings != settings_) throw FileError("another run has just begun in ", folder_.string());
  }

  nlohmann::json new_record() const {
    nlohmann::json record = {{"tinylm_version", version},   {"git_commit", options_.commit},
                             {"command", options_.command}, {"threads", thread_count()},
                             {"settings", settings_},       {"instruction_set", instruction_set().name}};
    if (!options_.start_fingerprint.empty()) record["start_fingerprint"] = options_.start_fingerprint;
    return record;
  }

  void start_anew() {
    for (const char* name : {checkpoint_file, gradients_file, plot_file}) remove_file(folder_ / name);
    record_ = new_record();
    write_record();
  }

  /// A file name in the command need not be UTF-8.
  void write_record() const {
    const std::string text = record_.dump(2, ' ', false, nlohmann::json::error_handler_t::replace);
    write_file_atomically(folder_ / record_file, text + "\n");
  }

  /// Between two steps. Returns whether to pause.
  bool rest(const TrainProgress& now, const RunCallbacks& callbacks) {
    log(now);
    const bool is_interrupted = callbacks.is_interrupted && callbacks.is_interrupted();
    const double step_seconds = now.stepping_seconds / static_cast<double>(now.step);
    const bool next_is_too_late =
        since_checkpoint_.seconds() + 2 * step_seconds >= options_.checkpoint_seconds;
    if (is_interrupted || next_is_too_late || now.evaluated_step == now.step) {
      since_checkpoint_ = {};
      flush_logs();
      write_checkpoint(folder_ / checkpoint_file, trainer_, now, settings_);
      if (callbacks.on_save) callbacks.on_save(now);
    } else if (since_flush_.seconds() >= 1) {
      flush_logs();
    }
    return is_interrupted;
  }

  void log(const TrainProgress& now) {
    if (!losses().empty() && losses().back().step == now.step) return;
    log_.add(now);
    if (gradients_) gradients_->add(now.step, trainer_.gradient_squares());
  }

  void flush_logs() {
    since_flush_ = {};
    log_.flush();
    if (gradients_) gradients_->flush();
  }

  /// A finished run needs no checkpoint, so a short one never writes any.
  void finish(const TrainProgress& result, const RunCallbacks& callbacks) {
    log(result);
    flush_logs();
    if (callbacks.on_save) callbacks.on_save(result);
    record_["result"] = progress_to_json(result);
    record_["fingerprint"] = ModelFolder(folder_).fingerprint();
    write_record();
    remove_file(folder_ / checkpoint_file);
  }

  std::filesystem::path folder_;
  RunOptions options_;
  LanguageModelView model_;
  nlohmann::json settings_;
  Trainer<float> trainer_;
  nlohmann::json record_;
  TrainProgress start_;
  LossLog log_;
  std::optional<GradientLog> gradients_;
  Stopwatch since_checkpoint_, since_flush_;
};

}  // namespace tinylm
