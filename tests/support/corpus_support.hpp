// Reads a corpus from bytes, and shows it as strings.
#pragma once

#include <vector>

#include "support.hpp"
#include "tinylm/io/corpus_file.hpp"

namespace tinylm::test {

using Texts = std::vector<std::string>;

/// Each document's text, after its conditions and "prompt|" if it has them.
inline Texts texts(const Corpus& corpus) {
  Texts all;
  for (Index i = 0; i < corpus.size(); ++i) {
    const auto [prompt, text, conditions] = corpus[i];
    all.push_back(message(conditions, prompt, prompt.empty() ? "" : "|", text));
  }
  return all;
}

inline Corpus read(std::string_view name, std::string_view bytes, const CorpusOptions& options = {}) {
  return read_corpus(ScratchFolder().write(name, bytes), options);
}

}  // namespace tinylm::test
