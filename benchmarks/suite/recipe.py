"""Held-out loss against the clock: the default recipe beside recipes in PyTorch, and without its parts."""

import json
import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from suite.markdown import table, times
from suite.pages import DOCS
from suite.setup import TITLES, Blocks, Missing, Setup, package

BUDGETS = (1, 2, 3, 4, 8, 12, 16, 24)
# The flags of torch_modern.py for each text.
MODERN = {"tang": "--tied", "shakespeare": "--steps 700 --batch 8 --width 96 --layers 3 --lr 8e-3"}
MODERN_ELSEWHERE = "--batch 8 --tied"
# A name, the shape, the steps, and the loss that the recipe is known to reach on that text.
TUTORIALS = {
    "tang": ("`classic`", "poetry", 10000, 5.19),
    "shakespeare": ("nanoGPT's CPU recipe", "shakespeare", 2000, 1.88),
}
# Flags of tinylm-train, or keys of its --config. Of several, the best counts.
CHANGES: dict[str, list[str | dict[str, Any]]] = {
    "the full softmax in place of the shortlist": ["--shortlist 0"],
    "learned positions in place of RoPE": [{"positions": "learned"}],
    "Adam in place of Muon, at the best of three rates": [
        f"--optimizer adam --lr {rate}" for rate in (0.003, 0.006, 0.012)
    ],
    "a constant rate": ["--schedule constant"],
    "a batch of 32": ["--batch 32"],
    "the usual thick blocks": [{"hidden": 0, "kv_heads": 0}],
    "a tied head": ["--head tied"],
    "GELU in place of SwiGLU": [{"activation": "gelu"}],
    "no query and key norms": [{"query_key_norm": False}],
    "the embedding at the common rate": ["--embedding-rate 1"],
    "no weight decay": ["--weight-decay 0"],
}


class Point(NamedTuple):
    seconds: float
    loss: float


class Race(NamedTuple):
    text: str
    ours: dict[int, Point]  # by budget
    peers: dict[str, Point]


def median_training(setup: Setup, *arguments: object) -> Point:
    """The whole process's time and the held-out loss, with a seed for each round."""
    points = []
    for seed in range(setup.rounds):
        start = time.perf_counter()
        result = setup.train("recipe", *arguments, "--seed", seed)
        points.append(Point(time.perf_counter() - start, result["best_valid_loss"]))
    return Point(*map(statistics.median, zip(*points, strict=True)))


def race(setup: Setup, title: str, train: object, valid: object, flags: str) -> Race:
    """Our budget grows until it reaches the peer's loss."""
    peer = setup.run_torch("torch_modern.py", train, valid, *flags.split())
    ours = {}
    for budget in BUDGETS:
        ours[budget] = median_training(setup, train, "--valid", valid, "--seconds", budget)
        if ours[budget].loss <= peer["valid_loss"]:
            break
    return Race(title, ours, {f"`torch_modern.py {flags}`": Point(peer["seconds"], peer["valid_loss"])})


def report(races: Sequence[Race]) -> str:
    rows = []
    for text, ours, peers in races:
        for name, peer in peers.items():
            first = next((point.seconds for point in ours.values() if point.loss <= peer.loss), None)
            result = (first, times(peer.seconds / first)) if first else ("not reached", "")
            rows.append((text, name, *reversed(peer), *result))
    losses = [
        (text, ", ".join(f"{s}: {point.loss:.2f}" for s, point in ours.items())) for text, ours, _ in races
    ]
    head = ("text", "PyTorch", "its loss", "its seconds", "ours", "sooner")
    return f"{table(head, rows)}\n\n{table(('text', 'our loss by `--seconds`'), losses)}"


def plot(result: Race, path: Path) -> None:
    from matplotlib import pyplot

    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tinylm"})
    figure, axes = pyplot.subplots(figsize=(6.4, 3.6), layout="constrained")
    modern, tutorial = result.peers.values()
    axes.semilogx(*zip(*result.ours.values(), strict=True), "o-", label="tinylm, whole process")
    axes.semilogx(*modern, "s", label="PyTorch, modern recipe")
    axes.semilogx(*tutorial, "^", label="PyTorch, tutorial recipe")
    axes.set(xlabel="seconds", ylabel="held-out loss, nats a character", title=result.text)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def recipe(setup: Setup) -> Blocks:
    package("torch"), package("matplotlib")
    texts = {name: (setup.text(name), setup.text(name, "valid")) for name in TITLES}
    races = {name: race(setup, TITLES[name], *texts[name], MODERN[name]) for name in TITLES}
    for name, (title, shape, steps, loss) in TUTORIALS.items():
        step_ms = setup.run_torch("torch_train.py", "speed", shape, "--seconds", 1.5)["step_ms"]
        races[name].peers[f"{title}, {steps:,} steps \\*"] = Point(steps * step_ms / 1e3, loss)
    plot(races["tang"], DOCS / "recipe-tang.svg")
    return {"recipe": report(list(races.values()))}


def other_texts(setup: Setup) -> Blocks:
    package("torch")
    if not setup.corpora:
        raise Missing("--corpus")
    races = [race(setup, title, train, valid, MODERN_ELSEWHERE) for title, train, valid in setup.corpora]
    return {"other-texts": report(races)}


def long_runs(setup: Setup) -> Blocks:
    texts = (setup.text("tang"), "--valid", setup.text("tang", "valid"))
    jobs = [
        "--seconds 60",
        "--seconds 600",
        *(f"--preset classic --precision {name}" for name in ("bf16", "f32")),
    ]
    rows = [
        (f"`{flags}`", f"{setup.train('recipe', *texts, *flags.split())['best_valid_loss']:.3f}")
        for flags in jobs
    ]
    return {"long-runs": table(("flags", "loss"), rows)}


def added_losses(setup: Setup, *job: object) -> list[str]:
    """By each of CHANGES. Whatever else the recipe chose stays as it was."""
    chosen = setup.train("recipe", *job)["flags"].split(" --steps")[0].split()

    def loss_with(change: str | dict[str, Any]) -> float:
        config = setup.scratch / "change.json"
        config.write_text(json.dumps(change))
        flags = change.split() if isinstance(change, str) else ["--config", str(config)]
        return median_training(setup, *job, *chosen, *flags).loss

    default = loss_with("")
    return [f"{min(map(loss_with, changes)) - default:+.2f}" for changes in CHANGES.values()]


def ablation(setup: Setup) -> Blocks:
    budgets = {"tang": 3, "shakespeare": 1.5}
    jobs = {f"{TITLES[name]}, {s} s": (setup.text(name), "--seconds", s) for name, s in budgets.items()}
    columns = [added_losses(setup, *job) for job in jobs.values()]
    return {"ablation": table(("change", *jobs), zip(CHANGES, *columns, strict=True))}
