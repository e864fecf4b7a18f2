// Which of a pattern's alternatives a poem may still follow.
#pragma once

#include <array>
#include <bitset>
#include <map>
#include <ranges>
#include <vector>

#include "tinylm/core/parts/checks.hpp"
#include "tinylm/text/poetry/pattern.hpp"

namespace tinylm {

/// A bit for each alternative. An eight-line poem has 271.
using Alternatives = std::bitset<320>;

class ToneChoices {
 public:
  explicit ToneChoices(const PoemPattern& pattern) : places_(pattern.size()) {
    check_count("a pattern's alternatives", std::ssize(pattern.alternatives), 1, Alternatives().size());
    for (std::size_t i = 0; i < pattern.alternatives.size(); ++i) {
      for (Index place = 0; place < pattern.size(); ++place) {
        const char32_t slot = pattern.alternatives[i][place];
        const Tones wanted = slot == level_slot ? level_tone : oblique_tone;
        for (Tones tones = no_tone; tones <= either_tone; ++tones) {
          const bool is_open = slot == any_slot || !is_slot(slot);
          places_[place].admits[tones][i] = is_open || (slot != licence_slot && (tones & wanted) != 0);
        }
        places_[place].licenses[i] = slot == licence_slot;
      }
    }
  }

  /// Those in which the model may write a character of these tones.
  const Alternatives& admitting(Index place, Tones tones) const { return places_[place].admits[tones]; }

  /// Those that suit the user's characters best. One that suits none of them is passed over, so the
  /// weightiest are asked first: rhyme words, then each line's second character, and last of all a
  /// character's usual tone.
  Alternatives suiting(const std::map<Index, char32_t>& given, const PoemPattern& pattern) const {
    Alternatives left = Alternatives().set();
    for (Index place = 0; place < pattern.size(); ++place) {
      const auto found = given.find(place);
      const Readings& readings = readings_of(found != given.end() ? found->second : 0);
      const Tones tones = pattern.rhyme_at(place) != nullptr ? readings.tones : readings.usual_tones;
      if (tones != oblique_tone) left &= admitting(place, either_tone);  // no licence is taken here
    }
    const auto narrow = [&](Index place, Tones tones) {
      const Alternatives suited = left & (admitting(place, tones) | places_[place].licenses);
      if (suited.any()) left = suited;
    };
    const auto weight = [&](Index place) {
      const bool is_second = place == 1 || (place > 1 && !is_slot(pattern.layout()[place - 2]));
      return pattern.rhyme_at(place) != nullptr ? 2 : is_second ? 1 : 0;
    };
    for (const int wanted : {2, 1, 0}) {
      for (const auto& [place, character] :
           std::views::reverse(given)) {  // the model goes on from the last line
        const Tones tones = readings_of(character).tones;
        if (tones != no_tone && weight(place) == wanted) narrow(place, tones);
      }
    }
    for (const auto& [place, character] : given) narrow(place, readings_of(character).usual_tones);
    return left;
  }

 private:
  struct Place {
    std::array<Alternatives, either_tone + 1> admits;  // by tones
    Alternatives licenses;
  };

  std::vector<Place> places_;
};

}  // namespace tinylm
