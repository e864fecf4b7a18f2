"""Starting a server on the loopback interface, and asking it for text."""

import http.client
import json
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from tempfile import TemporaryFile
from typing import Any, NamedTuple

from suite.runs import Failure, words

Request = dict[str, Any]
STREAMED: Request = {"stream": True, "stream_options": {"include_usage": True}}


class Server(NamedTuple):
    port: int
    process_id: int

    def connect(self) -> closing[http.client.HTTPConnection]:
        return closing(http.client.HTTPConnection("127.0.0.1", self.port))

    def is_ready(self) -> bool:
        with suppress(ConnectionError), self.connect() as connection:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
        return False

    def seconds_for(self, clients: Sequence[Sequence[Request]]) -> float:
        """All clients run at once, and each sends its requests one after another."""

        def send(requests: Sequence[Request]) -> None:
            with self.connect() as connection:
                for request in requests:
                    complete(connection, request)

        start = time.perf_counter()
        with ThreadPoolExecutor(len(clients)) as pool:
            list(pool.map(send, clients))
        return time.perf_counter() - start


@contextmanager
def serving(*command: object) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = (*command, "--port", port)
    with TemporaryFile() as log, subprocess.Popen(words(*command), stdout=log, stderr=log) as process:
        try:
            server = Server(port, process.pid)
            while not server.is_ready():
                if process.poll() is not None:
                    log.seek(0)
                    raise Failure(f"{command[0]} ended before it was ready:\n{log.read().decode()[-2000:]}")
                time.sleep(0.01)
            yield server
        finally:
            process.terminate()


def complete(connection: http.client.HTTPConnection, request: Request) -> float:
    """The seconds from sending a request to the last byte of its answer, which must have all its tokens."""
    route = "/v1/chat/completions" if "messages" in request else "/v1/completions"
    body = json.dumps(request | {"ignore_eos": True}, ensure_ascii=False).encode()
    start = time.perf_counter()
    connection.request("POST", route, body, {"Content-Type": "application/json"})
    answer = connection.getresponse().read()
    seconds = time.perf_counter() - start
    tokens = request["max_tokens"] * request.get("n", 1)
    if f'"completion_tokens":{tokens},'.encode() not in answer:
        raise Failure(f"expected {tokens} tokens, and got {answer[-500:]!r}")
    return seconds
