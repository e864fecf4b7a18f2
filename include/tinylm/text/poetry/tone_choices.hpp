// Which of a pattern's alternatives a poem may still follow.
#pragma once

#include <array>
#include <bitset>
#include <map>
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

  /// Those that suit the user's characters best. One that suits none of them is passed over, so the ends of
  /// lines are asked first, and a character's usual tone last.
  Alternatives suiting(const std::map<Index, char32_t>& given, const PoemPattern& pattern) const {
    Alternatives left = Alternatives().set();
    const auto narrow = [&](const Alternatives& wanted) {
      if ((left & wanted).any()) left &= wanted;
    };
    const auto suited = [&](Index place, Tones tones) {
      return admitting(place, tones) | (tones == oblique_tone ? places_[place].licenses : Alternatives());
    };
    for (Index place = 0; place < pattern.size(); ++place) {
      const auto found = given.find(place);
      if (found == given.end() || readings_of(found->second).tones != oblique_tone)
        left &= admitting(place, either_tone);
    }
    for (const bool only_ends : {true, false}) {
      for (auto at = given.rbegin(); at != given.rend(); ++at) {  // the model goes on from the last line
        const Tones tones = readings_of(at->second).tones;
        if (tones == no_tone || (only_ends && pattern.rhyme_at(at->first) == nullptr)) continue;
        narrow(suited(at->first, tones));
      }
    }
    for (const auto& [place, character] : given) narrow(suited(place, readings_of(character).usual_tones));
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
