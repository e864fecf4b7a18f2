"""What a section is given: the programs, the peers and the texts."""

import importlib.metadata
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from suite.runs import last_json

PEERS = Path(__file__).resolve().parents[1] / "peers"
TITLES = {"tang": "Tang poems", "shakespeare": "Shakespeare"}

Blocks = dict[str, str]  # Markdown, by the name of its markers


class Missing(Exception):
    """A section cannot run without this."""


def package(name: str) -> str:
    """An installed Python package's name and version."""
    try:
        return f"{name} {importlib.metadata.version(name)}"
    except importlib.metadata.PackageNotFoundError as error:
        raise Missing(f"the Python package {name}") from error


@dataclass
class Setup:
    programs: Path
    paths: dict[str, Path | None]  # by the flag that gave them
    corpora: list[list[str]]  # a title, a training text and a validation text
    threads: int
    rounds: int
    scratch: Path

    def need(self, flag: str, *below: str) -> Path:
        given = self.paths[flag]
        if given is None:
            raise Missing(f"--{flag}")
        if not (path := given.joinpath(*below)).exists():
            raise Missing(path)
        return path

    def text(self, name: str, part: str = "train") -> Path:
        return self.need("texts", f"{name}-{part}.txt")

    def command(self, program: str, *arguments: object, threads: int = 0) -> tuple[object, ...]:
        return (self.programs / f"tinylm-{program}", "--threads", threads or self.threads, *arguments)

    def run(self, program: str, *arguments: object, threads: int = 0) -> Any:
        return last_json(*self.command(program, *arguments, "--json", threads=threads))

    def train(self, name: str, *arguments: object) -> Any:
        """The model is left in `scratch / name`."""
        return self.run("train", *arguments, "--out", self.scratch / name, "--overwrite")

    def run_torch(self, script: str, *arguments: object) -> Any:
        return last_json(sys.executable, PEERS / script, *arguments, "--threads", self.threads)
