// How the programs read a corpus.
#pragma once

#include <optional>
#include <string>

#include "files_report.hpp"
#include "program.hpp"

namespace tinylm {

struct ReadingFlags {
  std::optional<Documents> documents;
  CorpusOptions options;

  /// For those that are not plain UTF-8 text.
  void add_file_flags(CLI::App& app) {
    app.add_option("--field", options.field, "The field or column that holds a record's text");
    add_choice(app, "--read-as", options.read_as, choices_of<FileKind>(),
               "What the files are (default: as their names say)");
    app.add_option("--encoding", options.encoding, "Encoding of the files, as iconv names it");
  }

  void add_to(CLI::App& app, const std::string& usual_documents) {
    add_choice(app, "--documents", documents, choices_of<Documents>(),
               message("What one document is (default: ", usual_documents, ")"));
    add_file_flags(app);
  }

  CorpusOptions for_training(Documents usual) const {
    CorpusOptions chosen = options;
    chosen.documents = documents.value_or(usual);
    return chosen;
  }

  /// It gains no last newline, so its tokens are those of the file.
  CorpusOptions for_scoring(Documents usual) const {
    CorpusOptions chosen = for_training(usual);
    chosen.ends_last_line = false;
    return chosen;
  }
};

/// Says which files `name` has, and which it has not.
inline CorpusFiles list_aloud(const Paths& paths, const CorpusOptions& options, const char* name) {
  CorpusFiles files = list_corpus(paths, options);
  account_for(files, name);
  return files;
}

inline Corpus read_aloud(const CorpusFiles& files, const CorpusOptions& options, const char* name) {
  Corpus corpus = read_corpus(files, options);
  if (corpus.blank_records > 0)
    std::fprintf(stderr, "%s: skipped %td records whose text is blank\n", name, corpus.blank_records);
  return corpus;
}

inline Corpus read_aloud(const Paths& paths, const CorpusOptions& options, const char* name) {
  return read_aloud(list_aloud(paths, options, name), options, name);
}

}  // namespace tinylm
