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
  /// With prompts, where each document starts. Windows start there, so no completion loses its prompt.
  std::vector<Index> record_starts = {};

  Index size() const { return std::ssize(ids); }
  bool has_prompts() const { return !record_starts.empty(); }
  bool is_scored(Index i) const { return i >= std::ssize(is_prompt) || !is_prompt[i]; }

  /// The context that record i needs: all its tokens but the last are read.
  Index record_length(Index i) const {
    return (i + 1 < std::ssize(record_starts) ? record_starts[i + 1] : size()) - record_starts[i] - 1;
  }

  /// Adds up to `count` tokens from `start` to a batch, each with the next one as its target.
  template <class Scalar>
  void add_window(Index start, Index count, Batch<Scalar>& batch) const {
    count = std::min(count, size() - 1 - start);
    batch.add(std::span(ids).subspan(start, count));
    for (Index i = start + 1; i <= start + count; ++i)
      batch.targets.push_back(is_scored(i) ? ids[i] : ignored_target);
  }
};

/// A character outside the vocabulary becomes the unknown token.
inline TokenStream tokenize(const Corpus& corpus, const Tokenizer& tokenizer, const TextFormat& format = {},
                            bool parse_special = false) {
  if (corpus.wrapped() && format.end_ids.empty()) {
    throw ConfigError("documents cannot be told apart, because the model has no end-of-text token");
  }
  const EncodeOptions options = {.parse_special = parse_special, .allow_unknown = true};
  TokenStream stream;
  std::vector<TokenId>& ids = stream.ids;
  std::vector<Index> starts;
  for (Index i = 0; i < corpus.size(); ++i) {
    const auto [prompt, text] = corpus[i];
    const Index start = starts.emplace_back(stream.size());
    tokenizer.append_ids(prompt, options, ids);
    Index text_start = stream.size();
    tokenizer.append_ids(text, options, ids);
    if (!corpus.wrapped()) continue;

    // A text that names the begin or the end token itself does not get a second one.
    if (stream.size() == start || ids[start] != format.opening_id()) {
      ids.insert(ids.begin() + start, *format.opening_id());
      ++text_start;
    }
    if (stream.size() == start + 1 || ids.back() != format.end_ids[0]) ids.push_back(format.end_ids[0]);
    if (!prompt.empty()) {
      stream.is_prompt.resize(start, false);
      stream.is_prompt.resize(text_start, true);
    }
  }
  if (!stream.is_prompt.empty()) stream.record_starts = std::move(starts);
  return stream;
}

inline Index count_unknown(const TokenStream& stream, const Tokenizer& tokenizer) {
  return std::count(stream.ids.begin(), stream.ids.end(), tokenizer.unknown_id().value_or(-1));
}

}  // namespace tinylm
