"""Writes fixtures/sampling.json: the distributions that transformers' logits processors give."""

import json
import random
from pathlib import Path

import torch
import transformers

FIXTURE = Path(__file__).parent.parent / "fixtures" / "sampling.json"
SETTINGS: list[dict[str, float]] = [
    {"temperature": 0.8, "top_k": 40},
    {"temperature": 1.0, "top_k": 0},
    {"temperature": 1.7, "top_k": 3},
    {"temperature": 0.6, "top_k": 0, "top_p": 0.9},
    {"temperature": 1.5, "top_k": 12, "top_p": 0.7},
    {"temperature": 1.0, "top_k": 0, "top_p": 0.0},
    {"temperature": 2.0, "top_k": 0, "min_p": 0.2},
    {"temperature": 1.0, "top_k": 20, "repetition_penalty": 1.6},
    {"temperature": 1.0, "top_k": 20, "repetition_penalty": 0.7, "no_repeat_ngram": 2},
    {"temperature": 1.0, "top_k": 10, "no_repeat_ngram": 1},
    {"temperature": 1.0, "top_k": 10, "no_repeat_ngram": 3},
    {"temperature": 1.4, "top_k": 30, "top_p": 0.95, "min_p": 0.1, "repetition_penalty": 1.2},
]


def distribution(logits: list[float], history: list[int], settings: dict[str, float]) -> list[list[float]]:
    """Lets generate() build the processors, so that their order is transformers' own."""
    config = transformers.GPT2Config(
        vocab_size=len(logits), n_embd=4, n_head=1, n_layer=1, bos_token_id=None, eos_token_id=None
    )
    model = transformers.GPT2LMHeadModel(config)
    model.lm_head.register_forward_hook(lambda _, __, output: torch.tensor(logits).expand_as(output))
    arguments = {name.replace("ngram", "ngram_size"): value for name, value in settings.items()}
    result = model.generate(
        torch.tensor([history]),
        do_sample=True,
        max_new_tokens=1,
        output_scores=True,
        return_dict_in_generate=True,
        **arguments,
    )
    probabilities = result.scores[0][0].softmax(-1).tolist()
    return [[token, float(f"{p:.6g}")] for token, p in enumerate(probabilities) if p > 0]


def main() -> None:
    generator = random.Random(1)
    logits = [round(generator.gauss(0, 2), 4) for _ in range(300)]
    ranked = sorted(range(len(logits)), key=lambda token: -logits[token])
    logits[ranked[40]] = logits[ranked[39]]  # A tie at the edge of the default top-k.
    history = [ranked[rank] for rank in (0, 1, 2, 0, 1, 4, 250, 7, 1, 3, 0, 1)]
    cases = [{"options": s, "distribution": distribution(logits, history, s)} for s in SETTINGS]
    fixture = {"logits": logits, "history": history, "cases": cases}
    FIXTURE.write_text(json.dumps(fixture, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
