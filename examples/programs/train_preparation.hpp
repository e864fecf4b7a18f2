// What tinylm-train does before its first step.
#pragma once

#include <optional>
#include <utility>

#include "cleaning_report.hpp"
#include "simplify.hpp"
#include "train_flags.hpp"

namespace tinylm {

/// From the flags to a job. A resumed run makes ids of its text in the way that it began with.
class Preparation {
 public:
  explicit Preparation(const TrainFlags& flags)
      : flags_(flags), saved_(flags.run.resume ? saved_settings(flags.out) : std::nullopt) {}

  TrainingJob job() {
    RecipeOptions overrides = flags_.overrides;
    overrides.parse_special = flags_.parse_special.value_or(edition() != Edition::first);
    if (saved_) overrides.text_format = saved_->text;
    if (!flags_.from) {
      return prepare_training(read_split(Documents::file, {}), overrides,
                              flags_.tokenizer_file ? load_tokenizer(*flags_.tokenizer_file) : nullptr);
    }
    LanguageModel start =
        load(*flags_.from,
             {.weights = overrides.precision.value_or(fastest_training_format()), .trainable = true});
    CorpusSplit split = read_split(start.plain_text_documents(), start.text);
    if (std::error_code absent; !saved_ && std::filesystem::equivalent(*flags_.from, flags_.out, absent))
      check_may_tune_in_place(split);
    return prepare_fine_tuning(std::move(start), std::move(split), overrides);
  }

  CleaningReport report;

 private:
  Edition edition() const { return saved_ ? saved_->edition : Edition::latest; }

  void check_may_tune_in_place(const CorpusSplit& split) const {
    if (ModelFolder(flags_.out).read(tinylm::config_file).at("model_type") != own_model_type)
      throw ConfigError("a model of ours would replace the Hugging Face model in ", flags_.out,
                        "; choose another --out");
    if (split.valid.size() > 0) return;
    throw ConfigError("without validation text, nothing shows whether the model in ", flags_.out,
                      " would be replaced by a better one; choose another --out");
  }

  /// `earlier` is the format of the model to fine-tune, whose cleaning and conditions go on.
  CorpusSplit read_split(Documents usual, const TextFormat& earlier) {
    Cleaning cleaning = flags_.cleaning.with_rewriting_of(earlier.cleaning);
    cleaning.validate();
    if (flags_.simplify) cleaning.characters = traditional_to_simplified();
    auto [corpus, valid] =
        read_texts(usual, flags_.conditions.empty() ? earlier.named_conditions() : flags_.conditions);
    if (!corpus.wrapped() && (cleaning.min_length || cleaning.max_length || cleaning.drop_duplicates)) {
      throw ConfigError(
          "running text has no documents to drop for their length or as duplicates, as --clean does; ",
          "cut it with --documents line or paragraph");
    }
    report = clean(corpus, cleaning);
    if (flags_.valid) {
      account_for(clean(valid, cleaning), valid, "validation text");
      if (cleaning.drop_duplicates) drop_duplicates(corpus, report, valid);
      if (leave_out_validation(corpus, report, valid)) {
        std::fputs("corpus: it holds the validation text too, which is left out of training\n", stderr);
      } else if (corpus.text().starts_with(valid.text()) && corpus.text().size() <= valid.text().size() + 1) {
        std::fputs("warning: the validation text is the training text, so its loss shows only memory\n",
                   stderr);
      }
    }
    account_for(report, corpus, "corpus");
    if (!flags_.valid) return hold_out(std::move(corpus), flags_.overrides.valid_fraction);
    return {std::move(corpus), std::move(valid)};
  }

  /// The corpus, and the validation text if one is named.
  std::pair<Corpus, Corpus> read_texts(Documents usual, const std::vector<std::string>& conditions) const {
    CorpusOptions training = flags_.reading.for_training(usual), scoring = flags_.reading.for_scoring(usual);
    training.edition = scoring.edition = edition();
    training.conditions = scoring.conditions = conditions;
    const CorpusFiles valid =
        flags_.valid ? list_aloud({*flags_.valid}, scoring, "validation") : CorpusFiles();
    training.held_out = paths_read(valid);
    const CorpusFiles corpus = list_aloud(flags_.corpus, training, "corpus");

    Paths inputs = paths_read(corpus);
    inputs.insert(inputs.end(), training.held_out.begin(), training.held_out.end());
    for (const auto& file : {flags_.config_file, flags_.tokenizer_file}) {
      if (file) inputs.emplace_back(*file);
    }
    if (!saved_) check_output_folder(flags_.out, inputs);
    return {read_aloud(corpus, training, "corpus"),
            flags_.valid ? read_aloud(valid, scoring, "validation") : Corpus()};
  }

  const TrainFlags& flags_;
  std::optional<SavedSettings> saved_;
};

}  // namespace tinylm
