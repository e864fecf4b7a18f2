// The flags of tinylm-train. A preset gives the recipe, and each flag that the user gives changes one part of
// it.
#pragma once

#include <charconv>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model_flags.hpp"

namespace tinylm {

class TrainFlags {
 public:
  std::vector<std::string> corpus;
  std::string out;
  std::string valid;
  std::optional<double> valid_fraction;
  std::optional<Documents> documents;
  std::string encoding = "UTF-8";
  std::string tokenizer_file;
  std::string from;
  Preset preset = Preset::modern;
  bool overwrite = false;

  explicit TrainFlags(CLI::App& app) : app_(app) {
    app.add_option("CORPUS", corpus, "Text, JSON or JSON Lines files; - is standard input")->required();
    app.add_option("--out", out, "Folder for the best model")->required();
    app.add_flag("--overwrite", overwrite, "Replace a model that is already there");
    auto* from_flag = app.add_option("--from", from, "Fine-tune this model instead of starting anew");
    add_text_flags();
    add_model_flags();
    for (CLI::Option* flag :
         app.get_options([](CLI::Option* flag) { return flag->get_group() == "New model"; })) {
      flag->excludes(from_flag);
    }
    add_training_flags();
  }

  /// `recipe` with the user's changes.
  Recipe apply_to(Recipe recipe) const {
    if (!config_file_.empty()) recipe.model = read_model_options(config_file_, recipe.model);
    for (const auto& change : changes_) change(recipe);
    recipe.init.seed = recipe.training.seed;
    recipe.training.validate();
    return recipe;
  }

 private:
  /// Adds a flag whose value goes to the part of the recipe that `part` picks.
  template <class Value, class Part>
  CLI::Option* add(const std::string& flag, const std::string& help, Part part) {
    const auto remember = [this, part](const Value& value) {
      changes_.push_back([=](Recipe& recipe) { part(recipe) = value; });
    };
    return app_.add_option_function<Value>(flag, remember, help);
  }

  template <class Value, class Part>
  void add_named(const std::string& flag, const std::map<std::string, Value>& names, const std::string& help,
                 Part part) {
    const auto remember = [=, this](const std::string& name) {
      changes_.push_back([=](Recipe& recipe) { part(recipe) = names.at(name); });
    };
    app_.add_option_function<std::string>(flag, remember, help)->check(CLI::IsMember(names));
  }

#define TINYLM_PART(member) [](Recipe& recipe) -> auto& { return recipe.member; }

  void add_text_flags() {
    app_.option_defaults()->group("Text");
    auto* valid_flag = app_.add_option("--valid", valid, "Validation text (default: a part of the corpus)");
    app_.add_option("--valid-fraction", valid_fraction,
                    "That part (default: 0.1, up to 100,000 characters; 0: none)")
        ->excludes(valid_flag);
    add_choice(app_, "--documents", documents, document_kinds, "What one document is (default: file)");
    app_.add_option("--encoding", encoding, "Encoding of the files, as iconv names it");
  }

  void add_model_flags() {
    app_.option_defaults()->group("New model");
    add_choice(app_, "--preset", preset,
               std::map<std::string, Preset>{
                   {"classic", Preset::classic}, {"base", Preset::base}, {"modern", Preset::modern}},
               "The model and how to train it (default: modern)");
    app_.add_option("--config", config_file_, "JSON file of model options, on top of the preset");
    app_.add_option_function<std::string>(
        "--tokenizer", [this](const std::string& name) { choose_tokenizer(name); },
        "char, bpe:SIZE, or a tokenizer.json");
    add<Index>("--width", "Features of a token", TINYLM_PART(model.width));
    add<Index>("--heads", "Attention heads", TINYLM_PART(model.heads));
    add<Index>("--layers", "Transformer blocks", TINYLM_PART(model.layers));
  }

  void add_training_flags() {
    app_.option_defaults()->group("Training (defaults: the preset's)");
    app_.add_option_function<Index>(
        "--context",
        [this](Index context) {
          check_count("context", context, 1);
          changes_.emplace_back(
              [=](Recipe& recipe) { recipe.model.context = recipe.training.context = context; });
        },
        "Tokens in a window");
    auto* steps = add<Index>("--steps", "Steps to train for", TINYLM_PART(training.steps));
    add<double>("--seconds", "Time for the whole run, in place of --steps", TINYLM_PART(training.seconds))
        ->excludes(steps);
    add<Index>("--batch", "Windows in a step; memory does not grow with it", TINYLM_PART(training.batch));
    add<Index>("--stride", "Tokens between windows (0: end to end, cut anew each epoch)",
               TINYLM_PART(training.stride));
    add<double>("--lr", "Peak learning rate", TINYLM_PART(training.schedule.peak_rate));
    add_named<Decay>("--schedule",
                     {{"constant", Decay::none}, {"cosine", Decay::cosine}, {"linear", Decay::linear}},
                     "How the rate falls", TINYLM_PART(training.schedule.decay));
    add<Index>("--warmup", "Steps over which the rate rises", TINYLM_PART(training.schedule.warmup_steps));
    add<double>("--weight-decay", "AdamW's decay (0: Adam)", TINYLM_PART(training.adam.weight_decay));
    add<double>("--clip", "Largest gradient norm (0: off)", TINYLM_PART(training.clip_norm));
    add<double>("--dropout", "Share of values dropped", TINYLM_PART(model.dropout));
    add_named("--precision", float_formats, "Of the products (default: bf16 if the CPU has it)",
              TINYLM_PART(training.precision));
    add<Index>("--eval-every", "Steps between evaluations (0: only at the end)",
               TINYLM_PART(training.eval_every));
    add<Index>("--patience", "Stop after this many evaluations without a new best (0: off)",
               TINYLM_PART(training.patience));
    add<std::uint64_t>("--seed", "Seed of the weights, the order and dropout (default: 0)",
                       TINYLM_PART(training.seed))
        ->check(unsigned_seed);
  }

#undef TINYLM_PART

  void choose_tokenizer(const std::string& name) {
    Index size = 0;
    if (name.starts_with("bpe:")) {
      const char* end = name.data() + name.size();
      if (std::from_chars(name.data() + 4, end, size).ptr != end || size <= 0) {
        throw ConfigError("--tokenizer ", name, ": the size after bpe: must be a positive whole number");
      }
    } else if (name != "char") {
      tokenizer_file = name;
    }
    changes_.emplace_back([=](Recipe& recipe) { recipe.bpe_size = size; });
  }

  CLI::App& app_;
  std::string config_file_;
  std::vector<std::function<void(Recipe&)>> changes_;
};

}  // namespace tinylm
