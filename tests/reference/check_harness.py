#!/usr/bin/env python3
"""Scores a model with lm-evaluation-harness twice: through tinylm-serve, and through transformers.

  check_harness.py build/bin models/distilgpt2 models/smollm2

It needs `lm-eval[api]`, `transformers`, `accelerate` and `openai`. The tasks are in harness_tasks.json.
"""

import argparse
import json
import os
from pathlib import Path
from typing import Any

import datasets
import lm_eval
from server_process import KEY, check, served

TOLERANCE = 1e-3
WINDOW = 128  # tokens; the longest passage takes several
DOCUMENTS = json.loads(Path(__file__).with_name("harness_tasks.json").read_text(encoding="utf-8"))


def task(name: str, metrics: list[str], **settings: Any) -> dict[str, Any]:
    def load(**_: Any) -> datasets.DatasetDict:
        return datasets.DatasetDict(test=datasets.Dataset.from_list(DOCUMENTS[name]))

    metric_list = [{"metric": metric} for metric in metrics]
    return {"task": name, "custom_dataset": load, "test_split": "test", "metric_list": metric_list} | settings


def evaluate(back_end: str, **arguments: Any) -> Any:
    questions = task(
        "questions",
        ["acc", "acc_norm"],
        output_type="multiple_choice",
        doc_to_text="Question: {{question}}\nAnswer:",
        doc_to_choice="choices",
        doc_to_target="answer",
    )
    passages = task(
        "passages",
        ["word_perplexity", "bits_per_byte"],
        output_type="loglikelihood_rolling",
        doc_to_text="",
        doc_to_target="text",
    )
    return lm_eval.simple_evaluate(
        back_end, arguments, tasks=[questions, passages], batch_size=4, device="cpu", bootstrap_iters=0
    )


def answers(results: Any, name: str) -> list[Any]:
    return [answer for sample in results["samples"][name] for answer in sample["filtered_resps"]]


def check_close(name: str, ours: list[float], theirs: list[float]) -> None:
    error = max(abs(a - b) / abs(b) for a, b in zip(ours, theirs, strict=True))
    check(
        f"{len(ours)} log-likelihoods of {name} differ by at most {error:.1e} of their size",
        error < TOLERANCE,
    )


def check_model(programs: Path, model: Path) -> None:
    print(model.name)
    theirs = evaluate("hf", pretrained=str(model), dtype="float32", max_length=WINDOW)
    with served(programs, model, "--weights", "f32") as client:
        # This back end takes two tokens off its windows: one for context and one for the output.
        url = f"{client.base_url}completions"
        ours = evaluate(
            "local-completions", base_url=url, model="m", tokenizer=str(model), max_length=WINDOW + 2
        )

    for name, scores in theirs["results"].items():
        for key, expected in scores.items():
            if key.endswith(",none") and "stderr" not in key:
                score = ours["results"][name][key]
                report = f"{key.removesuffix(',none')} is {score:.6g}, and {expected:.6g} in transformers"
                check(report, abs(score - expected) <= TOLERANCE * expected)
    our_scores, our_flags = zip(*answers(ours, "questions"), strict=True)
    their_scores, their_flags = zip(*answers(theirs, "questions"), strict=True)
    check_close("choices", list(our_scores), list(their_scores))
    check(f"the same {sum(our_flags)} choices are the greedy ones", our_flags == their_flags)
    check_close("passages", answers(ours, "passages"), answers(theirs, "passages"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("programs", type=Path, help="folder of the built programs")
    parser.add_argument("models", type=Path, nargs="+", help="Hugging Face folders")
    args = parser.parse_args()
    os.environ["OPENAI_API_KEY"] = KEY
    for folder in args.models:
        check_model(args.programs, folder)
