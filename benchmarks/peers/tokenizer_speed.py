#!/usr/bin/env python3
"""Times byte-level BPE in tinylm, `tokenizers` and tiktoken on one text, in one run.

  tokenizer_speed.py build/bin/tinylm-tokenize corpus.txt 16000

tinylm is timed as a whole process: its figures include starting, reading the files and writing the result,
and the peers' do not. Training uses one thread in tinylm and all cores in `tokenizers`. Encoding uses one
thread and a new tokenizer, so no cache is warm; all three encode with the vocabulary that tinylm trained.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import tiktoken
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

GPT2_PATTERN = r"""'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"""
SPECIAL_TOKENS = ["<pad>", "<bos>", "<eos>"]


def seconds_of(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    result = job()
    seconds = time.perf_counter() - start
    del result  # freeing it is not timed
    return seconds


def run(*command: object, out: Path) -> None:
    with out.open("wb") as stream:
        subprocess.run([str(part) for part in command], stdout=stream, stderr=subprocess.PIPE, check=True)


def train_peer(corpus: Path, vocab_size: int) -> tuple[float, Tokenizer]:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=vocab_size, special_tokens=SPECIAL_TOKENS, initial_alphabet=alphabet, show_progress=False
    )
    return seconds_of(lambda: tokenizer.train([str(corpus)], trainer)), tokenizer


def as_tiktoken(tokenizer: Tokenizer) -> tiktoken.Encoding:
    visible = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    hidden = [byte for byte in range(256) if byte not in visible]
    byte_of = {chr(byte): byte for byte in visible} | {chr(256 + i): byte for i, byte in enumerate(hidden)}
    ranks = {bytes(byte_of[c] for c in token): rank for token, rank in tokenizer.get_vocab().items()}
    return tiktoken.Encoding("peer", pat_str=GPT2_PATTERN, mergeable_ranks=ranks, special_tokens={})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("program", type=Path, help="the path of tinylm-tokenize")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("vocab_size", type=int)
    parser.add_argument("--rounds", type=int, default=3, help="the best one counts")
    arguments = parser.parse_args()
    program, corpus, size = arguments.program, arguments.corpus, arguments.vocab_size
    text = corpus.read_bytes().decode()

    rounds = []
    with tempfile.TemporaryDirectory() as scratch:
        file, out = Path(scratch) / "tokenizer.json", Path(scratch) / "out"
        train = partial(run, program, "train", corpus, "--vocab-size", size, "--out", file, out=out)
        encode = partial(run, program, "encode", file, corpus, out=out)
        for _ in range(arguments.rounds):
            peer_seconds, peer = train_peer(corpus, size)
            seconds = {"train_tokenizers": peer_seconds, "train_tinylm": seconds_of(train)}
            fresh = Tokenizer.from_file(str(file))
            encoding = as_tiktoken(fresh)
            seconds["encode_tinylm"] = seconds_of(encode)
            seconds["encode_tiktoken"] = seconds_of(
                partial(encoding.encode_to_numpy, text, disallowed_special=())
            )
            seconds["encode_tokenizers"] = seconds_of(partial(fresh.encode, text))
            rounds.append(seconds)
        tokens = {"tinylm": len(out.read_bytes().split()), "tokenizers": len(peer.encode(text))}

    best = {name: min(seconds[name] for seconds in rounds) for name in rounds[0]}
    size_in_bytes = corpus.stat().st_size
    encoders = ("tinylm", "tiktoken", "tokenizers")
    figures = {
        "train_seconds": {name: round(best[f"train_{name}"], 3) for name in tokens},
        "bytes_per_token": {name: round(size_in_bytes / count, 4) for name, count in tokens.items()},
        "encode_mb_per_second": {
            name: round(size_in_bytes / 1e6 / best[f"encode_{name}"], 1) for name in encoders
        },
        "train_speedup": round(best["train_tokenizers"] / best["train_tinylm"], 1),
        "encode_speedup_over_tiktoken": round(best["encode_tiktoken"] / best["encode_tinylm"], 1),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
