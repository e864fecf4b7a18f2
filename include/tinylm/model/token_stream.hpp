// A corpus as one long run of ids, which training and evaluation cut into windows.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "tinylm/model/batch.hpp"
#include "tinylm/model/language_model.hpp"

namespace tinylm {

struct TokenStream {
  std::vector<TokenId> ids;
  std::vector<bool> is_prompt = {};  // tokens that are read but not scored; may end before `ids` does

  Index size() const { return std::ssize(ids); }
  bool is_scored(Index i) const { return i >= std::ssize(is_prompt) || !is_prompt[i]; }

  /// Adds the `count` tokens from `start` to a batch, each with the next one as its target.
  template <class Scalar>
  void add_window(Index start, Index count, Batch<Scalar>& batch) const {
    batch.add(std::span(ids).subspan(start, count));
    for (Index i = start + 1; i <= start + count; ++i)
      batch.targets.push_back(is_scored(i) ? ids[i] : ignored_target);
  }
};

/// A character outside the vocabulary becomes the unknown token.
inline TokenStream tokenize(const Corpus& corpus, const Tokenizer& tokenizer, const TextFormat& format = {}) {
  if (corpus.wrapped() && format.end_ids.empty()) {
    throw ConfigError("documents cannot be told apart, because the model has no end-of-text token");
  }
  constexpr EncodeOptions lenient = {.allow_unknown = true};
  TokenStream stream;
  for (Index i = 0; i < corpus.size(); ++i) {
    const auto [prompt, text] = corpus[i];
    const Index start = stream.size();
    if (corpus.wrapped()) stream.ids.push_back(format.begin_id.value_or(format.end_ids[0]));
    if (!prompt.empty()) {
      tokenizer.append_ids(prompt, lenient, stream.ids);
      stream.is_prompt.resize(start, false);
      stream.is_prompt.resize(stream.size(), true);
    }
    tokenizer.append_ids(text, lenient, stream.ids);
    if (corpus.wrapped()) stream.ids.push_back(format.end_ids[0]);
  }
  return stream;
}

inline Index count_unknown(const TokenStream& stream, const Tokenizer& tokenizer) {
  return std::count(stream.ids.begin(), stream.ids.end(), tokenizer.unknown_id().value_or(-1));
}

}  // namespace tinylm
