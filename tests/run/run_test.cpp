// A run in a folder, through the library. workflow_test.cpp kills real processes.
#include "support.hpp"
#include "tinylm/tinylm.hpp"

namespace tinylm::test::runs {

class RunFolder : public ScratchFolder {
 public:
  RecipeOptions overrides = {.steps = 14,
                             .width = 16,
                             .layers = 2,
                             .context = 8,
                             .dropout = 0.2,
                             .batch = 4,
                             .warmup_steps = 8,
                             .eval_every = 4};
  std::string text = "風過寒江月滿樓。孤舟夜泊水東流。遠山如黛雲如雪。一笛秋聲萬里愁。";
  std::string valid = "寒江夜泊月如雪。";

  TrainingJob job() const {
    return prepare_training({Corpus::from_text(text), Corpus::from_text(valid)}, overrides);
  }

  /// Is interrupted after step `last`.
  TrainProgress train(const char* name, const RunOptions& options = {}, Index last = -1) const {
    TrainingJob fresh = job();
    Index step = 0;
    return Run(path / name, fresh, options)
        .train({.on_step = [&](const TrainProgress& now) { step = now.step; },
                .is_interrupted = [&] { return step == last; }});
  }

  std::string weights(const char* name) const { return contents(path / name / weights_file); }

  std::vector<std::vector<double>> table(const char* name, const char* file) const {
    std::vector<std::vector<double>> rows;
    StepTable(path / name / file).read(1000, [&](Index step, std::span<const StepTable::Cell> cells) {
      rows.push_back({static_cast<double>(step)});
      for (const StepTable::Cell& cell : cells) rows.back().push_back(cell.value_or(-1));
    });
    return rows;
  }

