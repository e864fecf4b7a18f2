#!/usr/bin/env python3
"""Compares tinylm-tokenize with the `tokenizers` library on real text and on seeded random Unicode.

  check_tokenizers.py build/bin/tinylm-tokenize corpus.txt --tokenizers openai-community/gpt2 qwen

A tokenizer is a tokenizer.json, a name on the Hugging Face Hub, a pipeline (gpt2, smollm2, llama3, qwen)
that the library trains on the texts, or `ours`: one that tinylm trains, whose merges are compared too.
"""

import argparse
import json
import random
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizer_pipelines import PIPELINES, random_text, reference_ids, stand_in, train
from tokenizers import Tokenizer

VOCAB_SIZE = 8000
TRAINING_CHARACTERS = 300_000


def source_code(characters: int) -> str:
    """Python's own standard library, which is at hand wherever this runs."""
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return "".join(file.read_text(encoding="utf-8") for file in files)[:characters]


def every_code_point() -> str:
    """Each in a setting where its class changes the pieces and its combining class changes NFC."""
    codes = (code for code in range(0x33500) if not 0xD800 <= code <= 0xDFFF)
    return "".join(f"e{chr(code)}\u0323 {chr(code)}'s" for code in codes)


def run(program: Path, *arguments: object, text: str = "") -> bytes:
    command = [str(part) for part in (program, *arguments)]
    return subprocess.run(command, input=text.encode(), stdout=subprocess.PIPE, check=True).stdout


def report(what: str, ours: list[int] | list[str], theirs: list[int] | list[str]) -> bool:
    if ours == theirs:
        print(f"same  {what}: {len(ours):,}", flush=True)
        return True
    at = next(
        (i for i, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b),
        min(map(len, (ours, theirs))),
    )
    print(f"WRONG {what}: from {at}, {ours[at : at + 8]} should be {theirs[at : at + 8]}", flush=True)
    return False


def same_merges(program: Path, corpus: str, out: Path) -> bool:
    run(program, "train", "-", "--vocab-size", VOCAB_SIZE, "--out", out, text=corpus)
    theirs = json.loads(train("gpt2", [corpus], VOCAB_SIZE, ["<pad>", "<bos>", "<eos>"]).to_str())
    ours = json.loads(out.read_bytes())
    return report("ours, merges", ours["model"]["merges"], [" ".join(m) for m in theirs["model"]["merges"]])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("program", type=Path, help="the path of tinylm-tokenize")
    parser.add_argument("texts", type=Path, nargs="*", help="UTF-8 files")
    parser.add_argument("--tokenizers", nargs="+", default=["ours", *PIPELINES])
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()

    texts = {path.name: path.read_bytes().decode() for path in arguments.texts}
    texts["source code"] = source_code(2_000_000)
    texts["random Unicode"] = random_text(random.Random(arguments.seed), 400_000)
    corpus = "".join(text[:TRAINING_CHARACTERS] for text in texts.values())
    texts["every code point"] = every_code_point()
    cases = [(label, False) for label in texts] + [("random Unicode", True)]

    results = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.tokenizers:
            file = Path(scratch) / "tokenizer.json"
            if name == "ours":
                results.append(same_merges(arguments.program, corpus, file))
            elif name in PIPELINES:
                stand_in(name, [corpus], VOCAB_SIZE).save(str(file))
            else:
                file = Path(name if Path(name).is_file() else hf_hub_download(name, "tokenizer.json"))
            reference = Tokenizer.from_file(str(file))
            for label, parse_special in cases:
                flags = ["--parse-special"] if parse_special else []
                output = run(arguments.program, "encode", file, "-", *flags, text=texts[label])
                theirs = reference_ids(reference, texts[label], parse_special)
                results.append(
                    report(" ".join([f"{name}, {label}", *flags]), [*map(int, output.split())], theirs)
                )
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
