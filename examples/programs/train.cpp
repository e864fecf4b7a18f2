// tinylm-train: trains a model on a corpus, or fine-tunes one, in a folder from which it can be resumed.
#include "loss_plot.hpp"
#include "process.hpp"
#include "progress_bar.hpp"
#include "train_preparation.hpp"
#include "train_report.hpp"

namespace tinylm {

const char* build_commit();  // CMake writes it

namespace {

TrainProgress train_with_display(Run& run, const std::filesystem::path& folder) {
  ProgressBar bar;
  Stopwatch since_plot;
  const auto plot = [&](const TrainProgress& now) {
    // On a small text, evaluations come many times a second.
    if (!now.is_over() && interrupting_signal == 0 && since_plot.seconds() < 5) return;
    write_file_atomically(folder / plot_file, plot_losses(run.losses(), now));
    since_plot = {};
  };
  return run.train({.on_step = [&](const TrainProgress& now) { bar.show_step(now); },
                    .on_evaluation = [&](const TrainProgress& now) { bar.show_evaluation(now); },
                    .on_save = plot,
                    .is_interrupted = [] { return interrupting_signal != 0; }});
}

nlohmann::json run(const TrainFlags& flags, const AwakeClock& clock) {
  check_run_may_start(flags.out, flags.run);  // before the corpus, which may take a while
  Preparation preparation(flags);
  TrainingJob job = preparation.job();
  RunOptions options = flags.run;
  if (flags.from) options.start_fingerprint = ModelFolder(*flags.from).fingerprint();
  catch_interrupts();
  Run run(flags.out, job, options, clock);
  const Index unknown = count_unknown(job.data.valid, *job.model.tokenizer);
  describe(job, unknown);
  nlohmann::json dropped = dropped_counts(preparation.report);
  if (const Index records = report_misfits(job, flags); records > 0) dropped["prompt_too_long"] = records;
  const std::string chosen = chosen_flags(job, !flags.from);
  std::fprintf(stderr, "recipe: %s\n", chosen.c_str());
  if (options.resume) describe_resume(run, flags.out.c_str(), options.start_fingerprint);

  const TrainProgress result = train_with_display(run, flags.out);
  if (result.is_over()) interrupting_signal = 0;  // it came too late to matter
  if (job.options.seconds && result.step == job.options.most_steps)
    std::fprintf(stderr, "stopped before the time was up: more epochs would only teach this text by heart\n");
  const std::string repeat = message(chosen, " --threads ", thread_count(), " --steps ", result.steps);
  summarize(run, result, flags.out, repeat);
  const auto trend = trend_of(run.losses());
  return {
      {"steps", result.step},
      {"resumed_from_step", run.resumed_from_step()},
      {"interrupted", !result.is_over()},
      {"seconds", result.seconds},
      {"tokens_per_second", result.tokens_per_second},
      {"best_valid_loss", value_or_null(result.best_valid_loss)},
      {"starting_loss", value_or_null(result.starting_loss)},
      {"flags", repeat},
      {"best_step", result.best_step},
      {"baseline_loss", value_or_null(result.baseline_loss)},
      {"overfit", trend == Trend::unknown ? nlohmann::json() : nlohmann::json(trend == Trend::overfitting)},
      {"stopped_early", result.stopped_early},
      {"fingerprint", run.record().value("fingerprint", nlohmann::json())},
      {"dropped", dropped},
      {"unknown_tokens", unknown},
      {"parameters", job.model.network.parameters().count()},
      {"peak_memory_bytes", peak_memory_bytes()}};
}

}  // namespace
}  // namespace tinylm

int main(int argc, char** argv) {
  const tinylm::AwakeClock clock;
  tinylm::Program program("tinylm-train", "Trains a transformer language model on a corpus.");
  tinylm::TrainFlags flags(program);
  flags.run.commit = tinylm::build_commit();
  flags.run.command.assign(argv, argv + argc);
  const int status = program.run(argc, argv, [&] { return tinylm::run(flags, clock); });
  return status == 0 && tinylm::interrupting_signal != 0 ? 128 + tinylm::interrupting_signal
                                                         : status;  // as a shell
}
