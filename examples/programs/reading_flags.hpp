// How the programs read a corpus.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model_flags.hpp"

namespace tinylm {

struct ReadingFlags {
  std::optional<Documents> documents;
  std::string encoding = "UTF-8";
  std::string field;

  void add_to(CLI::App& app, const std::string& usual_documents) {
    add_choice(app, "--documents", documents, choices_of<Documents>(),
               message("What one document is (default: ", usual_documents, ")"));
    app.add_option("--field", field, "The field of a JSON record that holds its text");
    app.add_option("--encoding", encoding, "Encoding of the files, as iconv names it");
  }

  Corpus read_training_text(const std::vector<std::string>& paths, Documents usual) const {
    return read_corpus(std::vector<std::filesystem::path>(paths.begin(), paths.end()),
                       {documents.value_or(usual), encoding, field});
  }

  /// It gains no last newline, so its tokens are those of the file.
  Corpus read_scored_text(const std::string& path, Documents usual) const {
    return read_corpus(path, {documents.value_or(usual), encoding, field, false});
  }
};

}  // namespace tinylm
