"""What the number formats and the sliding window do to perplexity. Nothing here is timed."""

from pathlib import Path

from suite.markdown import number, table
from suite.setup import Blocks, Missing, Setup

FORMATS = ("bf16", "int8 per tensor", "int8 per channel")
Job = tuple[str, Path, str, Path]  # a model's title and folder, and a text's title and file


def licence_text() -> Path:
    if not (path := Path("/usr/share/common-licenses/GPL-3")).exists():
        raise Missing(path)
    return path


def poet(setup: Setup, preset: str) -> Path:
    steps = {"classic": 1000, "modern": 2000}[preset]
    if not (setup.scratch / preset).exists():
        setup.train(preset, setup.text("tang"), "--preset", preset, "--steps", steps, "--eval-every", 0)
    return setup.scratch / preset


def added_perplexity(setup: Setup, jobs: list[Job]) -> str:
    rows = []
    for title, model, text_title, text in jobs:
        runs = setup.run("bench", "quantize", model, "--text", text, "--tokens", 1, "--seconds", 0.01)[
            "formats"
        ]
        sizes = ", ".join(number(runs[name]["bytes"] / 1e6) for name in ("f32", FORMATS[-1]))
        added = (f"{runs[name]['perplexity'] / runs['f32']['perplexity'] - 1:+.2%}" for name in FORMATS)
        rows.append((title, text_title, sizes, *added))
    return table(("model", "text", "MB: f32, int8", *FORMATS), rows)


def poet_job(setup: Setup, preset: str) -> Job:
    return (f"TinyLM, `{preset}`", poet(setup, preset), "held-out Tang poems", setup.text("tang", "valid"))


def quantization(setup: Setup) -> Blocks:
    return {"quantization": added_perplexity(setup, [poet_job(setup, "modern")])}


def other_models(setup: Setup) -> Blocks:
    plays = setup.scratch / "plays.txt"
    plays.write_bytes(setup.text("shakespeare", "valid").read_bytes()[:50000])
    titles = {"distilgpt2": "distilgpt2", "smollm2": "SmolLM2-135M-Instruct", "gpt2": "GPT-2"}
    jobs = [(title, setup.need(name), "50 KB of Shakespeare", plays) for name, title in titles.items()]
    jobs.append(("GPT-2", setup.need("gpt2"), "the text of the GPL", licence_text()))
    return {"other-models": added_perplexity(setup, [*jobs, poet_job(setup, "classic")])}


def windows(setup: Setup) -> Blocks:
    jobs = {
        "GPT-2, the GPL, context 1,024": (setup.need("gpt2"), licence_text()),
        "TinyLM, Tang poems, context 128": (poet(setup, "modern"), setup.text("tang", "valid")),
    }
    variants = ((), ("--cache", "bf16"), ("--slide",))
    rows = [
        (title, *(f"{setup.run('eval', *job, *flags)['perplexity']:.2f}" for flags in variants))
        for title, job in jobs.items()
    ]
    return {
        "windows": table(("model, text", "separate windows", "with `--cache bf16`", "with `--slide`"), rows)
    }
