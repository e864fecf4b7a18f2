"""A training step beside PyTorch's."""

from functools import partial

from suite.markdown import number, table, times
from suite.runs import medians_in_turn, rate, share_of_limit
from suite.setup import Blocks, Setup, package

SHAPES = ("poetry", "shakespeare", "base")
HEAD = ("shape", "precision", "tokens/s", "of the limit", "PyTorch", "ratio", "peak MB, ours / theirs")


def compare(setup: Setup, shape: str, precision: str) -> tuple[object, ...]:
    """The shape gpt2 stands for fine-tuning the real model."""
    model, peer_model = ["--shape", shape], []
    if shape == "gpt2":
        model = [str(setup.need("gpt2"))]
        peer_model = ["--model", *model]
    mode = "fp32" if precision == "f32" else precision
    peer = ("speed", shape, *peer_model, "--mode", mode, "--seconds", 1.2)
    own = ("train", *model, "--precision", precision, "--seconds", 0.4)  # it takes three times that
    jobs = {
        "ours": partial(setup.run, "bench", *own),
        "theirs": partial(setup.run_torch, "torch_train.py", *peer),
    }
    ours, theirs = medians_in_turn(jobs, setup.rounds).values()
    memory = " / ".join(number(run["peak_memory_bytes"] / 1e6) for run in (ours, theirs))
    speeds = (rate(ours), share_of_limit(ours), rate(theirs), times(rate(ours) / rate(theirs)))
    return (f"`{shape}`", precision, *speeds, memory)


def training(setup: Setup) -> Blocks:
    peer = package("torch")
    rows = [compare(setup, shape, precision) for precision in ("bf16", "f32") for shape in SHAPES]
    return {"training": f"{table(HEAD, rows)}\n\nThe peer is {peer}."}


def fine_tuning(setup: Setup) -> Blocks:
    peer = f"{package('transformers')} on {package('torch')}"
    return {"fine-tuning": f"{table(HEAD, [compare(setup, 'gpt2', 'bf16')])}\n\nThe peer is {peer}."}


def step(setup: Setup) -> Blocks:
    rows, steps = [], {}
    for shape in SHAPES:
        run = partial(setup.run, "bench", "train", "--shape", shape, "--seconds", 0.2)
        runs = medians_in_turn({"one": partial(run, threads=1), "all": run}, setup.rounds)
        rows.append((f"`{shape}`", rate(runs["one"]), f"{rate(runs['all']) / rate(runs['one']):.2f}x"))
        steps[shape] = runs["all"]
    operations = sorted(steps["poetry"]["operations"].items(), key=lambda item: -item[1]["ms"])
    total = sum(operation["ms"] for _, operation in operations)
    shares = [
        (name, f"{each['ms'] / total:.1%}", f"{each['share_of_peak']:.0%}" if "share_of_peak" in each else "")
        for name, each in operations
    ]
    return {
        "threads": table(("shape", "tokens/s on one thread", f"on {setup.threads}"), rows),
        "operations": table(
            (f"operation, in {steps['poetry']['precision']}", "of the step", "of the limit"), shares
        ),
    }
