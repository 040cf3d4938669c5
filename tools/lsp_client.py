"""A small client of the language server protocol, for tests and benchmarks."""

import json
import os
import select
import subprocess
from collections.abc import Callable, Sequence
from typing import Any

Json = Any


class ServerError(Exception):
    """The server answered a request with an error."""

    def __init__(self, error: Json) -> None:
        super().__init__(error["message"])
        self.code: int = error["code"]


def position(line: int, character: int) -> Json:
    return {"line": line, "character": character}


def frame(body: bytes) -> bytes:
    return b"Content-Length: %d\r\n\r\n" % len(body) + body


def encode(method: str, params: Json, **extra: Json) -> bytes:
    message = {"jsonrpc": "2.0", "method": method, "params": params, **extra}
    return frame(json.dumps(message).encode())


class Client:
    """Runs a server. Raises if it dies, or is silent for `timeout` seconds."""

    def __init__(self, command: Sequence[str], timeout: float = 60) -> None:
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.process.stdin and self.process.stdout
        self.input, self.output = self.process.stdin, self.process.stdout
        self.timeout = timeout
        self.buffer = bytearray()
        self.unread: list[Json] = []
        self.last_id = 0

    def write(self, data: bytes) -> None:
        self.input.write(data)
        self.input.flush()

    def notify(self, method: str, params: Json = None) -> None:
        self.write(encode(method, params))

    def request(self, method: str, params: Json = None) -> Json:
        self.last_id += 1
        self.write(encode(method, params, id=self.last_id))
        return self.response(self.last_id)

    def response(self, request_id: Json) -> Json:
        reply = self.wait(lambda m: "method" not in m and m["id"] == request_id)
        if "error" in reply:
            raise ServerError(reply["error"])
        return reply["result"]

    def initialize(self, capabilities: Json = None, options: Json = None) -> Json:
        result = self.request("initialize", {
            "processId": None, "rootUri": None, "capabilities": capabilities or {},
            "initializationOptions": options or {}})
        self.notify("initialized", {})
        return result["capabilities"]

    def params_of(self, method: str) -> Json:
        """The parameters of the next message from the server with this method."""
        return self.wait(lambda m: m.get("method") == method).get("params")

    def diagnostics(self, uri: str, version: int) -> Json:
        return self.wait(
            lambda m: m.get("method") == "textDocument/publishDiagnostics"
            and m["params"]["uri"] == uri and m["params"].get("version") == version
        )["params"]["diagnostics"]

    def wait(self, is_wanted: Callable[[Json], object]) -> Json:
        for index, message in enumerate(self.unread):
            if is_wanted(message):
                return self.unread.pop(index)
        while not is_wanted(message := self.read()):
            self.unread.append(message)
        return message

    def read(self) -> Json:
        while (end := self.buffer.find(b"\r\n\r\n")) < 0:
            self.fill()
        start = end + 4
        end = start + int(self.buffer[:end].split(b":")[1])
        while len(self.buffer) < end:
            self.fill()
        message = json.loads(self.buffer[start:end])
        del self.buffer[:end]
        return message

    def fill(self) -> None:
        if not select.select([self.output], [], [], self.timeout)[0]:
            raise TimeoutError("the server does not answer")
        data = os.read(self.output.fileno(), 1 << 20)
        if not data:
            raise EOFError(f"the server ended with status {self.process.wait()}")
        self.buffer += data

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.output.close()
        try:
            self.input.close()
        except BrokenPipeError:
            pass
