// tinylm-train: trains a model on a corpus, or fine-tunes one, and keeps the best in a folder.
#include <cmath>
#include <cstdio>

#include "progress_bar.hpp"
#include "train_flags.hpp"

namespace tinylm {
namespace {

struct Job {
  LanguageModel model;
  Dataset data;
  TrainOptions options;
};

CorpusSplit read_split(const TrainFlags& flags, Documents documents) {
  const CorpusOptions options = {documents, flags.encoding};
  Corpus corpus =
      read_corpus(std::vector<std::filesystem::path>(flags.corpus.begin(), flags.corpus.end()), options);
  if (flags.valid.empty()) {
    const double fraction = flags.valid_fraction.value_or(default_valid_fraction(corpus));
    return split_corpus(std::move(corpus), fraction);
  }
  Corpus valid = read_corpus(flags.valid, options);
  if (valid.wrapped() != corpus.wrapped()) {
    throw ConfigError(
        "records cannot be paired with running text for validation; pass --documents line or paragraph");
  }
  return {std::move(corpus), std::move(valid)};
}

Job prepare(const TrainFlags& flags) {
  std::optional<LanguageModel> start;
  Recipe defaults = recipe_for(flags.preset);
  if (!flags.from.empty()) {
    start = load(flags.from,
                 {.weights = flags.apply_to({}).training.precision.value_or(fastest_training_format()),
                  .trainable = true});
    defaults = {.model = start->network.config(), .training = fine_tuning_options(start->network.config())};
  }
  const Recipe recipe = flags.apply_to(defaults);

  Documents documents = flags.documents.value_or(start ? start->text.documents : Documents::file);
  const CorpusSplit split = read_split(flags, documents);
  if (split.train.wrapped() && documents == Documents::file) documents = Documents::line;  // records
  const auto new_tokenizer = [&] {
    return flags.tokenizer_file.empty() ? train_tokenizer(split.train, recipe.bpe_size)
                                        : load_tokenizer(flags.tokenizer_file);
  };
  LanguageModel model = start ? adapt_to(*std::move(start), split.train, documents, recipe.model.dropout)
                              : make_model(recipe, new_tokenizer(), documents);
  if (model.tokenizer->size() < recipe.bpe_size) {
    std::fprintf(stderr, "the text has pairs for a vocabulary of only %td\n", model.tokenizer->size());
  }
  Dataset data = tokenize(split, model);
  if (flags.valid.empty() && flags.valid_fraction != 0) {
    check_split(data, model.network.config().checked_context(recipe.training.context));
  }
  return {std::move(model), std::move(data), recipe.training};
}

void describe(const Job& job, Index unknown) {
  const Config& config = job.model.network.config();
  const ParameterTable<float>& parameters = job.model.network.parameters();
  std::fprintf(stderr, "text: %td training and %td validation tokens, vocabulary %td", job.data.train.size(),
               job.data.valid.size(), config.vocab_size);
  if (unknown > 0)
    std::fprintf(stderr, "; %td validation characters are unknown and scored as <unk>", unknown);
  std::fprintf(stderr, "\nmodel: %td parameters, width %td, %td heads, %td layers; %s on %d threads (%s)\n",
               parameters.count(), config.width, config.heads, config.layers,
               name_of(parameters.storage().format), thread_count(),
               std::string(instruction_set().name).c_str());
}

void summarize(const TrainProgress& result, const TrainFlags& flags, const TrainOptions& options) {
  std::printf("%td steps in %.1f s, %.0f tokens/s%s\n", result.step, result.seconds, result.tokens_per_second,
              result.stopped_early ? "; stopped early, as the validation loss no longer fell" : "");
  if (options.seconds) std::printf("an equivalent run has --steps %td in place of --seconds\n", result.steps);
  if (result.best_valid_loss) {
    std::printf("best validation loss %.4f (perplexity %.1f) at step %td; guessing by frequency gives %.4f\n",
                *result.best_valid_loss, std::exp(*result.best_valid_loss), result.best_step,
                *result.baseline_loss);
  }
  std::printf("model saved in %s\n", flags.out.c_str());
}

nlohmann::json run(const TrainFlags& flags, Stopwatch clock) {
  check_unused(flags.out, flags.overwrite);
  Job job = prepare(flags);
  job.options.restore_best = false;  // it is on the disk
  Trainer<float> trainer(job.model.network, job.data, job.options, clock);
  make_folder(flags.out);
  AtomicFile(std::filesystem::path(flags.out) / weights_file);  // fails now if the folder cannot be written
  const Index unknown = count_unknown(job.data.valid, *job.model.tokenizer);
  describe(job, unknown);

  ProgressBar bar;
  const TrainProgress result =
      trainer.run({.on_step = [&](const TrainProgress& now) { bar.show_step(now); },
                   .on_evaluation = [&](const TrainProgress& now) { bar.show_evaluation(now); },
                   .on_best = [&](const TrainProgress&) { save(job.model, flags.out); }});
  bar.erase();
  summarize(result, flags, job.options);
  return {{"steps", result.step},
          {"resumed_from_step", 0},
          {"seconds", result.seconds},
          {"tokens_per_second", result.tokens_per_second},
          {"best_valid_loss", value_or_null(result.best_valid_loss)},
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
