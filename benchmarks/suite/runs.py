"""Running a program for its output, and taking turns with a peer."""

import json
import subprocess
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

Key = TypeVar("Key")


class Failure(Exception):
    """A program did not do what was to be timed."""


def words(*command: object) -> list[str]:
    return [str(word) for word in command]


def output_of(*command: object) -> str:
    result = subprocess.run(words(*command), capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise Failure(f"{command[0]} ended with {result.returncode}:\n{result.stderr[-2000:]}")
    return result.stdout


def last_json(*command: object) -> Any:
    return json.loads(output_of(*command).strip().splitlines()[-1])


def seconds_of(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    result = job()
    seconds = time.perf_counter() - start
    del result  # freeing it is not timed
    return seconds


def medians_in_turn(jobs: Mapping[Key, Callable[[], Any]], rounds: int) -> dict[Key, Any]:
    """Each job's median run by tokens a second. They alternate, so a machine's slow spell hits them all."""
    runs: dict[Key, list[Any]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            runs[name].append(job())
    return {name: sorted(rs, key=rate)[rounds // 2] for name, rs in runs.items()}


def rate(run: Any) -> float:
    return float(run["tokens_per_second"])


def share_of_limit(run: Any) -> str:
    return f"{rate(run) / run['limit_tokens_per_second']:.0%}"
