"""The README's headline figures and the list of machines. They are read from the tables, so they agree."""

import json
import re
from pathlib import Path

from suite.markdown import table, times
from suite.pages import Block, read_blocks, write_block
from suite.setup import Setup

DERIVED = "written by benchmarks/run_all.py from the tables in docs/"


def stamp(setup: Setup) -> str:
    """The machine and the build, as `MACHINE; BUILD`."""
    cpu = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    model = f"family {cpu['cpu family']}, " if "cpu family" in cpu else ""
    setup.train("stamp", __file__, "--steps", 1, "--context", 16)
    run = json.loads((setup.scratch / "stamp" / "run.json").read_text())
    compiler = setup.run("bench", "limits")["compiler"]
    machine = f"{setup.threads} threads of {cpu.get('model name', 'a CPU')} ({model}{run['instruction_set']})"
    return f"{machine}; compiler {compiler}, commit {run['git_commit'][:7]}"


def ratios(block: Block, column: str, where: str = "", holds: str = "") -> list[float]:
    """An empty cell is a loss that was not reached."""
    cells = (row[column] for row in block.rows() if holds in row.get(where, ""))
    return [float(cell.removesuffix("x").replace(",", "") or 0) for cell in cells]


def span(values: list[float]) -> str:
    return " to ".join(dict.fromkeys(map(times, (min(values), max(values)))))


def headline(blocks: dict[str, Block]) -> str:
    sources = [blocks[name] for name in ("recipe", "other-texts", "training", "int8", "serving", "kv-cache")]
    recipe, others, training, int8, serving, cache = sources
    sooner = [
        ratio for block in (recipe, others) for ratio in ratios(block, "sooner", "PyTorch", "torch_modern")
    ]
    worst = f"{times(min(sooner))} on the worst of {len(sooner)} texts"
    steps = [span(ratios(training, "ratio", "precision", name)) for name in ("bf16", "f32")]
    rows = [
        (
            "reaching a given held-out loss",
            "a modern recipe in PyTorch",
            f"{times(sooner[0])} sooner on Tang poems; {worst}",
        ),
        ("a training step in bf16, or in f32", "PyTorch", f"{steps[0]}, or {steps[1]}, as fast"),
        (
            "reading a prompt in int8",
            "llama.cpp at Q8_0",
            f"{span(ratios(int8, 'ratio', 'job', 'prefill'))} as fast",
        ),
        (
            "writing text in int8",
            "llama.cpp at Q8_0",
            f"{span(ratios(int8, 'ratio', 'job', 'decoding'))} as fast",
        ),
        (
            "serving 16 clients",
            "llama-server",
            f"{span(ratios(serving, 'of llama-server', '16 clients', 'tinylm'))} as fast",
        ),
        (
            "a token at length 512 with the KV cache",
            "without it",
            f"{span(ratios(cache, 'ratio', 'length', '512'))} as fast",
        ),
    ]
    machines = " and ".join(dict.fromkeys(block.stamp.split(";")[0] for block in sources))
    return f"{table(('job', 'against', 'tinylm is'), rows)}\n\nMeasured on {machines}."


def machines(blocks: dict[str, Block]) -> str:
    names: dict[str, list[str]] = {}
    for name, block in blocks.items():
        if block.stamp != DERIVED:
            names.setdefault(block.stamp, []).append(name)
    return table(
        ("machine", "build", "tables"), [(*key.split("; "), ", ".join(each)) for key, each in names.items()]
    )


def write_summaries() -> None:
    blocks = read_blocks()
    write_block("headline", DERIVED, headline(blocks))
    write_block("machines", DERIVED, machines(blocks))
