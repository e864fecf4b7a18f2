// UTF-8 and the character tokenizer.
#include <string>
#include <vector>

#include "support.hpp"
#include "tinylm/text/char_tokenizer.hpp"
#include "tinylm/text/utf8.hpp"

namespace tinylm::test {
namespace {

using Ids = std::vector<TokenId>;

std::string streamed(std::string_view bytes, std::size_t chunk_size) {
  Utf8Stream stream;
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += chunk_size) {
    const std::string chunk = stream.push(bytes.substr(at, chunk_size));
    CHECK(!find_invalid_utf8(chunk));
    text += chunk;
  }
  return text + stream.finish();
}

TEST_CASE("invalid UTF-8 is found by its offset, and valid UTF-8 is counted") {
  CHECK(!find_invalid_utf8("a月🌙"));
  CHECK(count_code_points("a月🌙") == 3);
  for (const char* bad : {"\xE6\x9C", "\xFF", "\x80", "\xC0\x80", "\xED\xA0\x80", "\xF4\x90\x80\x80"}) {
    CHECK(find_invalid_utf8(std::string("月") + bad) == 3);
  }
}

TEST_CASE("a stream holds bytes until their character is whole") {
  Utf8Stream stream;
  CHECK(stream.push("\xE6").empty());
  CHECK(stream.push("\x9C").empty());
  CHECK(stream.push("\x88\xF0\x9F") == "月");
  CHECK(stream.finish() == "\uFFFD");
  CHECK(stream.finish().empty());
  CHECK(stream.push("\xFF") == "\uFFFD");
  CHECK(streamed("\xE6\x9Cx\xED\xA0\xF0\x9F\x8C", 1) == "\uFFFDx\uFFFD\uFFFD\uFFFD");
}

TEST_CASE("a stream's text does not depend on where the chunks are cut") {
  constexpr std::string_view alphabet = "a\x80\x8F\x90\xA0\xBF\xC0\xC2\xE0\xE6\xED\xF0\xF4\xFF";
  Random random(1);
  std::string bytes;
  while (bytes.size() < 2000) bytes += alphabet[random.below(std::ssize(alphabet))];
  for (const std::size_t chunk_size : {1, 2, 3, 7}) {
    CHECK(streamed(bytes, chunk_size) == streamed(bytes, bytes.size()));
  }
}

TEST_CASE("characters are numbered by code point, and extending keeps their ids") {
  const CharTokenizer tokenizer("🌙月b月\n");
  CHECK(tokenizer.size() == 8);
  CHECK(tokenizer.encode("\nb月🌙") == Ids{4, 5, 6, 7});
  CHECK(tokenizer.extended("月山a").encode("\nb月🌙a山") == Ids{4, 5, 6, 7, 8, 9});
  CHECK(tokenizer.decode(Ids{1, 7, 3, 6, 2}) == "🌙月");
  for (const TokenId outside : {-1, 8}) {
    check_error<InputError>([&] { tokenizer.decode(Ids{outside}); }, {"outside the vocabulary of 8"});
  }
}

TEST_CASE("unknown characters are named with their positions") {
  const CharTokenizer tokenizer("風過寒江月滿樓。");
  Ids ids{CharTokenizer::bos_id};
  check_error<InputError>([&] { tokenizer.append_ids("风过月𠮷🌙\t", {}, ids); },
                          {"'风' (U+98CE) at position 1", "'𠮷' (U+20BB7) at position 4",
                           "'🌙' (U+1F319) at position 5", ", U+0009 at position 6", "traditional"});
  CHECK(ids == Ids{CharTokenizer::bos_id});
  check_error<InputError>([&] { tokenizer.encode("aabcdefghijk"); },
                          {"'h' (U+0068) at position 9 and 3 more"});
  CHECK(tokenizer.encode("𠮷。", {.allow_unknown = true}) == Ids{CharTokenizer::unk_id, 4});
}

TEST_CASE("a character vocabulary refuses invalid UTF-8") {
  check_error<InputError>([] { CharTokenizer("ab\xE6\x9C"); }, {"UTF-8", "byte 2"});
  check_error<InputError>([] { CharTokenizer("a").encode("a\xFF", {.allow_unknown = true}); }, {"byte 1"});
}

TEST_CASE("the name of a special token is text unless parsing is asked for") {
  const CharTokenizer tokenizer("<eos>");
  CHECK(tokenizer.encode("<eos>") == Ids{4, 6, 7, 8, 5});
  CHECK(tokenizer.encode("e<unk><eos>", {.parse_special = true}) == Ids{6, 3, 2});
  CHECK(tokenizer.find_special("<bos>") == CharTokenizer::bos_id);
  CHECK(!tokenizer.find_special("e"));
}

}  // namespace
}  // namespace tinylm::test
