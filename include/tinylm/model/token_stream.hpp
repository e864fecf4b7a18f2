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
  Edition edition = Edition::latest;  // of its corpus
  bool has_only_conditions = false;   // as prompts, which a text can do without

  Index size() const { return std::ssize(ids); }
  bool has_prompts() const { return !record_starts.empty(); }
  bool is_scored(Index i) const { return i >= std::ssize(is_prompt) || !is_prompt[i]; }

  /// The context that record i needs: all its tokens but the last are read.
  Index record_length(Index i) const {
    return (i + 1 < std::ssize(record_starts) ? record_starts[i + 1] : size()) - record_starts[i] - 1;
  }

  /// The tokens that record i reads before it has a target.
  Index prompt_length(Index i) const {
    Index length = 1;
    while (length <= record_length(i) && !is_scored(record_starts[i] + length)) ++length;
    return length;
  }

  Index longest_record() const {
    Index longest = 0;
    for (Index i = 0; i < std::ssize(record_starts); ++i) longest = std::max(longest, record_length(i));
    return longest;
  }

  /// Adds up to `count` tokens from `start` to a batch, each with the next one as its target.
  template <class Scalar>
  void add_sequence(Index start, Index count, Batch<Scalar>& batch) const {
    count = std::min(count, size() - 1 - start);
    batch.add(std::span(ids).subspan(start, count));
    for (Index i = start + 1; i <= start + count; ++i)
      batch.targets.push_back(is_scored(i) ? ids[i] : ignored_target);
  }
};

/// A character outside the vocabulary becomes the unknown token. A corpus that is moved in is freed as its
/// ids are made.
inline TokenStream tokenize(Corpus corpus, const Tokenizer& tokenizer, const TextFormat& format = {},
                            bool parse_special = true) {
  if (corpus.wrapped() && format.end_ids.empty()) {
    throw ConfigError("documents cannot be told apart, because no file names an end-of-text token; in ",
                      "training, `end_token` names one, such as <|endoftext|>. Running text needs none");
  }
  const EncodeOptions options = {.parse_special = parse_special, .allow_unknown = true};
  TokenStream stream;
  stream.edition = corpus.edition;
  std::vector<TokenId>& ids = stream.ids;
  ids.reserve(corpus.code_points() + 2 * corpus.size() + std::min(corpus.text().size(), piece_bytes));
  // A model with conditions reads documents in one way, whether or not these have any.
  const bool has_conditions = corpus.has_conditions() || (corpus.wrapped() && !format.conditions.empty());
  const bool has_prompts = corpus.has_prompts() || has_conditions;
  stream.has_only_conditions = has_conditions && !corpus.has_prompts();
  const bool is_wrapped = corpus.wrapped();
  std::vector<TokenId> prefix;
  if (is_wrapped || format.follows_tokenizer) prefix = format.prefix(tokenizer, is_wrapped);
  const auto closes = [&](TokenId id) {
    return format.follows_tokenizer ? std::ranges::count(format.end_ids, id) > 0 : id == format.end_ids[0];
  };
  corpus.drain([&](Document document) {
    const auto [prompt, text, conditions] = document;
    // An id stands for at least a byte.
    make_room(ids, conditions.size() + prompt.size() + text.size() + prefix.size() + 1);
    const Index start = stream.size();
    if (has_prompts) stream.record_starts.push_back(start);
    tokenizer.append_ids(conditions, {.allow_unknown = true}, ids);
    tokenizer.append_ids(prompt, options, ids);
    Index text_start = stream.size();
    tokenizer.append_ids(text, options, ids);

    // A text that names the begin or an end token itself does not get a second one.
    if (is_wrapped || start == 0) text_start += begin_with(prefix, start, ids);
    if (!is_wrapped) return;
    const bool is_empty = stream.size() == start + std::ssize(prefix);
    if (is_empty || !closes(ids.back())) ids.push_back(format.end_ids[0]);
    if (!prompt.empty() || has_conditions) {
      stream.is_prompt.resize(start, false);
      stream.is_prompt.resize(text_start, true);
    }
  });
  return stream;
}

inline Index count_unknown(const TokenStream& stream, const Tokenizer& tokenizer) {
  return std::count(stream.ids.begin(), stream.ids.end(), tokenizer.unknown_id().value_or(-1));
}

}  // namespace tinylm
