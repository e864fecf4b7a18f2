// The tunes (词牌) of Song lyrics, learned from examples: their lines, rhyme places, fixed tones and
// refrains.
#pragma once

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/text/poetry/pattern.hpp"
#include "tinylm/text/utf8.hpp"

namespace tinylm {

struct Tune {
  PoemPattern pattern;
  Index examples = 0;  // in the corpus, of any layout

  bool operator==(const Tune&) const = default;
};

using Tunes = std::map<std::string, Tune>;

namespace detail {

using Lyrics = std::vector<std::u32string>;

/// The most lyrics that have one `key`.
Lyrics commonest_kind(const Lyrics& lyrics, const auto& key) {
  std::map<decltype(key(lyrics[0])), Lyrics> kinds;
  for (const std::u32string& lyric : lyrics) kinds[key(lyric)].push_back(lyric);
  return std::ranges::max_element(kinds, {}, [](const auto& kind) { return kind.second.size(); })->second;
}

double share_of(const Lyrics& lyrics, const auto& holds) {
  return static_cast<double>(std::ranges::count_if(lyrics, holds)) / static_cast<double>(lyrics.size());
}

/// A tone is fixed if nine in ten keep it. A rhyme takes the commoner one in any case.
inline char32_t learn_tone(const Lyrics& lyrics, Index place, bool rhymes) {
  const auto share = [&](Tones tone) {
    return share_of(lyrics, [&](const auto& lyric) { return readings_of(lyric[place]).usual_tones == tone; });
  };
  const double level = share(level_tone), oblique = share(oblique_tone);
  const bool is_fixed = level + oblique > 0.5 && std::max(level, oblique) >= 0.9 * (level + oblique);
  return !is_fixed && !rhymes ? any_slot : level >= oblique ? level_slot : oblique_slot;
}

inline std::map<Index, Index> learn_refrains(const Lyrics& lyrics) {
  std::map<Index, Index> repeats;
  const std::u32string& layout = lyrics[0];
  for (Index place = 0; lyrics.size() >= 3 && place < std::ssize(layout); ++place) {
    for (Index earlier = 0; is_chinese(layout[place]) && earlier < place; ++earlier) {
      if (share_of(lyrics, [&](const auto& lyric) { return lyric[earlier] == lyric[place]; }) < 0.7) continue;
      repeats[place] = earlier;
      break;
    }
  }
  return repeats;
}

/// A line's end joins the rhyme that it shares in most lyrics, if that is more than half of them.
inline std::vector<std::vector<Index>> learn_rhymes(const Lyrics& lyrics, const PoemPattern& pattern) {
  const auto rhymes_at = [](const std::u32string& lyric, Index place) {
    return in_book(RhymeBook::cilin, readings_of(lyric[place]).rhymes);
  };
  std::vector<std::vector<Index>> rhymes;
  for (Index place = 0; place + 1 < pattern.size(); ++place) {
    if (!ends_a_line(pattern.layout()[place + 1]) || pattern.repeats.contains(place)) continue;
    std::vector<Index>* best = nullptr;
    double best_share = 0.5;
    for (std::vector<Index>& rhyme : rhymes) {
      const double share = share_of(lyrics, [&](const std::u32string& lyric) {
        return (rhymes_at(lyric, rhyme.back()) & rhymes_at(lyric, place)).any();
      });
      if (share > best_share) std::tie(best, best_share) = std::pair(&rhyme, share);
    }
    (best != nullptr ? *best : rhymes.emplace_back()).push_back(place);
  }
  std::erase_if(rhymes, [](const std::vector<Index>& rhyme) { return rhyme.size() < 2; });
  return rhymes;
}

/// From lyrics of one layout.
inline PoemPattern learn_pattern(const Lyrics& lyrics) {
  const auto punctuation = [](std::u32string lyric) {
    std::erase_if(lyric, is_chinese);
    return lyric;
  };
  PoemPattern pattern = {.alternatives = {commonest_kind(lyrics, punctuation)[0]},
                         .repeats = learn_refrains(lyrics),
                         .book = RhymeBook::cilin};
  pattern.rhymes = learn_rhymes(lyrics, pattern);
  for (Index place = 0; place < pattern.size(); ++place) {
    char32_t& slot = pattern.alternatives[0][place];
    if (is_chinese(slot)) slot = learn_tone(lyrics, place, pattern.rhyme_at(place) != nullptr);
  }
  return pattern;
}

/// Levenshtein's.
inline Index edit_distance(std::u32string_view a, std::u32string_view b) {
  std::vector<Index> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char32_t character : a) {
    Index diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const Index replaced = diagonal + (character == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, replaced}));
    }
  }
  return row.back();
}

}  // namespace detail

inline constexpr Index longest_tune = 400;  // in places; 莺啼序 has about 290

/// Each tune in its commonest layout of lines, if two lyrics have that. Of five or more that all differ, it
/// takes one of the commonest length.
template <class = CompiledIfUsed>
Tunes learn_tunes(std::map<std::string, std::vector<std::u32string>> lyrics_by_tune) {
  Tunes tunes;
  for (auto& [name, lyrics] : lyrics_by_tune) {
    const Index examples = std::ssize(lyrics);
    std::erase_if(lyrics, [](const std::u32string& lyric) {
      return std::ssize(lyric) > longest_tune || line_lengths(lyric).empty();
    });
    if (lyrics.empty()) continue;
    detail::Lyrics alike = detail::commonest_kind(lyrics, line_lengths);
    if (alike.size() == 1)
      alike[0] = detail::commonest_kind(lyrics, [](const auto& lyric) { return lyric.size(); })[0];
    if (alike.size() >= 2 || lyrics.size() >= 5) tunes[name] = {detail::learn_pattern(alike), examples};
  }
  return tunes;
}

/// The stored name of a tune. One such as 望江南・忆江南 answers to each of its names. Throws a ConfigError
/// that lists the nearest, and of those the commonest.
inline const std::string& find_tune(const Tunes& tunes, const std::string& name) {
  if (const auto found = tunes.find(name); found != tunes.end()) return found->first;
  if (tunes.empty())
    throw ConfigError("this model learned no tunes; train one on lyrics, with `condition` rhythmic");
  std::u32string wanted = to_code_points(name).substr(0, 32);
  std::ranges::replace(wanted, U'·', U'・');
  std::multimap<std::pair<Index, Index>, const std::string&> ranked;
  for (const auto& [known, tune] : tunes) {
    const std::u32string names = to_code_points(known);
    Index distance = detail::edit_distance(wanted, names);
    for (const auto part : std::views::split(names, U'・'))
      distance = std::min(distance, detail::edit_distance(wanted, {part.begin(), part.end()}));
    ranked.emplace(std::pair(distance, -tune.examples), known);
  }
  if (ranked.begin()->first.first == 0) return ranked.begin()->second;
  std::string nearest;
  auto next = ranked.begin();
  for (int i = 0; i < 5 && next != ranked.end(); ++i, ++next)
    nearest += message(i > 0 ? ", " : "", next->second);
  throw ConfigError("this model does not know the tune '", to_utf8(wanted), "'; the nearest of its ",
                    tunes.size(), " are ", nearest);
}

}  // namespace tinylm
