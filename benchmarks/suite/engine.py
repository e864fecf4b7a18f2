"""The hardware's limits, and the library's speed where it has no peer."""

from functools import partial

from suite.markdown import number, table, times
from suite.runs import last_json, medians_in_turn, rate, share_of_limit
from suite.setup import Blocks, Setup
from suite.sweep import HEAD, Sweep


def limits(setup: Setup) -> Blocks:
    run = setup.run("bench", "limits")
    rows = [(f"multiply-adds in {name}, GOPS", value) for name, value in run["gops"].items()]
    rows += [(f"reading {read['megabytes']} MB, GB/s", read["gb_per_second"]) for read in run["reads"]]
    return {"limits": table(("limit", "on all threads"), rows)}


def products(setup: Setup) -> Blocks:
    rows = []
    for shape in ("poetry", "base"):
        run = setup.run("bench", "matmul", "--shape", shape)
        for name in ("f32", "bf16"):
            slowest = min(min(shares) for shares in run[name]["shares_of_peak"].values())
            shares = (f"{share:.0%}" for share in (run[name]["share_of_peak"], slowest))
            rows.append((f"`{shape}`", name, run[name]["gflops"], *shares))
    return {"products": table(("shape", "precision", "GFLOPS", "of the limit", "the slowest product"), rows)}


def kv_cache(setup: Setup) -> Blocks:
    rows = [
        (
            f"{row['length']:,}",
            row["cached_ms"],
            row["uncached_ms"],
            times(row["speedup"]),
            row["cache_bytes"] / 1e6,
        )
        for row in setup.run("bench", "kv-cache")["lengths"]
    ]
    return {"kv-cache": table(("length", "on, ms a token", "off", "ratio", "cache MB"), rows)}


def sampling(setup: Setup) -> Blocks:
    shapes = ("poetry", "base", "gpt2")
    flags = ("--weights", "int8", "--seconds", 0.5)
    runs = [setup.run("bench", "sampler", "--shape", shape, *flags)["settings"] for shape in shapes]
    rows = [
        (name, *(f"{run[name]['microseconds']:.1f} ({run[name]['share_of_step']:.1%})" for run in runs))
        for name in runs[0]
    ]
    return {"sampling": table(("settings", *(f"`{shape}`" for shape in shapes)), rows)}


def samples(setup: Setup) -> Blocks:
    flags = ("--weights", "int8", "--max-tokens", 64, "--ignore-eos")
    generate = partial(setup.run, "generate", setup.need("gpt2"), *flags, "--prompt")
    prompts = [(1, count) for count in (1, 2, 3, 4, 8, 16, 17, 32, 64)] + [(n, 1) for n in (256, 512, 900)]
    jobs = {
        (tokens, count): partial(generate, " the" * tokens, "--count", count) for tokens, count in prompts
    }
    rows = [
        (run["prompt_tokens"], count, 1e3 * run["first_token_seconds"], rate(run))
        for (_, count), run in medians_in_turn(jobs, setup.rounds).items()
    ]
    return {"samples": table(("prompt tokens", "`--count`", "first token, ms", "tokens/s"), rows)}


def plain_build(setup: Setup) -> Blocks:
    plain = (setup.need("plain-programs", "tinylm-bench"), "--threads", setup.threads, "--json")
    rows = []
    jobs = [
        (job, shape, "--weights", "int8") for shape in ("poetry", "gpt2") for job in ("prefill", "decode")
    ]
    for job, shape, *weights in [("train", "poetry"), *jobs]:
        flags = (job, "--shape", shape, *weights, "--seconds", 0.5)
        builds = {"native": partial(setup.run, "bench", *flags), "plain": partial(last_json, *plain, *flags)}
        runs = medians_in_turn(builds, setup.rounds)
        rows.append((f"`{job}`", f"`{shape}`", f"{rate(runs['plain']) / rate(runs['native']):.0%}"))
    return {"plain-build": table(("benchmark", "shape", "speed kept"), rows)}


def shapes(setup: Setup) -> Blocks:
    jobs = {
        "train": "training",
        "prefill": "reading a window",
        "decode": "writing after it",
        "decode_13": "13 at once",
    }
    rows = [
        (row["shape"], *(f"{number(rate(row[job]))} ({share_of_limit(row[job])})" for job in jobs))
        for row in setup.run("bench", "shapes", "--seconds", 0.5)["shapes"]
    ]
    return {"shapes": table(("shape", *jobs.values()), rows)}


def programs(setup: Setup) -> Blocks:
    return {"programs": table(HEAD, Sweep(setup.programs, setup.threads, setup.scratch).rows())}
