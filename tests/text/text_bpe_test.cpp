// Byte-level BPE: the pieces, the merge rule and training.
#include <algorithm>
#include <future>
#include <string>
#include <vector>

#include "support.hpp"
#include "tinylm/text/bpe_trainer.hpp"

namespace tinylm::test {
namespace {

using Ids = std::vector<TokenId>;

BpeTokenizer trained_on(std::string_view text, Index vocab_size) { return train_bpe({&text, 1}, vocab_size); }

std::string repeated(std::string_view unit, Index count) {
  std::string text;
  for (Index i = 0; i < count; ++i) text += unit;
  return text;
}

std::string random_text(Random& random, std::string_view alphabet, Index size) {
  std::string text;
  while (std::ssize(text) < size) text += alphabet[random.below(std::ssize(alphabet))];
  return text;
}

std::string pieces(PreTokenizer pre_tokenizer, std::string_view text) {
  std::string joined;
  pre_tokenizer.split(text, [&](std::string_view piece) { joined.append(piece) += '|'; });
  return joined;
}

/// The merge rule word for word, in cubic time.
Ids merged_by_the_book(const BpeDefinition& bpe, std::string_view piece) {
  const auto id_of = [&](const std::string& bytes) {
    return static_cast<TokenId>(std::ranges::find(bpe.tokens, bytes) - bpe.tokens.begin());
  };
  Ids row;
  for (const char byte : piece) row.push_back(id_of({byte}));
  for (auto merge = bpe.merges.begin(); merge != bpe.merges.end();) {
    const auto at =
        std::ranges::adjacent_find(row, [&](TokenId a, TokenId b) { return Merge{a, b} == *merge; });
    if (at == row.end()) {
      ++merge;
      continue;
    }
    *at = id_of(bpe.tokens[merge->left] + bpe.tokens[merge->right]);
    row.erase(at + 1);
    merge = bpe.merges.begin();
  }
  return row;
}

TEST_CASE("each pattern cuts its own pieces") {
  constexpr std::string_view text = "WE'VE it's  1234!\n\n (月) ";
  CHECK(pieces({SplitPattern::gpt2}, text) == "WE|'|VE| it|'s| | 1234|!|\n\n| (|月|)| |");
  CHECK(pieces({SplitPattern::gpt2, true}, text) == "WE|'|VE| it|'s|  |1|2|3|4|!|\n\n| (|月|)| |");
  CHECK(pieces({SplitPattern::llama3}, text) == "WE|'VE| it|'s| | |123|4|!\n\n| (|月|)| |");
  CHECK(pieces({SplitPattern::qwen}, text) == "WE|'VE| it|'s| | |1|2|3|4|!\n\n| (|月|)| |");
}

TEST_CASE("long pieces follow the merge rule, in whatever order the merges are listed") {
  Random random(1);
  for (int trial = 0; trial < 30; ++trial) {
    const std::string_view alphabet = trial % 2 == 0 ? "ab" : "aaaaaaaaaaabc";
    BpeDefinition bpe = trained_on(random_text(random, alphabet, 1000), 300).definition();
    if (trial % 3 != 0) random.shuffle(std::span(bpe.merges));
    const std::string piece = random_text(random, alphabet, 1 + random.below(450));
    CHECK(BpeTokenizer(bpe).encode(piece) == merged_by_the_book(bpe, piece));
  }
}

TEST_CASE("starting from whole characters gives what starting from bytes does") {
  // These letters share their first and last bytes, so merges across them compete with merges inside them.
  const std::vector<std::string_view> letters = {"一", "丁", "不", "什", "仁", "刀",
                                                 "刁", "月", "À",  "Á",  "a"};
  Random random(5);
  const auto random_word = [&](Index length) {
    std::string word;
    for (Index i = 0; i < length; ++i) word += letters[random.below(1 + random.below(std::ssize(letters)))];
    return word;
  };
  for (int trial = 0; trial < 200; ++trial) {
    BpeDefinition bpe = trained_on(random_word(100), 290).definition();
    const auto any_merge = [&] { return bpe.merges.begin() + random.below(std::ssize(bpe.merges)); };
    for (int swap = 0; swap < trial % 8; ++swap) std::iter_swap(any_merge(), any_merge());
    const std::string piece = random_word(60);
    CHECK(BpeTokenizer(bpe).encode(piece) == merged_by_the_book(bpe, piece));
  }
}

TEST_CASE("the last byte of a long piece can change its first token") {
  // Each merge outranks the one to its left, so pairs form from the right end.
  BpeDefinition bpe;
  std::string piece;
  for (int byte = 'a'; byte <= 'z'; ++byte) bpe.tokens.emplace_back(1, static_cast<char>(byte));
  for (TokenId step = 1; step <= 11; step += 2) {  // 156 letters in which no pair repeats
    for (TokenId i = 0; i < 26; ++i) piece += bpe.tokens[i * step % 26];
  }
  for (std::size_t i = piece.size() - 1; i > 0; --i) {
    bpe.merges.push_back({piece[i - 1] - 'a', piece[i] - 'a'});
    bpe.tokens.push_back(piece.substr(i - 1, 2));
  }
  const BpeTokenizer tokenizer(bpe);
  const std::string shorter = piece.substr(0, piece.size() - 1);
  CHECK(tokenizer.encode(piece) == merged_by_the_book(bpe, piece));
  CHECK(tokenizer.encode(shorter) == merged_by_the_book(bpe, shorter));
  CHECK(tokenizer.encode(piece)[0] != tokenizer.encode(shorter)[0]);
}

TEST_CASE("a token that the merges cannot build is emitted only under ignore_merges") {
  BpeDefinition bpe;
  bpe.tokens = {"a", "b", "ab"};
  CHECK(BpeTokenizer(bpe).encode("ab\nab") == Ids{0, 1, 0, 1});
  bpe.ignore_merges = true;
  CHECK(BpeTokenizer(bpe).encode("ab\nab") == Ids{2, 2});
}

TEST_CASE("the neighbours of a byte that has no token merge") {
  BpeDefinition bpe;
  bpe.tokens = {"a", "b", "ab"};
  bpe.merges = {{0, 1}};
  CHECK(BpeTokenizer(bpe).encode("axxbba") == Ids{2, 1, 0});
}

TEST_CASE("any bytes round-trip") {
  Random random(2);
  std::string bytes = "\xEF\xBB\xBF<eos>\r\n";
  while (bytes.size() < 20'000) bytes += static_cast<char>(random.below(256));
  bytes += "\xE6\x9C";
  const BpeTokenizer tokenizer = trained_on(bytes, 500);
  CHECK(tokenizer.size() == 500);
  CHECK(tokenizer.decode(tokenizer.encode(bytes)) == bytes);
}

TEST_CASE("long runs round-trip on a worker thread") {
  for (const std::string& run :
       {repeated("山水", 150'000), repeated("\n", 300'000), repeated("7", 300'000)}) {
    const auto round_trip = [&] {
      const BpeTokenizer tokenizer = trained_on(std::string_view(run).substr(0, 60'000), 900);
      const Ids ids = tokenizer.encode(run);
      return ids.size() < 100 && tokenizer.decode(ids) == run;
    };
    CHECK(std::async(std::launch::async, round_trip).get());
  }
}

TEST_CASE("threads share a tokenizer") {
  Random random(3);
  const std::string text = random_text(random, "abc  ", 20'000);
  const BpeTokenizer tokenizer = trained_on(text, 400);
  const Ids expected = BpeTokenizer(tokenizer).encode(text);
  auto other = std::async(std::launch::async, [&] { return tokenizer.encode(text); });
  CHECK(tokenizer.encode(text) == expected);
  CHECK(other.get() == expected);
}

TEST_CASE("tokens streamed one at a time keep their spaces") {
  const BpeTokenizer tokenizer = trained_on("cold river", 900);
  const Ids ids = tokenizer.encode("cold river");
  REQUIRE(ids.size() == 2);
  Utf8Stream stream;
  CHECK(stream.push(tokenizer.token_bytes(ids[0])) == "cold");
  CHECK(stream.push(tokenizer.token_bytes(ids[1])) == " river");
}

TEST_CASE("training stops when the pairs run out, and refuses too small a vocabulary") {
  CHECK(trained_on("月月", 900).size() == 259 + 3);
  CHECK(trained_on("", 900).size() == 259);
  CHECK(trained_on("abc", 259).find_special("<eos>") == 2);
  check_error<ConfigError>([] { trained_on("abc", 258); }, {"at least 259", "258"});
}

TEST_CASE("training never merges across texts") {
  const std::vector<std::string_view> texts = {"a", "b", "a", "b"};
  CHECK(train_bpe(texts, 900).size() == 259);
}

TEST_CASE("ids go past 65535") {
  Random random(4);
  const std::string text = random_text(random, "abcdefghijklmnopqrstuvwxyz  ", 200'000);
  const BpeTokenizer tokenizer = trained_on(text, 66'000);
  const Ids ids = tokenizer.encode(text);
  CHECK(std::ranges::max(ids) == 65'999);
  CHECK(tokenizer.decode(ids) == text);
}

#ifdef TINYLM_WITH_UTF8PROC
TEST_CASE("NFC composes, stays at Unicode 9 and orders a long run of marks") {
  CHECK(to_nfc("cafe\u0301 \u212B \u1100\u1161\u11A8") == "caf\u00E9 \u00C5 \uAC01");
  CHECK(to_nfc("a\u1DF6\u0323") == "a\u1DF6\u0323");
  CHECK(to_nfc(repeated("\u0F73", 100'000)) == repeated("\u0F71", 100'000) + repeated("\u0F72", 100'000));
}
#endif

}  // namespace
}  // namespace tinylm::test
