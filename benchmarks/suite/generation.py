"""Reading a prompt and writing text beside llama.cpp."""

import json
import statistics
from functools import partial
from pathlib import Path
from typing import Any

from suite import gguf_files
from suite.markdown import table, times
from suite.runs import last_json, medians_in_turn, output_of, rate, share_of_limit
from suite.setup import Blocks, Setup

HEAD = ("shape", "weights", "job", "tokens/s", "of the limit", "llama.cpp", "ratio")
JOBS = {"prefill": "prefill", "decode": "decoding", "batch": "16 at once"}
REPEATS = {"poetry": 30, "base": 3, "gpt2": 2, "smollm2": 2}  # of the peer's job in one process


def time_llama(folder: Path, model: Path, job: str, repeats: int, *flags: object) -> dict[str, Any]:
    if job == "batch":
        batch = ("-c", 4096, "-npp", 1, "-ntg", 128, "-npl", 16, "--output-format", "jsonl")
        return {
            "tokens_per_second": last_json(folder / "llama-batched-bench", "-m", model, *batch, *flags)[
                "speed_tg"
            ]
        }
    lengths = ("-p", 512, "-n", 0) if job == "prefill" else ("-p", 0, "-n", 128)
    (run,) = json.loads(
        output_of(folder / "llama-bench", "-m", model, *lengths, "-r", repeats, "-o", "json", *flags)
    )
    return {"tokens_per_second": statistics.median_high(run["samples_ts"]), "commit": run["build_commit"]}


def compare(setup: Setup, shape: str, weights: str, job: str, commits: set[str]) -> tuple[object, ...]:
    """The peer's figure is that of its fastest variant, whose commit is added to `commits`."""
    model = gguf_files.of_shape(setup, shape, weights)
    builds: dict[str, tuple[object, ...]] = {"llama": ()}
    if setup.paths["fork"] and (shape, weights) == ("smollm2", "int8") and job != "batch":
        builds["fork"] = ("-rtr", 1)
    batch = ("--batch", 16) if job == "batch" else ()
    own = (job, "--shape", shape, "--weights", weights, *batch, "--seconds", 0.3)
    jobs = {("ours", 0): partial(setup.run, "bench", *own)}
    for build, flags in builds.items():
        peer = partial(time_llama, setup.need(build), model, job, REPEATS[shape], "-t", setup.threads, *flags)
        jobs |= {(build, flash): partial(peer, "-fa", flash) for flash in (0, 1)}
    runs = medians_in_turn(jobs, setup.rounds)
    ours = runs.pop(("ours", 0))
    (build, _), theirs = max(runs.items(), key=lambda item: rate(item[1]))
    if "commit" in theirs:
        commits.add(theirs["commit"] + (" of ik_llama.cpp, on `smollm2`" if build == "fork" else ""))
    speeds = (rate(ours), share_of_limit(ours), rate(theirs), times(rate(ours) / rate(theirs)))
    return (f"`{shape}`", weights, JOBS[job], *speeds)


def generation(weights: str, setup: Setup) -> Blocks:
    setup.need("llama", "llama-bench"), setup.need("llama", "llama-batched-bench")
    jobs = [(shape, job) for job in ("prefill", "decode") for shape in REPEATS]
    jobs += [("smollm2", "batch")] if weights == "int8" else []
    commits: set[str] = set()
    rows = [compare(setup, shape, weights, job, commits) for shape, job in jobs]
    return {weights: f"{table(HEAD, rows)}\n\nThe peer is commit {' and '.join(sorted(commits))}."}
