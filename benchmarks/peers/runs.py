"""What the comparisons share: running a program for its JSON, and taking turns with a peer."""

import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

Key = TypeVar("Key")


def output_of(*command: object) -> str:
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise SystemExit(f"{command[0]} failed:\n{result.stderr[-2000:]}")
    return result.stdout


def last_json(*command: object) -> Any:
    return json.loads(output_of(*command).strip().splitlines()[-1])


def medians_in_turn(jobs: Mapping[Key, Callable[[], Any]], rounds: int) -> dict[Key, Any]:
    """Each job's median run by tokens a second. They alternate, so a machine's slow spell hits them all."""
    runs: dict[Key, list[Any]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            runs[name].append(job())
    middle = {name: statistics.median_low(r["tokens_per_second"] for r in rs) for name, rs in runs.items()}
    return {name: next(r for r in rs if r["tokens_per_second"] == middle[name]) for name, rs in runs.items()}


def share_of_limit(run: Any) -> str:
    return f"{run['tokens_per_second'] / run['limit_tokens_per_second']:.0%}"


class Point(NamedTuple):
    seconds: float
    loss: float


def median_training(command: Sequence[object], seeds: int) -> Point:
    """Of a tinylm-train command: the whole process's time and the held-out loss."""
    points = []
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            result = last_json(*command, "--seed", seed, "--out", folder, "--json")
            points.append(Point(time.perf_counter() - start, result["best_valid_loss"]))
    return Point(*map(statistics.median, zip(*points, strict=True)))
