"""Starting servers on loopback, and reporting on them."""

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import openai

KEY = "sesame"


def check(name: str, holds: object) -> None:
    print(f"{'ok    ' if holds else 'FAILED'} {name}", flush=True)
    if not holds:
        raise SystemExit(1)


@contextmanager
def started(command: list[object], announcement: str) -> Iterator[str]:
    """Runs a server on a port of its choice, and gives its address."""
    words, environment = [str(word) for word in command], os.environ | {"TINYLM_API_KEY": KEY}
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            ports = (found[1] for line in process.stdout or [] if (found := re.search(announcement, line)))
            yield f"http://127.0.0.1:{next(ports)}"
        finally:
            process.terminate()


@contextmanager
def served(programs: Path, model: Path, *flags: object) -> Iterator[openai.OpenAI]:
    command = [programs / "tinylm-serve", model, "--port", 0, "--name", "m", "--quiet", *flags]
    with started(command, r":(\d+)$") as url, openai.OpenAI(base_url=f"{url}/v1", api_key=KEY) as client:
        yield client
