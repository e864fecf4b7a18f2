// Whether a model composes or recites: how much of what it wrote stands in its corpus.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tinylm/text/corpus.hpp"
#include "tinylm/text/poetry/suffix_automaton.hpp"

namespace tinylm {

struct Recitation {
  Index lines = 0;           // that the model wrote or finished
  Index copied_lines = 0;    // those of them that occur in the corpus
  std::string longest_span;  // the longest stretch of one sample that occurs in one document

  double copied_share() const {
    return lines == 0 ? 0 : static_cast<double>(copied_lines) / static_cast<double>(lines);
  }
};

namespace detail {

/// A line ends at a line break, or at the punctuation that ends a line of Chinese verse.
inline constexpr std::u32string_view line_endings = U"\n\r，。？！；";

/// `matches[i]` is the length of the longest copied span that ends with `sample[i]`.
inline void count_lines(Recitation& recitation, std::u32string_view sample, Index prompt_length,
                        std::span<const Index> matches) {
  const Index size = std::ssize(sample);
  for (Index start = 0, end = 0; start < size; start = end + 1) {
    end = static_cast<Index>(std::min(sample.find_first_of(line_endings, start), sample.size()));
    if (end <= prompt_length || is_blank(to_utf8(sample.substr(start, end - start)))) continue;
    ++recitation.lines;
    if (matches[end - 1] >= end - start) ++recitation.copied_lines;
  }
}

}  // namespace detail

/// A line that a sample's prompt begins is judged whole; apart from that, prompts do not count. The time is
/// linear in the corpus and in the samples, and the memory in the samples alone.
template <class = CompiledIfUsed>
Recitation check_recitation(std::span<const Document> samples, const Corpus& corpus) {
  struct Place {
    Index prompt, text, end;
  };
  std::u32string joined;
  std::vector<Place> places;
  const auto append = [&](std::string_view part) {
    if (find_invalid_utf8(part)) throw InputError("sample ", places.size() + 1, " is not valid UTF-8");
    joined += to_code_points(part);
    return std::ssize(joined);
  };
  for (const Document& sample : samples)
    places.push_back({std::ssize(joined), append(sample.prompt), append(sample.text)});
  if (find_invalid_utf8(corpus.text())) throw InputError("the corpus is not valid UTF-8");

  detail::SuffixAutomaton automaton(joined);
  for (Index i = 0; i < corpus.size(); ++i) {
    const auto [prompt, text, conditions] = corpus[i];
    automaton.scan({prompt.data(), prompt.size() + text.size()});  // they lie end to end
  }
  const std::vector<Index> matches = automaton.match_lengths();

  Recitation recitation;
  const std::u32string_view all = joined;
  std::u32string_view longest;
  for (const auto [prompt, text, end] : places) {
    detail::count_lines(recitation, all.substr(prompt, end - prompt), text - prompt,
                        std::span(matches).subspan(prompt));
    for (Index i = text; i < end; ++i) {
      const Index length = std::min(matches[i], i + 1 - text);
      if (length > std::ssize(longest)) longest = all.substr(i + 1 - length, length);
    }
  }
  recitation.longest_span = to_utf8(longest);
  return recitation;
}

}  // namespace tinylm