  /// Without the columns that depend on a clock.
  std::vector<std::vector<double>> log(const char* name) const {
    auto rows = table(name, log_file);
    for (auto& row : rows) row.at(1) = row.at(7) = 0;
    return rows;
  }
};

TEST_CASE_FIXTURE(RunFolder, "runs: 5 steps, a resume and 9 more give the weights and the log of 14") {
  valid = text;  // so that the last model is the best
  for (const Preset preset : {Preset::modern, Preset::classic}) {
    for (const Format precision : {Format::f32, Format::bf16}) {
      overrides.preset = preset;
      overrides.precision = precision;
      overrides.shortlist = preset == Preset::modern ? 16 : 0;
      const TrainProgress straight = train("straight", {.overwrite = true, .logs_gradients = true});
      REQUIRE(straight.best_step == 14);
      const TrainProgress paused = train("broken", {.overwrite = true, .logs_gradients = true}, 5);
      CHECK((paused.step == 5 && paused.evaluated_step == 4 && !paused.is_over()));
      CHECK(train("broken", {.resume = true, .logs_gradients = true}).valid_loss == straight.valid_loss);
      CHECK((weights("broken") == weights("straight")));
      CHECK(log("broken") == log("straight"));
      CHECK(table("broken", gradients_file) == table("straight", gradients_file));
      CHECK_FALSE(exists(path / "broken" / checkpoint_file));
    }
  }
}

TEST_CASE_FIXTURE(RunFolder, "runs: the best model and the patience used up outlast a pause at every step") {
  overrides.steps = 200;
  overrides.patience = 3;
  valid = "。樓滿月江寒過風。流東水泊夜舟孤";
  const TrainProgress straight = train("straight");
  REQUIRE(straight.stopped_early);
  TrainProgress broken;
  do broken = train("broken", {.resume = true}, broken.step + 1);
  while (!broken.is_over());
  CHECK((broken.step == straight.step && broken.best_step == straight.best_step));
  CHECK((weights("broken") == weights("straight")));
}

TEST_CASE_FIXTURE(RunFolder, "runs: a resume refuses another vocabulary, text or setting, and names it") {
  train("run", {}, 5);
  const std::string checkpoint = contents(path / "run" / checkpoint_file), original = text;
  const auto resume = [&] { train("run", {.resume = true}); };
  text.replace(0, 3, "雨");
  check_error<ConfigError>(resume, {"vocabulary"});
  text = original.substr(3) + "風";
  check_error<ConfigError>(resume, {"training_text"});
  text = original;
  overrides.seed = 7;
  check_error<ConfigError>(resume, {"seed was 0 and is now 7"});
  check_error<FileError>([&] { train("run"); }, {"`resume`", "`overwrite`"});
  CHECK((contents(path / "run" / checkpoint_file) == checkpoint));
  CHECK(log("run").size() == 5);
}

TEST_CASE_FIXTURE(RunFolder, "runs: a resume takes what the user leaves open from the checkpoint") {
  overrides.learning_rate = 0.003;
  overrides.precision = Format::f32;
  overrides.seed = ~std::uint64_t{0};
  train("straight");
  train("run", {}, 5);
  // The recipe would now choose another model, batch and rate, as a later version or another machine might.
  overrides = {.context = 8, .seed = overrides.seed};
  REQUIRE(job().model.network.config().width != 16);
  TrainingJob edited = job();
  edited.options.clip_norm = 5;
  check_error<ConfigError>([&] { Run(path / "run", edited, {.resume = true}); },
                           {"clip_norm was 1.0 and is now 5.0"});
  overrides.preset = Preset::classic;
  check_error<ConfigError>([&] { train("run", {.resume = true}); }, {"preset"});
  overrides.preset = Preset::modern;
  CHECK(train("run", {.resume = true}).step == 14);
  CHECK((weights("run") == weights("straight")));
}

TEST_CASE_FIXTURE(RunFolder, "runs: a damaged checkpoint is refused") {
  train("run", {}, 5);
  std::string bytes = contents(path / "run" / checkpoint_file);
  const auto resume = [&] { train("run", {.resume = true}); };
  bytes[bytes.size() - 4] ^= 1;
  overwrite(path / "run" / checkpoint_file, bytes);
  check_error<FileError>(resume, {checkpoint_file, "checksum"});
  overwrite(path / "run" / checkpoint_file, bytes.substr(0, bytes.size() / 2));
  check_error<FileError>(resume, {checkpoint_file, "truncated"});
}

TEST_CASE_FIXTURE(RunFolder, "runs: a NaN stops the run at its step, and the last checkpoint goes on") {
  train("straight");
  for (const double checkpoint_seconds : {60.0, 0.0}) {
    {
      TrainingJob poisoned = job();
      const auto poison = [&](const TrainProgress& now) {
        if (now.step == 6) poisoned.model.network.parameters()[1].value(0, 0) = std::nanf("");
      };
      Run run(path / "run", poisoned, {.overwrite = true, .checkpoint_seconds = checkpoint_seconds});
      check_error<NumericError>([&] { run.train({.on_step = poison}); },
                                {"NaN", checkpoint_seconds > 0 ? "step 7" : "step 6"});
    }
    CHECK(log("run").size() == 6);
    TrainingJob fresh = job();
    Run run(path / "run", fresh, {.resume = true});
    CHECK(run.resumed_from_step() == (checkpoint_seconds > 0 ? 4 : 5));
    run.train();
    CHECK((weights("run") == weights("straight")));
    CHECK(log("run") == log("straight"));
  }
}

TEST_CASE_FIXTURE(RunFolder, "runs: a record nested a million deep is not taken for a run's") {
  std::filesystem::create_directories(path / "run");
  overwrite(path / "run" / record_file, R"({"tinylm_version": "0.2.0", "result": {}, "settings": {"a": )" +
                                            std::string(1'000'000, '[') + std::string(1'000'000, ']') + "}}");
  CHECK(!read_run_record(path / "run").has_value());
}

TEST_CASE_FIXTURE(RunFolder, "runs: a second run, a foreign model and the user's files are left alone") {
  TrainingJob first = job();
  const Run running(path / "run", first);
  check_error<FileError>([&] { train("run", {.overwrite = true}); }, {"another run"});

  save(first.model, path / "model");
  check_error<FileError>([&] { train("model", {.resume = true}); }, {"no run to resume", "`overwrite`"});
  write(log_file, "the user's");
  check_error<FileError>([&] { train("."); }, {log_file, "`overwrite`"});
  CHECK(contents(path / log_file) == "the user's");

  train("done");
  save(first.model, path / "done");
  check_error<FileError>([&] { train("done", {.resume = true}); }, {"not its own"});
}

TEST_CASE_FIXTURE(RunFolder, "runs: a timed run resumes with the time that is left") {
  overrides.steps.reset();
  overrides.seconds = 1000;
  TrainingJob timed = job();
  Trainer<float> trainer(timed.model.network, timed.data, timed.options);
  TrainProgress paused = trainer.run({.should_pause = [](const TrainProgress&) { return true; }});
  REQUIRE(paused.steps > 2);
  paused.seconds = 1000;
  trainer.continue_from(paused);
  const TrainProgress result = trainer.run();
  CHECK((result.step == 2 && result.seconds > 1000 && result.best_step == 2));
}

TEST_CASE_FIXTURE(RunFolder, "runs: the log has each step, and the layers' norms make up the whole") {
  const TrainProgress result = train("run", {.logs_gradients = true});
  CHECK(contents(path / "run" / log_file)
            .starts_with("step,seconds,learning_rate,train_loss,valid_loss,valid_perplexity,gradient_norm,"));
  CHECK(contents(path / "run" / gradients_file).contains(",blocks.0,blocks.1,"));
  const auto rows = table("run", log_file), norms = table("run", gradients_file);
  REQUIRE((rows.size() == 14 && norms.size() == 14));
  for (std::size_t i = 0; i < 14; ++i) {
    double squares = 0;
    for (const double norm : std::span(norms[i]).subspan(1)) squares += norm * norm;
    CHECK(std::sqrt(squares) == doctest::Approx(rows[i][6]));
    CHECK((rows[i][4] >= 0) == (i % 4 == 3 || i == 13));
  }
  CHECK(rows[13][3] == doctest::Approx(result.loss));
  CHECK(rows[13][5] == doctest::Approx(std::exp(*result.valid_loss)));
}

TEST_CASE("runs: the trend tells overfitting from noise and from divergence") {
  const auto trend = [](double training, std::optional<double> validation) {
    return trend_of(std::vector<LoggedLoss>{{1, 3, {}}, {2, 2, 2.5}, {3, training, validation}});
  };
  CHECK(trend(1, {}) == Trend::unknown);
  CHECK(trend(1, 2.4) == Trend::improving);
  CHECK(trend(1, 2.505) == Trend::level);
  CHECK(trend(1, 2.6) == Trend::overfitting);
  CHECK(trend(4, 2.6) == Trend::unstable);
}

}  // namespace tinylm::test::runs
