// How well a model predicts a text, and how well one could without looking at the context.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "tinylm/model/token_stream.hpp"
#include "tinylm/model/transformer.hpp"

namespace tinylm {

struct EvaluateOptions {
  Index context = 0;   // tokens in a window; 0: the model's
  bool slide = false;  // start each window with the later half of the one before, as generation does
  std::optional<Format> cache_format = {};
};

/// Scores every token but the first once.
template <class Scalar>
Loss evaluate(const Transformer<Scalar>& model, const TokenStream& stream,
              const EvaluateOptions& options = {}) {
  const Index context = model.config().checked_context(options.context);
  const Index targets = stream.size() - 1;
  if (targets < 1) throw InputError("evaluation needs at least 2 tokens, but the text has ", stream.size());
  const Index overlap = options.slide ? (context - 1) / 2 : 0;
  const Index windows = std::max<Index>(1, ceil_div(targets - overlap, context - overlap));
  const Index batch_windows = ceil_div(512, context);
  const Index batches = ceil_div(windows, batch_windows);

  // Each thread takes whole batches if there are enough. If not, the threads share each operation.
  const Index workers = batches >= 4 * thread_count() ? thread_count() : 1;
  std::vector<Loss> losses(batches);
  parallel_for(workers, [&](Index worker) {
    Batch<Scalar> batch;
    batch.segments.own_cache_format = options.cache_format;
    Workspace<Scalar> workspace;
    for (Index i = worker; i < batches; i += workers) {
      batch.clear();
      for (Index window = i * batch_windows; window < std::min((i + 1) * batch_windows, windows); ++window) {
        const Index start = window * (context - overlap);
        const Index count = std::min(context, targets - start);
        stream.add_window(start, count, batch);
        if (window > 0) std::fill_n(batch.targets.end() - count, overlap, ignored_target);
      }
      losses[i] = model.loss(batch, workspace);
    }
  });

  Loss total;
  for (const Loss& loss : losses) total += loss;
  return total;
}

struct TextScore {
  Loss loss;
  Index characters;  // of the scored text; the end of a document counts as one
  Index unknown_tokens;

  /// Unlike the loss of a token, it can be compared between tokenizers.
  double nats_per_character() const { return loss.sum / static_cast<double>(characters); }
};

inline TextScore evaluate(const LanguageModel& model, const Corpus& text,
                          const EvaluateOptions& options = {}) {
  const TokenStream stream = tokenize(text, *model.tokenizer, model.text);
  Index characters = 0;
  for (Index i = 0; i < text.size(); ++i)
    characters += count_code_points(text[i].text) + (text.wrapped() ? 1 : 0);
  const Loss loss = evaluate(model.network, stream, options);
  if (!is_finite(loss.sum))
    throw NumericError("the loss is NaN or infinite: the model's weights have diverged");
  return {loss, characters, count_unknown(stream, *model.tokenizer)};
}

/// The loss on `valid` of guessing each token by its frequency in `train`. Counts start at 1, so that a token
/// that training never saw has a finite loss.
inline Loss frequency_baseline(const TokenStream& train, const TokenStream& valid, Index vocab_size) {
  std::vector<double> counts(vocab_size, 1);
  for (const TokenId id : train.ids) ++counts.at(id);
  const double total = static_cast<double>(train.size() + vocab_size);
  Loss loss;
  for (Index i = 1; i < valid.size(); ++i) {
    if (valid.is_scored(i)) loss += {-std::log(counts.at(valid.ids[i]) / total), 1};
  }
  return loss;
}

}  // namespace tinylm
