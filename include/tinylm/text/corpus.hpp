// Training text, cut into documents, and its division into a training and a validation part.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tinylm/core/error.hpp"
#include "tinylm/core/numbers.hpp"
#include "tinylm/core/random.hpp"
#include "tinylm/text/unicode_classes.hpp"
#include "tinylm/text/utf8.hpp"

namespace tinylm {

/// What counts as one document of plain text.
enum class Documents {
  file,       ///< Everything, as one stream in which line ends are text like any other.
  line,       ///< Each line that is not blank, without its line end.
  paragraph,  ///< Each run of lines between blank lines, without its last line end.
  record      ///< Each object of a JSON or JSON Lines file.
};

/// The model reads `prompt`, which is usually empty, and learns to write `text`.
struct Document {
  std::string_view prompt, text;
};

namespace detail {

/// Whether `text` holds only Unicode white space, such as the ideographic space that indents Chinese.
inline bool is_blank(std::string_view text) {
  const UnicodeClasses& classes = UnicodeClasses::table();
  for (auto next = text.begin(); next != text.end();) {
    if (find_invalid_utf8(std::string_view(next, text.end()).substr(0, 4)) == 0) return false;
    if ((classes[utf8::unchecked::next(next)] & UnicodeClasses::space) == 0) return false;
  }
  return true;
}

/// Calls `visit` with each line, without its LF, CR LF or lone CR.
template <class Visit>
void for_each_line(std::string_view text, Visit visit) {
  while (!text.empty()) {
    const auto end =
        std::find_if(text.begin(), text.end(), [](char byte) { return byte == '\n' || byte == '\r'; });
    const std::string_view line(text.begin(), end);
    visit(line);
    text.remove_prefix(line.size());
    if (text.starts_with('\r')) text.remove_prefix(1);
    if (text.starts_with('\n')) text.remove_prefix(1);
  }
}

}  // namespace detail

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

  /// Whether each document goes between <bos> and <eos>. If not, all the text is a single document.
  bool wrapped() const { return documents_ != Documents::file; }
  Documents documents() const { return documents_; }

  /// The number of documents.
  Index size() const { return wrapped() ? std::ssize(places_) : buffer_.empty() ? 0 : 1; }

  Document operator[](Index index) const {
    if (index < 0 || index >= size()) throw InputError("no document ", index, " in a corpus of ", size());
    if (!wrapped()) return {{}, buffer_};
    const auto [prompt, body, end] = places_[index];
    return {text().substr(prompt, body - prompt), text().substr(body, end - body)};
  }

  /// All prompts and texts, with nothing between them.
  std::string_view text() const { return buffer_; }
  Index code_points() const { return count_code_points(buffer_); }

  void add(Document document) {
    const std::size_t start = buffer_.size();
    buffer_.append(document.prompt).append(document.text);
    if (wrapped()) places_.push_back({start, start + document.prompt.size(), buffer_.size()});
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

 private:
  struct Place {
    std::size_t prompt, text, end;
  };

  Documents documents_;
  std::string buffer_;
  std::vector<Place> places_;
};

struct CorpusSplit {
  Corpus train, valid;
  bool is_held_out = false;  ///< Whether `valid` was cut from the corpus rather than given.
};

namespace detail {

/// How many of `count` items to hold out: the nearest number that leaves something on each side.
inline Index held_out_count(Index count, double fraction) {
  return count < 2 ? 0 : std::clamp<Index>(std::llround(static_cast<double>(count) * fraction), 1, count - 1);
}

inline CorpusSplit split_stream(const Corpus& corpus, double fraction) {
  const std::string_view text = corpus.text();
  std::size_t cut = text.size();
  for (Index left = held_out_count(corpus.code_points(), fraction); left > 0;) {
    left -= count_code_points(text.substr(--cut, 1));
  }
  return {Corpus::from_text(std::string(text.substr(0, cut))),
          Corpus::from_text(std::string(text.substr(cut)))};
}

inline CorpusSplit split_documents(const Corpus& corpus, double fraction) {
  // Copies get one number, so that no validation document was also trained on.
  std::unordered_map<std::string_view, Index> numbers(corpus.size());
  std::vector<Index> number_of(corpus.size());
  for (Index i = 0; i < corpus.size(); ++i) {
    const auto [prompt, text] = corpus[i];
    const std::string_view whole(prompt.data(), prompt.size() + text.size());
    number_of[i] = numbers.try_emplace(whole, std::ssize(numbers)).first->second;
  }

  // One from each of equal stretches, since corpora are often sorted by author or date. A random one,
  // since a fixed stride could fall in step with a pattern such as title, verse, title, verse.
  const Index distinct = std::ssize(numbers);
  const Index stretches = held_out_count(distinct, fraction);
  std::vector<bool> held_out(distinct);
  Random random(0);
  for (Index stretch = 0; stretch < stretches; ++stretch) {
    const Index begin = stretch * distinct / stretches;
    const Index end = (stretch + 1) * distinct / stretches;
    held_out[begin + random.below(end - begin)] = true;
  }

  CorpusSplit split{Corpus(corpus.documents()), Corpus(corpus.documents())};
  for (Index i = 0; i < corpus.size(); ++i)
    (held_out[number_of[i]] ? split.valid : split.train).add(corpus[i]);
  return split;
}

}  // namespace detail

/// Holds out the end of unwrapped text, or whole documents from all over a wrapped corpus.
/// The same corpus always gives the same split.
inline CorpusSplit split_corpus(Corpus corpus, double valid_fraction) {
  if (!is_finite(valid_fraction) || valid_fraction < 0 || valid_fraction >= 1) {
    throw ConfigError("valid_fraction must be at least 0 and below 1, not ", valid_fraction);
  }
  const Documents documents = corpus.documents();
  if (valid_fraction == 0) return {std::move(corpus), Corpus(documents)};
  return corpus.wrapped() ? detail::split_documents(corpus, valid_fraction)
                          : detail::split_stream(corpus, valid_fraction);
}

}  // namespace tinylm
