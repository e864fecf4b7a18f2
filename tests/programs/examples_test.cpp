// The short examples, run as their first lines say.
#include "shell.hpp"

namespace tinylm::test::examples {

double number_after(const std::string& text, const std::string& words) {
  REQUIRE(text.contains(words));
  return std::stod(text.substr(text.find(words) + words.size()));
}

TEST_CASE_FIXTURE(Shell, "examples: a block of one's own is killed and resumed to the same weights") {
  REQUIRE(run("for i in $(seq 400); do echo $i 風過寒江; done >poems.txt") == 0);
  REQUIRE_MESSAGE(run("own_block poems.txt straight 60") == 0, contents(path / "err"));
  const std::string unbroken = contents(path / "out");
  CHECK(number_after(unbroken, "loss of ") < 1.5);
  // Seven renames make the record, the first model and the first checkpoint.
  CHECK(run(strace +
            "-o trace -e inject=/^rename:when=8:signal=KILL own_block poems.txt broken 60; exit $?") == 137);
  REQUIRE(run("own_block poems.txt broken 60") == 0);
  CHECK(number_after(contents(path / "out"), "from step ") == 25);
  CHECK((contents(path / "broken/model.safetensors") == contents(path / "straight/model.safetensors")));
  check_fails("tinylm-generate straight", {"shift_block"});
}

TEST_CASE_FIXTURE(Shell, "examples: a classifier learns from nothing, and on a frozen model") {
  Random random(1);
  const std::vector<std::string> words = {"風", "過", "寒", "江", "月", "滿"};
  for (const char* name : {"train.tsv", "test.tsv"}) {
    std::string lines;
    for (int i = 0; i < 200; ++i) {
      std::string text;
      for (int word = 0; word < 4; ++word) text += words[random.below(6)] + " ";
      lines += message(text.find("月") == text.npos ? "dark\t" : "moonlit\t", text, "\n");
    }
    write(name, lines);
  }
  REQUIRE(run("classifier train.tsv test.tsv") == 0);
  CHECK(number_after(contents(path / "out"), "accuracy ") > 0.95);
  json(message("tinylm-train train.tsv --read-as text --out m --steps 1", small));
  json("tinylm-convert m --format transformers --out published");
  REQUIRE(run("classifier train.tsv test.tsv published") == 0);
  CHECK(number_after(contents(path / "out"), "accuracy ") > 0.9);
}

TEST_CASE_FIXTURE(Shell, "examples: a loop written by hand learns its text") {
  REQUIRE(run("training_loop poems.txt") == 0);
  CHECK(number_after(contents(path / "out"), "step 300 loss ") < 0.05);
  CHECK(contents(path / "out").contains("風過寒江月滿樓。"));
}

}  // namespace tinylm::test::examples
