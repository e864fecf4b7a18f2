#!/usr/bin/env python3
"""Times a training step of tinylm and of PyTorch in turn, and prints a Markdown table.

compare_training.py build/bin/tinylm-bench --shapes poetry --compile
"""

import argparse
import sys
from functools import partial
from pathlib import Path

from runs import last_json, medians_in_turn, share_of_limit


def compare(args: argparse.Namespace, shape: str, precision: str) -> None:
    threads = ("--threads", args.threads)
    is_fine_tuning = shape == "gpt2"
    script = Path(__file__).with_name("torch_train.py")
    peer = [sys.executable, script, "speed", shape, "--seconds", 3, *threads]
    peer += ["--model", args.gpt2] if is_fine_tuning else []
    mode = "fp32" if precision == "f32" else precision
    modes = [mode, f"{mode}-compile"] if args.compile else [mode]
    model = (args.gpt2,) if is_fine_tuning else ("--shape", shape)
    ours = (args.bench, "train", *model, "--precision", precision, "--json", *threads)
    jobs = {name: partial(last_json, *peer, "--mode", name) for name in modes}
    runs = medians_in_turn({"ours": partial(last_json, *ours), **jobs}, args.rounds)
    own, best = runs["ours"], max((runs[name] for name in modes), key=lambda run: run["tokens_per_second"])
    print(
        f"| `{shape}` | {precision} | {own['tokens_per_second']:,.0f} | {share_of_limit(own)} "
        f"| {best['tokens_per_second']:,.0f} ({best['mode']}) "
        f"| {own['tokens_per_second'] / best['tokens_per_second']:.2f}x "
        f"| {own['peak_memory_bytes'] / 1e6:,.0f} / {best['peak_memory_bytes'] / 1e6:,.0f} |",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bench", help="path of tinylm-bench")
    parser.add_argument("--shapes", nargs="+", default=["poetry", "shakespeare", "base"])
    parser.add_argument("--gpt2", help="folder of the real GPT-2, which the shape gpt2 fine-tunes")
    parser.add_argument("--precisions", nargs="+", default=["bf16", "f32"])
    parser.add_argument("--compile", action="store_true", help="also try torch.compile, and keep the faster")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if "gpt2" in arguments.shapes and not arguments.gpt2:
        parser.error("the shape gpt2 needs --gpt2 FOLDER")
    print("| shape | precision | tinylm | of limit | PyTorch | ratio | peak MB, ours / theirs |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for shape_name in arguments.shapes:
        for precision_name in arguments.precisions:
            compare(arguments, shape_name, precision_name)
