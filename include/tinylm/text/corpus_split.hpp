// Divides a corpus into a training and a validation part.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "tinylm/core/parts/checks.hpp"
#include "tinylm/core/parts/digest.hpp"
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

/// The byte at which the last `fraction` of a text's characters begins.
inline std::size_t start_of_end(std::string_view text, double fraction) {
  std::size_t cut = text.size();
  for (Index left = held_out_count(count_code_points(text), fraction); left > 0;) {
    left -= is_continuation_byte(text[--cut]) ? 0 : 1;
  }
  return cut;
}

/// Documents are held out in the order of their digests. That keeps copies together, and a document stays on
/// its side when others come or go, so a model that is trained further is not validated on what it has seen.
class HeldOutDocuments {
 public:
  HeldOutDocuments(const Corpus& corpus, double fraction)
      : wanted_bytes_(fraction * static_cast<double>(std::ssize(corpus.text()) -
                                                     corpus.size_of_conditions(std::ranges::ssize))) {
    rank_documents(corpus);
    for (Index i = 0; i < held_out_count(std::ssize(kinds_), fraction); ++i) take(kinds_[i]);
    if (corpus.edition == Edition::first || std::abs(taken_bytes_ / wanted_bytes_ - 1) <= 0.2) return;
    take_by_size();
    if (taken_bytes_ < wanted_bytes_ / 2) make_up_the_rest(corpus.has_prompts());
  }

  /// Moves them out of the corpus.
  Corpus take_from(Corpus& corpus) && {
    std::vector<std::uint32_t> taken;
    for (const Kind& kind : std::exchange(kinds_, {})) {
      if (kind.is_taken) taken.push_back(kind.rank);
    }
    Corpus valid = corpus.empty_like();
    corpus.drain([&](Document document) {
      const bool is_taken = std::ranges::binary_search(taken, rank_of(document));
      if (is_taken || end_fraction_ == 0) return (is_taken ? valid : corpus).add(document);
      const bool is_long = end_fraction_ * static_cast<double>(document.text.size()) >= shortest_end;
      const std::size_t cut = is_long ? start_of_end(document.text, end_fraction_) : document.text.size();
      corpus.add({{}, document.text.substr(0, cut), document.conditions});
      if (is_long) valid.add({{}, document.text.substr(cut), document.conditions});
    });
    return valid;
  }

 private:
  static constexpr double shortest_end = 500;  // bytes that are worth cutting a document for

  /// A document and its copies.
  struct Kind {
    std::uint32_t rank;
    float bytes;
    bool is_taken = false;
  };

  static std::uint32_t rank_of(Document document) {
    return static_cast<std::uint32_t>(Digest().add(document.prompt).add(document.text).value());
  }

  void rank_documents(const Corpus& corpus) {
    kinds_.reserve(corpus.size());
    for (Index i = 0; i < corpus.size(); ++i) {
      const Document document = corpus[i];
      const std::size_t bytes = document.prompt.size() + document.text.size();
      kinds_.push_back({rank_of(document), static_cast<float>(bytes)});
      longest_ = std::max(longest_, static_cast<double>(document.text.size()));
    }
    std::ranges::sort(kinds_, {}, [](const Kind& kind) { return std::pair(kind.rank, kind.bytes); });
    std::size_t count = 0;
    for (const Kind kind : kinds_) {
      if (count > 0 && kinds_[count - 1].rank == kind.rank) {
        kinds_[count - 1].bytes += kind.bytes;
      } else {
        kinds_[count++] = kind;
      }
    }
    kinds_.resize(count);
  }

  void take(Kind& kind) {
    kind.is_taken = true;
    taken_bytes_ += kind.bytes;
  }

  /// Where sizes are so uneven that a share of the documents is no such share of the text.
  void take_by_size() {
    taken_bytes_ = 0;
    std::size_t left = kinds_.size();
    for (Kind& kind : kinds_) {
      kind.is_taken = false;
      const bool fits = taken_bytes_ < wanted_bytes_ && taken_bytes_ + kind.bytes <= 1.2 * wanted_bytes_;
      if (!fits || left == 1) continue;
      take(kind);
      --left;
    }
  }

  /// The other documents are all too large, so they give their ends. A completion stays with its prompt.
  void make_up_the_rest(bool has_prompts) {
    double other_bytes = 0;
    for (const Kind& kind : kinds_) other_bytes += kind.is_taken ? 0 : kind.bytes;
    const double fraction = (wanted_bytes_ - taken_bytes_) / other_bytes;
    if (!has_prompts && fraction * longest_ >= shortest_end) {
      end_fraction_ = fraction;
    } else if (taken_bytes_ == 0 && kinds_.size() > 1) {
      take(*std::ranges::min_element(kinds_, {}, &Kind::bytes));
    }
  }

  std::vector<Kind> kinds_;  // by rank
  double wanted_bytes_, taken_bytes_ = 0, longest_ = 0;
  double end_fraction_ = 0;  // of each long document that is not taken whole
};

}  // namespace detail

/// Holds out the end of unwrapped text, or documents from all over a wrapped corpus: about that share of its
/// size. The same corpus always gives the same split.
template <class = CompiledIfUsed>
CorpusSplit split_corpus(Corpus corpus, double valid_fraction) {
  check_fraction("valid_fraction", valid_fraction);
  Corpus valid = valid_fraction == 0 || corpus.size() == 0 ? corpus.empty_like()
                 : corpus.wrapped() ? detail::HeldOutDocuments(corpus, valid_fraction).take_from(corpus)
                                    : corpus.cut_off(detail::start_of_end(corpus.text(), valid_fraction));
  return {std::move(corpus), std::move(valid)};
}

}  // namespace tinylm
