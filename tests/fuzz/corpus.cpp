// A corpus that is read is valid UTF-8 wherever its blocks end, and can be cleaned, split and tokenized.
// The input's first byte picks the options.
#include "fuzz.hpp"
#include "tinylm/io/corpus_file.hpp"
#include "tinylm/text/bpe_trainer.hpp"
#include "tinylm/text/clean_corpus.hpp"
#include "tinylm/text/corpus_split.hpp"

namespace tinylm::fuzz {
namespace {

/// Blank lines are no part of any document, so they can move the end of a block into the text.
void check_across_blocks(const Corpus& corpus, std::string_view text, const CorpusOptions& options) {
  const std::string blank = std::string(TextReader::block_bytes - text.size() / 2 - 2, ' ') + "\n\n";
  const Corpus moved = read_corpus(write("moved", blank + std::string(text)), options);
  require(moved.size() == corpus.size() && moved.text() == corpus.text(), "a block's end changes nothing");
}

void check_tokens(std::string_view text) {
  const BpeTokenizer tokenizer = train_bpe(std::span(&text, 1), 280);
  require(tokenizer.decode(tokenizer.encode(text)) == text, "a BPE round-trips its text");
}

}  // namespace

void try_input(std::string_view input) {
  if (input.empty()) return;
  constexpr std::array encodings = {"UTF-8", "UTF-8", "GB18030", "UTF-16"};
  const unsigned choice = static_cast<unsigned char>(input[0]);
  const CorpusOptions options = {static_cast<Documents>(choice % 4), encodings[choice / 4 % 4]};
  const std::string_view text = input.substr(1);
  std::optional<Corpus> corpus = unless_refused([&] { return read_corpus(write("input", text), options); });
  if (!corpus) return;
  require(!find_invalid_utf8(corpus->text()), "a corpus is valid UTF-8");
  if (corpus->wrapped() && options.encoding == "UTF-8" && choice >= 128) {
    check_across_blocks(*corpus, text, options);
  }
  if (choice / 16 % 8 == 0) check_tokens(corpus->text());

  clean(*corpus, {{"風a", "风b"}, true, true, 1, 100, true});
  const std::size_t bytes = corpus->text().size();
  const CorpusSplit split = split_corpus(*std::move(corpus), 0.3);
  require(split.train.text().size() + split.valid.text().size() == bytes, "a split loses nothing");
  require(!find_invalid_utf8(split.train.text()) && !find_invalid_utf8(split.valid.text()),
          "cleaning and splitting keep characters whole");
}

}  // namespace tinylm::fuzz
