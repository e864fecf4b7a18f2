// tinylm-eval: a model's loss on a text.
#include <cstdio>

#include "model_flags.hpp"

int main(int argc, char** argv) {
  using namespace tinylm;
  Program program("tinylm-eval", "Measures a model's loss and perplexity on a text.");
  ModelFlags model_flags;
  std::string file;
  std::string encoding = "UTF-8";
  std::optional<Documents> documents;
  EvaluateOptions options;
  model_flags.add_to(program)->required();
  program.add_option("FILE", file, "The text; - is standard input")->required();
  program.add_option("--context", options.context, "Tokens in a window (0: the model's context)");
  add_choice(program, "--documents", documents, document_kinds,
             "What one document is (default: as in training)");
  program.add_flag("--slide", options.slide, "Start each window with the later half of the one before");
  program.add_flag("--parse-special", options.parse_special, "Read names such as <eos> as control tokens");
  add_cache_flag(program, options.cache_format);
  program.add_option("--encoding", encoding, "Encoding of the file, as iconv names it");

  return program.run(argc, argv, [&]() -> nlohmann::json {
    const LanguageModel model = model_flags.load();
    const Corpus text = read_corpus(file, {documents.value_or(model.text.plain_text_documents()), encoding});
    const TextScore score = evaluate(model, text, options);
    std::printf("loss %.4f nats a token, perplexity %.2f, %.4f nats a character, over %td tokens\n",
                score.loss.mean(), score.loss.perplexity(), score.nats_per_character(), score.loss.targets);
    if (score.unknown_tokens > 0)
      std::printf("%td unknown characters were scored as <unk>\n", score.unknown_tokens);
    return {{"loss", score.loss.mean()},
            {"perplexity", score.loss.perplexity()},
            {"nats_per_char", score.nats_per_character()},
            {"tokens", score.loss.targets},
            {"unknown_tokens", score.unknown_tokens}};
  });
}
