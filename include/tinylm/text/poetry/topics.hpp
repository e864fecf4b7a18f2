// What poems under a title are about: 梅 brings 雪, 香 and 枝. Counting learns this from a whole corpus at
// once, while a model that trains for a minute sees most titles too seldom.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/core/parts/numbers.hpp"
#include "tinylm/text/unicode/code_points.hpp"

namespace tinylm {

/// For a character of a title, those that it makes likelier in the poem. Each is followed by a digit: the log
/// of how much likelier, in thirds of a nat, as in 梅7雪3香4.
using Topics = std::map<char32_t, std::u32string>;

/// By character, the log of how much likelier a title makes it.
using Affinities = std::map<char32_t, float>;

/// A character that no title had suggests itself.
inline Affinities affinities(const Topics& topics, std::u32string title) {
  constexpr float strongest = 3;
  std::erase_if(title, [](char32_t character) { return !is_chinese(character); });
  const float share =
      std::min(1.0F, std::sqrt(2 / static_cast<float>(title.size() + (title.empty() ? 1 : 0))));
  Affinities nats;
  for (const char32_t subject : title) {
    const auto found = topics.find(subject);
    const std::u32string related = found != topics.end() ? found->second : std::u32string{subject, U'6'};
    for (std::size_t i = 0; i + 1 < related.size(); i += 2) {
      float& sum = nats[related[i]];
      sum = std::min(sum + share * static_cast<float>(related[i + 1] - U'0') / 3, strongest);
    }
  }
  return nats;
}

/// In nats, of a line's two aptest characters. Counting all would favour a line that is only such words.
inline float fit_of(std::u32string_view line, const Affinities& affinities) {
  float aptest = 0, second = 0;
  for (const auto& [character, nats] : affinities) {
    if (nats <= second || line.find(character) == line.npos) continue;
    second = std::min(aptest, nats);
    aptest = std::max(aptest, nats);
  }
  return aptest + second;
}

/// Whether `line` names a season, and `before` only others.
inline bool changes_season(std::u32string_view before, std::u32string_view line) {
  std::u32string known(before);
  for (const char32_t character : line) {
    constexpr std::u32string_view seasons = U"春夏秋冬";
    if (seasons.find(character) == seasons.npos || known.find(character) != known.npos) continue;
    if (known.find_first_of(seasons) != known.npos) return true;
    known += character;
  }
  return false;
}

class TopicCounts {
 public:
  /// Only short poems under short titles count: the others are about too many things.
  void add(std::u32string_view title, std::u32string_view poem) {
    constexpr std::size_t longest_title = 8, longest_poem = 128, most_poems = 500'000;
    if (title.size() > longest_title || poem.size() > longest_poem || poems_.size() == most_poems) return;
    const std::u32string subjects = distinct(title);
    if (subjects.empty()) return;
    for (const char32_t subject : subjects) poems_by_subject_[subject].push_back(poems_.size());
    for (const char32_t character : poems_.emplace_back(distinct(poem))) ++uses_[character];
    all_uses_ += static_cast<double>(poems_.back().size());
  }

  Topics topics() const {
    constexpr std::size_t fewest_poems = 4;
    Topics topics;
    std::vector<std::int32_t> counts(code_points);
    for (const auto& [subject, poems] : poems_by_subject_) {
      if (poems.size() < fewest_poems) continue;
      if (const std::u32string related = relate(poems, counts); !related.empty()) topics[subject] = related;
    }
    return topics;
  }

 private:
  static constexpr std::size_t code_points = 0x40000;  // holds every Chinese character

  std::u32string distinct(std::u32string_view text) {
    std::u32string characters;
    ++visit_;
    for (const char32_t character : text) {
      if (is_chinese(character) && std::exchange(last_visit_[character], visit_) != visit_)
        characters += character;
    }
    return characters;
  }

  /// The characters that `poems` use most surely more than chance would have it, by the Poisson deviance.
  /// `counts` is zero before and after.
  std::u32string relate(const std::vector<std::size_t>& poems, std::vector<std::int32_t>& counts) const {
    constexpr double least_deviance = 7, least_nats = 0.5;
    constexpr std::size_t most_related = 24;
    double share = 0;
    for (const std::size_t poem : poems) {
      for (const char32_t character : poems_[poem]) ++counts[character];
      share += static_cast<double>(poems_[poem].size()) / all_uses_;
    }
    std::multimap<double, std::u32string, std::greater<>> ranked;
    for (const std::size_t poem : poems) {
      for (const char32_t character : poems_[poem]) {
        const double seen = std::exchange(counts[character], 0), expected = share * uses_[character];
        if (seen < 3) continue;
        const double deviance = seen * std::log(seen / expected) - (seen - expected);
        const double nats = std::log((seen + 2) / (expected + 2));
        if (deviance < least_deviance || nats < least_nats) continue;
        ranked.emplace(
            deviance,
            std::u32string{character, static_cast<char32_t>(U'0' + std::min(std::lround(3 * nats), 9L))});
      }
    }
    std::u32string related;
    for (auto next = ranked.begin(); next != ranked.end() && related.size() < 2 * most_related; ++next)
      related += next->second;
    return related;
  }

  std::vector<std::u32string> poems_;  // the distinct characters of each
  std::map<char32_t, std::vector<std::size_t>> poems_by_subject_;
  std::vector<std::int32_t> uses_ =
      std::vector<std::int32_t>(code_points);  // in how many poems, by character
  double all_uses_ = 0;
  std::vector<std::int32_t> last_visit_ = std::vector<std::int32_t>(code_points);
  std::int32_t visit_ = 0;
};

}  // namespace tinylm
