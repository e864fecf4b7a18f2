// One step off the usual path, the programs still lose nothing and read what was meant.
#include "shell.hpp"

namespace tinylm::test::safe_defaults {

TEST_CASE_FIXTURE(Shell,
                  "defaults: no program replaces a model's file or its input, nor another file unasked") {
  const std::string fingerprint = train("--out m --steps 2")["fingerprint"];
  const std::string learn = "tinylm-tokenize train poems.txt --vocab-size 300 --out ";
  const std::string draw = "tinylm-inspect m --attention 風 --out ";
  REQUIRE(run("ln -s m link && ln -s m/config.json alias.json") == 0);
  for (const std::string& program : {learn, draw}) {
    for (const char* target : {"m/tokenizer.json", "link/model.safetensors", "m/loss.svg", "alias.json"})
      check_fails(program + target + " --overwrite", {"choose another --out"});
    write("mine", "notes");
    check_fails(program + "mine", {"already exists", "--overwrite"});
    CHECK(contents(path / "mine") == "notes");
    CHECK(run(program + "mine --overwrite") == 0);
  }
  check_fails(learn + "./poems.txt --overwrite", {"input poems.txt"});
  check_fails("tinylm-convert m --weights int8 --out link --overwrite", {"replace the input"});
  check_fails("tinylm-train m/log.csv --field step --out m --overwrite", {"replace the input"});
  check_fails("tinylm-train poems.txt --from m --out m --overwrite --valid-fraction 0", {"another --out"});
  json("tinylm-convert m --format transformers --out export");
  check_fails("tinylm-train poems.txt --from export --out export --overwrite",
              {"Hugging Face", "another --out"});
  CHECK(json("tinylm-inspect m")["fingerprint"] == fingerprint);
}

TEST_CASE_FIXTURE(Shell,
                  "defaults: a fine-tune in place that only does harm leaves the weights as they were") {
  const nlohmann::json before = train("--out m --steps 100");
  const nlohmann::json after = json(
      "sed s/風/雨/ poems.txt | tinylm-train - --valid poems.txt --from m --out m --overwrite --steps 3 --lr "
      "5");
  CHECK((after["best_step"] == 0 && after["fingerprint"] == before["fingerprint"]));
  CHECK(contents(path / "out").contains("starting weights"));
}

TEST_CASE_FIXTURE(Shell, "defaults: validation text in the corpus's folder is not trained on") {
  REQUIRE(run("mkdir data && cp poems.txt data && head -5 poems.txt | tr -d 。 >data/valid.txt") == 0);
  const std::string flags = message(small, "--steps 2 --overwrite --out data/m --valid data/valid.txt");
  const nlohmann::json alone = json("tinylm-train data/poems.txt" + flags)["fingerprint"];
  CHECK(json("tinylm-train data/*.txt" + flags)["fingerprint"] == alone);
  CHECK(json("tinylm-train data" + flags)["fingerprint"] == alone);
  CHECK(contents(path / "err").contains("skipped 1 as validation text: data/valid.txt"));
}

TEST_CASE_FIXTURE(Shell, "defaults: markers in a corpus are control tokens, and in a prompt they are text") {
  std::string text;
  for (int i = 0; i < 60; ++i) text += "ab cd<eos>";
  write("poems.txt", text);
  train("--out m --steps 150");
  const nlohmann::json sample = json("tinylm-generate m --prompt ab --temperature 0")["samples"][0];
  CHECK((sample["text"] == " cd" && sample["finish_reason"] == "stop"));
  CHECK(json("tinylm-generate m --prompt '<eos>' --max-tokens 1")["prompt_tokens"] == 5);
  CHECK(json("tinylm-eval m poems.txt")["tokens"] == 6 * 60 - 1);
  CHECK(json("tinylm-eval m poems.txt --no-parse-special")["tokens"] == 10 * 60 - 1);
}

TEST_CASE_FIXTURE(Shell, "defaults: a prompt file is read as a corpus is") {
  train("--out text --steps 2");
  train("--out lines --steps 2 --documents line --valid poems.txt");
  const auto prompt_tokens = [&](const char* model, const char* bytes) {
    write("prompt.txt", bytes);
    return json(message("tinylm-generate --max-tokens 1 --prompt-file prompt.txt ", model))["prompt_tokens"];
  };
  CHECK(prompt_tokens("text", "\uFEFF風\r\n月\r") == 4);
  CHECK(prompt_tokens("lines", "風月\r\n") == 3);
  write("prompt.txt", std::string("a\0b\0", 4));
  check_fails("tinylm-generate text --prompt-file prompt.txt", {"NUL", "--encoding"});
}

TEST_CASE_FIXTURE(Shell, "defaults: a flag's value is taken as typed") {
  write("[a,b].txt", "x[y]{}%%[[zz]]x[y]{}%%[[zz]]x[y]{}%%[[zz]]\n");
  json(message("tinylm-train [a,b].txt --valid-fraction 0 --steps 0200 --out m", small));
  const std::string generate = "tinylm-generate m --temperature 0 --max-tokens 14 ";
  CHECK(json(generate + "--prompt x --seed 010")["seed"] == 10);
  CHECK(json(generate + "--prompt=[[zz]]")["prompt_tokens"] == 6);
  for (const auto& [stop, text] :
       {std::pair{"[y]", ""}, {"{}", "[y]"}, {"%%", "[y]{}"}, {"[[zz]]", "[y]{}%%"}})
    CHECK(json(message(generate, "--prompt x --stop '", stop, "'"))["samples"][0]["text"] == text);
  check_fails(generate + "--seed 0x10", {"--seed", "0x10"});
}

TEST_CASE_FIXTURE(Shell, "defaults: generation stops at the first failed write") {
  train("--out m --steps 2");
  check_fails("timeout 60 tinylm-generate m --slide --max-tokens 2000000000 >/dev/full", {"cannot write"});
}

TEST_CASE_FIXTURE(Shell, "defaults: time asleep does not count against --seconds") {
  // The clock runs from the start, and the corpus arrives only after a sleep that is longer than the budget.
  REQUIRE(
      run(message(
          "mkfifo pipe; tinylm-train pipe --seconds 4 --out m --json", small,
          "& exec 3>pipe; kill -STOP $!; sleep 4.5; kill -CONT $!; cat poems.txt >&3; exec 3>&-; wait $!")) ==
      0);
  const std::string out = contents(path / "out");
  CHECK(nlohmann::json::parse(out.substr(out.rfind("\n{")))["steps"] > 1);
}

}  // namespace tinylm::test::safe_defaults
