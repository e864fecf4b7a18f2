// From a raw corpus to a finished run, on real processes. strace kills them, or makes a call fail, at the
// k-th write, fsync or rename.
#include <map>
#include <set>
#include <sstream>
#include <tuple>

#include "shell.hpp"

namespace tinylm::test::workflow {

class Workflow : public Shell {
 public:
  Workflow() {
    Random random(1);
    const std::vector<std::string> words = {"風過", "寒江", "月滿", "孤舟", "夜泊", "遠山", "如雪", "秋聲"};
    for (int i = 0; i < 80; ++i) {
      std::string& poem = poems.emplace_back();
      for (const char* mark : {"", "，", "", "。"}) poem += words[random.below(8)] + mark;
    }
    write("poems.txt", joined("\n") + "\n");
  }

  std::vector<std::string> poems;

  std::string joined(const std::string& separator) const {
    std::string text;
    for (const std::string& poem : poems) text += (text.empty() ? "" : separator) + poem;
    return text;
  }

  static std::string command(const std::string& flags) {
    return message("tinylm-train poems.txt", small, "--threads 1 --layers 1 --batch 2 --dropout 0.1 ", flags);
  }

  std::string fingerprint(const std::string& arguments) const {
    return json(
        message("tinylm-train --out m --overwrite --steps 2 --threads 1", small, arguments))["fingerprint"];
  }

  std::string file(const std::string& name) const { return contents(path / name); }
  bool says(const char* stream, const char* words) const { return file(stream).contains(words); }

  /// Each file's name and contents.
  std::map<std::string, std::string> files_in(const char* folder) const {
    std::map<std::string, std::string> files;
    for (const auto& entry : std::filesystem::directory_iterator(path / folder))
      files[entry.path().filename().string()] = contents(entry.path());
    return files;
  }

  /// The step, the rate and the losses of each row.
  std::string log_of(const std::string& folder) const {
    run("cut -d, -f1,3-7 " + folder + "/log.csv");
    return file("out");
  }

  void check_same_run(const char* folder, const char* unbroken) const {
    CHECK((file(message(folder, "/model.safetensors")) == file(message(unbroken, "/model.safetensors"))));
    CHECK(log_of(folder) == log_of(unbroken));
    CHECK(files_in(folder).size() == files_in(unbroken).size());
  }

  /// strace's words for each call by which `program` changes a file, such as "fsync:when=3".
  std::vector<std::string> file_calls(const std::string& program) const {
    REQUIRE_MESSAGE(run(strace + "-y -o trace -e trace=write,fsync,/^rename,/^unlink " + program) == 0,
                    file("err"));
    std::istringstream lines(file("trace"));
    std::map<std::string, int> counts;
    std::vector<std::string> calls;
    for (std::string line; std::getline(lines, line) && !line.starts_with("+++");) {
      const std::string name = line.substr(0, line.find('('));
      ++counts[name];
      const bool is_printing = line.starts_with("write(1<") || line.starts_with("write(2<");
      if (!is_printing && line.find("/tsan.") == std::string::npos)  // ThreadSanitizer has a file of its own
        calls.push_back(message(name, ":when=", counts[name]));
    }
    return calls;
  }

  /// Of a file's many writes, the first two and the last stand for all.
  static std::vector<std::string> thinned(const std::vector<std::string>& calls) {
    std::vector<std::string> kept;
    const auto is_write = [&](Index i) {
      return i >= 0 && i < std::ssize(calls) && calls[i].starts_with("write");
    };
    for (Index i = 0; i < std::ssize(calls); ++i) {
      if (!is_write(i - 2) || !is_write(i - 1) || !is_write(i) || !is_write(i + 1)) kept.push_back(calls[i]);
    }
    return kept;
  }

