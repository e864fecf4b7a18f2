// The programs, run as a user runs them.
#include "shell.hpp"
#include "verse_rules.hpp"

namespace tinylm::test::programs {

TEST_CASE_FIXTURE(Shell, "programs: train, evaluate, convert and generate") {
  const nlohmann::json trained = train("--valid poems.txt --out model --steps 200 --precision f32");
  CHECK(trained["steps"] == 200);
  CHECK(trained["best_valid_loss"] < trained["baseline_loss"].get<double>() / 4);
  const nlohmann::json scored = json("tinylm-eval model poems.txt");
  CHECK(scored["loss"] == trained["best_valid_loss"]);
  CHECK(scored["tokens"] == 539);
  CHECK(scored["nats_per_char"].get<double>() * 540 == doctest::Approx(scored["loss"].get<double>() * 539));

  CHECK(json("tinylm-convert model --weights int8 --out narrow")["bytes"] <
        file_size(path / "model/model.safetensors"));
  for (const char* flags : {"model", "model --no-cache", "model --weights bf16", "narrow"}) {
    CHECK(run(message("tinylm-generate --prompt 風過 --temperature 0 --stop 。 ", flags)) == 0);
    CHECK(contents(path / "out") == "風過寒江月滿樓\n");
  }
  const nlohmann::json samples = json("tinylm-generate model --count 3 --temperature 5 --context 40");
  CHECK(samples["samples"][0]["ids"].size() == 39);
  CHECK(samples["samples"][0] != samples["samples"][1]);
  CHECK(json(message("tinylm-generate model --count 3 --temperature 5 --context 40 --seed ",
                     samples["seed"]))["samples"] == samples["samples"]);

  check_fails("tinylm-generate model --prompt 风过", {"风", "traditional"});
  check_fails("tinylm-generate model --prompt 月月月月月月月月月月月月月月月月月", {"17", "16"});
  check_fails("tinylm-generate model --temperature -1", {"temperature"});
  check_fails("tinylm-generate model --seed -1", {"--seed"});
  check_fails("tinylm-generate nowhere", {"nowhere"});
  check_fails("tinylm-convert model --out narrow", {"--overwrite"});
}

TEST_CASE_FIXTURE(Shell, "programs: a byte-order mark and CRLF give the same weights") {
  train("--out clean --steps 5 --dropout 0.1");
  CHECK(run("(printf '\\357\\273\\277'; sed 's/$/\\r/' poems.txt) > windows && mv windows poems.txt") == 0);
  train("--out windows --steps 5 --dropout 0.1");
  CHECK(contents(path / "clean/model.safetensors") == contents(path / "windows/model.safetensors"));
}

TEST_CASE_FIXTURE(Shell, "programs: the printed flags repeat a run") {
  const nlohmann::json first =
      json("tinylm-train poems.txt --out first --steps 20 --context 16 --seed 3 --lr 1e-4");
  json("tinylm-train poems.txt --out second --context 16 --seed 3 --lr 1e-4 " +
       first["flags"].get<std::string>());
  CHECK(contents(path / "first/model.safetensors") == contents(path / "second/model.safetensors"));
}

TEST_CASE_FIXTURE(Shell, "programs: titles, poets, tunes and couplets") {
  std::string table = "title,author,rhythmic,text\n";
  for (int i = 0; i < 8; ++i) table += message("江山,白,,", verse::characters, "\n,,江城,明月楼，一舟。\n");
  write("poems.csv", table);
  const std::string train =
      "tinylm-train poems.csv --valid poems.csv --out model --steps 20 --width 16 --heads 2 --condition "
      "title,author,rhythmic,mood";
  json(train);
  CHECK(contents(path / "err").contains("no record has the field 'mood'"));
  const double loss = json(train + " --resume")["best_valid_loss"];
  CHECK(json("tinylm-eval model poems.csv")["loss"].get<double>() == doctest::Approx(loss).epsilon(0.02));

  const std::string titled =
      "tinylm-generate model --form 七绝 --title 江山 --author 白 --best-of 4 --seed 1";
  const std::string poem = json(titled)["samples"][0]["text"];
  CHECK(verse::fault_of(poem) == "");
  REQUIRE(run(titled) == 0);
  CHECK(contents(path / "out") == message("《江山》拟白\n", poem.substr(0, 24), '\n', poem.substr(24, 24),
                                          '\n', poem.substr(48, 24), '\n', poem.substr(72), '\n'));
  CHECK(verse::lines_of(json("tinylm-generate model --tune 江城")["samples"][0]["text"]).at(1).size() == 2);
  CHECK(json("tinylm-generate model --form 对联 --prompt 明月")["samples"][0]["text"]
            .get<std::string>()
            .size() == 6);
  check_fails("tinylm-generate model --tune 江", {"nearest", "江城"});
  check_fails("tinylm-generate model --condition mood=白", {"never learned", "--condition"});
  check_fails("tinylm-generate model --best-of 4", {"--form"});
}

TEST_CASE_FIXTURE(Shell, "programs: poems in form, and the recitation check") {
  write("verse.txt",
        message("白日依山盡，黃河入海流。欲窮千里目，更上一層樓。\n", contents(path / "poems.txt")));
  json(
      "tinylm-train verse.txt --valid verse.txt --out model --documents line --steps 100 --width 16 --heads "
      "2 --context 40");
  const nlohmann::json poems = json(
      "tinylm-generate model --form qijue --acrostic 白黃 --free-tones --rhyme --prompt '白 日 ' --count 3 "
      "--seed 1");
  CHECK(poems["samples"].size() == 3);
  for (const nlohmann::json& sample : poems["samples"]) {
    const std::string text = "白日" + sample["text"].get<std::string>();
    CHECK((text.size() == 32 * 3 && text.find("，黃") == 7 * 3 && text.ends_with("。")));
    CHECK(sample["finish_reason"] == "stop");
  }
  check_fails("tinylm-generate model --form qilv --free-tones", {"64", "39"});
  check_fails("tinylm-generate model --form sonnet", {"--form", "wujue"});
  check_fails("tinylm-generate model --recitation missing.txt", {"missing.txt"});

  const std::string copy = "tinylm-generate model --prompt 風過 --temperature 0 --recitation ";
  const nlohmann::json recited = json(copy + "verse.txt")["recitation"];
  CHECK((recited["copied_share"] == 1 && recited["longest_span"] == "寒江月滿樓。"));
  write("other.txt", "江月何年初照人。\n");
  const nlohmann::json composed = json(copy + "other.txt")["recitation"];
  CHECK((composed["copied_share"] == 0 && composed["longest_span_characters"] == 2));
}

TEST_CASE_FIXTURE(Shell, "programs: inspecting a model") {
  train("--out model --steps 1 --preset classic");
  train("--out other --steps 2 --preset classic");
  const nlohmann::json report = json("tinylm-inspect model --attention 風過寒江 --out all.svg");
  CHECK(report["width"] == 16);
  CHECK(report["parameters"] == 2 * 13 * 16 + 2 * (12 * 16 * 16 + 13 * 16) + 2 * 16);
  CHECK(contents(path / "out").contains("blocks.1.attention.qkv.weight"));
  CHECK(json("tinylm-inspect model --attention 風過 --layer 1 --head 0 --out one.svg")["fingerprint"] ==
        report["fingerprint"]);
  CHECK(json("tinylm-inspect other")["fingerprint"] != report["fingerprint"]);
  CHECK(run("grep -c 'layer ., head .' all.svg; grep -o 'layer ., head .' one.svg; grep -c '>寒<' all.svg") ==
        0);
  CHECK(contents(path / "out") == "4\nlayer 1, head 0\n2\n");

  check_fails("tinylm-inspect model --attention 風", {"--out"});
  check_fails("tinylm-inspect model --attention 风 --out x.svg", {"风", "traditional"});
  check_fails("tinylm-inspect model --attention 風 --layer 2 --out x.svg", {"--layer", "at most 1"});
  check_fails("tinylm-inspect model --attention 月月月月月月月月月月月月月月月月月 --out x.svg",
              {"17", "16"});
  check_fails("tinylm-inspect model --attention 風 --out nowhere/x.svg", {"nowhere"});
  CHECK(!exists(path / "x.svg"));
}

TEST_CASE_FIXTURE(Shell, "programs: comparing runs") {
  const nlohmann::json trained = train("--out one --steps 6 --eval-every 2");
  std::filesystem::create_directory(path / "empty");
  const std::string columns = "step,seconds,learning_rate,train_loss,valid_loss\n";
  write("<a&b>/log.csv", columns + "1,0,0,3,\n2,0,0,2,1.25\n3,0,0,1,1.5\n4,0,0,0.");  // still being written
  write("unscored/log.csv", columns + "1,0,0,3,\n");
  write("damaged/log.csv", columns + "1,0,0,1e308,-1e308\n");
  write("begun/log.csv", columns);

  const nlohmann::json runs = json("tinylm-inspect --compare one '<a&b>' unscored --out all.svg")["runs"];
  CHECK(runs[0]["best_valid_loss"].get<double>() ==
        doctest::Approx(trained["best_valid_loss"].get<double>()));
  CHECK(runs[1] ==
        nlohmann::json{{"name", "<a&b>"}, {"steps", 3}, {"best_valid_loss", 1.25}, {"best_step", 2}});
  CHECK(runs[2]["best_step"].is_null());
  const std::string svg = contents(path / "all.svg");
  CHECK(svg.contains(">&#60;a&#38;b&#62;: best validation loss 1.250 at step 2<"));
  CHECK(run("grep -o '<polyline[^>]* stroke=\"[^\"]*' all.svg | sort | uniq -c | awk '{print $1}' | sort") ==
        0);
  CHECK(contents(path / "out") == "1\n2\n2\n");  // the curves of each colour

  check_fails("tinylm-inspect --compare one --out all.svg", {"all.svg", "--overwrite"});
  check_fails("tinylm-inspect --compare one --out one/log.csv --overwrite", {"would replace the input"});
  check_fails("tinylm-inspect --compare begun --out begun/log.csv --overwrite", {"would replace the input"});
  CHECK(contents(path / "all.svg") == svg);
  CHECK(run("tinylm-inspect --compare one --out all.svg --overwrite") == 0);
  CHECK(contents(path / "all.svg") != svg);
  check_fails("tinylm-inspect --compare one empty --out x.svg", {"empty", "log.csv"});
  check_fails("tinylm-inspect --compare begun --out x.svg", {"begun", "no step"});
  check_fails("tinylm-inspect --compare damaged --out x.svg", {"damaged/log.csv", "step 1"});
  check_fails("tinylm-inspect --compare one", {"--out"});
  check_fails("tinylm-inspect one --compare one --out x.svg", {"excludes"});
  check_fails("tinylm-inspect one --out x.svg", {"--attention or --compare"});
  check_fails("tinylm-inspect", {"MODEL"});
  CHECK(!exists(path / "x.svg"));
}

TEST_CASE_FIXTURE(Shell, "programs: BPE, documents and fine-tuning on instructions") {
  train("--out bpe --steps 200 --tokenizer bpe:900 --documents line --valid poems.txt");
  const nlohmann::json poem = json("tinylm-generate bpe --temperature 0")["samples"][0];
  CHECK(poem["text"] == "風過寒江月滿樓。");
  CHECK(poem["finish_reason"] == "stop");

  train("--out start --steps 50");
  std::string records;
  for (int i = 0; i < 40; ++i)
    records += R"({"prompt": "月?", "completion": "moon"})"
               "\n";
  write("tasks.jsonl", records);
  const nlohmann::json tuned = json(
      "tinylm-train - --documents record --valid tasks.jsonl --from start --out tuned --lr 1e-2 "
      "<tasks.jsonl");
  CHECK(tuned["best_valid_loss"] < tuned["starting_loss"].get<double>() / 10);
  CHECK(json("tinylm-eval tuned poems.txt")["tokens"] == 539);
  CHECK(json("tinylm-generate tuned --prompt '月?' --temperature 0")["samples"][0]["text"] == "moon");
  CHECK(json("tinylm-eval tuned tasks.jsonl")["tokens"] == 40 * 5);
  check_fails("tinylm-train poems.txt --from start --width 8 --out x", {"--from", "--width"});
}

TEST_CASE_FIXTURE(Shell, "programs: bad flags and bad corpora name their cause, and leave no model") {
  write("empty.txt", "");
  write("short.txt", "short text");
  write("gbk.txt", "ab\xD4\xC2");
  check_fails("tinylm-train missing.txt --out x", {"missing.txt", "No such file"});
  check_fails("tinylm-train empty.txt --out x", {"empty.txt"});
  check_fails("tinylm-train short.txt --out x", {"too short", "129"});
  check_fails("tinylm-train gbk.txt --out x", {"gbk.txt", "2", "--encoding"});
  check_fails("tinylm-train poems.txt --out x --width 30 --heads 4", {"width 30", "divisible"});
  check_fails("tinylm-train poems.txt --out x --steps 0", {"steps"});
  check_fails("tinylm-train poems.txt --out x --lr nan", {"learning rate"});
  check_fails("tinylm-train poems.txt --out x --tokenizer bpe:many", {"bpe:many"});
  check_fails("tinylm-train poems.txt --out x --frobnicate", {"--frobnicate"});
  check_fails("tinylm-train poems.txt --out x --threads 0", {"threads"});
  CHECK(!exists(path / "x"));
}

TEST_CASE_FIXTURE(Shell, "programs: a used folder, a failed save and a NaN never cost the last good model") {
  train("--out model --steps 3");
  const std::string weights = contents(path / "model/model.safetensors");
  const std::string again = message("tinylm-train poems.txt --out model --steps 3 --layers 3", small);
  check_fails(again, {"already holds", "--overwrite"});
  check_fails("ulimit -f 8; " + again + "--overwrite", {"model.safetensors", "too large"});
  check_fails(again + "--overwrite --preset classic --lr 1e30 --eval-every 1", {"NaN", "step"});
  check_fails(again + "--overwrite --preset classic --lr 1e30 --eval-every 1 --valid-fraction 0",
              {"NaN", "step"});
  CHECK(contents(path / "model/model.safetensors") == weights);
  CHECK(json("tinylm-eval model poems.txt")["tokens"] == 539);
}

TEST_CASE_FIXTURE(Shell, "programs: each benchmark runs, also on a model of one's own") {
  train("--out model --steps 1");
  for (const char* name : {"kv-cache", "train", "prefill", "decode", "matmul", "sampler", "batch --batch 3",
                           "quantize --text poems.txt"}) {
    CHECK(json(message("tinylm-bench --seconds 0.001 ", name, " model"))["tokens_per_second"].is_number());
  }
  CHECK(json("tinylm-bench kv-cache --shape poetry --seconds 0.001")["lengths"][3]["cache_bytes"] ==
        2 * 2 * 512 * 128 * 4);
}

}  // namespace tinylm::test::programs
