// Divides a corpus into a training and a validation part.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "tinylm/core/checks.hpp"
#include "tinylm/core/random.hpp"
#include "tinylm/text/corpus.hpp"
#include "tinylm/text/duplicates.hpp"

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

/// One from each of equal stretches, since corpora are often sorted by author or date. A random one, since
/// a fixed stride could fall in step with a pattern such as title, verse, title, verse.
inline std::vector<bool> choose_evenly(Index count, double fraction) {
  const Index stretches = held_out_count(count, fraction);
  std::vector<bool> is_chosen(count);
  Random random(0);
  for (Index stretch = 0; stretch < stretches; ++stretch) {
    const Index begin = stretch * count / stretches;
    const Index end = (stretch + 1) * count / stretches;
    is_chosen[begin + random.below(end - begin)] = true;
  }
  return is_chosen;
}

inline Corpus take_documents(Corpus& corpus, double fraction) {
  // Copies get one number, so that no validation document was also trained on.
  std::vector<std::uint32_t> numbers = first_copies(corpus);
  std::uint32_t distinct = 0;
  for (std::size_t i = 0; i < numbers.size(); ++i)
    numbers[i] = numbers[i] == i ? distinct++ : numbers[numbers[i]];

  const std::vector<bool> is_held_out = choose_evenly(distinct, fraction);
  Corpus taken = corpus.empty_like();
  auto number = numbers.begin();
  corpus.drain([&](Document document) { (is_held_out[*number++] ? taken : corpus).add(document); });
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