  int run_with_fault(const std::string& call, const char* fault, const std::string& program) const {
    return run(message(strace, "-o trace -e inject=", call, ":", fault, " ", program, "; exit $?"));
  }
};

TEST_CASE_FIXTURE(Workflow,
                  "workflow: a kill or a full disk at any write leaves a run that resumes exactly") {
  const std::string flags = "--steps 5 --eval-every 2 --out ";
  const std::vector<std::string> calls = thinned(file_calls(command(flags + "unbroken")));
  REQUIRE(calls.size() > 40);
  std::set<int> resumed_from;
  for (const std::string& call : calls) {
    for (const bool kills : {true, false}) {
      if (!kills && call.starts_with("unlink")) continue;
      INFO(call, kills ? " killed" : " failed");
      std::filesystem::remove_all(path / "run");
      CHECK(run_with_fault(call, kills ? "signal=KILL" : "error=ENOSPC", command(flags + "run")) ==
            (kills ? 137 : 1));
      if (!kills) CHECK(says("err", "No space left"));
      if (!kills) CHECK(run("ls run/.tinylm-partial*") != 0);
      if (exists(path / "run/model.safetensors")) CHECK(run("tinylm-eval run poems.txt") == 0);
      const int step = json(command(flags + "run --resume"))["resumed_from_step"];
      CHECK(says("err", "starting from the beginning") == (step == 0));
      resumed_from.insert(step);
      if (step == 5) std::filesystem::remove(path / "run/checkpoint.safetensors");  // killed just before that
      check_same_run("run", "unbroken");
    }
  }
  CHECK(resumed_from == std::set{0, 2, 4, 5});
}

TEST_CASE_FIXTURE(Workflow, "workflow: a save over another model is whole or nothing, whichever call fails") {
  json(command("--steps 1 --out old"));
  write("poems.txt", joined("!"));
  json(command("--steps 1 --out new --head tied"));
  const auto loss_of = [&](const char* model) {
    return json(message("tinylm-eval ", model, " poems.txt"))["loss"];
  };
  const nlohmann::json old_loss = loss_of("old"), new_loss = loss_of("new");
  const std::string reset = "rm -rf m && cp -r old m && echo mine > m/notes";
  const std::string save = "tinylm-convert new --out m --overwrite";
  run(reset);
  const auto before = files_in("m");
  std::set<nlohmann::json> outcomes;
  for (const std::string& call : thinned(file_calls(save))) {
    for (const bool kills : {true, false}) {
      INFO(call, kills ? " killed" : " failed");
      run(reset);
      CHECK(run_with_fault(call, kills ? "signal=KILL" : "error=EIO", save) == (kills ? 137 : 1));
      if (!kills) CHECK(says("err", "Input/output error"));
      const nlohmann::json loss = loss_of("m");
      outcomes.insert(loss);
      if (!kills && loss == old_loss) CHECK((files_in("m") == before));
      CHECK(run(save) == 0);
      CHECK(files_in("m").size() == before.size());
    }
  }
  CHECK(outcomes == std::set{old_loss, new_loss});
  CHECK(file("m/notes") == "mine\n");
}

TEST_CASE_FIXTURE(Workflow, "workflow: Ctrl-C and SIGTERM save a checkpoint, and evaluate nothing") {
  const std::string flags = "--steps 30 --eval-every 10 --threads 2 --out ";
  const auto train = [&](const char* rest) {
    return message("tinylm-train poems.txt", small, "--dropout 0.1 ", flags, rest);
  };
  json(train("unbroken"));
  // The first rename is of run.json, before step 1. After a resume it is of the first evaluation's model.
  CHECK(run_with_fault("/^rename:when=1", "signal=INT", train("run")) == 130);
  CHECK(says("out", "interrupted at step 1 of 30"));
  CHECK_FALSE(says("err", "validation loss"));
  CHECK(run("tinylm-generate run") == 0);
  check_fails(train("run"), {"unfinished", "--resume"});
  check_fails(train("run --resume --lr 0.5"), {"peak_rate", "0.5"});
  CHECK(run_with_fault("/^rename:when=1", "signal=TERM", train("run --resume")) == 143);
  const nlohmann::json resumed = json(train("run --resume"));
  CHECK(resumed["resumed_from_step"] == 10);
  check_same_run("run", "unbroken");

  const auto finished = files_in("run");
  const nlohmann::json again = json(train("run --resume"));
  CHECK((again["steps"] == 30 && again["best_valid_loss"] == resumed["best_valid_loss"]));
  CHECK((files_in("run") == finished));
}

// Each release was interrupted at step 10 of the command in the fixture's run.json, and the loss is that of
// its unbroken run. Those of 0.2.0 read their text in ways that a new run would not.
TEST_CASE_FIXTURE(Workflow, "workflow: a checkpoint of an earlier release resumes to that release's result") {
  const std::vector<std::tuple<const char*, std::string, double, double>> runs = {
      {"run_0_1_0", "run", 2.222961, 1e-4},
      {"run_0_2_0", "folder", 2.365822, 3e-3},  // in bf16, which each CPU sums in its own order
      {"run_0_2_0", "uneven", 1.857193, 1e-4},
      {"run_0_2_0", "tuned", 4.776139, 1e-4}};
  for (const auto& [release, folder, loss, tolerance] : runs) {
    INFO(folder);
    copy(fixture(release), path,
         std::filesystem::copy_options::recursive | std::filesystem::copy_options::overwrite_existing);
    const nlohmann::json record = nlohmann::json::parse(file(folder + "/run.json"));
    std::string released_command;
    for (const nlohmann::json& word : record["command"]) released_command += word.get<std::string>() + " ";
    check_fails(released_command + "--resume --seed 1", {"seed was 0"});
    CHECK(run("tinylm-generate --max-tokens 2 " + folder) == 0);
    const nlohmann::json result = json(released_command + "--resume");
    CHECK((result["resumed_from_step"] == 10 && result["steps"] == 30));
    CHECK(result["best_valid_loss"].get<double>() == doctest::Approx(loss).epsilon(tolerance));
    CHECK(json(released_command + "--resume")["fingerprint"] == result["fingerprint"]);
  }
}

TEST_CASE_FIXTURE(Workflow, "workflow: fine-tuning records the model that it began from") {
  const std::string start = json(command("--steps 1 --out start"))["fingerprint"];
  json(command("--steps 2 --out other"));
  const std::string tune = "tinylm-train poems.txt --steps 2 --out tuned --resume --from ";
  json(tune + "start");
  CHECK(nlohmann::json::parse(file("tuned/run.json"))["start_fingerprint"] == start);
  json(tune + "start");
  CHECK_FALSE(says("err", "began from"));
  json(tune + "other");
  CHECK(says("err", ("began from model " + start).c_str()));
}

TEST_CASE_FIXTURE(Workflow,
                  "workflow: a read-only folder is named and unchanged, and its finished run is read") {
  const nlohmann::json finished = json(command("--steps 2 --out done"));
  const auto before = files_in("done");
  REQUIRE(run("mkdir closed && chmod -R a-w done && chmod 0 closed") == 0);
  // Root heeds permissions only once it has given up its privileges.
  const std::string user = run("test $(id -u) = 0") == 0 ? "setpriv --bounding-set=-all " : "";
  check_fails(user + command("--steps 2 --out done --overwrite"),
              {"cannot write done/", "Permission denied"});
  check_fails(user + command("--steps 2 --out done/new"), {"done/new", "Permission denied"});
  check_fails(user + command("--steps 2 --out closed"),
              {"cannot open the folder closed", "Permission denied"});
  check_fails(user + "tinylm-convert done --out closed",
              {"cannot open the folder closed", "Permission denied"});
  CHECK(json(user + command("--steps 2 --out done --resume"))["fingerprint"] == finished["fingerprint"]);
  CHECK((files_in("done") == before));
  run("chmod -R u+rwx done closed");
}

TEST_CASE_FIXTURE(Workflow, "workflow: the clock alone brings checkpoints, and a second run is turned away") {
  const std::string train = command("--steps 100000000 --eval-every 0 --checkpoint-seconds 0.05 --out run");
  CHECK(
      run(message(
          train, " & for i in $(seq 2000); do [ -e run/checkpoint.safetensors ] && break; sleep 0.01; done; ",
          "timeout 20 ", train, " --resume; status=$?; kill -9 $!; wait; exit $status")) == 1);
  CHECK(says("err", "another run is training"));
  CHECK(run_with_fault("/^rename:when=1", "signal=TERM", train + " --resume") == 143);
  CHECK(says("err", "resuming from step"));
}

TEST_CASE_FIXTURE(Workflow, "workflow: the record, the plot and the verdict") {
  const nlohmann::json result =
      json(command("--steps 150 --eval-every 50 --seed 7 --log-gradients --out 'a<\"b'"));
  CHECK(says("out", "The model beat the baseline"));
  const nlohmann::json record = nlohmann::json::parse(file("a<\"b/run.json"));
  CHECK(record["settings"]["training"]["seed"] == 7);
  CHECK(record["command"][record["command"].size() - 2] == "a<\"b");
  CHECK(record["fingerprint"] == result["fingerprint"]);
  CHECK_FALSE(record["git_commit"].get<std::string>().empty());
  CHECK(says("a<\"b/gradients.csv", "blocks.0"));
  const std::string baseline =
      message("baseline ", std::round(100 * result["baseline_loss"].get<double>()) / 100);
  CHECK(says("a<\"b/loss.svg", baseline.c_str()));

  write("few.txt", poems[0] + poems[1] + poems[2]);
  CHECK(json(message("tinylm-train few.txt --valid poems.txt --out few --steps 200 --eval-every 20", small,
                     "--dropout 0 --weight-decay 0"))["overfit"] == true);
  CHECK(says("out", "It began to overfit after step"));
  json(command("--steps 1 --lr 1e-9 --out short"));
  CHECK((says("out", "did not beat the baseline") && says("out", "One evaluation cannot show")));
  CHECK_FALSE(says("short/loss.svg", "nan"));
}

TEST_CASE_FIXTURE(Workflow, "workflow: however a corpus was saved, the weights are the same") {
  const std::string running = fingerprint("poems.txt"), lines = fingerprint("poems.txt --documents line");
  CHECK(running != lines);
  write("My Poems.TXT", "\uFEFF" + joined("\r\n"));
  CHECK(fingerprint("'My Poems.TXT'") == running);
  CHECK(fingerprint("- <poems.txt") == running);
  write("spaced.txt", "\n" + joined("\r\n \r\n\r\n"));
  CHECK(fingerprint("spaced.txt --documents line") == lines);
  REQUIRE(run("mkdir gbk && iconv -t GB18030 poems.txt > gbk/poems.txt") == 0);
  if (has_encodings) CHECK(fingerprint("gbk --encoding GB18030") == running);
  write("a.jsonl", R"({"text":")" + joined("\"}\n{\"text\":\"") + "\"}");
  write("B c.JSON", "\uFEFF[{\"body\":[\"" + joined("\"]},\r\n{\"body\":[\"") + "\"]}]");
  CHECK(fingerprint("'B c.JSON' --field body") == fingerprint("a.jsonl"));
  // Its records had no newline, so the model takes each line of a text for one.
  CHECK(json("tinylm-eval m poems.txt") == json("tinylm-eval m a.jsonl"));
}

