#include "tinylm/generate/engine/stop_strings.hpp"

#include "support.hpp"

namespace tinylm::test {
namespace {

TEST_CASE("a stop string is found across tokens and never shown") {
  StopMatcher matcher({"。\n"});
  CHECK(matcher.push("归") == "归");
  CHECK(matcher.push("舟。") == "舟");
  CHECK_FALSE(matcher.stopped());
  SUBCASE("it is completed") {
    CHECK(matcher.push("\n远").empty());
    CHECK(matcher.stopped());
    CHECK(matcher.push("山").empty());
    CHECK(matcher.finish().empty());
  }
  SUBCASE("it is not") { CHECK(matcher.push("远") == "。远"); }
  SUBCASE("the text ends first") { CHECK(matcher.finish() == "。"); }
}

TEST_CASE("the stop string that begins first wins") {
  CHECK(StopMatcher({"c", "bcd"}).push("abcde") == "a");
  CHECK(StopMatcher({}).push("abcde") == "abcde");
}

TEST_CASE("a stop string must be whole characters") {
  check_error<ConfigError>([] { return StopMatcher({"a", ""}); }, {"stop string", "empty"});
  check_error<ConfigError>([] { return StopMatcher({"\x88"}); }, {"stop string", "UTF-8"});
}

TEST_CASE("streamed text equals a search in the whole text") {
  Random random(5);
  const auto some_text = [&](Index longest) {
    const char* const characters[] = {"a", "月", "朋"};  // The last two differ only in their last byte.
    std::string text;
    for (Index i = random.below(longest); i >= 0; --i) text += characters[random.below(3)];
    return text;
  };
  for (int round = 0; round < 1000; ++round) {
    const std::vector stops{some_text(6), some_text(6)};
    StopMatcher matcher(stops);
    std::string whole, shown;
    for (int token = 0; token < 8 && !matcher.stopped(); ++token) {
      const std::string text = some_text(3);
      whole += text;
      shown += matcher.push(text);
      REQUIRE_FALSE(find_invalid_utf8(shown));
      REQUIRE(matcher.stopped() ==
              (std::min(whole.find(stops[0]), whole.find(stops[1])) != std::string::npos));
    }
    REQUIRE(shown + matcher.finish() ==
            whole.substr(0, std::min(whole.find(stops[0]), whole.find(stops[1]))));
  }
}

}  // namespace
}  // namespace tinylm::test
