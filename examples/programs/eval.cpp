// tinylm-eval: a model's loss on a text.
#include <cstdio>

#include "cleaning_report.hpp"
#include "model_flags.hpp"
#include "reading_flags.hpp"

int main(int argc, char** argv) {
  using namespace tinylm;
  Program program("tinylm-eval", "Measures a model's loss and perplexity on a text.");
  ModelFlags model_flags;
  std::string file;
  ReadingFlags reading;
  EvaluateOptions options;
  model_flags.add_to(program)->required();
  program.add_option("FILE", file, "The text, or a folder of it; - is standard input")->required();
  program.add_option("--context", options.context, "Tokens in a window (0: the model's context)");
  reading.add_to(program, "as in training");
  program.add_flag("--slide", options.slide, "Start each window with the later half of the one before");
  add_special_flag(program, options.parse_special);
  add_cache_flag(program, options.cache_format);

  return program.run(argc, argv, [&]() -> nlohmann::json {
    const LanguageModel model = model_flags.load();
    reading.options.conditions = model.text.named_conditions();
    Corpus text = read_aloud(Paths{file}, reading.for_scoring(model.plain_text_documents()), "text");
    if (text.documents() == Documents::record && !text.condition_names.empty() && !text.has_conditions())
      std::fputs("text: no record has a field that the model learned as a condition\n", stderr);
    const CleaningReport report = clean(text, model.text.cleaning);
    account_for(report, text, "text");
    const TextScore score = evaluate(model, std::move(text), options);
    std::printf("loss %.4f nats a token, perplexity %.2f, %.4f nats a character, over %td tokens\n",
                score.loss.mean(), score.loss.perplexity(), score.nats_per_character(), score.loss.targets);
    if (score.unknown_tokens > 0)
      std::printf("%td unknown characters were scored as <unk>\n", score.unknown_tokens);
    return {{"loss", score.loss.mean()},
            {"perplexity", score.loss.perplexity()},
            {"nats_per_char", score.nats_per_character()},
            {"tokens", score.loss.targets},
            {"unknown_tokens", score.unknown_tokens},
            {"dropped", dropped_counts(report)}};
  });
}