#ifdef TINYLM_WITH_OPENCC
TEST_CASE_FIXTURE(Workflow, "workflow: cleaning is reported, and prompts and evaluation text get it too") {
  write("raw.txt", joined("\n") + "\n乾燥\n長風□□。\n長風,（一作雲）萬里長風萬里.\n长风，万里长风万里。\n");
  const nlohmann::json result =
      json(message("tinylm-train raw.txt --documents line --simplify --clean --min-length 5",
                   " --valid-fraction 0 --steps 2 --out m", small));
  const int copies = static_cast<int>(poems.size() - std::set(poems.begin(), poems.end()).size());
  CHECK(result["dropped"] == nlohmann::json{{"too_short", 1}, {"has_gaps", 1}, {"duplicate", copies + 1}});
  CHECK(says("err", "dropped 1 that were shorter than --min-length, such as 乾燥"));
  CHECK_FALSE(says("m/tokenizer.json", "風"));
  CHECK(run("tinylm-inspect m") == 0);
  CHECK((says("out", "cleaning.min_length        5") && says("out", "cleaning.characters_from")));
  check_fails("tinylm-generate m --prompt 乾坤", {"'乾'"});
  const std::string generate = "tinylm-generate m --seed 1 --prompt ";
  CHECK(json(generate + "長風,")["samples"] == json(generate + "长风，")["samples"]);
  check_fails(generate + "風𠮷🌙", {"'𠮷' (U+20BB7) at position 2", "'🌙' (U+1F319) at position 3"});
  const nlohmann::json scored = json("tinylm-eval m raw.txt");
  CHECK((scored["unknown_tokens"] == 0 && scored["dropped"] == result["dropped"]));
  check_fails("tinylm-train raw.txt --out x --clean", {"--documents line"});
  check_fails("tinylm-train raw.txt --out x --documents line --min-length 99",
              {"left nothing", "--min-length"});
}
#else
TEST_CASE_FIXTURE(Workflow, "workflow: a build without OpenCC refuses to simplify") {
  check_fails(command("--simplify --out x"), {"--simplify", "libopencc-dev"});
  CHECK_FALSE(exists(path / "x"));
}
#endif

