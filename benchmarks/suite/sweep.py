"""Each feature of each program, on a small input and on one ten times the size."""

import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from suite import generated
from suite.client import STREAMED, Request, serving
from suite.markdown import number, times
from suite.runs import Failure, seconds_of, words

HEAD = ("program", "feature", "small input", "seconds", "at 10x", "growth", "peak MB", "at 10x", "growth")
LONGEST_SECONDS = 20
TINY = "--width 24 --heads 1 --layers 1 --context 33 --batch 1 --steps 1 --valid-fraction 0"


class Cost(NamedTuple):
    seconds: float
    megabytes: float


class Case(NamedTuple):
    feature: str
    size: int  # of the small input
    unit: str
    cost: Callable[[int], Cost]


class Sweep:
    def __init__(self, programs: Path, threads: int, folder: Path) -> None:
        self.programs, self.threads = programs, threads
        self.make = generated.Generated(folder, programs)
        self.out, self.memory_file = folder / "out", folder / "memory"

    def command(self, program: str, *arguments: object) -> list[str]:
        """A text that begins with -- is a line of flags."""
        parts = (a.split() if isinstance(a, str) and a.startswith("--") else [a] for a in arguments)
        flags = (word for part in parts for word in part)
        return words(self.programs / f"tinylm-{program}", "--threads", self.threads, *flags)

    def cost(self, program: str, *arguments: object) -> Cost:
        # Linux starts a child's peak memory at its parent's, so the parent is the small GNU time.
        watchers = words("time", "-f", "%M", "-o", self.memory_file, "timeout", "-s", "KILL", LONGEST_SECONDS)
        command = [*watchers, *self.command(program, *arguments)]
        run = partial(subprocess.run, command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
        try:
            return Cost(seconds_of(run), int(self.memory_file.read_text()) * 1024 / 1e6)
        except subprocess.CalledProcessError as error:
            raise Failure(f"{' '.join(command)}\n{error.stderr.decode()[-500:]}") from error
        finally:
            shutil.rmtree(self.out, ignore_errors=True)

    def train_cases(self) -> list[Case]:
        make = self.make

        def train(*arguments: object) -> Cost:
            return self.cost("train", *arguments, "--out", self.out)

        def read(feature: str, corpus: Callable[[int], Path], flags: str = "") -> Case:
            return Case(feature, 2000000, "bytes", lambda n: train(corpus(n), f"{TINY} {flags}"))

        def steps(feature: str, size: int, unit: str, flags: str, **others: object) -> Case:
            """`flags` has {} in place of the size."""
            usual = {"width": 72, "heads": 3, "layers": 3, "context": 97, "batch": 5, "steps": 20} | others
            rest = " ".join(f"--{name} {value}" for name, value in usual.items() if f"--{name} " not in flags)
            return Case(feature, size, unit, lambda n: train(make.poems(200000), f"{flags.format(n)} {rest}"))

        def resume(layers: int) -> Cost:
            flags = f"--width 600 --heads 5 --layers {layers} --context 33 --batch 1 --optimizer adam"
            job = (make.prose(20000), flags, "--steps 4 --valid-fraction 0.01")
            command = self.command("train", *job, "--checkpoint-seconds 0.000001 --out", self.out)
            with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
                while process.poll() is None and not (self.out / "checkpoint.safetensors").exists():
                    time.sleep(0.001)
                process.kill()
            if not (self.out / "checkpoint.safetensors").exists():
                raise Failure("the run left no checkpoint to resume from")
            return train(*job, "--resume")

        gb18030 = partial(make.poems, encoding="gb18030")
        tuning = "--steps 2 --batch 3 --valid-fraction 0.01 --from"
        return [
            read("running text", make.poems),
            read("lines", make.poems, "--documents line"),
            read("paragraphs", make.prose, "--documents paragraph"),
            read("a JSON list", make.json_list),
            read("prompts in JSON Lines", make.tasks),
            read("GB18030", gb18030, "--encoding GB18030"),
            read("`--clean`", make.marked_poems, "--documents line --clean"),
            read("`--simplify`", make.poems, "--simplify"),
            read("learning a BPE, words", make.prose, "--tokenizer bpe:3001"),
            Case(
                "learning a BPE, Chinese",
                1000000,
                "bytes",
                lambda n: train(make.poems(n), TINY, "--tokenizer bpe:9001"),
            ),
            Case("a folder", 2000, "files", lambda n: train(make.files(n), TINY)),
            Case(
                "vocabulary",
                15013,
                "characters",
                lambda n: train(
                    make.alphabet(n), "--width 40 --heads 1 --layers 1 --steps 20 --valid-fraction 0.01"
                ),
            ),
            steps("the default recipe", 20, "steps", "--steps {}"),
            steps("`classic`, in f32", 20, "steps", "--preset classic --precision f32 --steps {}"),
            steps("batch 1, one head", 50, "steps", "--batch 1 --heads 1 --steps {}"),
            steps("dropout, `--log-gradients`", 20, "steps", "--dropout 0.1 --log-gradients --steps {}"),
            steps("batch", 13, "windows", "--batch {}", steps=10),
            steps("context", 409, "tokens", "--context {}", batch=1, steps=10),
            steps("width", 102, "features", "--width {}", layers=1, steps=3),
            steps("depth", 7, "layers", "--layers {}", steps=5),
            steps("evaluation at each step", 5, "steps", "--eval-every 1 --steps {}"),
            steps("a checkpoint at each step", 10, "steps", "--checkpoint-seconds 0.000001 --steps {}"),
            Case("`--resume`", 1, "wide layer", resume),
            Case(
                "`--from`, with Muon",
                1,
                "wide layer",
                lambda n: train(make.prose(20000), "--optimizer muon", tuning, make.deep(n)),
            ),
            Case(
                "`--from`, on prompts", 200000, "bytes", lambda n: train(make.tasks(n), tuning, make.writer())
            ),
        ]

    def generate_cases(self) -> list[Case]:
        make = self.make

        def generate(model: Path, *arguments: object) -> Cost:
            return self.cost("generate", model, "--seed 1", *arguments)

        def poet(feature: str, size: int, unit: str, flags: str) -> Case:
            """`flags` has {} in place of the size."""
            return Case(feature, size, unit, lambda n: generate(make.poet(), flags.format(n)))

        def long(feature: str, flags: str, tokens: int = 800) -> Case:
            return poet(feature, tokens, "tokens", f"--ignore-eos --context 8192 {flags} --max-tokens {{}}")

        def wide(feature: str, flags: str) -> Case:
            line = f"--prompt {generated.alphabet(1)} --ignore-eos --max-tokens 90 --count 5 {flags}"
            return Case(feature, 15013, "in the vocabulary", lambda n: generate(make.polyglot(n), line))

        def prompt(flags: str, characters: int) -> Cost:
            text = make.text(f"prompt-{characters}", lambda: "".join(generated.poems(2000000))[:characters])
            return generate(make.poet(), "--ignore-eos --max-tokens 9", flags, "--prompt-file", text)

        def stops(count: int) -> Cost:
            flags = " ".join(f"--stop {poem[:7]}" for poem in generated.poems(97 * count))
            return generate(make.poet(), "--ignore-eos --max-tokens 90 --count 20", flags)

        def load(feature: str, stored: Callable[[Path], Path], flags: str = "") -> Case:
            line = f"--max-tokens 20 {flags}"
            return Case(feature, 4, "wide layers", lambda n: generate(stored(make.deep(n)), line))

        recite = "--form qijue --best-of 1 --count 100 --recitation"
        return [
            poet("`--count`", 301, "samples", "--ignore-eos --max-tokens 33 --count {}"),
            poet("`--count`, int8", 301, "samples", "--weights int8 --ignore-eos --max-tokens 33 --count {}"),
            poet("`--count`, short samples", 3001, "samples", "--max-tokens 2 --count {}"),
            long("a long sample", ""),
            long(
                "penalties, n-gram ban",
                "--repetition-penalty 1.1 --frequency-penalty 0.1 --no-repeat-ngram 3",
            ),
            long("`--logprobs 20`", "--logprobs 20 --json"),
            long("`--no-cache`", "--no-cache", tokens=90),
            poet("`--slide`", 2000, "tokens", "--ignore-eos --slide --max-tokens {}"),
            Case("a long prompt", 1601, "tokens", partial(prompt, "--context 16384")),
            Case("a long prompt, 50 samples", 409, "tokens", partial(prompt, "--context 4200 --count 50")),
            Case("a long prompt, `--slide`", 60000, "tokens", partial(prompt, "--slide")),
            wide("default sampler", ""),
            wide("greedy", "--temperature 0"),
            wide("no top-k", "--top-k 0"),
            wide("top-k 5,000", "--top-k 5000"),
            wide("top-p alone", "--top-k 0 --top-p 0.9"),
            wide("min-p alone", "--top-k 0 --min-p 0.05"),
            Case("`--stop`", 100, "strings", stops),
            poet("`--form`", 101, "poems", "--form qilv --best-of 1 --count {}"),
            poet("`--best-of`", 101, "drafts", "--form qilv --best-of {}"),
            poet(
                "`--rhyme`, `--acrostic`",
                101,
                "poems",
                f"--form qilv --best-of 1 --rhyme --acrostic {''.join(generated.CHINESE[:4])} --count {{}}",
            ),
            Case("`--recitation`", 2000000, "bytes", lambda n: generate(make.poet(), recite, make.poems(n))),
            load("loading f32", lambda model: model),
            load("loading f32 as int8", lambda model: model, "--weights int8"),
            load("loading int8", lambda model: make.converted(model, "--weights", "int8")),
            load("loading an export", lambda model: make.converted(model, "--format", "transformers")),
        ]

    def eval_cases(self) -> list[Case]:
        make, run = self.make, partial(self.cost, "eval")
        return [
            Case("characters", 60000, "bytes", lambda n: run(make.poet(), make.poems(n))),
            Case(
                "characters, int8",
                60000,
                "bytes",
                lambda n: run(make.poet(), make.poems(n), "--weights int8"),
            ),
            Case(
                "characters, `--slide`", 60000, "bytes", lambda n: run(make.poet(), make.poems(n), "--slide")
            ),
            Case("BPE", 60000, "bytes", lambda n: run(make.writer(), make.prose(n))),
            Case("prompts", 60000, "bytes", lambda n: run(make.writer(), make.tasks(n))),
            Case("context", 819, "tokens", lambda n: run(make.poet(), make.poems(60000), "--context", n)),
            Case(
                "vocabulary",
                15013,
                "characters",
                lambda n: run(make.polyglot(n), make.text("short", lambda: generated.alphabet(9000))),
            ),
        ]

    def convert_cases(self) -> list[Case]:
        def convert(model: Callable[[int], Path], flags: str, size: int) -> Cost:
            return self.cost("convert", model(size), flags, "--out", self.out)

        deep, polyglot = self.make.deep, self.make.polyglot
        return [
            Case("to int8", 4, "wide layers", partial(convert, deep, "--weights int8")),
            Case("to bf16", 4, "wide layers", partial(convert, deep, "--weights bf16")),
            Case("export", 4, "wide layers", partial(convert, deep, "--format transformers")),
            Case("to int8", 15013, "in the vocabulary", partial(convert, polyglot, "--weights int8")),
        ]

    def tokenize_cases(self) -> list[Case]:
        make, run = self.make, partial(self.cost, "tokenize")

        def train(corpus: Path, vocab_size: int = 3001) -> Cost:
            self.out.mkdir()
            return run("train", corpus, "--vocab-size", vocab_size, "--out", self.out / "tokenizer.json")

        def encode(
            feature: str, tokenizer: Callable[[], Path], text: Callable[[int], Path], *flags: str
        ) -> Case:
            return Case(feature, 2000000, "bytes", lambda n: run("encode", tokenizer(), text(n), *flags))

        bpe = partial(make.tokenizer, 3001)
        return [
            Case("`train`, words", 2000000, "bytes", lambda n: train(make.prose(n))),
            Case("`train`, no spaces", 200000, "bytes", lambda n: train(make.unspaced(n))),
            Case("`train`, Chinese", 10007, "in the vocabulary", lambda n: train(make.poems(2000000), n)),
            encode("`encode`, words", bpe, make.prose),
            encode("`encode --json`", bpe, make.prose, "--json"),
            encode("`encode`, no spaces", bpe, make.unspaced),
            encode("`encode`, unseen script", bpe, make.poems),
            encode("`encode`, characters", make.poet, make.poems, "--allow-unknown"),
            Case("`decode`", 2000000, "bytes", lambda n: run("decode", bpe(), make.ids(n))),
        ]

    def inspect_cases(self) -> list[Case]:
        def attention(tokens: int) -> Cost:
            self.out.mkdir()
            text = "".join(generated.poems(2000000))[:tokens]
            return self.cost("inspect", self.make.poet(), "--attention", text, "--out", self.out / "plot.svg")

        return [
            Case("parameters", 4, "wide layers", lambda n: self.cost("inspect", self.make.deep(n))),
            Case("`--attention`", 9, "tokens", attention),
        ]

    def serve_cases(self) -> list[Case]:
        make = self.make

        def serve(clients: Sequence[Sequence[Request]], *flags: object, model: Path | None = None) -> Cost:
            command = self.command("serve", model or make.writer(), "--quiet --context 8192", *flags)
            with serving(*command) as server:
                seconds = server.seconds_for(clients)
                status = Path(f"/proc/{server.process_id}/status").read_text()
            return Cost(seconds, int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6)

        lines = generated.sentences(2000000)

        def ask(tokens: int, prompt: object = lines[0], **fields: object) -> Request:
            return {"prompt": prompt, "max_tokens": tokens, "seed": 1, **fields}

        def shared_start(count: int) -> Cost:
            return serve([[ask(3, " ".join(lines[:20]) + line) for line in lines[:count]]])

        def blocklist(count: int) -> Cost:
            phrases = make.text(
                f"blocked-{count}", lambda: "\n".join(line[:20] for line in lines[1 : count + 1])
            )
            return serve([[ask(200)] * 5], "--blocklist", phrases)

        def chat(turns: int) -> Cost:
            messages = [{"role": ("user", "assistant")[i % 2], "content": lines[i]} for i in range(2 * turns)]
            requests = [{"messages": messages[: 2 * i + 1], "max_tokens": 9} for i in range(turns)]
            return serve([requests], model=make.chatter())

        return [
            Case("one client", 200, "requests", lambda n: serve([[ask(3, line) for line in lines[:n]]])),
            Case("a shared start", 50, "requests", shared_start),
            Case("clients at once", 11, "clients", lambda n: serve([[ask(200, line)] for line in lines[:n]])),
            Case(
                "streaming clients",
                11,
                "clients",
                lambda n: serve([[ask(200, line, **STREAMED)] for line in lines[:n]]),
            ),
            Case("`n`", 12, "choices", lambda n: serve([[ask(200, n=n)]])),
            Case(
                "a long prompt", 801, "tokens", lambda n: serve([[ask(3, [5 + i % 2900 for i in range(n)])]])
            ),
            Case("a long stream", 800, "tokens", lambda n: serve([[ask(n, **STREAMED)]])),
            Case("`logprobs`", 800, "tokens", lambda n: serve([[ask(n, logprobs=5)]])),
            Case("`--blocklist`", 2000, "phrases", blocklist),
            Case("a chat", 9, "turns", chat),
        ]

    def rows(self, pattern: str = "") -> Iterator[Sequence[object]]:
        for program in ("train", "generate", "eval", "convert", "tokenize", "inspect", "serve"):
            for case in getattr(self, f"{program}_cases")():
                if re.search(pattern, f"{program} {case.feature}"):
                    small, large = (least_cost(case, scale * case.size) for scale in (1, 10))
                    cells = ((number(a), number(b), times(b / a)) for a, b in zip(small, large, strict=True))
                    yield (program, case.feature, f"{case.size:,} {case.unit}", *sum(cells, ()))


def least_cost(case: Case, size: int) -> Cost:
    """Short runs are the noisiest, and get up to three tries."""
    costs = [case.cost(size)]
    while len(costs) < 3 and sum(cost.seconds for cost in costs) < 0.25:
        costs.append(case.cost(size))
    return min(costs)
