// Which files make up a corpus, and why the others do not.
#pragma once

#include <algorithm>
#include <filesystem>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tinylm/io/corpus/file_names.hpp"
#include "tinylm/io/corpus/records.hpp"

namespace tinylm {

enum class SkipReason {
  held_out,
  model,
  about_the_folder,
  no_text_field,
  not_plain,
  other_kind,
  empty,
  repeated
};

struct CorpusFiles {
  struct Read {
    std::filesystem::path path;
    std::optional<FileKind> kind;  // none: plain text, for all that its name says
    std::filesystem::path source;  // the path that was given: itself, or a folder above it
  };
  struct Skipped {
    std::filesystem::path path;
    SkipReason reason;
  };

  std::vector<Read> read;
  std::vector<Skipped> skipped;
};

namespace detail {

inline bool holds_records(const CorpusFiles::Read& file) { return file.kind && file.kind != FileKind::text; }

class CorpusLister {
 public:
  using Path = std::filesystem::path;

  explicit CorpusLister(const CorpusOptions& options) : options_(options) {}

  void add(const Path& source) {
    const std::size_t read_before = files.read.size(), skipped_before = files.skipped.size();
    if (std::error_code ignored; source != "-" && is_directory(source, ignored)) {
      add_folder(source);
      if (files.read.size() == read_before) explain_lack_of_text(source, skipped_before);
    } else if (const auto way = way_to_text(source); way && !options_.read_as) {
      throw InputError(source.string(), " is ", *way);
    } else if (is_held_out(source)) {
      files.skipped.push_back({source, SkipReason::held_out});
    } else {
      take(source, source);
    }
  }

  CorpusFiles files;

 private:
  bool is_first_edition() const { return options_.edition == Edition::first; }

  /// A second copy of a text would put its held-out part into training.
  void take(const Path& file, const Path& source) {
    std::error_code is_absent;
    const Path real = canonical(file, is_absent);
    if (!is_absent && !is_first_edition() && !taken_.insert(real).second)
      return files.skipped.push_back({file, SkipReason::repeated});
    files.read.push_back({file, kind_of(file), source});
  }

  std::optional<FileKind> kind_of(const Path& file) const {
    if (options_.read_as) return options_.read_as;
    const std::optional<FileKind> kind = kind_by_name(file, options_.edition);
    const bool is_plain = kind.value_or(FileKind::text) == FileKind::text;
    return is_plain && options_.documents == Documents::record ? FileKind::json : kind;
  }

  /// Sorted without regard to letter case, so neither that nor the file system changes the order.
  void add_folder(const Path& folder) {
    std::vector<Path> found;
    try {
      std::set<Path> visited;
      collect(folder, found, visited);
    } catch (const std::filesystem::filesystem_error& error) {
      throw FileError("cannot list the files in ", error.path1().string(), ": ", error.code().message());
    }
    std::ranges::sort(found, {}, [](const Path& file) {
      return std::pair(ascii_lower_case(file.string()), file.string());
    });

    std::vector<std::optional<SkipReason>> reasons;
    Index records_over_markdown = 0;  // in bytes: Markdown that records outweigh is their documentation
    for (const Path& file : found) {
      if (reasons.emplace_back(reason_to_skip(file)) || options_.read_as == FileKind::text) continue;
      std::error_code has_no_size;
      const auto bytes = static_cast<Index>(file_size(file, has_no_size));
      records_over_markdown += is_markdown(file) ? -bytes : kind_of(file) != FileKind::text ? bytes : 0;
    }
    for (std::size_t i = 0; i < found.size(); ++i) {
      const bool is_about_records = records_over_markdown > 0 || kind_of(found[i]) != FileKind::text;
      if (!reasons[i] && is_markdown(found[i]) && is_about_records) reasons[i] = SkipReason::about_the_folder;
      if (reasons[i]) files.skipped.push_back({found[i], *reasons[i]});
      if (!reasons[i]) take(found[i], folder);
    }
  }

  /// All but hidden files. A link to a folder is followed, unless that folder was visited.
  void collect(const Path& folder, std::vector<Path>& found, std::set<Path>& visited) {
    if (!visited.insert(canonical(folder)).second) return;
    for (const Path& path : std::set<Path>(std::filesystem::directory_iterator(folder), {})) {
      if (path.filename().string().starts_with('.')) continue;
      if (std::error_code ignored; !is_directory(path, ignored)) {
        found.push_back(path);
      } else if (is_first_edition()) {
        if (!is_symlink(path)) collect(path, found, visited);
      } else if (holds_model_or_run(path)) {
        files.skipped.push_back({path, SkipReason::model});
      } else {
        collect(path, found, visited);
      }
    }
  }