TEST_CASE_FIXTURE(Workflow, "workflow: a corpus at the edge trains, or is told what it lacks") {
  const auto train = [&](std::size_t length, const char* flags) {
    write("edge.txt", std::string(length, 'a'));
    return message("tinylm-train edge.txt --out m --overwrite --steps 2 --width 16 --context 32 ", flags);
  };
  check_fails(train(0, "--valid-fraction 0"), {"edge.txt", "empty"});
  check_fails(train(12, "--valid-fraction 0"), {"training", "12 tokens", "33"});
  check_fails(train(32, "--valid-fraction 0"), {"training", "32 tokens", "33"});
  CHECK(json(train(33, "--valid-fraction 0"))["steps"] == 2);
  check_fails(train(100, "--valid-fraction 0.1"), {"validation", "10 tokens", "33"});
  CHECK(json(train(1000, ""))["steps"] == 2);
  check_fails(train(1000, "--tokenizer bpe:200"), {"at least 259"});
  check_fails(train(1000, "--tokenizer bpe:900"), {"too short", "33"});
  json(command("--tokenizer bpe:90000 --valid poems.txt --steps 1 --out bpe"));
  CHECK(says("err", "a vocabulary of only"));
}

#if !defined(TINYLM_INSTRUMENTED)  // or else most of the memory is not ours
TEST_CASE_FIXTURE(Workflow,
                  "workflow: a large corpus takes 4 bytes a token, with no copy of its text beside") {
  std::string text;
  while (text.size() < 48'000'000) text += message(text.size(), " ", poems[text.size() % 80], poems[0], "\n");
  write("large.txt", text);
  for (const char* flags : {"", " --documents line --drop-duplicates"}) {
    const nlohmann::json result =
        json(message("tinylm-train large.txt --out m --overwrite --steps 1", small, flags));
    const Index tokens = std::stoll(file("err").substr(file("err").find("text: ") + 6));
    CHECK(result["peak_memory_bytes"] < 4 * tokens + 36'000'000);
  }
}
#endif

