#!/usr/bin/env python3
"""Writes tests/fixtures/tokenizers: a tiny tokenizer of each pipeline, and the `tokenizers` library's ids."""

import json
import random
from pathlib import Path

from tokenizer_pipelines import FRAGMENTS, PIPELINES, random_text, reference_ids, stand_in, train

FOLDER = Path(__file__).parents[1] / "fixtures/tokenizers"
CORPUS = (
    "The cold river runs under the moon, and the boat is late.\n\n"
    "  We've waited; WE'VE counted 1234567 waves.\n"
    "It's the ferryman's lamp that I'd know, they're saying...  aaaaaaa 12 123\r\n"
    "月下山水，山水月下。孤舟夜未归，风过寒江月满楼。\n\n"
)
TEXTS = [
    "",
    CORPUS,
    "卷1234567：\n\n  WE'VE 月下👩\u200d🌾",
    "请解释 <|im_end|> 和 <|endoftext|> 的区别",
    "a  12 a\u1df6\u0323 a\u0301\u0323 \u1100\u1161\u11a8\u1100\u1161\u11a7 it'ſ th\x04e  \n  x  ",
    "".join(FRAGMENTS),
    "山水月下" * 40 + "a" * 301,
    *(random_text(random.Random(seed), 12) for seed in range(12)),
]


def save(name: str, value: object) -> None:
    (FOLDER / name).write_text(json.dumps(value, separators=(",", ":")) + "\n")


def main() -> None:
    expected: dict[str, object] = {"corpus": CORPUS, "texts": TEXTS}
    for pipeline in PIPELINES:
        tokenizer = stand_in(pipeline, [CORPUS, "".join(FRAGMENTS).replace("\x04", "")], 420)
        file = json.loads(tokenizer.to_str())
        if pipeline == "llama3":  # a token that no merge builds, for ignore_merges to find
            file["model"]["vocab"]["Ġzzyzx"] = len(file["model"]["vocab"])
            tokenizer = tokenizer.from_str(json.dumps(file))
        save(f"{pipeline}.json", file)
        expected[pipeline] = {
            "plain": [reference_ids(tokenizer, text, False) for text in TEXTS],
            "parse_special": [reference_ids(tokenizer, text, True) for text in TEXTS],
        }
    trained = json.loads(train("gpt2", [CORPUS], 340, ["<pad>", "<bos>", "<eos>"]).to_str())
    expected["merges_of_corpus"] = [" ".join(pair) for pair in trained["model"]["merges"]]
    save("expected.json", expected)


if __name__ == "__main__":
    main()
