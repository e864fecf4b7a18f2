// What the programs say about the files of a corpus.
#pragma once

#include <array>
#include <cstdio>
#include <map>
#include <string>

#include "outputs.hpp"
#include "tinylm/io/corpus_file.hpp"

namespace tinylm {

/// The first few, without control characters, which a terminal would obey.
inline std::string some_names(const Paths& files, std::size_t most) {
  std::string names;
  for (std::size_t i = 0; i < std::min(files.size(), most); ++i)
    names += (i == 0 ? "" : ", ") + detail::name_of_input(files[i]);
  std::ranges::replace_if(names, [](unsigned char byte) { return byte < 0x20 || byte == 0x7F; }, '?');
  return files.size() > most ? message(names, " and ", files.size() - most, " more") : names;
}

inline Paths paths_read(const CorpusFiles& files) {
  Paths paths;
  for (const CorpusFiles::Read& file : files.read) paths.push_back(file.path);
  return paths;
}

inline void account_for(const CorpusFiles& files, const char* name) {
  constexpr std::array reasons = {"as validation text",
                                  "as a model or a part of one",
                                  "as a README, a licence or the like",
                                  "for having no text field",
                                  "as packed or binary",
                                  "for the kind of file",
                                  "as empty",
                                  "as read already"};
  std::fprintf(stderr, "%s: read %zu %s: %s\n", name, files.read.size(),
               files.read.size() == 1 ? "file" : "files", some_names(paths_read(files), 3).c_str());
  std::map<SkipReason, Paths> skipped;
  for (const auto& [path, reason] : files.skipped) skipped[reason].push_back(path);
  for (const auto& [reason, paths] : skipped) {
    std::fprintf(stderr, "  skipped %zu %s: %s\n", paths.size(), reasons[static_cast<std::size_t>(reason)],
                 some_names(paths, 10).c_str());
  }
}

}  // namespace tinylm
