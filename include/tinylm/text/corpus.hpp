// Training text, cut into documents.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/core/error.hpp"
#include "tinylm/core/parts/large_arrays.hpp"
#include "tinylm/core/parts/numbers.hpp"
#include "tinylm/text/cleaning.hpp"
#include "tinylm/text/conditions.hpp"
#include "tinylm/text/unicode/lines.hpp"
#include "tinylm/text/utf8.hpp"

namespace tinylm {

/// What counts as one document of plain text.
enum class Documents {
  file,       ///< Everything, as one stream in which line ends are text like any other.
  line,       ///< Each line that is not blank, without its line end.
  paragraph,  ///< Each run of lines between blank lines, without its last line end.
  record      ///< Each record of a JSON file, or row of a table.
};

/// The model reads `conditions` and `prompt`, which are usually empty, and learns to write `text`.
struct Document {
  std::string_view prompt, text;
  std::string_view conditions = {};  // as `join_conditions` writes them

  /// A poem under another title is still a copy.
  bool operator==(const Document& other) const { return prompt == other.prompt && text == other.text; }
};

/// Documents in UTF-8, end to end in one buffer. A view lasts until the corpus is changed or moved.
class Corpus {
 public:
  explicit Corpus(Documents documents = Documents::file) : documents_(documents) {}

  static Corpus from_text(std::string text, Documents documents = Documents::file) {
    Corpus corpus(documents);
    if (corpus.wrapped()) {
      corpus.add_text(text, documents);
    } else {
      corpus.buffer_ = std::move(text);
    }
    return corpus;
  }

  /// What `clean` has done to this text. A model that is trained on it takes that over.
  Cleaning cleaning;
  /// The rules by which it was read, and by which it will be cleaned and split.
  Edition edition = Edition::latest;
  /// Records that were skipped when it was read, since their text was blank.
  Index blank_records = 0;
  /// The fields that its documents' conditions come from.
  std::vector<std::string> condition_names;

  /// Whether each document goes between <bos> and <eos>. If not, all the text is a single document.
  bool wrapped() const { return documents_ != Documents::file; }
  Documents documents() const { return documents_; }
  bool has_prompts() const { return !prompt_sizes_.empty(); }
  bool has_conditions() const { return !condition_sizes_.empty(); }

  /// The number of documents.
  Index size() const { return wrapped() ? std::ssize(ends_) : buffer_.empty() ? 0 : 1; }

  Document operator[](Index index) const {
    if (index < 0 || index >= size()) throw InputError("no document ", index, " in a corpus of ", size());
    if (!wrapped()) return {{}, buffer_};
    const std::size_t start = index == 0 ? 0 : ends_[index - 1];
    const std::size_t prompt = start + (index < std::ssize(condition_sizes_) ? condition_sizes_[index] : 0);
    const std::size_t body = prompt + (index < std::ssize(prompt_sizes_) ? prompt_sizes_[index] : 0);
    return {text().substr(prompt, body - prompt), text().substr(body, ends_[index] - body),
            text().substr(start, prompt - start)};
  }

  /// How to cut more text of this kind: records without a prompt or a newline are as good as lines.
  Documents plain_documents() const {
    const bool are_lines = documents_ == Documents::record && prompt_sizes_.empty() &&
                           text().find('\n') == std::string_view::npos;
    return are_lines ? Documents::line : documents_;
  }

  /// All conditions, prompts and texts, with nothing between them.
  std::string_view text() const { return buffer_; }
  Index code_points() const { return count_code_points(buffer_); }

  /// The sum of size(conditions) over the documents. A split leaves them out, and so is the same without
  /// them.
  Index size_of_conditions(const auto& size) const {
    Index sum = 0;
    for (Index i = 0; i < std::ssize(condition_sizes_); ++i) sum += size((*this)[i].conditions);
    return sum;
  }

  void add(Document document) {
    make_room(buffer_, document.conditions.size() + document.prompt.size() + document.text.size());
    buffer_.append(document.conditions).append(document.prompt).append(document.text);
    if (!wrapped()) return;
    note_size(document.conditions, condition_sizes_);
    note_size(document.prompt, prompt_sizes_);
    make_room(ends_, 1);
    ends_.push_back(buffer_.size());
  }

  /// Cuts `text` into documents and adds them.
  void add_text(std::string_view text, Documents documents) {
    if (documents == Documents::file) return add({{}, text});
    if (documents == Documents::record) throw ConfigError("records are JSON, which read_corpus reads");
    std::string_view open;  // The lines so far of the current document.
    const auto close = [&] {
      if (!open.empty()) add({{}, std::exchange(open, {})});
    };
    detail::for_each_line(text, [&](std::string_view line) {
      if (detail::is_blank(line)) return close();
      open = {open.empty() ? line.data() : open.data(), line.data() + line.size()};
      if (documents == Documents::line) close();
    });
    close();
  }

  /// No text, but cut and cleaned the same way.
  Corpus empty_like() const {
    Corpus empty(documents_);
    empty.cleaning = cleaning;
    empty.edition = edition;
    empty.condition_names = condition_names;
    return empty;
  }

  /// Moves the running text from byte `start` on into a corpus of its own.
  Corpus cut_off(std::size_t start) {
    if (wrapped()) throw ConfigError("only running text can be cut at a byte");
    Corpus end = empty_like();
    end.buffer_ = buffer_.substr(start);
    buffer_.resize(start);
    return end;
  }

  /// Takes `count` bytes out of running text.
  void erase(std::size_t start, std::size_t count) {
    if (wrapped()) throw ConfigError("only running text can be cut at a byte");
    buffer_.erase(start, count);
  }

  /// Empties the corpus into `visit`, which may add to it again, and frees the memory on the way. So what is
  /// made from a corpus never stands beside all of it. Running text comes in pieces that `first_piece` cuts.
  template <class Visit>
  void drain(Visit visit, std::string_view (*first_piece)(std::string_view) = detail::first_words) {
    Corpus old = std::exchange(*this, empty_like());
    MemoryTrail text_trail(old.buffer_.data()), ends_trail(old.ends_.data());
    for (Index i = 0; i < std::ssize(old.ends_); ++i) {
      visit(old[i]);
      text_trail.discard_before(old.buffer_.data() + old.ends_[i]);
      ends_trail.discard_before(&old.ends_[i]);
    }
    for (std::string_view rest = old.text(); !wrapped() && !rest.empty();) {
      const std::string_view piece = first_piece(rest);
      visit(Document{{}, piece});
      rest.remove_prefix(piece.size());
      text_trail.discard_before(rest.data());
    }
  }

 private:
  void note_size(std::string_view part, std::vector<std::size_t>& sizes) const {
    if (part.empty()) return;
    sizes.resize(ends_.size());
    sizes.push_back(part.size());
  }

  Documents documents_;
  std::string buffer_;
  std::vector<std::size_t> ends_;          // 8 bytes a document, which is what its <bos> and <eos> will take
  std::vector<std::size_t> prompt_sizes_;  // up to the last document that has a prompt
  std::vector<std::size_t> condition_sizes_;  // likewise
};

/// Leaves the conditions that have one of these `names`, in their order.
inline void keep_conditions(Corpus& corpus, const std::vector<std::string>& names) {
  const std::vector<std::string> old_names = std::exchange(corpus.condition_names, names);
  if (!corpus.has_conditions() || old_names == names) return;
  corpus.drain([&](Document document) {
    const ConditionValues values = relabel(split_conditions(document.conditions), old_names, names);
    corpus.add({document.prompt, document.text, join_conditions(values)});
  });
}

}  // namespace tinylm
