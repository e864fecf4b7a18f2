"""tinylm-serve beside the library alone and llama-server."""

import http.client
import itertools
import statistics
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from suite import gguf_files
from suite.client import STREAMED, Request, Server, complete, serving
from suite.markdown import table, times
from suite.runs import medians_in_turn, rate
from suite.setup import Blocks, Setup

CLIENTS = 16
TOKENS = 128
# Each request begins with another token, so that none finds its prompt in a cache.
FIRST_TOKENS = itertools.count(1000)
PEER_FLAGS = ("-np", CLIENTS, "-c", 256 * CLIENTS, "--cache-ram", 0, "--samplers", "top_k;temperature")
PEER_VARIANTS = [f"-fa {flash} {cache}" for flash in ("on", "off") for cache in ("-kvu", "-no-kvu")]


def request(stream: bool, tokens: int) -> Request:
    fields = {"prompt": [next(FIRST_TOKENS) % 50000], "max_tokens": tokens, "temperature": 0.8, "top_k": 40}
    return fields | (STREAMED if stream else {})


def throughput(
    server: Server, stream: bool, tokens: int = TOKENS, requests_each: int = 1
) -> dict[str, float]:
    clients = [[request(stream, tokens) for _ in range(requests_each)] for _ in range(CLIENTS)]
    return {"tokens_per_second": CLIENTS * requests_each * tokens / server.seconds_for(clients)}


def warm_server(servers: ExitStack, *command: object) -> Server:
    server = servers.enter_context(serving(*command))
    throughput(server, stream=True, tokens=4)
    return server


def our_command(setup: Setup) -> tuple[object, ...]:
    return setup.command("serve", setup.need("gpt2"), "--weights", "int8", "--quiet")


def many_clients(setup: Setup) -> Blocks:
    peer = (setup.need("llama", "llama-server"), "-m", gguf_files.gpt2_with_vocabulary(setup), *PEER_FLAGS)
    peer_flags = ("-t", setup.threads, "--log-disable")
    library = (
        "bench",
        "batch",
        setup.need("gpt2"),
        "--weights",
        "int8",
        "--batch",
        CLIENTS,
        "--tokens",
        TOKENS,
    )
    with ExitStack() as servers:
        ours = warm_server(servers, *our_command(setup))
        peers = {flags: warm_server(servers, *peer, *peer_flags, *flags.split()) for flags in PEER_VARIANTS}
        best = max(peers, key=lambda flags: rate(throughput(peers[flags], False)))
        jobs: dict[str, Callable[[], Any]] = {
            "the library": partial(setup.run, *library),
            "tinylm-serve": partial(throughput, ours, False, requests_each=2),
            "tinylm-serve, streamed": partial(throughput, ours, True, requests_each=2),
            "llama-server": partial(throughput, peers[best], False),
            "llama-server, streamed": partial(throughput, peers[best], True),
        }
        rates = {name: rate(run) for name, run in medians_in_turn(jobs, setup.rounds).items()}

    def ratios(name: str) -> tuple[str, str]:
        if not name.startswith("tinylm-serve"):
            return "", ""
        theirs = rates[name.replace("tinylm-serve", "llama-server")]
        return f"{rates[name] / rates['the library']:.0%}", times(rates[name] / theirs)

    head = (f"{CLIENTS} clients", "tokens/s", "of the library", "of llama-server")
    rows = [(name, value, *ratios(name)) for name, value in rates.items()]
    return {"serving": f"{table(head, rows)}\n\nThe peer's best setting was `{best}`."}


def busy_seconds(connection: http.client.HTTPConnection) -> float:
    connection.request("GET", "/metrics")
    return float(connection.getresponse().read().split(b"\ntinylm_busy_seconds_total ")[1].split()[0])


def one_request(connection: http.client.HTTPConnection, stream: bool, tokens: int) -> tuple[float, float]:
    """Milliseconds inside the library's steps, and all the others that the client waits."""
    before = busy_seconds(connection)
    seconds = complete(connection, request(stream, tokens))
    inside = busy_seconds(connection) - before
    return 1000 * inside, 1000 * (seconds - inside)


def latency(setup: Setup) -> Blocks:
    rows = []
    with ExitStack() as servers, warm_server(servers, *our_command(setup)).connect() as connection:
        for tokens in (1, 16, TOKENS):
            ask = partial(one_request, connection, tokens=tokens)
            timings = [(*ask(False), *ask(True)) for _ in range(3 * setup.rounds)]
            rows.append((tokens, *map(statistics.median, zip(*timings, strict=True))))
    return {"latency": table(("tokens", "library, ms", "added, ms", "streamed: library", "added"), rows)}
