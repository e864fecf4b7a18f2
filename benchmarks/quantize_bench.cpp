// What each format of the weights saves, and what it costs.
#include <cstdio>

#include "bench.hpp"

namespace tinylm::bench {
namespace {

/// The ids of --text, or else a text that the model writes itself, which is as natural to it as any.
TokenStream text_to_score(const Settings& settings) {
  if (!settings.text.empty()) {
    if (settings.model.folder.empty())
      throw ConfigError("--text needs a MODEL, since a --shape has no tokenizer");
    const LanguageModel model = settings.model.load();
    return tokenize(read_corpus(settings.text, {model.plain_text_documents()}), *model.tokenizer, model.text);
  }
  const Transformer<float> model = settings.network({.trainable = false});
  const Index length = std::min<Index>(model.config().context, 128);
  std::vector<std::vector<TokenId>> texts;
  for (const TokenId first : random_ids(32, model.config().vocab_size)) texts.push_back({first});
  std::vector<KvCache<float>> caches(texts.size(), model.make_cache());
  Sampler sampler({.temperature = 1, .top_k = 0}, 0);
  Workspace<float> workspace;
  for (Index position = 1; position < length; ++position) {
    Batch<float> batch;
    for (Index i = 0; i < std::ssize(texts); ++i) batch.add(std::span(texts[i]).last(1), &caches[i]);
    View<float> logits = model.last_logits(batch, workspace);
    for (Index i = 0; i < std::ssize(texts); ++i)
      texts[i].push_back(sampler.sample(std::span(&logits(i, 0), logits.cols())));
  }
  TokenStream stream;
  for (const std::vector<TokenId>& text : texts) {
    stream.is_prompt.resize(stream.size(), false);
    stream.is_prompt.push_back(true);  // nothing leads to a text's first token
    stream.ids.insert(stream.ids.end(), text.begin(), text.end());
  }
  return stream;
}

}  // namespace

nlohmann::json quantize(const Settings& settings) {
  if (settings.model.folder.empty()) {
    std::printf("the weights are random; give a MODEL for perplexities that mean something\n");
  } else if (load(settings.model.folder).network.parameters().storage().format == Format::int8) {
    throw ConfigError(settings.model.folder, " is int8 already; give the model that it was made from");
  }
  const TokenStream text = text_to_score(settings);
  std::printf("perplexity on %td tokens of %s\n%-17s %9s %11s %8s %14s %14s\n", text.size(),
              settings.text.empty() ? "the f32 model's own samples" : settings.text.c_str(), "weights", "MB",
              "perplexity", "added", "prefill tok/s", "decode tok/s");
  nlohmann::json result;
  double exact_perplexity = 0;
  for (const auto& [name, storage] : std::initializer_list<std::pair<const char*, Storage>>{
           {"f32", {Format::f32, false}},
           {"bf16", {Format::bf16, false}},
           {"int8 per tensor", {Format::int8, false, Granularity::per_tensor}},
           {"int8 per channel", {Format::int8, false}}}) {
    const Transformer<float> model = settings.network(storage);
    const Index context = std::min<Index>(model.config().context, settings.text.empty() ? 128 : 1024);
    const double perplexity = evaluate(model, text, {.context = context}).perplexity();
    if (storage.format == Format::f32) exact_perplexity = perplexity;
    const double prefill_rate = prefill_speed(model, settings).tokens_per_second;
    const double decode_rate = decode_speed(model, settings).tokens_per_second;
    std::printf("%-17s %9.1f %11.3f %+7.2f%% %14.0f %14.0f\n", name,
                static_cast<double>(model.parameters().bytes()) / 1e6, perplexity,
                100 * (perplexity / exact_perplexity - 1), prefill_rate, decode_rate);
    result["formats"][name] = {{"bytes", model.parameters().bytes()},
                               {"perplexity", perplexity},
                               {"prefill_tokens_per_second", prefill_rate},
                               {"decode_tokens_per_second", decode_rate}};
    result["tokens_per_second"] = decode_rate;
  }
  return result;
}

}  // namespace tinylm::bench
