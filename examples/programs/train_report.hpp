// What tinylm-train says before and after a run.
#pragma once

#include <cmath>
#include <cstdio>
#include <string>

#include "train_flags.hpp"

namespace tinylm {

/// What the recipe chose. Added to the user's own flags, and with the steps in place of the seconds, they
/// repeat the run.
inline std::string chosen_flags(const TrainingJob& job, bool is_new_model) {
  const Config& config = job.model.network.config();
  const TrainOptions& options = job.options;
  const std::string shape = message("--width ", config.width, " --heads ", config.heads, " --layers ",
                                    config.layers, " --head ", config.tied_head ? "tied " : "untied ");
  return message(is_new_model ? shape : "", "--context ", config.checked_context(options.context),
                 " --batch ", options.batch, " --lr ", options.schedule.peak_rate, " --weight-decay ",
                 options.adam.weight_decay, " --dropout ", config.dropout);
}

/// Says where the text did not fit the recipe, and returns the number of records that are dropped.
inline Index report_misfits(const TrainingJob& job, const TrainFlags& flags) {
  const Index vocabulary = job.model.tokenizer->size();
  if (!flags.from &&
      vocabulary < flags.overrides.bpe_size.value_or(default_bpe_size(flags.overrides.preset))) {
    std::fprintf(stderr, "the text has pairs for a vocabulary of only %td\n", vocabulary);
  }
  const TextFormat& text = job.model.text;
  for (const std::string& name : flags.conditions) {
    if (!text.has_condition(name))
      std::fprintf(stderr, "warning: no record has the field '%s', so the model does not learn it\n",
                   name.c_str());
  }
  if (!text.tunes.empty()) std::fprintf(stderr, "tunes: %zu learned\n", text.tunes.size());
  const Index context = job.model.network.config().checked_context(job.options.context);
  const RecordSequences records(job.data.train, context);
  if (records.dropped > 0) {
    std::fprintf(
        stderr,
        "dropped %td records whose prompt fills the context of %td; --context %td holds the longest\n",
        records.dropped, context, job.data.train.longest_record());
  }
  if (records.continued > 0) {
    std::fprintf(
        stderr,
        "%td records are longer than the context of %td, so their ends are learned without their prompts\n",
        records.continued, context);
  }
  return records.dropped;
}

inline void describe(const TrainingJob& job, Index unknown) {
  const Config& config = job.model.network.config();
  const ParameterTable<float>& parameters = job.model.network.parameters();
  std::fprintf(stderr, "text: %td training and %td validation tokens, vocabulary %td", job.data.train.size(),
               job.data.valid.size(), config.vocab_size);
  if (unknown > 0)
    std::fprintf(stderr, "; %td validation characters are unknown and scored as <unk>", unknown);
  std::fprintf(stderr, "\nmodel: %td parameters; %s on %d threads (%s)\n", parameters.count(),
               name_of(parameters.storage().format), thread_count(),
               std::string(instruction_set().name).c_str());
}

inline void describe_resume(const Run& run, const char* out, const std::string& start_fingerprint) {
  if (const std::string began = run.record().value("start_fingerprint", start_fingerprint);
      began != start_fingerprint)
    std::fprintf(stderr, "warning: the run began from model %s, which --from does not name now\n",
                 began.c_str());
  if (run.was_finished()) {
    std::fprintf(stderr, "the run in %s is finished, so there is nothing to resume\n", out);
  } else if (run.resumed_from_step() == 0) {
    std::fprintf(stderr, "no checkpoint was saved in %s yet: starting from the beginning\n", out);
  } else {
    std::fprintf(stderr, "resuming from step %td\n", run.resumed_from_step());
    if (run.record().value("threads", 0) != thread_count() ||
        run.record().value("instruction_set", "") != instruction_set().name) {
      std::fputs(
          "warning: the run began on other threads or another CPU, so it will not end with the very same "
          "weights\n",
          stderr);
    }
  }
}

inline std::string in_words(Trend trend, Index best_step) {
  switch (trend) {
    case Trend::improving:
      return "It has not begun to overfit: the last evaluation was the best.";
    case Trend::level:
      return message("It has not begun to overfit, but it stopped improving at step ", best_step, ".");
    case Trend::overfitting:
      return message("It began to overfit after step ", best_step,
                     ": the validation loss rose while the training loss fell. The model of that step was "
                     "kept. More text or more --dropout would help.");
    case Trend::unstable:
      return message("It did not overfit, but both losses rose after step ", best_step,
                     ". The model of that step was kept. Try a lower --lr.");
    default:
      return "One evaluation cannot show whether it began to overfit; --eval-every gives more.";
  }
}

inline void judge(const TrainProgress& result, Trend trend) {
  if (!result.best_valid_loss) {
    std::puts("Without a validation text, nothing shows whether the model beat the baseline or overfit.");
    return;
  }
  const double best = *result.best_valid_loss, baseline = *result.baseline_loss;
  if (result.starting_loss) std::printf("validation loss before fine-tuning %.4f\n", *result.starting_loss);
  std::printf("best validation loss %.4f (perplexity %.1f) at step %td\n", best, std::exp(best),
              result.best_step);
  std::printf("The model %s the baseline: guessing by frequency gives %.4f (perplexity %.1f).\n",
              best < baseline ? "beat" : "did not beat", baseline, std::exp(baseline));
  if (result.best_step == 0) {
    std::puts(
        "Fine-tuning did not improve on the starting weights, so those were kept. Try a lower --lr or more "
        "text.");
    return;
  }
  std::puts(in_words(trend, result.best_step).c_str());
}

inline void summarize(const Run& run, const TrainProgress& result, const std::string& out,
                      const std::string& repeat) {
  if (!result.is_over()) {
    std::printf("interrupted at step %td of %td; to go on, repeat the command in %s/%s with --resume\n",
                result.step, result.steps, out.c_str(), record_file);
    return;
  }
  std::printf("%td steps in %.1f s, %.0f tokens/s%s\n", result.step, result.seconds, result.tokens_per_second,
              result.stopped_early ? "; stopped early, as the validation loss no longer fell" : "");
  judge(result, trend_of(run.losses()));
  std::printf("flags that repeat it, after yours and without --seconds: %s\n", repeat.c_str());
  std::printf("model %s saved in %s, with %s, %s and %s\n", run.record().value("fingerprint", "").c_str(),
              out.c_str(), log_file, plot_file, record_file);
}

}  // namespace tinylm
