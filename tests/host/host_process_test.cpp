// The library inside a process that has a locale and threads of its own.
#include <clocale>
#include <thread>

#include "numeric_support.hpp"
#include "shell.hpp"
#include "small_models.hpp"

namespace tinylm::test::host_process {

/// For a scope, both C and C++ write 1234.5 as 1.234,5.
class GermanLocale {
 public:
  GermanLocale() {
    REQUIRE_MESSAGE(shell_.run("localedef -i de_DE -f ISO-8859-1 ./comma") == 0,
                    contents(shell_.path / "err"));
    setenv("LOCPATH", shell_.path.c_str(), 1);
    std::setlocale(LC_ALL, "comma");
    std::locale::global(std::locale(std::locale(), new Punctuation));  // by name, glibc would leak LOCPATH
    REQUIRE(std::to_string(0.5) == "0,500000");
  }
  GermanLocale(const GermanLocale&) = delete;
  ~GermanLocale() {
    std::locale::global(std::locale::classic());
    unsetenv("LOCPATH");
  }

 private:
  struct Punctuation : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };

  Shell shell_;
};

TEST_CASE("a comma-decimal locale changes no file, no resumed run and no message") {
  const auto train_in = [](const std::filesystem::path& folder) {
    for (const bool resumes : {false, true}) {
      std::string text;
      for (int i = 0; i < 100; ++i) text += "風過寒江月滿樓。";
      const RecipeOptions recipe = {
          .steps = 6, .width = 32, .layers = 1, .context = 16, .batch = 2, .eval_every = 2};
      TrainingJob job = prepare_training(hold_out(Corpus::from_text(text)), recipe);
      RunOptions options;
      options.resume = resumes;
      Run run(folder, job, options);
      int steps = 0;
      run.train({.is_interrupted = [&] { return !resumes && ++steps == 3; }});
      if (resumes) return run.losses();
    }
    return std::vector<LoggedLoss>();
  };
  const ScratchFolder scratch;
  const std::vector<LoggedLoss> usual = train_in(scratch.path / "usual");
  const std::string written = generate(load(scratch.path / "usual"), "風", {}, {.seed = 1}).text;

  const GermanLocale locale;
  const std::vector<LoggedLoss> german = train_in(scratch.path / "märz");
  REQUIRE(german.size() == 6);
  for (std::size_t i = 0; i < german.size(); ++i) CHECK(german[i].training == usual[i].training);
  for (const char* name : {"config.json", "tokenizer.json", "model.safetensors"})
    CHECK((contents(scratch.path / "märz" / name) == contents(scratch.path / "usual" / name)));
  CHECK(generate(load(scratch.path / "usual"), "風", {}, {.seed = 1}).text == written);
  check_error<ConfigError>([] { check_fraction("dropout", 1234.5); }, {"1234.5"});
}

TEST_CASE("many threads share one model, and each gets what it would get alone") {
  for (const Format format : {Format::f32, Format::int8}) {
    const LanguageModel model = generation::random_model(model_kinds(48)[2], format);
    const auto write = [&](std::uint64_t seed) {
      return generate(model, std::string(70 + seed, 'a'), {}, {.max_tokens = 12, .seed = seed}).text;
    };
    std::vector<std::string> texts(8);
    std::vector<std::thread> threads(texts.size());
    for (std::size_t i = 0; i < texts.size(); ++i) threads[i] = std::thread([&, i] { texts[i] = write(i); });
    for (std::thread& thread : threads) thread.join();
    for (std::size_t i = 0; i < texts.size(); ++i) CHECK(texts[i] == write(i));
  }
}

}  // namespace tinylm::test::host_process
