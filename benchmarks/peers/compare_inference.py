#!/usr/bin/env python3
"""Times prefill and decoding of tinylm and of llama.cpp in turn, and prints a Markdown table.

  compare_inference.py build/bin/tinylm-bench path/to/llama-bench --models FOLDER

llama-quantize and llama-batched-bench must lie beside llama-bench, built for this CPU. FOLDER keeps the GGUF
files with random weights (2.2 GB) between runs.
The peer's figure is the better of flash attention on and off.
"""

import argparse
import json
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from runs import last_json, medians_in_turn, output_of, share_of_limit

GGUF_TYPES = {"int8": "Q8_0", "bf16": "BF16", "f32": "f32"}


def gguf_file(args: argparse.Namespace, shape: str, weights: str) -> Path:
    path: Path = args.models / f"{shape}-{GGUF_TYPES[weights]}.gguf"
    if path.exists():
        return path
    unfinished = path.with_suffix(".part")
    if weights == "f32":
        output_of(sys.executable, Path(__file__).with_name("random_gguf.py"), shape, unfinished)
    else:
        quantize = args.llama_bench.with_name("llama-quantize")
        output_of(quantize, gguf_file(args, shape, "f32"), unfinished, GGUF_TYPES[weights])
    return unfinished.rename(path)


def time_llama(program: Path, model: Path, job: str, *flags: object) -> dict[str, float]:
    if job == "batch":
        batch = ("-c", 4096, "-npp", 1, "-ntg", 128, "-npl", 16, "--output-format", "jsonl")
        program = program.with_name("llama-batched-bench")
        runs = [last_json(program, "-m", model, *batch, "-fa", flash, *flags) for flash in ("on", "off")]
        return {"tokens_per_second": max(run["speed_tg"] for run in runs)}
    lengths = ("-p", 512, "-n", 0) if job == "prefill" else ("-p", 0, "-n", 128)
    repeats = {"poetry": 60, "base": 6}.get(model.name.split("-")[0], 2)  # about a second, as ours takes
    runs = json.loads(
        output_of(program, "-m", model, *lengths, "-fa", "0,1", "-r", repeats, "-o", "json", *flags)
    )
    return {"tokens_per_second": max(statistics.median_high(run["samples_ts"]) for run in runs)}


def compare(args: argparse.Namespace, shape: str, weights: str, job: str) -> None:
    model = gguf_file(args, shape, weights)
    ours = (args.bench, job, "--shape", shape, "--weights", weights, "--threads", args.threads, "--json")
    jobs: dict[str, Callable[[], Any]] = {
        "ours": partial(last_json, *ours, *(("--batch", 16) if job == "batch" else ())),
        "llama.cpp": partial(time_llama, args.llama_bench, model, job, "-t", args.threads),
    }
    if args.fork and (shape, weights) == ("smollm2", "int8") and job != "batch":
        jobs["fork"] = partial(time_llama, args.fork, model, job, "-t", args.threads, "-rtr", 1)
    runs = medians_in_turn(jobs, args.rounds)
    own = runs.pop("ours")
    for name, peer in runs.items():
        print(
            f"| `{shape}` | {weights} | {'16 at once' if job == 'batch' else job} "
            f"| {own['tokens_per_second']:,.0f} | {share_of_limit(own)} "
            f"| {peer['tokens_per_second']:,.0f}{' (fork)' if name == 'fork' else ''} "
            f"| {own['tokens_per_second'] / peer['tokens_per_second']:.2f}x |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bench", help="path of tinylm-bench")
    parser.add_argument("llama_bench", type=Path, help="path of llama-bench")
    parser.add_argument("--models", type=Path, required=True, help="folder for the GGUF files")
    parser.add_argument("--fork", type=Path, help="path of ik_llama.cpp's llama-bench")
    parser.add_argument("--shapes", nargs="+", default=["poetry", "base", "gpt2", "smollm2"])
    parser.add_argument("--weights", nargs="+", default=list(GGUF_TYPES), choices=GGUF_TYPES)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    arguments.models.mkdir(parents=True, exist_ok=True)
    print("| shape | weights | job | tinylm | of limit | llama.cpp | ratio |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for weights_name in arguments.weights:
        for shape_name in arguments.shapes:
            is_batched = (shape_name, weights_name) == ("smollm2", "int8")
            for job_name in ["prefill", "decode", "batch"] if is_batched else ["prefill", "decode"]:
                compare(arguments, shape_name, weights_name, job_name)
