#!/usr/bin/env python3
"""Times tinylm-serve, the library without a server, and llama-server in turn, and prints Markdown tables.

  compare_serving.py build/bin models/gpt2 path/to/llama-server --models FOLDER

llama-quantize must lie beside llama-server. FOLDER keeps the GGUF files with random weights between runs.
The peer's figure is the best of its flag sets. The clients run in this process, on the same cores.
"""

import argparse
import http.client
import itertools
import json
import socket
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import gguf
from compare_inference import gguf_file
from runs import last_json, medians_in_turn

CLIENTS = 16
TOKENS = 128
# Each request begins with another token, so that none finds its prompt in a cache.
FIRST_TOKENS = itertools.count(1000)
PEER_FLAGS = ("-np", CLIENTS, "-c", 256 * CLIENTS, "--cache-ram", 0, "--samplers", "top_k;temperature")
PEER_VARIANTS = [("-fa", flash, cache) for flash in ("on", "off") for cache in ("-kvu", "-no-kvu")]


def gguf_with_vocabulary(args: argparse.Namespace) -> Path:
    """llama-server, unlike llama-bench, cannot run a model that has no tokenizer."""
    path: Path = args.models / "gpt2-Q8_0-with-vocabulary.gguf"
    if path.exists():
        return path
    source = gguf.GGUFReader(
        gguf_file(argparse.Namespace(models=args.models, llama_bench=args.peer), "gpt2", "int8")
    )
    writer = gguf.GGUFWriter(path.with_suffix(".part"), "gpt2")
    for name, field in source.fields.items():
        if name.startswith("gpt2."):
            writer.add_key_value(name, field.contents(), field.types[0])
    ids = gguf.BpeVocab(args.model).vocab
    # It also fails on text that is not UTF-8, which random weights would write. Ġ is a space and Ċ a newline.
    tokens = [t if t.strip("ĠĊ").isascii() else f"word{ids[t]}" for t in sorted(ids, key=ids.__getitem__)]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(tokens)
    gguf.SpecialVocab(args.model, load_merges=True).add_to_gguf(writer, quiet=True)
    for tensor in source.tensors:
        writer.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
    for write in (
        writer.write_header_to_file,
        writer.write_kv_data_to_file,
        writer.write_tensors_to_file,
        writer.close,
    ):
        write()
    return path.with_suffix(".part").rename(path)


def connect(port: int) -> closing[http.client.HTTPConnection]:
    return closing(http.client.HTTPConnection("127.0.0.1", port))


def is_ready(port: int) -> bool:
    with suppress(ConnectionError), connect(port) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


@contextmanager
def running(*command: object) -> Iterator[int]:
    """Starts a server on a free port of the loopback interface, and warms it up."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen(
        [str(word) for word in (*command, "--port", port)], stdout=subprocess.DEVNULL
    ) as process:
        try:
            while not is_ready(port):
                if process.poll() is not None:
                    raise SystemExit(f"{command[0]} failed")
                time.sleep(0.05)
            throughput(port, stream=True, tokens=4)
            yield port
        finally:
            process.terminate()


def complete(connection: http.client.HTTPConnection, stream: bool, tokens: int) -> float:
    """The seconds from sending a request to the last byte of its answer."""
    request = {
        "prompt": [next(FIRST_TOKENS) % 50000],
        "max_tokens": tokens,
        "ignore_eos": True,
        "temperature": 0.8,
        "top_k": 40,
    }
    streaming = {"stream": True, "stream_options": {"include_usage": True}} if stream else {}
    body = json.dumps(request | streaming).encode()
    start = time.perf_counter()
    connection.request("POST", "/v1/completions", body, {"Content-Type": "application/json"})
    answer = connection.getresponse().read()
    seconds = time.perf_counter() - start
    if f'"completion_tokens":{tokens},'.encode() not in answer:
        raise SystemExit(f"expected {tokens} tokens, and got {answer[-500:]!r}")
    return seconds


def throughput(port: int, stream: bool, tokens: int = TOKENS, requests_each: int = 1) -> dict[str, float]:
    def client(_: int) -> None:
        with connect(port) as connection:
            for _ in range(requests_each):
                complete(connection, stream, tokens)

    start = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(client, range(CLIENTS)))
    return {"tokens_per_second": CLIENTS * requests_each * tokens / (time.perf_counter() - start)}


def busy_seconds(connection: http.client.HTTPConnection) -> float:
    connection.request("GET", "/metrics")
    return float(connection.getresponse().read().split(b"\ntinylm_busy_seconds_total ")[1].split()[0])


def one_request(connection: http.client.HTTPConnection, stream: bool, tokens: int) -> tuple[float, float]:
    """Milliseconds inside the library's steps, and all the others that the client waits."""
    before = busy_seconds(connection)
    seconds = complete(connection, stream, tokens)
    inside = busy_seconds(connection) - before
    return 1000 * inside, 1000 * (seconds - inside)


