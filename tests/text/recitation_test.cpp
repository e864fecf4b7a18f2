#include "tinylm/text/recitation.hpp"

#include "support.hpp"

namespace tinylm::test::recitation {

Recitation recited(const std::vector<Document>& samples, const std::string& corpus) {
  return check_recitation(samples, Corpus::from_text(corpus, Documents::line));
}

TEST_CASE("recitation counts copied lines, and finds the longest copied span") {
  const std::string corpus = "白日依山尽，黄河入海流。\n欲穷千里目，更上一层楼。\nto be, or not\n";
  const Recitation some =
      recited({{"", "明月依山尽，黄河入海流。欲穷千里目！"}, {"", "to be, or\n \n\nto be, so"}}, corpus);
  CHECK((some.lines == 5 && some.copied_lines == 3 && some.copied_share() == 0.6));
  CHECK(some.longest_span == "依山尽，黄河入海流。");  // and not on into the next document
  CHECK(recited({{"", "白日"}, {"", "依山尽"}}, corpus).longest_span == "依山尽");
  CHECK(recited({}, corpus).copied_share() == 0);
  check_error<InputError>([&] { recited({{"", "月"}, {"", "\xE6"}}, corpus); }, {"sample 2", "UTF-8"});
}

TEST_CASE("a prompt is not recitation, but a line that it begins is judged whole") {
  const Recitation found = recited({{"白日依山尽，黄河", "入海流。"}, {"白日依山尽，长江", "入海流。"}},
                                   "白日依山尽，黄河入海流。");
  CHECK((found.lines == 2 && found.copied_lines == 1));
  CHECK(found.longest_span == "入海流。");
}

TEST_CASE("the suffix automaton agrees with a plain search") {
  Random random(1);
  const auto random_text = [&](Index letters) {
    std::u32string text(random.below(40), U'a');
    for (char32_t& character : text) character = U"a月𠮷b"[random.below(letters)];
    return text;
  };
  for (int trial = 0; trial < 400; ++trial) {
    const std::u32string text = random_text(1 + trial % 4), first = random_text(2),
                         second = random_text(1 + trial % 3);
    detail::SuffixAutomaton automaton(text);
    automaton.scan(to_utf8(first));
    automaton.scan(to_utf8(second));
    std::vector<Index> expected;
    for (Index end = 1; end <= std::ssize(text); ++end) {
      std::u32string span = text.substr(0, end);
      while (first.find(span) == std::u32string::npos && second.find(span) == std::u32string::npos)
        span.erase(0, 1);
      expected.push_back(std::ssize(span));
    }
    CHECK(automaton.match_lengths() == expected);
  }
}

TEST_CASE("recitation takes one repeated character, where a search from each place would never end") {
  const std::string sample(100'000, 'a');
  CHECK(recited({{"", sample}}, std::string(400'000, 'a')).longest_span.size() == sample.size());
}

}  // namespace tinylm::test::recitation
