// The flags of tinylm-train.
#pragma once

#include <charconv>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

#include "model_flags.hpp"
#include "reading_flags.hpp"

namespace tinylm {

struct TrainFlags {
  Paths corpus;
  std::string out;
  std::optional<std::string> from;
  RunOptions run;
  std::optional<std::string> valid;
  std::optional<bool> parse_special;
  ReadingFlags reading;
  std::vector<std::string> conditions;
  bool simplify = false;
  Cleaning cleaning;  // without the table that --simplify asks for
  std::optional<std::string> tokenizer_file;
  std::optional<std::string> config_file;
  RecipeOptions overrides;

  explicit TrainFlags(CLI::App& app) {
    add_list(app, "CORPUS", corpus,
             "Text, JSON, JSON Lines, CSV or TSV files, or folders of them; - is standard input")
        ->required();
    app.add_option("--out", out, "Folder for the best model, the checkpoint and the log")->required();
    app.add_flag("--resume", run.resume, "Go on with the run in that folder; give the same flags as before");
    app.add_flag("--overwrite", run.overwrite, "Replace a model or a run that is already there");
    app.add_option("--checkpoint-seconds", run.checkpoint_seconds, "Longest time between checkpoints");
    app.add_flag("--log-gradients", run.logs_gradients, "Write each layer's gradient norm to gradients.csv");
    CLI::Option* from_flag = app.add_option("--from", from, "Fine-tune this model instead of starting anew");
    add_text_flags(app);
    add_cleaning_flags(app);
    add_model_flags(app);
    for (CLI::Option* flag :
         app.get_options([](CLI::Option* flag) { return flag->get_group() == "New model"; })) {
      flag->excludes(from_flag);
    }
    add_training_flags(app);
  }

 private:
  void add_text_flags(CLI::App& app) {
    app.option_defaults()->group("Text");
    CLI::Option* valid_flag =
        app.add_option("--valid", valid, "Validation text (default: a part of the corpus)");
    app.add_option("--valid-fraction", overrides.valid_fraction,
                   "That part (default: 0.1, up to 100,000 characters; 0: none)")
        ->excludes(valid_flag);
    reading.add_to(app, "file");
    const auto add_conditions = [this](const std::vector<std::string>& lists) {
      for (const std::string& list : lists) {
        for (const auto name : std::views::split(unhidden(list), ','))
          conditions.push_back(tidy_name(std::string_view(name)));
      }
    };
    app.add_option_function<std::vector<std::string>>(
           "--condition", add_conditions,
           "Fields, such as title,author,rhythmic, that the model reads before each record's text, and can "
           "later be asked for")
        ->allow_extra_args(false);
    add_special_flag(app, parse_special);
    app.add_option("--end-token", overrides.end_token,
                   "Token that closes a document (default: the tokenizer's)");
  }

  void add_cleaning_flags(CLI::App& app) {
    app.option_defaults()->group("Cleaning (saved with the model, for its prompts and evaluation)");
    app.add_flag("--simplify", simplify, "Turn traditional Chinese characters into simplified ones");
    const auto clean_all = [this] {
      cleaning.unify_punctuation = cleaning.strip_marks = cleaning.drop_duplicates = true;
    };
    app.add_flag_callback("--clean", clean_all, "The next three");
    app.add_flag("--unify-punctuation", cleaning.unify_punctuation, "Full-width punctuation in Chinese text");
    app.add_flag("--strip-marks", cleaning.strip_marks,
                 "Remove editors' notes and brackets, and drop documents that have gaps");
    app.add_flag("--drop-duplicates", cleaning.drop_duplicates, "Keep the first of equal documents");
    app.add_option("--min-length", cleaning.min_length, "Drop documents of fewer characters");
    app.add_option("--max-length", cleaning.max_length, "Drop documents of more characters");
  }

  void add_model_flags(CLI::App& app) {
    app.option_defaults()->take_last();  // so that the printed flags can follow the user's own
    app.option_defaults()->group("New model");
    add_choice(app, "--preset", overrides.preset, choices_of<Preset>(),
               "The model and how to train it (default: modern)");
    const auto use_config = [this](const std::string& file) {
      config_file = file;
      overrides.change_model = [file, json = read_json_file(file)](const ModelOptions& preset) {
        return naming_file(file, [&] { return model_options_from_json(json, preset); });
      };
    };
    app.add_option_function<std::string>("--config", use_config,
                                         "JSON file of model options, on top of the preset");
    app.add_option_function<std::string>(
        "--tokenizer", [this](const std::string& name) { choose_tokenizer(name); },
        "char, bpe:SIZE, a tokenizer.json or a model folder");
    app.add_option("--width", overrides.width, "Features of a token");
    app.add_option("--heads", overrides.heads, "Attention heads");
    app.add_option("--layers", overrides.layers, "Transformer blocks");
    add_choice(app, "--head", overrides.tied_head,
               std::map<std::string, bool>{{"tied", true}, {"untied", false}},
               "Whether the output matrix is the embedding");
  }

  void add_training_flags(CLI::App& app) {
    app.option_defaults()->group("Training (defaults: the preset's)");
    CLI::Option* steps = app.add_option("--steps", overrides.steps, "Steps to train for");
    app.add_option("--seconds", overrides.seconds, "Time for the whole run, in place of --steps")
        ->excludes(steps);
    app.add_option("--context", overrides.context, "Tokens in a window");
    app.add_option("--batch", overrides.batch, "Windows in a step; memory does not grow with it");
    app.add_option("--stride", overrides.stride,
                   "Tokens between windows (0: end to end, cut anew each epoch)");
    app.add_option("--shortlist", overrides.shortlist,
                   "Tokens of the vocabulary that a step scores (0: all)");
    add_choice(app, "--optimizer", overrides.uses_muon,
               std::map<std::string, bool>{{"adam", false}, {"muon", true}}, "For the blocks' matrices");
    app.add_option("--lr", overrides.learning_rate, "Adam's peak learning rate; Muon's is twice that");
    app.add_option("--embedding-rate", overrides.embedding_rate, "The embedding's learning rate over --lr");
    add_choice(app, "--schedule", overrides.decay, choices_of<Decay>(), "How the rate falls");
    app.add_option("--warmup", overrides.warmup_steps, "Steps over which the rate rises");
    app.add_option("--weight-decay", overrides.weight_decay, "Decoupled, as in AdamW");
    app.add_option("--clip", overrides.clip_norm, "Largest gradient norm (0: off)");
    app.add_option("--dropout", overrides.dropout, "Share of values dropped");
    add_choice(app, "--precision", overrides.precision, float_formats,
               "Of the products (default: the faster on this CPU)");
    app.add_option("--eval-every", overrides.eval_every, "Steps between evaluations (0: only at the end)");
    app.add_option("--patience", overrides.patience,
                   "Stop after this many evaluations without a new best (0: off)");
    app.add_option("--seed", overrides.seed, "Seed of the weights, the order and dropout")
        ->check(unsigned_seed);
  }

  static std::string tidy_name(std::string_view name) {
    return find_invalid_utf8(name) ? std::string(name) : ascii_lower_case(tidy_condition(name));
  }

  void choose_tokenizer(const std::string& name) {
    Index& size = overrides.bpe_size.emplace(0);
    if (name.starts_with("bpe:")) {
      const char* end = name.data() + name.size();
      if (std::from_chars(name.data() + 4, end, size).ptr != end || size <= 0) {
        throw ConfigError("--tokenizer ", name, ": the size after bpe: must be a positive whole number");
      }
    } else if (name != "char") {
      tokenizer_file = name;
    }
  }
};

}  // namespace tinylm