def library(args: argparse.Namespace, batch: int, tokens: int) -> Any:
    """Passes through the network alone: no sampling, no text, and the caches allocated beforehand."""
    flags = (
        "--weights",
        "int8",
        "--threads",
        args.threads,
        "--batch",
        batch,
        "--tokens",
        tokens,
        "--seconds",
        0.2,
    )
    return last_json(args.programs / "tinylm-bench", "batch", args.model, *flags, "--json")


def compare_throughput(args: argparse.Namespace, port: int) -> None:
    jobs: dict[str, Callable[[], Any]] = {
        "library": partial(library, args, CLIENTS, TOKENS),
        "tinylm-serve": partial(throughput, port, False, requests_each=3),
        "tinylm-serve, streamed": partial(throughput, port, True, requests_each=3),
    }
    command = (args.peer, "-m", gguf_with_vocabulary(args), "-t", args.threads, "--log-disable", *PEER_FLAGS)
    with ExitStack() as servers:
        peers = {flags: servers.enter_context(running(*command, *flags)) for flags in PEER_VARIANTS}
        trials = {flags: throughput(peer, False)["tokens_per_second"] for flags, peer in peers.items()}
        best = max(trials, key=trials.__getitem__)
        print("llama-server:", "; ".join(f"{' '.join(flags)} {rate:.0f}" for flags, rate in trials.items()))
        jobs["llama-server"] = partial(throughput, peers[best], False)
        jobs["llama-server, streamed"] = partial(throughput, peers[best], True)
        rates = {name: run["tokens_per_second"] for name, run in medians_in_turn(jobs, args.rounds).items()}
    print(f"\n| {CLIENTS} clients | tokens/s | of the library | of llama-server |\n| --- | --- | --- | --- |")
    for name, rate in rates.items():
        peer_rate = rates["llama-server, streamed" if "streamed" in name else "llama-server"]
        print(f"| {name} | {rate:,.0f} | {rate / rates['library']:.0%} | {rate / peer_rate:.2f}x |")


def compare_latency(args: argparse.Namespace, port: int) -> None:
    """Plain and streamed requests alternate, so the last column shows what streaming takes from the model."""
    print(
        "\n| tokens | passes alone | library | added | added, streamed | streamed less plain |"
        + "\n"
        + "| --- " * 6
        + "|"
    )
    for tokens in args.lengths:
        passes = 1000 * tokens / library(args, 1, tokens)["tokens_per_second"]
        with connect(port) as connection:
            pairs = [
                [one_request(connection, stream, tokens) for stream in (False, True)]
                for _ in range(10 * args.rounds)
            ]
        rows = [(passes, *plain, streamed[1], sum(streamed) - sum(plain)) for plain, streamed in pairs]
        medians = (f"{statistics.median(column):.2f}" for column in zip(*rows, strict=True))
        print(f"| {tokens} | {' | '.join(medians)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("programs", type=Path, help="folder of the built programs")
    parser.add_argument("model", type=Path, help="GPT-2's Hugging Face folder")
    parser.add_argument("peer", type=Path, help="path of llama-server")
    parser.add_argument("--models", type=Path, required=True, help="folder for the GGUF files")
    parser.add_argument("--lengths", type=int, nargs="*", default=[1, 16, 128], help="tokens, for one client")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    arguments.models.mkdir(parents=True, exist_ok=True)
    ours = (arguments.programs / "tinylm-serve", arguments.model, "--weights", "int8", "--quiet")
    with running(*ours, "--threads", arguments.threads) as our_port:
        compare_throughput(arguments, our_port)
        compare_latency(arguments, our_port)
