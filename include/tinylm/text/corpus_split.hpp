// Divides a corpus into a training and a validation part.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "tinylm/core/checks.hpp"
#include "tinylm/core/digest.hpp"
#include "tinylm/text/corpus.hpp"

namespace tinylm {

struct CorpusSplit {
  Corpus train, valid;
  bool is_held_out = false;  ///< Whether `valid` was cut from the corpus rather than given.
};

namespace detail {

/// How many of `count` items to hold out: the nearest number that leaves something on each side.
inline Index held_out_count(Index count, double fraction) {
  return count < 2 ? 0 : std::clamp<Index>(std::llround(static_cast<double>(count) * fraction), 1, count - 1);
}

inline Corpus take_end(Corpus& corpus, double fraction) {
  std::size_t cut = corpus.text().size();
  for (Index left = held_out_count(corpus.code_points(), fraction); left > 0;) {
    left -= is_continuation_byte(corpus.text()[--cut]) ? 0 : 1;
  }
  return corpus.cut_off(cut);
}

/// Takes the documents with the lowest digests. That keeps copies together, and a document stays on its side
/// when others come or go, so a model that is trained further is not validated on what it has seen.
inline Corpus take_documents(Corpus& corpus, double fraction) {
  const auto rank = [](Document document) {
    return static_cast<std::uint32_t>(Digest().add(document.prompt).add(document.text).value());
  };
  std::vector<std::uint32_t> ranks(corpus.size());
  for (Index i = 0; i < corpus.size(); ++i) ranks[i] = rank(corpus[i]);
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  const std::uint32_t first_kept = ranks.empty() ? 0 : ranks[held_out_count(std::ssize(ranks), fraction)];

  Corpus taken = corpus.empty_like();
  corpus.drain([&](Document document) { (rank(document) < first_kept ? taken : corpus).add(document); });
  return taken;
}

}  // namespace detail

/// Holds out the end of unwrapped text, or whole documents from all over a wrapped corpus.
/// The same corpus always gives the same split.
inline CorpusSplit split_corpus(Corpus corpus, double valid_fraction) {
  check_fraction("valid_fraction", valid_fraction);
  Corpus valid = valid_fraction == 0 ? corpus.empty_like()
                 : corpus.wrapped()  ? detail::take_documents(corpus, valid_fraction)
                                     : detail::take_end(corpus, valid_fraction);
  return {std::move(corpus), std::move(valid)};
}

}  // namespace tinylm
