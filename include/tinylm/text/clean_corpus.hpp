// Cleans a corpus, and accounts for every document that it drops.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>

#include "tinylm/text/cleaning.hpp"
#include "tinylm/text/corpus.hpp"
#include "tinylm/text/corpus/duplicates.hpp"

namespace tinylm {

enum class DropReason { only_marks, has_gaps, too_short, too_long, duplicate, in_validation };

struct CleaningReport {
  struct Dropped {
    Index count = 0;
    std::string first;  // as an example
  };

  RewriteCounts rewritten;
  std::map<DropReason, Dropped> dropped;

  void drop(DropReason reason, Document document) {
    if (dropped[reason].count++ == 0) dropped[reason].first = message(document.prompt, document.text);
  }
};

namespace detail {

inline std::optional<DropReason> reason_to_drop(Document document, const Cleaning& cleaning,
                                                Edition edition) {
  if (cleaning.strip_marks) {
    if (is_blank(document.text)) return DropReason::only_marks;
    for (const std::string_view part : {document.prompt, document.text}) {
      if (find_invalid_utf8(part) || has_gaps(to_code_points(part), edition)) return DropReason::has_gaps;
    }
  }
  const Index length = count_code_points(document.prompt) + count_code_points(document.text);
  if (length < cleaning.min_length.value_or(length)) return DropReason::too_short;
  if (length > cleaning.max_length.value_or(length)) return DropReason::too_long;
  return std::nullopt;
}

/// A value that has gaps is left out, and its document stays.
inline std::string cleaned_conditions(std::string_view conditions, const Cleaning& cleaning) {
  if (conditions.empty() || !cleaning.rewrites()) return std::string(conditions);
  ConditionValues values = split_conditions(conditions);
  for (std::string& value : values) {
    if (value.empty()) continue;
    value = tidy_condition(cleaning.rewrite(value));
    if (cleaning.strip_marks && has_gaps(to_code_points(value))) value.clear();
  }
  return join_conditions(values);
}

/// Where `part` stands in `text`, if it does just once. Its start must be rare, which keeps the search
/// linear.
inline std::optional<std::size_t> only_place_of(std::string_view part, std::string_view text) {
  std::optional<std::size_t> place;
  Index tries = 0;
  for (std::size_t at = 0; (at = text.find(part.substr(0, 64), at)) != text.npos; ++at) {
    if (++tries > 100) return std::nullopt;
    if (text.substr(at).starts_with(part) && std::exchange(place, at)) return std::nullopt;
  }
  return place;
}

}  // namespace detail

/// Keeps the first of equal documents, and none that `valid` holds too.
inline void drop_duplicates(Corpus& corpus, CleaningReport& report, const Corpus& valid = Corpus()) {
  if (!corpus.wrapped()) return;
  const Index given = valid.size();
  const auto firsts =
      first_copies(given + corpus.size(), [&](Index i) { return i < given ? valid[i] : corpus[i - given]; });
  Index number = given;
  corpus.drain([&](Document document) {
    const Index first = firsts[number];
    if (first == number++) return corpus.add(document);
    report.drop(first < given ? DropReason::in_validation : DropReason::duplicate, document);
  });
}

/// For validation text that was cut from the corpus and left in it too, as in all.txt beside valid.txt. A few
/// shared lines, or a text that repeats itself, are no sign of that. Returns whether the corpus held it.
inline bool leave_out_validation(Corpus& corpus, CleaningReport& report, const Corpus& valid) {
  if (corpus.edition == Edition::first || corpus.wrapped() != valid.wrapped() || valid.size() == 0)
    return false;
  if (!corpus.wrapped()) {
    const std::optional<std::size_t> start = detail::only_place_of(valid.text(), corpus.text());
    const bool leaves_text = start && 2 * valid.text().size() <= corpus.text().size();
    if (leaves_text) corpus.erase(*start, valid.text().size());
    return leaves_text;
  }
  std::unordered_map<std::string, bool> is_in_corpus;
  const auto joined = [](Document document) {
    return std::string(document.prompt).append(1, '\0').append(document.text);
  };
  for (Index i = 0; i < valid.size(); ++i) is_in_corpus[joined(valid[i])] = false;
  Index copies = 0;
  for (Index i = 0; i < corpus.size(); ++i) {
    const auto found = is_in_corpus.find(joined(corpus[i]));
    if (found == is_in_corpus.end()) continue;
    found->second = true;
    ++copies;
  }
  const auto held = std::ranges::count_if(is_in_corpus, [](const auto& entry) { return entry.second; });
  if (2 * held <= std::ssize(is_in_corpus) || 2 * copies > corpus.size()) return false;
  corpus.drain([&](Document document) {
    is_in_corpus.contains(joined(document)) ? report.drop(DropReason::in_validation, document)
                                            : corpus.add(document);
  });
  return true;
}

/// Rewrites first, so that a poem and its copy in another script or with a note count as duplicates.
/// Running text has no documents to drop, and is only rewritten.
template <class = CompiledIfUsed>
CleaningReport clean(Corpus& corpus, const Cleaning& cleaning) {
  cleaning.validate();
  CleaningReport report;
  if (cleaning == Cleaning()) return report;
  corpus.cleaning = cleaning;
  const auto keep_if_fit = [&](Document original) {
    const std::string prompt = cleaning.rewrite(original.prompt, report.rewritten, corpus.edition);
    const std::string text = cleaning.rewrite(original.text, report.rewritten, corpus.edition);
    const auto reason =
        corpus.wrapped() ? detail::reason_to_drop({prompt, text}, cleaning, corpus.edition) : std::nullopt;
    if (reason) return report.drop(*reason, original);
    corpus.add({prompt, text, detail::cleaned_conditions(original.conditions, cleaning)});
  };
  corpus.drain(keep_if_fit, detail::first_lines);
  if (cleaning.drop_duplicates) drop_duplicates(corpus, report);
  return report;
}

}  // namespace tinylm
