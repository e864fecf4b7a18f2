// Where training reads a text of prompts and completions.
#pragma once

#include <algorithm>
#include <limits>
#include <vector>

#include "tinylm/model/token_stream.hpp"

namespace tinylm {

/// A context that holds whole records. One that is far longer than nearly all others does not count, since
/// every window would pay for it. Mere conditions need only leave half of the context to their text.
inline Index context_for_records(const TokenStream& text) {
  if (!text.has_prompts()) return 0;
  std::vector<Index> lengths(text.record_starts.size());
  for (Index i = 0; i < std::ssize(lengths); ++i)
    lengths[i] = text.has_only_conditions ? text.prompt_length(i) : text.record_length(i);
  std::ranges::sort(lengths);
  const Index usual = lengths[(lengths.size() - 1) * 98 / 100];
  if (text.has_only_conditions) return 2 * usual;
  return *(std::ranges::upper_bound(lengths, 2 * usual) - 1);
}

/// A window starts at each record, so no completion loses its prompt. Further ones take the rest of a long
/// completion.
struct RecordSequences {
  std::vector<Index> starts;
  Index dropped = 0;    // records whose prompt fills the context, so that there is nothing to learn
  Index continued = 0;  // records that need several windows

  RecordSequences(const TokenStream& text, Index context) {
    if (text.edition == Edition::first) {
      starts = text.record_starts;
      return;
    }
    if (text.has_only_conditions) {
      pack(text, context);
      return;
    }
    Index needed = std::numeric_limits<Index>::max();
    for (Index i = 0; i < std::ssize(text.record_starts); ++i) {
      const Index start = text.record_starts[i], length = text.record_length(i);
      needed = std::min(needed, length);
      if (text.prompt_length(i) > context) {
        ++dropped;
        continue;
      }
      for (Index offset = 0; offset < length; offset += context) starts.push_back(start + offset);
      continued += length > context ? 1 : 0;
    }
    if (text.has_prompts() && starts.empty()) {
      throw InputError("every prompt fills the context of ", context, ", so no completion would be learned; ",
                       "the shortest record needs `context` ", needed, " and the longest ",
                       text.longest_record());
    }
  }

 private:
  /// Short records share a window. The next one starts with the record that this one has cut off.
  void pack(const TokenStream& text, Index context) {
    for (Index start = 0; start < text.size() - 1;) {
      starts.push_back(start);
      const Index last_record = *(std::ranges::upper_bound(text.record_starts, start + context) - 1);
      start = last_record > start ? last_record : start + context;
    }
  }
};

}  // namespace tinylm
