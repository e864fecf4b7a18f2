// How well a model predicts a text.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "tinylm/model/baseline.hpp"
#include "tinylm/model/token_stream.hpp"
#include "tinylm/text/clean_corpus.hpp"

namespace tinylm {

struct EvaluateOptions {
  Index context = 0;   // tokens in a window; 0: the model's
  bool slide = false;  // start each window with the later half of the one before, as generation does
  std::optional<Format> cache_format = {};
  bool parse_special = true;  // read names such as <|im_end|> in a corpus as control tokens
};

namespace detail {

struct Window {
  Index start;
  Index count;
  Index overlap;  // tokens that the window before has scored
};

/// Of the whole text, or of each record if there are prompts.
inline std::vector<Window> evaluation_windows(const TokenStream& stream, Index context, bool slide) {
  const Index overlap = slide ? (context - 1) / 2 : 0;
  std::vector<Window> windows;
  const auto cover = [&](Index first, Index end) {
    for (Index start = first; start == first || start + overlap < end; start += context - overlap) {
      windows.push_back({start, std::min(context, end - start), start == first ? 0 : overlap});
    }
  };
  if (!stream.has_prompts()) cover(0, stream.size() - 1);
  for (Index i = 0; i < std::ssize(stream.record_starts); ++i) {
    cover(stream.record_starts[i], stream.record_starts[i] + stream.record_length(i));
  }
  return windows;
}

}  // namespace detail

/// Scores every token but the first once.
template <class Scalar>
Loss evaluate(const Model<Scalar>& model, const TokenStream& stream, const EvaluateOptions& options = {}) {
  model.check_is_causal("evaluation");
  const Index context = model.config().checked_context(options.context);
  if (stream.size() < 2)
    throw InputError("evaluation needs at least 2 tokens, but the text has ", stream.size());
  const std::vector<detail::Window> windows = detail::evaluation_windows(stream, context, options.slide);
  const Index batch_windows = ceil_div(512, std::min(context, ceil_div(stream.size(), std::ssize(windows))));
  const Index batches = ceil_div(std::ssize(windows), batch_windows);

  // Each thread takes whole batches if there are enough. If not, the threads share each operation.
  const Index workers = batches >= 4 * thread_count() ? thread_count() : 1;
  std::vector<Loss> losses(batches);
  parallel_for(workers, [&](Index worker) {
    Batch<Scalar> batch;
    batch.segments.own_cache_format = options.cache_format;
    Workspace<Scalar> workspace;
    for (Index i = worker; i < batches; i += workers) {
      batch.clear();
      for (Index w = i * batch_windows; w < std::min((i + 1) * batch_windows, std::ssize(windows)); ++w) {
        stream.add_sequence(windows[w].start, windows[w].count, batch);
        std::fill_n(batch.targets.end() - windows[w].count, windows[w].overlap, ignored_target);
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

/// A text that was not cleaned yet is cleaned as the model's corpus was.
template <class = CompiledIfUsed>
TextScore evaluate(LanguageModelView model, Corpus text, const EvaluateOptions& options = {}) {
  if (text.cleaning == Cleaning()) clean(text, model.text.cleaning);
  keep_conditions(text, model.text.conditions);
  Index characters = 0;
  for (Index i = 0; i < text.size(); ++i)
    characters += count_code_points(text[i].text) + (text.wrapped() ? 1 : 0);
  const TextFormat format = model.text.for_scoring(text.documents(), *model.tokenizer);
  const TokenStream stream = tokenize(std::move(text), *model.tokenizer, format, options.parse_special);
  const Loss loss = evaluate(model.network, stream, options);
  if (!is_finite(loss.sum))
    throw NumericError("the loss is NaN or infinite: the model's weights have diverged");
  return {loss, characters, count_unknown(stream, *model.tokenizer)};
}

}  // namespace tinylm
