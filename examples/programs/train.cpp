// tinylm-train: trains a model on a corpus, or fine-tunes one, and keeps the best in a folder.
#include <cmath>
#include <cstdio>

#include "progress_bar.hpp"
#include "train_flags.hpp"

namespace tinylm {
namespace {

CorpusSplit read_split(const TrainFlags& flags, Documents usual) {
  const CorpusOptions options = {flags.documents.value_or(usual), flags.encoding};
  Corpus corpus =
      read_corpus(std::vector<std::filesystem::path>(flags.corpus.begin(), flags.corpus.end()), options);
  if (flags.valid.empty()) return hold_out(std::move(corpus), flags.wishes.valid_fraction);
  return {std::move(corpus), read_corpus(flags.valid, options)};
}

TrainingJob prepare(const TrainFlags& flags) {
  if (flags.from.empty()) {
    return prepare_training(read_split(flags, Documents::file), flags.wishes,
                            flags.tokenizer_file.empty() ? nullptr : load_tokenizer(flags.tokenizer_file));
  }
  LanguageModel start = load(
      flags.from, {.weights = flags.wishes.precision.value_or(fastest_training_format()), .trainable = true});
  const CorpusSplit split = read_split(flags, start.text.plain_text_documents());
  return prepare_fine_tuning(std::move(start), split, flags.wishes);
}

/// What the recipe chose. Added to the user's own flags, and with the steps in place of the seconds, they
/// repeat the run.
std::string chosen_flags(const TrainingJob& job, bool is_new_model) {
  const Config& config = job.model.network.config();
  const TrainOptions& options = job.options;
  const std::string shape = message("--width ", config.width, " --heads ", config.heads, " --layers ",
                                    config.layers, " --head ", config.tied_head ? "tied " : "untied ");
  return message(is_new_model ? shape : "", "--context ", config.checked_context(options.context),
                 " --batch ", options.batch, " --lr ", options.schedule.peak_rate, " --weight-decay ",
                 options.adam.weight_decay, " --dropout ", config.dropout);
}

void warn(const TrainingJob& job, const TrainFlags& flags) {
  const Index vocabulary = job.model.tokenizer->size();
  if (flags.from.empty() &&
      vocabulary < flags.wishes.bpe_size.value_or(default_bpe_size(flags.wishes.preset))) {
    std::fprintf(stderr, "the text has pairs for a vocabulary of only %td\n", vocabulary);
  }
  const Index context = job.model.network.config().checked_context(job.options.context);
  Index cut = 0;
  for (Index i = 0; i < std::ssize(job.data.train.record_starts); ++i)
    cut += job.data.train.record_length(i) > context ? 1 : 0;
  if (cut > 0)
    std::fprintf(stderr, "warning: %td records are longer than --context %td, and lose their end\n", cut,
                 context);
}

void describe(const TrainingJob& job, Index unknown) {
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

void summarize(const TrainProgress& result, const TrainFlags& flags, const std::string& repeat) {
  std::printf("%td steps in %.1f s, %.0f tokens/s%s\n", result.step, result.seconds, result.tokens_per_second,
              result.stopped_early ? "; stopped early, as the validation loss no longer fell" : "");
  if (result.starting_loss) {
    std::printf(
        "validation loss before fine-tuning %.4f%s\n", *result.starting_loss,
        result.starting_loss < result.best_valid_loss ? ": the model got worse; try a lower --lr" : "");
  }
  if (result.best_valid_loss) {
    std::printf("best validation loss %.4f (perplexity %.1f) at step %td; guessing by frequency gives %.4f\n",
                *result.best_valid_loss, std::exp(*result.best_valid_loss), result.best_step,
                *result.baseline_loss);
  }
  std::printf("an equivalent run: %s\n", repeat.c_str());
  std::printf("model saved in %s\n", flags.out.c_str());
}

nlohmann::json run(const TrainFlags& flags, Stopwatch clock) {
  check_unused(flags.out, flags.overwrite);
  TrainingJob job = prepare(flags);
  job.options.restore_best = false;  // it is on the disk
  Trainer<float> trainer(job.model.network, job.data, job.options, clock);
  make_folder(flags.out);
  AtomicFile(std::filesystem::path(flags.out) / weights_file);  // fails now if the folder cannot be written
  const Index unknown = count_unknown(job.data.valid, *job.model.tokenizer);
  describe(job, unknown);
  warn(job, flags);
  const std::string chosen = chosen_flags(job, flags.from.empty());
  std::fprintf(stderr, "recipe: %s\n", chosen.c_str());

  ProgressBar bar;
  const TrainProgress result =
      trainer.run({.on_step = [&](const TrainProgress& now) { bar.show_step(now); },
                   .on_evaluation = [&](const TrainProgress& now) { bar.show_evaluation(now); },
                   .on_best = [&](const TrainProgress&) { save(job.model, flags.out); }});
  bar.erase();
  const std::string repeat = message(chosen, " --steps ", result.steps);
  summarize(result, flags, repeat);
  return {{"steps", result.step},
          {"resumed_from_step", 0},
          {"seconds", result.seconds},
          {"tokens_per_second", result.tokens_per_second},
          {"best_valid_loss", value_or_null(result.best_valid_loss)},
          {"starting_loss", value_or_null(result.starting_loss)},
          {"flags", repeat},
          {"best_step", result.best_step},
          {"baseline_loss", value_or_null(result.baseline_loss)},
          {"stopped_early", result.stopped_early},
          {"unknown_tokens", unknown},
          {"parameters", job.model.network.parameters().count()},
          {"peak_memory_bytes", peak_memory_bytes()}};
}

}  // namespace
}  // namespace tinylm

int main(int argc, char** argv) {
  const tinylm::Stopwatch clock;
  tinylm::Program program("tinylm-train", "Trains a transformer language model on a corpus.");
  tinylm::TrainFlags flags(program);
  return program.run(argc, argv, [&] { return tinylm::run(flags, clock); });
}
