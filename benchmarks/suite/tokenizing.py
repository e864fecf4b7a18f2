"""Byte-level BPE beside `tokenizers` and tiktoken."""

import os
import re
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from suite.markdown import number, table, times
from suite.runs import seconds_of, words
from suite.setup import TITLES, Blocks, Setup, package

GPT2_PATTERN = r"""'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"""
SPECIAL_TOKENS = ["<pad>", "<bos>", "<eos>"]


def train_peer(corpus: Path, vocab_size: int) -> tuple[float, Any]:
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=vocab_size, special_tokens=SPECIAL_TOKENS, initial_alphabet=alphabet, show_progress=False
    )
    return seconds_of(lambda: tokenizer.train([str(corpus)], trainer)), tokenizer


def tiktoken_encoder(tokenizer: Any) -> Callable[[str], Any]:
    import tiktoken

    visible = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    hidden = [byte for byte in range(256) if byte not in visible]
    byte_of = {chr(byte): byte for byte in visible} | {chr(256 + i): byte for i, byte in enumerate(hidden)}
    ranks = {bytes(byte_of[c] for c in token): rank for token, rank in tokenizer.get_vocab().items()}
    encoding = tiktoken.Encoding("peer", pat_str=GPT2_PATTERN, mergeable_ranks=ranks, special_tokens={})
    return partial(encoding.encode_to_numpy, disallowed_special=())


def compare_whole_process(setup: Setup, name: str, vocab_size: int) -> tuple[object, ...]:
    """All three encode with the vocabulary that tinylm trained."""
    from tokenizers import Tokenizer

    corpus, file, out = setup.text(name), setup.scratch / "tokenizer.json", setup.scratch / "ids.txt"
    text, megabytes = corpus.read_bytes().decode(), corpus.stat().st_size / 1e6

    def ours(*arguments: object) -> float:
        with out.open("wb") as stream:
            command = words(*setup.command("tokenize", *arguments))
            return seconds_of(
                partial(subprocess.run, command, stdout=stream, stderr=subprocess.PIPE, check=True)
            )

    rounds = []
    for _ in range(setup.rounds):
        peer_seconds, peer = train_peer(corpus, vocab_size)
        our_seconds = ours("train", corpus, "--vocab-size", vocab_size, "--out", file, "--overwrite")
        training = (our_seconds, peer_seconds)
        fresh = Tokenizer.from_file(str(file))
        peers = (partial(tiktoken_encoder(fresh), text), partial(fresh.encode_batch_fast, [text]))
        rounds.append((*training, ours("encode", file, corpus), *map(seconds_of, peers)))
    best = [min(column) for column in zip(*rounds, strict=True)]
    counts = (len(out.read_bytes().split()), len(tiktoken_encoder(peer)(text)))
    return (
        f"{TITLES[name]} ({megabytes:.1f} MB), {vocab_size:,}",
        *(megabytes / seconds for seconds in best[2:]),
        *best[:2],
        " / ".join(f"{1e6 * megabytes / count:.3f}" for count in counts),
    )


def tokenizers(setup: Setup) -> Blocks:
    peers = f"{package('tiktoken')} and {package('tokenizers')}"
    os.environ["RAYON_NUM_THREADS"] = str(setup.threads)
    jobs = (("shakespeare", 8000), ("tang", 32000))
    head = (
        "text, vocabulary",
        "encoding, MB/s: tinylm",
        "tiktoken",
        "tokenizers",
        "training, s: tinylm",
        "tokenizers",
        "bytes a token, ours / theirs",
    )
    rows = [compare_whole_process(setup, name, vocab_size) for name, vocab_size in jobs]
    return {"tokenizers": f"{table(head, rows)}\n\nThe peers are {peers}."}


def gpt2_tokenizer(setup: Setup) -> Blocks:
    package("tiktoken"), package("tokenizers")
    from tokenizers import Tokenizer

    file = setup.need("gpt2", "tokenizer.json")
    rows: list[tuple[object, ...]] = []
    for name, title in TITLES.items():
        corpus, tokenizer = setup.text(name), Tokenizer.from_file(str(file))
        run = setup.run("bench", "tokenizer", file, "--text", corpus)
        text = corpus.read_bytes().decode()
        seconds = min(seconds_of(partial(tiktoken_encoder(tokenizer), text)) for _ in range(3))  # as ours
        ours, theirs = run["encode_mb_per_second"], corpus.stat().st_size / 1e6 / seconds
        rows.append((title, ours, theirs, times(ours / theirs)))

    unbroken, poems = (
        setup.scratch / "unbroken.txt",
        re.sub("[^一-龥]", "", setup.text("tang").read_text("utf-8")),
    )
    for title, unit in (("the letter `a`", "a"), ("Tang poems without punctuation", poems)):
        for megabytes in (1, 10):
            characters = megabytes * 10**6 // len(unit[0].encode())
            unbroken.write_text((unit * (characters // len(unit) + 1))[:characters], "utf-8")
            speed = setup.run("bench", "tokenizer", file, "--text", unbroken)["encode_mb_per_second"]
            rows.append((f"{title}, {megabytes} MB", speed, "", ""))
    loading = f"The file loads in {number(1e3 * run['load_seconds'])} ms."
    return {"gpt2-tokenizer": f"{table(('text', 'encoding, MB/s', 'tiktoken', 'ratio'), rows)}\n\n{loading}"}