  std::optional<SkipReason> reason_to_skip(const Path& file) const {
    const bool is_known = options_.read_as || kind_by_name(file, options_.edition);
    if (is_first_edition()) {
      if (is_among(file.filename().string(), {config_file, tokenizer_file, record_file}))
        return SkipReason::model;
      return is_known ? std::nullopt : std::optional(SkipReason::other_kind);
    }
    if (belongs_to_a_model(file) || file.filename() == tokenizer_file) return SkipReason::model;
    if (describes_its_folder(file)) return SkipReason::about_the_folder;
    if (way_to_text(file)) return SkipReason::not_plain;
    if (!is_known) return SkipReason::other_kind;
    if (is_held_out(file)) return SkipReason::held_out;
    if (is_markdown(file) || kind_of(file) == FileKind::text) return std::nullopt;
    return fault_of_records(file);
  }

  /// It reads up to the first record with text, and of a table only the header.
  std::optional<SkipReason> fault_of_records(const Path& file) const {
    if (std::error_code ignored; is_fifo(file, ignored)) return std::nullopt;  // a look would use it up
    std::optional<SkipReason> fault = SkipReason::empty;
    const auto lacks_text = [&](const nlohmann::json& record) {
      fault = has_text(record, options_.field) ? std::nullopt : std::optional(SkipReason::no_text_field);
      return fault.has_value();
    };
    TextReader text(file, options_.encoding);
    if (kind_of(file) == FileKind::json) {
      JsonRecords(text).for_each(lacks_text);
    } else if (const auto header = TableRecords(text, *kind_of(file), options_.field).blank_record();
               !header.is_null()) {
      lacks_text(header);
    }
    return fault;
  }

  bool is_held_out(const Path& file) const {
    return !is_first_edition() && std::ranges::any_of(options_.held_out, [&](const Path& valid) {
      return have_same_bytes(file, valid);
    });
  }

  /// Refuses a folder that gave nothing, by the skipped file that came closest to being text.
  void explain_lack_of_text(const Path& folder, std::size_t first) const {
    const auto skipped = std::span(files.skipped).subspan(first);
    const auto one_that = [&](SkipReason reason) {
      const auto found = std::ranges::find(skipped, reason, &CorpusFiles::Skipped::reason);
      return found == skipped.end() ? nullptr : &found->path;
    };
    if (one_that(SkipReason::held_out) != nullptr || one_that(SkipReason::repeated) != nullptr) return;
    if (const Path* file = one_that(SkipReason::not_plain))
      throw InputError(folder.string(), " holds no text to read: ", file->string(), " is ",
                       *way_to_text(*file));
    if (const Path* file = one_that(SkipReason::no_text_field)) {
      for_each_record(*file, *kind_of(*file), options_, [&](const nlohmann::json& record, bool) -> bool {
        refuse_record(record, options_.field);
      });
    }
    const Path* other = one_that(SkipReason::other_kind);
    throw InputError(folder.string(), " holds no .txt, .md, .json, .jsonl, .csv or .tsv file with text",
                     other == nullptr ? ""
                                      : message("; to read others, such as ", other->string(),
                                                ", name them, or pass `read_as` text, json, csv or tsv"));
  }

  const CorpusOptions& options_;
  std::set<Path> taken_;
};

}  // namespace detail

/// A file that is named is read or refused. Of a folder, only the files that hold its text are read.
template <class = CompiledIfUsed>
CorpusFiles list_corpus(std::span<const std::filesystem::path> paths, const CorpusOptions& options = {}) {
  if (paths.empty()) throw InputError("no corpus file was given");
  detail::CorpusLister lister(options);
  for (const std::filesystem::path& path : paths) lister.add(path);
  if (lister.files.read.empty() && paths.size() == 1 && !is_directory(paths[0])) {
    // One file in both roles is no oversight, but a way to see whether a model can learn it by heart.
    CorpusOptions both = options;
    both.held_out.clear();
    return list_corpus(paths, both);
  }
  if (lister.files.read.empty()) {
    throw InputError("all of the corpus is validation text, which leaves nothing to train on; ",
                     "without `valid`, a part of the corpus is held out");
  }
  return std::move(lister.files);
}

}  // namespace tinylm