TEST_CASE_FIXTURE(Workflow,
                  "workflow: the demo fetches only the Tang poems and Song lyrics of the pinned commit") {
  REQUIRE(
      run("git init -q source && cd source && mkdir 全唐诗 宋词 rank && git config uploadpack.allowFilter "
          "true && "
          "for name in 全唐诗/poet.tang.0 全唐诗/poet.song.0 宋词/ci.song.0 rank/poet.tang.rank.0; do echo "
          "pinned "
          ">$name.json; done && "
          "save() { git add . && git -c user.name=a -c user.email=a@example.org commit -qm a; } && save && "
          "git rev-parse HEAD >../commit && echo later >全唐诗/poet.tang.0.json && save") == 0);
  const std::string fetch =
      message("bash '", TINYLM_SOURCE, "/examples/fetch_poems.sh' got file://$PWD/source ");
  CHECK(run(fetch + std::string(40, '1')) != 0);
  REQUIRE_MESSAGE(run(fetch + "$(cat commit)") == 0, file("err"));
  CHECK(run("mv source gone && " + fetch + "$(cat commit)") == 0);
  CHECK(files_in("got/全唐诗") == std::map<std::string, std::string>{{"poet.tang.0.json", "pinned\n"}});
  CHECK(exists(path / "got/宋词/ci.song.0.json"));
  CHECK_FALSE(exists(path / "got/rank"));
}

TEST_CASE_FIXTURE(Workflow,
                  "workflow: a demo whose fetch fails turns to Debian's poems, or asks for a text") {
  // Stand-ins, so that nothing is installed, built or trained. Each program prints its arguments.
  REQUIRE(run(message("cp -r '", TINYLM_SOURCE, "/examples' . && mkdir -p build/bin tools && ",
                      "printf '#!/bin/sh\\necho installed' >tools/cmake && chmod +x tools/cmake && ",
                      "cp tools/cmake tools/dpkg-query && ",
                      "for name in train generate; do printf '#!/bin/sh\\necho \"$@\"' "
                      ">build/bin/tinylm-$name; done && chmod +x build/bin/*")) == 0);
  const int status = run("PATH=$PWD/tools:$PATH TINYLM_POETRY_REPOSITORY=$PWD/nowhere examples/demo.sh");
  CHECK(file("out").starts_with("== Fetching the Tang poems and Song lyrics"));
  CHECK(says("err", "The Tang poems cannot be fetched"));
  if (std::filesystem::exists("/usr/share/games/fortunes/tang300")) {
    CHECK((status == 0 && says("out", "poems.jsonl --clean --condition title,author")));
    CHECK(
        run("grep -F '{\"title\": \"感遇\", \"author\": \"张九龄\", \"text\": \"兰叶' runs/*/poems.jsonl") ==
        0);
  } else {
    CHECK((status == 1 && says("err", "demo.sh FILE")));
  }
}

}  // namespace tinylm::test::workflow
