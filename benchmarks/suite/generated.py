"""Texts and models for the sweep, made from a seed. Their sizes and shapes are odd on purpose."""

import itertools
import json
import random
import string
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from suite.runs import output_of

CHINESE = [chr(code) for code in random.Random(0).sample(range(0x4E00, 0x9FA6), 5003)]
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "<|im_start|>assistant\n"
)


def zipf(items: Sequence[str], count: int) -> list[str]:
    """As in a language, the item of rank r has a frequency of 1 / r."""
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(items) + 1)))
    return random.Random(count).choices(items, cum_weights=weights, k=count)


@cache
def poems(size: int) -> list[str]:
    """About `size` bytes of quatrains."""
    text = "".join(zipf(CHINESE, size // 97 * 28))
    lines = [text[i : i + 7] + "，。"[i % 2] for i in range(0, len(text), 7)]
    return ["".join(lines[i : i + 4]) for i in range(0, len(lines), 4)]


@cache
def sentences(size: int) -> list[str]:
    """About `size` bytes of made-up words."""
    rng = random.Random(0)
    lexicon = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 10))) for _ in range(50021)]
    text = zipf(lexicon, size // 7)
    return [" ".join(text[i : i + 13]).capitalize() + "." for i in range(0, len(text), 13)]


def with_marks(poem_list: Sequence[str]) -> list[str]:
    """Of seven poems, one has a note, one a gap, one Western commas, and one repeats the first."""
    edits: list[Callable[[str], str]] = [
        lambda poem: f"{poem}（一作{poem[:2]}）",
        lambda poem: f"□{poem}",
        lambda poem: poem.replace("，", ","),
        lambda _: poem_list[0],
    ]
    return [edits[i % 7](poem) if i % 7 < len(edits) else poem for i, poem in enumerate(poem_list)]


def alphabet(size: int) -> str:
    """Each of `size` characters once."""
    return "".join(map(chr, range(0x10000, 0x10000 + size)))


class Generated:
    """Writes each input into a folder when it is first asked for."""

    def __init__(self, folder: Path, programs: Path) -> None:
        self.folder, self.programs = folder, programs

    def made(self, name: str, make: Callable[[Path], object]) -> Path:
        path = self.folder / name
        if not path.exists():
            make(path)
        return path

    def text(self, name: str, content: Callable[[], str], encoding: str = "utf-8") -> Path:
        return self.made(name, lambda path: path.write_text(content(), encoding))

    def poems(self, size: int, encoding: str = "utf-8") -> Path:
        return self.text(f"poems-{size}-{encoding}.txt", lambda: "\n".join(poems(size)), encoding)

    def marked_poems(self, size: int) -> Path:
        return self.text(f"marked-{size}.txt", lambda: "\n".join(with_marks(poems(size))))

    def prose(self, size: int) -> Path:
        return self.text(f"prose-{size}.txt", lambda: "\n\n".join(sentences(size)))

    def unspaced(self, size: int) -> Path:
        return self.text(f"unspaced-{size}.txt", lambda: "".join(sentences(size)).translate({32: "", 46: ""}))

    def alphabet(self, size: int) -> Path:
        return self.text(
            f"alphabet-{size}.txt", lambda: alphabet(size) + "".join(zipf(alphabet(size), 50000))
        )

    def json_list(self, size: int) -> Path:
        records = ({"id": i, "paragraphs": [poem[:16], poem[16:]]} for i, poem in enumerate(poems(size)))
        return self.text(
            f"poems-{size}.json", lambda: json.dumps(list(records), ensure_ascii=False, indent=1)
        )

    def tasks(self, size: int) -> Path:
        records = ({"prompt": line[:30], "completion": line[30:]} for line in sentences(size) if line[30:])
        return self.text(f"tasks-{size}.jsonl", lambda: "\n".join(map(json.dumps, records)))

    def files(self, count: int) -> Path:
        def make(path: Path) -> None:
            path.mkdir()
            for i, poem in enumerate(poems(97 * count)):
                (path / f"{i}.txt").write_text(poem + "\n", "utf-8")

        return self.made(f"files-{count}", make)

    def converted(self, model: Path, *flags: str) -> Path:
        command = (self.programs / "tinylm-convert", model, *flags, "--out")
        return self.made(f"{model.name}-{flags[-1]}", lambda path: output_of(*command, path))

    def tokenizer(self, vocab_size: int) -> Path:
        command = (
            self.programs / "tinylm-tokenize",
            "train",
            self.prose(2000000),
            "--vocab-size",
            vocab_size,
        )
        return self.made(f"bpe-{vocab_size}.json", lambda path: output_of(*command, "--out", path))

    def ids(self, size: int) -> Path:
        command = (self.programs / "tinylm-tokenize", "encode", self.tokenizer(3001), self.prose(size))
        return self.text(f"ids-{size}.txt", lambda: output_of(*command))

    def model(self, name: str, corpus: Path, *flags: object, **config: Any) -> Path:
        options = self.text(f"{name}.config", lambda: json.dumps(config))
        command = (self.programs / "tinylm-train", corpus, "--config", options, "--valid-fraction", 0, *flags)
        return self.made(name, lambda path: output_of(*command, "--out", path))

    def poet(self) -> Path:
        """Trained until it knows the frequencies, so that samplers meet a usual distribution."""
        flags = ("--documents", "line", "--steps", 100, "--context", 97)
        return self.model("poet", self.poems(2000000), *flags, width=72, heads=3, layers=3)

    def writer(self, vocab_size: int = 3001) -> Path:
        flags = ("--tokenizer", self.tokenizer(vocab_size), "--steps", 100, "--context", 97)
        return self.model(f"writer-{vocab_size}", self.prose(2000000), *flags, width=100, heads=5, layers=2)

    def chatter(self) -> Path:
        def rename_control_tokens() -> str:
            return (
                self.tokenizer(3001)
                .read_text()
                .replace("<pad>", "<|im_start|>")
                .replace("<bos>", "<|im_end|>")
            )

        flags = ("--tokenizer", self.text("chat.json", rename_control_tokens), "--steps", 1)
        model = self.model("chatter", self.prose(20000), *flags, width=100, heads=5, layers=2)
        export = self.converted(model, "--format", "transformers")
        (export / "chat_template.jinja").write_text(CHATML)
        return export

    def polyglot(self, vocab_size: int) -> Path:
        flags = ("--steps", 20, "--context", 97)
        return self.model(
            f"polyglot-{vocab_size}", self.alphabet(vocab_size), *flags, width=40, heads=1, layers=1
        )

    def deep(self, layers: int) -> Path:
        """A layer has about 2.5 million weights."""
        flags = ("--steps", 1, "--batch", 1, "--context", 33, "--optimizer", "adam")
        return self.model(f"deep-{layers}", self.prose(20000), *flags, width=600, heads=5, layers=layers)
