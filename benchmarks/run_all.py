#!/usr/bin/env python3
"""Runs the benchmarks beside their peers, and writes the tables and charts of docs/ and the README.

Each section is written when it is done. One that lacks a peer, a model or a text is left as it was.
PyTorch and the other Python peers are those of the interpreter that runs this.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from suite import compiling, engine, generation, quality, recipe, serving, summary, tokenizing, training
from suite.pages import write_block
from suite.runs import Failure
from suite.setup import Blocks, Missing, Setup

Section = Callable[[Setup], Blocks]
USUAL: dict[str, Section] = {
    "limits": engine.limits,
    "products": engine.products,
    "training": training.training,
    "fine-tuning": training.fine_tuning,
    "step": training.step,
    **{weights: partial(generation.generation, weights) for weights in ("int8", "bf16", "f32")},
    "samples": engine.samples,
    "sampling": engine.sampling,
    "kv-cache": engine.kv_cache,
    "serving": serving.many_clients,
    "latency": serving.latency,
    "recipe": recipe.recipe,
    "shapes": engine.shapes,
    "programs": engine.programs,
    "tokenizers": tokenizing.tokenizers,
    "gpt2-tokenizer": tokenizing.gpt2_tokenizer,
    "quantization": quality.quantization,
}
ONLY_BY_NAME: dict[str, Section] = {
    "other-models": quality.other_models,
    "windows": quality.windows,
    "plain-build": engine.plain_build,
    "compile-time": compiling.compile_time,
    "other-texts": recipe.other_texts,
    "long-runs": recipe.long_runs,
    "ablation": recipe.ablation,
}
SECTIONS = USUAL | ONLY_BY_NAME
ONE_ROUND = ("fine-tuning", "step")  # so that the usual sections fit into 20 minutes
PATHS = {
    "texts": "of tang-train.txt, tang-valid.txt, shakespeare-train.txt and shakespeare-valid.txt",
    "gpt2": "of that Hugging Face model",
    "distilgpt2": "likewise",
    "smollm2": "of SmolLM2-135M-Instruct",
    "llama": "of llama-bench, llama-batched-bench, llama-quantize and llama-server",
    "gguf": "that keeps their models between runs (2.4 GB)",
    "fork": "of ik_llama.cpp's llama-bench",
    "plain-programs": "of our programs, built without -march",
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("programs", type=Path, help="folder of the built programs")
    sections = f"by default {', '.join(USUAL)}; only by name {', '.join(ONLY_BY_NAME)}"
    parser.add_argument(
        "--only", nargs="+", choices=SECTIONS, default=USUAL, metavar="SECTION", help=sections
    )
    for flag, description in PATHS.items():
        parser.add_argument(f"--{flag}", dest=flag, type=Path, metavar="FOLDER", help=description)
    parser.add_argument(
        "--corpus",
        nargs=3,
        action="append",
        default=[],
        metavar=("TITLE", "TRAIN", "VALID"),
        help="for other-texts; may be repeated",
    )
    parser.add_argument("--threads", type=int, default=2, help="for us and for each peer (default: 2)")
    parser.add_argument("--rounds", type=int, default=3, help="turns, or seeds, behind a median (default: 3)")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not (arguments.programs / "tinylm-bench").exists():
        parser.error(f"{arguments.programs} has no tinylm-bench")
    return arguments


def run_sections(setup: Setup, names: list[str]) -> list[str]:
    """Returns those that failed. The others still run, since they take long."""
    stamp, failed = summary.stamp(setup), []
    for name in names:
        start = time.perf_counter()
        own_setup = replace(setup, rounds=1) if name in ONE_ROUND else setup
        try:
            for block, text in SECTIONS[name](own_setup).items():
                write_block(block, f"{stamp}, rounds: {own_setup.rounds}", text)
            summary.write_summaries()
            print(f"{name}: written after {time.perf_counter() - start:.0f} s", flush=True)
        except Missing as missing:
            print(f"{name}: skipped, since it needs {missing}", flush=True)
        except (Failure, OSError) as failure:
            print(f"{name}: {failure}", file=sys.stderr)
            failed.append(name)
    return failed


if __name__ == "__main__":
    given = parse_arguments()
    if given.gguf:
        given.gguf.mkdir(parents=True, exist_ok=True)
    paths = {flag: getattr(given, flag) for flag in PATHS}
    with tempfile.TemporaryDirectory() as scratch:
        setup = Setup(
            given.programs.resolve(), paths, given.corpus, given.threads, given.rounds, Path(scratch)
        )
        if failures := run_sections(setup, list(given.only)):
            raise SystemExit(f"failed, and left as they were: {', '.join(failures)}")
