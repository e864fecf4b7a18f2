#!/usr/bin/env python3
"""Held-out loss against the clock: tinylm's default recipe beside recipes in PyTorch.

  compare_recipes.py build/bin/tinylm-train T.txt V.txt --budgets 2 4 8 --modern="--batch 8 --tied"

Our time is the whole process, and our figures are medians over seeds. The peer's time is its steps alone.
"""

import argparse
import sys
from pathlib import Path

from runs import Point, last_json, median_training

HERE = Path(__file__).parent


def run_modern(args: argparse.Namespace, flags: str) -> Point:
    command = (sys.executable, HERE / "torch_modern.py", args.train, args.valid, "--threads", args.threads)
    result = last_json(*command, *flags.split())
    return Point(result["seconds"], result["valid_loss"])


def time_known(args: argparse.Namespace, shape: str, steps: int, loss: float) -> Point:
    command = (sys.executable, HERE / "torch_train.py", "speed", shape, "--threads", args.threads)
    return Point(steps * last_json(*command)["step_ms"] / 1e3, loss)


def plot(ours: list[Point], modern: list[Point], known: list[Point], title: str, path: Path) -> None:
    from matplotlib import pyplot

    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(6.4, 3.6), layout="constrained")
    for points, style, label in [
        (ours, "o-", "tinylm, whole process"),
        (modern, "s--", "PyTorch, modern recipe"),
        (known, "^", "PyTorch, tutorial recipe"),
    ]:
        if points:
            axes.semilogx(*zip(*sorted(points), strict=True), style, label=label)
    axes.set(xlabel="seconds", ylabel="held-out loss, nats a character", title=title)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def compare(args: argparse.Namespace) -> None:
    command = (args.program, args.train, "--valid", args.valid, "--threads", args.threads)
    ours = []
    print("| budget | seconds | loss |\n| --- | --- | --- |")
    for budget in sorted(args.budgets):
        ours.append(median_training((*command, "--seconds", budget), args.seeds))
        print(f"| {budget:g} | {ours[-1].seconds:.2f} | {ours[-1].loss:.3f} |", flush=True)

    modern = {f"`torch_modern.py {flags}`": run_modern(args, flags) for flags in args.modern}
    known = {
        f"`{s}`, {n} steps (loss given, time scaled up)": time_known(args, s, int(n), float(loss))
        for s, n, loss in args.known
    }
    print("\n| PyTorch | loss | seconds | tinylm's seconds | sooner |\n| --- | --- | --- | --- | --- |")
    for name, peer in (known | modern).items():
        first = next((point.seconds for point in ours if point.loss <= peer.loss), None)
        result = f"{first:.2f} | {peer.seconds / first:.1f}x" if first else "not reached | "
        print(f"| {name} | {peer.loss:.3f} | {peer.seconds:.1f} | {result} |")
    if args.plot:
        plot(ours, list(modern.values()), list(known.values()), args.title, args.plot)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("program", help="path of tinylm-train")
    parser.add_argument("train")
    parser.add_argument("valid")
    parser.add_argument("--budgets", type=float, nargs="+", default=[2, 4, 8, 16], help="our --seconds")
    parser.add_argument("--modern", action="append", default=[], help="flags of a run of torch_modern.py")
    parser.add_argument(
        "--known",
        nargs=3,
        action="append",
        default=[],
        metavar=("SHAPE", "STEPS", "LOSS"),
        help="a long run of torch_train.py whose loss is known; only its steps are timed",
    )
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--plot", type=Path, help="file for a chart")
    parser.add_argument("--title", default="")
    compare(parser.parse_args())
